//! The members of an object and the items of an array, read without copying any.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub(super) type Member<'a> = (Cow<'a, str>, &'a RawValue);

pub(super) struct Sorted<'a> {
    pub(super) members: Vec<Member<'a>>,
    /// Whether one name was given two different values.
    pub(super) is_ambiguous: bool,
}

/// The members of `object`, sorted by name. Of several with one name, the last counts.
pub(super) fn sorted(object: &str) -> serde_json::Result<Sorted<'_>> {
    let mut members = Vec::new();
    each_member(object, |member| members.push(member))?;
    // The values lie in one text, so their addresses are in the order in which they were written.
    members.sort_unstable_by(|(a, first), (b, second)| {
        a.cmp(b).then_with(|| second.get().as_ptr().cmp(&first.get().as_ptr()))
    });
    let is_ambiguous =
        members.windows(2).any(|it| it[0].0 == it[1].0 && it[0].1.get() != it[1].1.get());
    members.dedup_by(|later, kept| later.0 == kept.0);
    Ok(Sorted { members, is_ambiguous })
}

pub(super) fn each_member<'a>(
    object: &'a str,
    take: impl FnMut(Member<'a>),
) -> serde_json::Result<()> {
    serde_json::Deserializer::from_str(object).deserialize_map(MemberVisitor(take))
}

pub(super) fn each_item<'a>(
    array: &'a str,
    take: impl FnMut(&'a RawValue),
) -> serde_json::Result<()> {
    serde_json::Deserializer::from_str(array).deserialize_seq(ItemVisitor(take))
}

#[derive(Deserialize)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

struct MemberVisitor<F>(F);

impl<'a, F: FnMut(Member<'a>)> Visitor<'a> for MemberVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((MemberName(name), value)) = map.next_entry()? {
            self.0((name, value));
        }
        Ok(())
    }
}

struct ItemVisitor<F>(F);

impl<'a, F: FnMut(&'a RawValue)> Visitor<'a> for ItemVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.0(item);
        }
        Ok(())
    }
}
