//! The reply that Leeway gives in place of the provider's.

use leeway_core::control::Halt;
use leeway_core::loops::{Alarm, Kind};

use super::Marks;
use crate::message::{OWN_TEXT, own_id};
use crate::{Dialect, RequestFields, Unsent};

/// A finished turn that hands back to a person. Its usage is zero, since no model ran.
#[derive(Debug)]
pub struct StopReply<'a> {
    dialect: &'static Dialect,
    pub(crate) fields: &'a RequestFields,
    pub(crate) id: String,
    pub(crate) unique: u64,
    pub(crate) created: u64,
    pub(crate) text: String,
    pub(crate) marks: Marks,
}

/// Why a run is stopped.
#[derive(Clone, Copy, Debug)]
pub enum StopCause<'a> {
    /// Leeway found a loop, or the budget is used up.
    Alarm(&'a Alarm),
    /// A person said so.
    Order(&'a Halt),
}

impl<'a> From<&'a Alarm> for StopCause<'a> {
    fn from(alarm: &'a Alarm) -> Self {
        Self::Alarm(alarm)
    }
}

impl StopCause<'_> {
    /// Its name, for a header.
    pub fn kind(self) -> String {
        match self {
            Self::Alarm(alarm) => alarm.kind.to_string(),
            Self::Order(halt) => halt.code().to_owned(),
        }
    }

    /// What happened, and the way out.
    pub fn words(self) -> String {
        match self {
            Self::Alarm(alarm @ Alarm { kind: Kind::Budget | Kind::EmptyReplies, .. }) => {
                format!("{} {}", alarm.why, alarm.advice)
            }
            Self::Alarm(Alarm { why, .. }) => {
                format!("{why} To carry on, send a message that says what to do differently.")
            }
            Self::Order(halt) => format!("{} It stays so until it is resumed.", halt.cause()),
        }
    }
}

impl<'a> StopReply<'a> {
    /// `created` is the Unix time, and `unique` tells this reply's ids from others.
    pub fn new<'c>(
        dialect: &'static Dialect,
        fields: &'a RequestFields,
        cause: impl Into<StopCause<'c>>,
        created: u64,
        unique: u64,
    ) -> Self {
        let cause = cause.into();
        let marks = match cause {
            StopCause::Alarm(alarm) => Marks::stopped(alarm),
            StopCause::Order(halt) => Marks::ordered(halt),
        };
        let text = format!("{OWN_TEXT} This run was stopped. {}", cause.words());
        let id = own_id(dialect.reply_id_prefix, unique, "");
        Self { dialect, fields, id, unique, created, text, marks }
    }

    /// The same reply, with the user's own text.
    #[must_use]
    pub fn saying(self, text: Option<&str>) -> Self {
        Self { text: text.map_or(self.text, String::from), ..self }
    }

    /// If the provider can hold a history: gives this reply an id that a later request can continue
    /// from, and returns what the provider must then be told.
    pub fn leave_unsent(&mut self, request: &[u8]) -> Option<Unsent> {
        let held = self.dialect.held_history?;
        let unsent = held.unsent(request, &self.text)?;
        self.id = held.id_with(self.dialect.reply_id_prefix, self.unique, &unsent);
        Some(unsent)
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its media type and its body, streamed if the request asked for that.
    pub fn render(&self) -> (&'static str, Vec<u8>) {
        if self.fields.stream {
            (self.dialect.stream_type, (self.dialect.streamed_stop)(self))
        } else {
            let reply = (self.dialect.stop)(self);
            let reply = if self.fields.wants_a_list { vec![reply].into() } else { reply };
            ("application/json", reply.to_string().into())
        }
    }
}
