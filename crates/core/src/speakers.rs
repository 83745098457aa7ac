//! Who spoke: the one rule for every way in.
//!
//! Much that arrives in the user's role is no person's word. The answer clears the loop checks and
//! unlocks irreversible repeats, so nothing else may decide it.

use crate::loops::Speaker;

/// Follows a conversation, to tell who wrote each message that is neither a reply nor a result.
#[derive(Clone, Debug, Default)]
pub struct Speakers {}

impl Speakers {
    /// For a way in that sees a prompt and not the conversation, whose last reply has ended.
    pub fn between_turns() -> Self {
        Self::default()
    }

    /// Notes a reply of the model, with its text, and whether it has calls in the API's own form.
    pub fn reply(&mut self, _text: &str, _has_calls: bool) {}

    /// Notes a tool's result, in the API's own form.
    pub fn result(&mut self) {}

    /// Who wrote the next message. `claimed` is what the host knows, or [`Speaker::Unknown`].
    /// The answer is never `Unknown`.
    pub fn who(&mut self, claimed: Speaker, text: &str) -> Speaker {
        match claimed {
            Speaker::Unknown if text.trim_start().starts_with("<task-notification>") => {
                Speaker::Task
            }
            Speaker::Unknown if crate::loops::is_runtime_notice(text) => Speaker::Runtime,
            Speaker::Unknown => Speaker::Person,
            claimed => claimed,
        }
    }

    /// What the `name` on a message in the user's role claims.
    pub fn named(&mut self, _name: Option<&str>) -> Speaker {
        Speaker::Unknown
    }
}

/// What a host claims by its own word for a message's origin, such as `user` or `task-notification`.
pub fn origin(word: &str) -> Speaker {
    match word {
        "" | "user" | "sdk" => Speaker::Unknown,
        "human" => Speaker::Person,
        "peer" | "coordinator" => Speaker::Agent,
        _ => Speaker::Task,
    }
}

/// The line that stands for a picture or a file in the text of a message or a result.
///
/// It differs when the attachment does. It is spelt in letters, since a hash in digits is noise.
pub fn attachment(raw: &[u8]) -> String {
    let letters =
        xxhash_rust::xxh3::xxh3_64(raw).to_le_bytes().map(|byte| char::from(b'a' + byte % 26));
    format!("[attachment {}]", String::from_iter(letters))
}
