//! One span, as data and as `tracing` has it.

use std::collections::BTreeMap;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;

use super::ERROR_TYPE;

/// A model chooses a call's name and id, and may send any amount of text for them.
const MAX_TEXT_BYTES: usize = 512;

/// An attribute's value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Value {
    /// A name, a code or an id.
    Text(String),
    /// A length of time.
    Seconds(f64),
}

/// A span, for a binding's tracer. Its times are relative, since that has a clock of its own.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Span")]
pub struct Record {
    name: String,
    attributes: BTreeMap<&'static str, Value>,
    is_error: bool,
    began_secs_ago: f64,
    ended_secs_ago: f64,
}

pub(super) struct Span {
    name: String,
    attributes: BTreeMap<&'static str, Value>,
    began: Instant,
    ended: Option<Instant>,
    /// Disabled in a binding.
    pub(super) live: tracing::Span,
    /// The attributes that `live` began with.
    given: Vec<&'static str>,
}

impl Span {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            attributes: BTreeMap::new(),
            began: Instant::now(),
            ended: None,
            live: tracing::Span::none(),
            given: Vec::new(),
        }
    }

    /// Shows it to `tracing` as `live`, which has the attributes that are set so far.
    pub(super) fn show_as(&mut self, live: tracing::Span) {
        self.live = live;
        self.given = self.attributes.keys().copied().collect();
    }

    pub(super) fn set(&mut self, key: &'static str, text: &str) {
        self.attributes.insert(key, Value::Text(clipped(text).to_owned()));
    }

    pub(super) fn set_seconds(&mut self, key: &'static str, seconds: f64) {
        self.attributes.insert(key, Value::Seconds(seconds));
    }

    pub(super) fn unset(&mut self, key: &'static str) {
        self.attributes.remove(key);
    }

    pub(super) fn get(&self, key: &'static str) -> Option<&str> {
        match self.attributes.get(key)? {
            Value::Text(text) => Some(text),
            Value::Seconds(_) => None,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Only now does `tracing` get the later attributes, since it cannot take one back.
    pub(super) fn end(&mut self) {
        self.ended.get_or_insert_with(Instant::now);
        let live = std::mem::replace(&mut self.live, tracing::Span::none());
        for (&key, value) in self.attributes.iter().filter(|(key, _)| !self.given.contains(key)) {
            match value {
                Value::Text(text) => live.record(key, text.as_str()),
                Value::Seconds(seconds) => live.record(key, seconds),
            };
        }
        if self.is_error() {
            live.record("otel.status_code", "ERROR");
        }
    }

    pub(super) fn record(&self) -> Record {
        Record {
            name: self.name.clone(),
            attributes: self.attributes.clone(),
            is_error: self.is_error(),
            ended_secs_ago: self.ended.map_or(0.0, |ended| ended.elapsed().as_secs_f64()),
            began_secs_ago: self.began.elapsed().as_secs_f64(),
        }
    }

    fn is_error(&self) -> bool {
        self.attributes.contains_key(ERROR_TYPE)
    }
}

pub(super) fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

/// The name by which the ledger knows the variant that `value` is.
pub(super) fn variant_of(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        Ok(serde_json::Value::Object(content)) => content.keys().cloned().collect(),
        _ => String::new(),
    }
}
