//! Whether a provider's stream came to its end, or merely stopped.

use std::io;

use serde_json::Value;

use super::sse::{self, Events};
use super::{chat, responses};
use crate::Api;
use crate::json::Object;

/// The largest event that is read. The reply's watcher may be holding the same one.
const HELD_BYTES: usize = 1 << 20;

/// Follows a stream of events, however long, to tell whether it is whole.
#[derive(Clone, Debug)]
pub struct Ending {
    api: Api,
    events: Events,
    /// Whether the provider has said that the reply is over, or has failed.
    is_over: bool,
    /// Whether any event had the API's shape. `None` before the first.
    is_known: Option<bool>,
    /// Whether the latest event was too large to read.
    has_skipped: bool,
    /// A bit for each Chat choice.
    begun: u128,
    finished: u128,
    next_number: u64,
}

impl Ending {
    /// For a stream that has not begun.
    pub fn new(api: Api) -> Self {
        Self {
            api,
            events: Events::default(),
            is_over: false,
            is_known: None,
            has_skipped: false,
            begun: 0,
            finished: 0,
            next_number: 0,
        }
    }

    /// Takes the next chunk.
    pub fn push(&mut self, mut chunk: &[u8]) {
        while let Some(data) = self.events.next(&mut chunk) {
            self.read(&data);
        }
        if self.events.held() > HELD_BYTES {
            self.events.forget();
            self.has_skipped = true;
        }
    }

    /// Whether the stream may end here. One that cannot be understood gets the benefit of the doubt.
    pub fn is_whole(&self) -> bool {
        if !self.events.is_between_events() {
            // Some providers leave out the blank line after the last event.
            let mut closed = self.clone();
            closed.push(b"\n\n");
            return closed.is_over;
        }
        // Some never send `[DONE]`.
        let has_finished_choices = self.begun != 0 && self.begun == self.finished;
        self.is_over || has_finished_choices || self.has_skipped || self.is_known == Some(false)
    }

    /// The event that tells the client of `error`, an [`error_body`](super::error_body), if the
    /// stream is at a point where one can be sent.
    pub fn error_event(&self, error: Value) -> Option<String> {
        self.events.is_between_events().then(|| match self.api {
            Api::Chat => sse::unnamed(error),
            Api::Messages => sse::named(error),
            Api::Responses => responses::error_event(&error, self.next_number),
        })
    }

    fn read(&mut self, data: &[u8]) {
        if self.api != Api::Chat && data.trim_ascii() == chat::DONE.as_bytes() {
            return;
        }
        let event = Object::parse(data).unwrap_or_default();
        let kind = event.string("type").unwrap_or_default();
        let (is_known, ends) = match self.api {
            Api::Chat => {
                Object::list(event.get("choices")).flatten().for_each(|it| self.choice(&it));
                (event.get("choices").is_some(), data.trim_ascii() == chat::DONE.as_bytes())
            }
            Api::Messages => (!kind.is_empty(), kind == "message_stop"),
            Api::Responses => {
                let number = event.get("sequence_number").and_then(|it| it.parse::<u64>().ok());
                self.next_number = number.unwrap_or(self.next_number).saturating_add(1);
                let ends = matches!(
                    kind.strip_prefix("response."),
                    Some("completed" | "incomplete" | "failed" | "cancelled" | "done")
                );
                (!kind.is_empty(), ends)
            }
        };
        self.is_over |= ends || kind == "error" || event.get("error").is_some();
        self.is_known = self.is_known.max(Some(is_known));
        self.has_skipped = false;
    }

    fn choice(&mut self, choice: &Object<'_>) {
        let index = choice.get("index").and_then(|index| index.parse().ok()).unwrap_or(0);
        let bit = 1_u128.rotate_left(index);
        self.begun |= bit;
        if choice.string("finish_reason").is_some_and(|reason| !reason.is_empty()) {
            self.finished |= bit;
        }
    }
}

/// So that a decompressor can write to it.
impl io::Write for Ending {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.push(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
