//! Things in an order, of which a page is found by words and tags without reading them all.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use leeway::Labels;
use leeway::oversight::Status;
use roaring::{MultiOps, RoaringBitmap};

use super::ReviewKind;
use crate::extract;
use crate::problem::Problem;

/// How much of one thing's text is searched.
const SEARCHED_BYTES: usize = 256 << 10;
const MAX_SEARCH_BYTES: usize = 1_024;

/// Three bytes of a text, filled up with zeros at its end.
type Trigram = [u8; 3];
/// A rank and an id. Things are in the order of these.
type Position = (u64, Arc<str>);

/// Something that a thing is or has.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    Label(String, String),
    Open,
    Unmade,
    Kind(ReviewKind),
    Role(String),
    Status(Status),
    Unsettled,
    Alarmed,
    Drifted,
}

pub(crate) struct Catalogue<T> {
    /// The bitmaps hold places in this.
    slots: Vec<Option<Item<T>>>,
    free: Vec<u32>,
    places: HashMap<Arc<str>, u32>,
    order: BTreeMap<Position, u32>,
    trigrams: BTreeMap<Trigram, RoaringBitmap>,
    tags: HashMap<Tag, RoaringBitmap>,
}

struct Item<T> {
    position: Position,
    /// In lower case.
    text: Box<str>,
    tags: Vec<Tag>,
    value: T,
}

/// Which things are wanted.
pub(crate) struct Filter<'a> {
    words: Vec<String>,
    tags: Vec<Tag>,
    /// A page's `next`, or the id of a thing.
    after: Option<&'a str>,
}

pub(crate) struct Found<T> {
    pub items: Vec<T>,
    /// Where the next page starts. It holds on any console, and when its thing is gone.
    pub next: Option<String>,
}

impl Tag {
    pub fn of_labels(labels: &Labels) -> impl Iterator<Item = Self> {
        labels.iter().map(|(name, value)| Self::Label(name.clone(), value.clone()))
    }
}

impl<'a> Filter<'a> {
    pub fn new(
        search: &str,
        tags: impl IntoIterator<Item = Option<Tag>>,
        label: Option<&str>,
        after: Option<&'a str>,
    ) -> Result<Self, Problem> {
        if search.len() > MAX_SEARCH_BYTES {
            return Err(Problem::invalid(format!("`search` may take {MAX_SEARCH_BYTES} bytes")));
        }
        let label = label.map(extract::label).transpose()?;
        let label = label.map(|(name, value)| Tag::Label(name.into(), value.into()));
        let words = search.split_whitespace().map(folded).collect();
        Ok(Self { words, tags: tags.into_iter().flatten().chain(label).collect(), after })
    }
}

impl<T> Default for Catalogue<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            places: HashMap::new(),
            order: BTreeMap::new(),
            trigrams: BTreeMap::new(),
            tags: HashMap::new(),
        }
    }
}

impl<T: Clone> Catalogue<T> {
    pub fn get(&self, id: &str) -> Option<&T> {
        Some(&self.item(*self.places.get(id)?).value)
    }

    pub fn count(&self, tag: &Tag) -> u64 {
        self.tags.get(tag).map_or(0, RoaringBitmap::len)
    }

    /// How many have both tags.
    pub fn count_both(&self, one: &Tag, other: &Tag) -> u64 {
        self.tags.get(one).zip(self.tags.get(other)).map_or(0, |(a, b)| a.intersection_len(b))
    }

    /// Adds a thing, in place of any with its id. The lowest rank comes first.
    pub fn put(&mut self, id: &str, rank: u64, text: &str, tags: Vec<Tag>, value: T) {
        self.remove(id);
        let place = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        let text = folded(&text[..text.floor_char_boundary(SEARCHED_BYTES)]);
        trigrams(&text).for_each(|it| _ = self.trigrams.entry(it).or_default().insert(place));
        tags.iter().for_each(|tag| _ = self.tags.entry(tag.clone()).or_default().insert(place));
        let position = (rank, Arc::from(id));
        self.places.insert(Arc::clone(&position.1), place);
        self.order.insert(position.clone(), place);
        self.slots[place as usize] = Some(Item { position, text: text.into(), tags, value });
    }

    pub fn remove(&mut self, id: &str) {
        let Some(place) = self.places.remove(id) else { return };
        let Some(item) = self.slots[place as usize].take() else { return };
        let empties = |places: &mut RoaringBitmap| places.remove(place) && places.is_empty();
        for trigram in trigrams(&item.text) {
            if self.trigrams.get_mut(&trigram).is_some_and(empties) {
                self.trigrams.remove(&trigram);
            }
        }
        for tag in &item.tags {
            if self.tags.get_mut(tag).is_some_and(empties) {
                self.tags.remove(tag);
            }
        }
        self.order.remove(&item.position);
        self.free.push(place);
    }

