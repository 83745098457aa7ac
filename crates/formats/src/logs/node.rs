//! JSON that is decoded only as far as it is asked for.
//!
//! No log format is a stable interface, so a field that is absent or has another type reads as
//! empty and is never an error.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::json::{self, Object, Raw};

/// A valid value that is not null, or the lack of one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Node<'a>(Option<&'a str>);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self(serde_json::from_str::<Raw<'a>>(text).ok().flatten().map(|raw| raw.get()))
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    pub fn json(self) -> &'a str {
        self.0.unwrap_or_default()
    }

    pub fn object(self) -> Object<'a> {
        Object::of(self.0).unwrap_or_default()
    }

    pub fn get(self, name: &str) -> Self {
        self.object().get(name)
    }

    pub fn is_list(self) -> bool {
        self.json().starts_with('[')
    }

    pub fn list(self) -> Vec<Self> {
        let entries = json::entries(self.0.filter(|_| self.is_list()).unwrap_or("[]"));
        entries.into_iter().map(|json| Self((json != "null").then_some(json))).collect()
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        json::unquote(self.0?)
    }

    /// A string's content, or any other value's JSON.
    pub fn text(self) -> String {
        json::as_text(self.0).into_owned()
    }

    pub fn is(self, expected: &str) -> bool {
        self.string().is_some_and(|string| string == expected)
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    /// A count, which OTLP writes in quotes and data frames with a point.
    pub fn number(self) -> Option<u64> {
        self.json().trim_matches('"').trim_end_matches(".0").parse().ok()
    }

    /// A number of seconds, which may have a fraction.
    pub fn seconds(self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.json().parse().ok()?).ok()
    }

    /// A time in milliseconds since 1970.
    pub fn millis(self) -> Option<Duration> {
        self.number().map(Duration::from_millis)
    }

    /// An ISO 8601 time, since 1970. Only differences count, so one with no zone may as well be UTC.
    pub fn time(self) -> Option<Duration> {
        let text = self.string()?;
        let local = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
        text.parse::<Timestamp>().ok().or_else(local)?.as_duration().try_into().ok()
    }
}

impl<'a> Object<'a> {
    pub(super) fn get(&self, name: &str) -> Node<'a> {
        Node(self.json(name))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.json(name).is_some()
    }

    /// The sum of those of the named counts that it has.
    pub(super) fn sum(&self, names: &[&str]) -> Option<u64> {
        names.iter().filter_map(|name| self.get(name).number()).reduce(u64::saturating_add)
    }
}

/// Finds the lines on which the parts of a record begin.
pub(super) struct Lines<'a> {
    record: &'a [u8],
    pub first: usize,
    /// The latest answer, as an offset and its line. Counting on from it keeps the work linear.
    latest: Cell<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub fn new(record: &'a [u8], first: usize) -> Self {
        Self { record, first, latest: Cell::new((0, first)) }
    }

    /// `node` must have been read from the record.
    pub fn of(&self, node: Node<'_>) -> usize {
        match node.exists() {
            true => self.at(json::span(self.record, node.json()).start),
            false => self.latest.get().1,
        }
    }

    pub fn within<'b>(&self, node: Node<'b>) -> Lines<'b> {
        Lines::new(node.json().as_bytes(), self.of(node))
    }

    pub fn at(&self, offset: usize) -> usize {
        let breaks = |from, to| {
            memchr::memchr_iter(b'\n', self.record.get(from..to).unwrap_or_default()).count()
        };
        let (latest, line) = self.latest.get();
        let line = line + breaks(latest, offset) - breaks(offset, latest);
        self.latest.set((offset, line));
        line
    }
}
