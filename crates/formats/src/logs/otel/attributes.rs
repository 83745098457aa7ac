//! A span's attributes, out of OTLP's typed wrappers.

use std::collections::BTreeMap;

use crate::json::{Object, quote};
use crate::logs::node::Node;

pub(super) struct Attributes<'a>(BTreeMap<String, Node<'a>>);

impl<'a> Attributes<'a> {
    /// Those of the span's events are included, since content may be recorded on either.
    pub fn of(span: &Object<'a>) -> Self {
        let of_events = span.get("events").list().into_iter().map(|event| event.get("attributes"));
        Self(of_events.chain([span.get("attributes")]).flat_map(pairs).collect())
    }

    /// The first of the named attributes that is there: a string's content, or else JSON.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        let value = *names.iter().find_map(|name| self.0.get(*name))?;
        Some(value.get("stringValue").string().map_or_else(|| plain_json(value), Into::into))
    }

    pub fn number(&self, names: &[&str]) -> Option<u64> {
        Node::parse(&self.text(names)?).number()
    }

    /// `prefix.0`, `prefix.1` and so on, for as long as there are attributes under them.
    pub fn numbered(&self, prefix: &str) -> Vec<String> {
        let has_fields = |entry: &String| {
            let start = format!("{entry}.");
            self.0.range(start.clone()..).next().is_some_and(|(name, _)| name.starts_with(&start))
        };
        (0..).map(|index| format!("{prefix}.{index}")).take_while(has_fields).collect()
    }

    /// A field of an entry that [`numbered`](Self::numbered) gave.
    pub fn field(&self, entry: &str, name: &str) -> String {
        self.text(&[&format!("{entry}.{name}")]).unwrap_or_default()
    }
}

fn pairs(list: Node<'_>) -> impl Iterator<Item = (String, Node<'_>)> {
    list.list()
        .into_iter()
        .map(Node::object)
        .map(|pair| (pair.get("key").text(), pair.get("value")))
}

fn plain_json(value: Node<'_>) -> String {
    let mut wrapper = None;
    value.object().for_each(|kind, inner| wrapper = wrapper.or(Some((kind, Node::parse(inner)))));
    match wrapper {
        Some(("arrayValue", list)) => {
            let entries: Vec<_> = list.get("values").list().into_iter().map(plain_json).collect();
            format!("[{}]", entries.join(","))
        }
        Some(("kvlistValue", map)) => {
            let field =
                |(name, value): (String, _)| format!("{}:{}", quote(&name), plain_json(value));
            format!("{{{}}}", pairs(map.get("values")).map(field).collect::<Vec<_>>().join(","))
        }
        Some(("intValue", number)) if number.exists() => number.text(),
        Some((_, scalar)) if scalar.exists() => scalar.json().into(),
        _ => "null".into(),
    }
}
