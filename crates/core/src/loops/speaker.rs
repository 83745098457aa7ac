//! Tells a person's words from the other things that arrive in the user's role.
//!
//! When in doubt the speaker is a person, since that clears the window and interrupts nobody.

use super::text::{Cues, head, lines, words};

/// Who wrote a message that is neither the model's nor a tool's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Speaker {
    /// A person. This clears the window.
    Person,
    /// Another agent.
    Agent,
    /// The program that runs the agent: a summary, a reminder, a complaint about a reply.
    Runtime,
    /// The user's role, which any of these may use. The detector judges by the text.
    Unknown,
    /// The runtime, with a new task: a timer's tick, an event, or the next step of a plan. This
    /// clears the window, and is still no person's word.
    Task,
    /// A tool, whose text or picture arrives in the user's role.
    Tool,
}

/// Whether the text is a summary of earlier messages or holds nothing but a runtime's notices.
pub(crate) fn is_runtime_notice(text: &str) -> bool {
    let mut rest = text.trim_start();
    while let Some(after) = after_notice(rest) {
        rest = after.trim_start();
    }
    (rest.is_empty() && !text.trim().is_empty()) || is_summary(rest)
}

/// Whether the text opens by reporting an error, as a runtime does when it drops a reply.
pub(super) fn is_complaint(text: &str) -> bool {
    let label = lines(text).next().and_then(|line| line.split_once(':'));
    label.map(|(label, _)| Cues::of(label)).is_some_and(|cues| cues.failure && cues.words <= 3)
}

/// The text after a leading block such as `<system-reminder>…</system-reminder>`.
fn after_notice(text: &str) -> Option<&str> {
    const NOTICES: [&str; 6] =
        ["system", "reminder", "notification", "environment", "summary", "snapshot"];
    let (tag, _) = head(text.strip_prefix('<')?, 64).split_once(['>', ' '])?;
    words(tag).find(|word| NOTICES.contains(word))?;
    text.split_once(&format!("</{tag}>")).map(|(_, after)| after)
}

fn is_summary(text: &str) -> bool {
    const OCCASIONS: [&str; 6] = [
        "compact",
        "context window",
        "out of context",
        "previous conversation",
        "conversation so far",
        "language model",
    ];
    let opening = head(text, 200).to_ascii_lowercase();
    // A person who asks for a summary does so in a line or two.
    let has_a_body = text.len() > 200 || text.starts_with('[');
    has_a_body && opening.contains("summar") && OCCASIONS.iter().any(|cue| opening.contains(cue))
}
