//! Tells a request for a summary that is to replace the history, from any other.

use crate::Dialect;
use crate::json::Object;
use crate::message::Role;
use crate::request::each_message;

/// What agents ask for, and what of. Both must be in the request's last words.
const SUMMARIES: [&str; 2] = ["summar", "snapshot"];
const HISTORIES: [&str; 5] = ["conversation", "compact", "context", "history", "state_snapshot"];

/// Whether the client may keep the reply in the place of its history.
pub fn asks_for_a_summary(dialect: &'static Dialect, body: &[u8]) -> bool {
    let mut words = String::new();
    let mut is_a_trigger = false;
    each_message(dialect, body, |_, message| {
        is_a_trigger = message.raw.len() < 256 && message.raw.contains(r#""compaction_trigger""#);
        match message.role {
            Role::Model => words.clear(),
            Role::User => words = message.texts().last().unwrap_or_default().to_lowercase(),
            Role::System | Role::Tool => {}
        }
    });
    let says = |cues: &[&str]| cues.iter().any(|cue| words.contains(cue));
    is_a_trigger
        || (says(&SUMMARIES) && says(&HISTORIES))
        || Object::parse(body).is_some_and(|request| request.json("compaction").is_some())
}
