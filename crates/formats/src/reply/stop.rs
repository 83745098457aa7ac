//! The reply that Leeway gives in place of the provider's.

use leeway_core::loops::{Alarm, Kind};

use super::{Marks, chat, messages, responses};
use crate::message::{OWN_ID, OWN_TEXT};
use crate::{Api, Fields, Unsent};

/// A finished turn that hands back to a person. Its usage is zero, since no model ran.
#[derive(Debug)]
pub struct Stop<'a> {
    pub(super) api: Api,
    pub(super) fields: &'a Fields,
    pub(super) id: String,
    pub(super) unique: u64,
    pub(super) created: u64,
    pub(super) text: String,
    pub(super) marks: Marks,
}

impl<'a> Stop<'a> {
    /// `created` is the Unix time, and `unique` tells this reply's ids from others.
    pub fn new(api: Api, fields: &'a Fields, alarm: &Alarm, created: u64, unique: u64) -> Self {
        let prefix = match api {
            Api::Chat => "chatcmpl",
            Api::Responses => "resp",
            Api::Messages => "msg",
        };
        let way_out = match alarm.kind {
            Kind::Budget | Kind::EmptyReplies => &alarm.advice,
            _ => "To carry on, send a message that says what to do differently.",
        };
        let text = format!("{OWN_TEXT} This run was stopped. {} {way_out}", alarm.why);
        let id = format!("{prefix}{OWN_ID}{unique:016x}");
        Self { api, fields, id, unique, created, text, marks: Marks::stopped(alarm) }
    }

    /// For a Responses `request`: gives this reply an id that a later request can continue from,
    /// and returns what the provider must then be told.
    pub fn leave_unsent(&mut self, request: &[u8]) -> Option<Unsent> {
        let unsent = Unsent::of(request, &self.text)?;
        self.id = unsent.id(self.unique);
        Some(unsent)
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its media type and its body, streamed if the request asked for that.
    pub fn render(&self) -> (&'static str, String) {
        let body = match (self.api, self.fields.stream) {
            (Api::Chat, false) => chat::whole(self).to_string(),
            (Api::Chat, true) => chat::streamed(self),
            (Api::Messages, false) => messages::whole(self).to_string(),
            (Api::Messages, true) => messages::streamed(self),
            (Api::Responses, false) => responses::whole(self).to_string(),
            (Api::Responses, true) => responses::streamed(self),
        };
        (if self.fields.stream { "text/event-stream" } else { "application/json" }, body)
    }
}