    pub fn find(&self, filter: &Filter<'_>, limit: usize) -> Result<Found<T>, Problem> {
        let after = filter.after.map(|after| self.position_of(after)).transpose()?;
        let mut found = self.first(filter, after.as_ref(), limit.saturating_add(1));
        let last = (found.len() > limit).then(|| &found[limit - 1].position);
        let next = last.map(|(rank, id)| format!("{rank}~{id}"));
        found.truncate(limit);
        Ok(Found { items: found.into_iter().map(|it| it.value.clone()).collect(), next })
    }

    /// Where many fit, the first few are soon met in order. Where few do, those few are sorted.
    fn first(&self, filter: &Filter<'_>, after: Option<&Position>, wanted: usize) -> Vec<&Item<T>> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        let in_order = self.order.range((start, Bound::Unbounded)).map(|(_, &place)| place);
        let fits = |item: &&Item<T>| filter.words.iter().all(|word| item.text.contains(word));
        let Some(candidates) = self.candidates(filter) else {
            return in_order.take(wanted).map(|place| self.item(place)).collect();
        };
        let near = in_order.take(candidates.len() as usize).filter(|&it| candidates.contains(it));
        let found = Vec::from_iter(near.map(|place| self.item(place)).filter(fits).take(wanted));
        if found.len() == wanted {
            return found;
        }
        let all = candidates.iter().map(|place| self.item(place));
        let mut found = Vec::from_iter(all.filter(|it| Some(&it.position) > after).filter(fits));
        if found.len() > wanted {
            found.select_nth_unstable_by_key(wanted, |it| &it.position);
            found.truncate(wanted);
        }
        found.sort_unstable_by_key(|it| &it.position);
        found
    }

    /// The things with every tag, and every trigram of every word. Nothing if none is asked for.
    fn candidates(&self, filter: &Filter<'_>) -> Option<RoaringBitmap> {
        let (short, long): (Vec<_>, Vec<_>) = filter.words.iter().partition(|it| it.len() < 3);
        let short = Vec::from_iter(short.into_iter().map(|word| {
            let [low, high] = [0, u8::MAX].map(|filler| trigram(word.as_bytes(), filler));
            self.trigrams.range(low..=high).map(|(_, places)| places).union()
        }));
        let windows = long.into_iter().flat_map(|word| word.as_bytes().windows(3));
        let sets = (windows.map(|window| self.trigrams.get(window)))
            .chain(filter.tags.iter().map(|tag| self.tags.get(tag)))
            .chain(short.iter().map(Some));
        match sets.collect::<Option<Vec<_>>>() {
            Some(sets) if sets.is_empty() => None,
            sets => Some(sets.map(MultiOps::intersection).unwrap_or_default()),
        }
    }

    fn position_of(&self, after: &str) -> Result<Position, Problem> {
        let of_a_thing = self.places.get(after).map(|&place| self.item(place).position.clone());
        let written =
            after.split_once('~').and_then(|(rank, id)| Some((rank.parse().ok()?, id.into())));
        of_a_thing.or(written).ok_or_else(|| Problem::invalid("`after` must be a page's `next`"))
    }

    fn item(&self, place: u32) -> &Item<T> {
        self.slots[place as usize].as_ref().expect("only a slot in use is referred to")
    }
}

/// Each letter by itself, so that a word folds the same alone as in a text.
fn folded(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

fn trigrams(text: &str) -> impl Iterator<Item = Trigram> {
    (0..text.len()).map(|start| trigram(&text.as_bytes()[start..], 0))
}

fn trigram(bytes: &[u8], filler: u8) -> Trigram {
    std::array::from_fn(|place| bytes.get(place).copied().unwrap_or(filler))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn pages_hold_what_reading_everything_would_find(
            changes in vec((0..30_u8, 0..9_u64, "[abÉé ]{0,9}", any::<[bool; 2]>()), 0..90),
            search in "[abÉé ]{0,5}",
            only_open: bool,
            limit in 1..6_usize,
        ) {
            let mut catalogue = Catalogue::default();
            let mut plain = HashMap::new();
            for (id, rank, text, [is_open, is_removed]) in changes {
                let id = id.to_string();
                catalogue.put(&id, rank, &text, Vec::from_iter(is_open.then_some(Tag::Open)), id.clone());
                plain.insert(id.clone(), (rank, text.to_lowercase(), is_open));
                if is_removed && rank < 4 {
                    catalogue.remove(&id);
                    plain.remove(&id);
                }
            }
            plain.retain(|_, (_, text, is_open)| {
                (*is_open || !only_open) && search.to_lowercase().split(' ').all(|it| text.contains(it))
            });
            let mut expected = Vec::from_iter(plain.keys().cloned());
            expected.sort_by_key(|id| (plain[id].0, id.clone()));

            let (mut found, mut after) = (Vec::new(), None);
            loop {
                let tags = [only_open.then_some(Tag::Open)];
                let filter = Filter::new(&search, tags, None, after.as_deref()).ok().unwrap();
                let page = catalogue.find(&filter, limit).ok().unwrap();
                found.extend(page.items);
                after = page.next;
                if after.is_none() {
                    break;
                }
            }
            prop_assert_eq!(found, expected);
        }
    }
}
