//! What an agent says that a tool returned, brought close to what its model reads.

use std::time::Duration;

use leeway::drift::runtime_event::Payload;
use leeway::{Json, Outcome};
use leeway_formats::without_gemini_wrapping;
use xxhash_rust::xxh3::xxh3_64;

use crate::Agent;

/// How much is kept of each end of a long result. The loop detector reads no more than this.
const END_BYTES: usize = 12 << 10;

/// The same for an error, of which the ledger keeps 4 KiB. Later hooks see only what it keeps.
const ERROR_END_BYTES: usize = 1_300;

pub(crate) fn outcome(agent: Agent, response: Option<&Json>) -> Outcome {
    let Some(response) = response else { return Outcome::Done("".into()) };
    let members = Payload::of(response);
    let is_set = |name: &str| members.is_set(name);
    let content = match agent {
        Agent::ClaudeCode if let Some(stdout) = members.text("stdout") => {
            // These tell a command that is still running, or has failed, from one that is done.
            let states = ["backgroundTaskId", "status", "exitCode", "returnCodeInterpretation"];
            let states = states.into_iter().filter(|name| is_set(name));
            let states = states.filter_map(|name| Some(format!("{name}: {}", members.text(name)?)));
            let lines = [stdout].into_iter().chain(members.text("stderr")).chain(states);
            Some(lines.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"))
        }
        // The hook is given the whole file and the patch, and the model is given neither.
        Agent::ClaudeCode if is_set("structuredPatch") => Some("The file has been updated.".into()),
        Agent::ClaudeCode => members.get("file").and_then(|it| Payload::of(it).text("content")),
        Agent::Codex | Agent::Opencode => None,
        Agent::Gemini => {
            members.text("llmContent").map(|content| without_gemini_wrapping(&content))
        }
    };
    let has_failed = is_set("isError")
        || (agent == Agent::ClaudeCode && is_set("interrupted"))
        || (agent == Agent::Gemini && is_set("error"));
    match content {
        Some(content) if agent == Agent::ClaudeCode && is_set("interrupted") => {
            Outcome::Failed(format!("Interrupted\n{content}"))
        }
        _ if has_failed => Outcome::Failed(content.unwrap_or_else(|| response.as_prose().into())),
        Some(content) => Outcome::Done(content.as_str().into()),
        None => Outcome::Done(response.clone()),
    }
}

/// opencode reports its own refusal of a call as the tool's error.
pub(crate) fn failure(agent: Agent, error: String) -> Outcome {
    let refusals =
        ["The user rejected permission to use", "The user has specified a rule which prevents"];
    match agent == Agent::Opencode && refusals.iter().any(|it| error.starts_with(it)) {
        true => Outcome::NotApplied(error),
        false => Outcome::Failed(error),
    }
}

/// The ledger does not have the start of a read-only call, so a slow one says how long it took.
pub(crate) fn with_duration(outcome: Outcome, took: Duration) -> Outcome {
    let timed = |text: &str| format!("Took {:.1} seconds\n{text}", took.as_secs_f64());
    match outcome {
        _ if took < Duration::from_secs(1) => outcome,
        Outcome::Done(result) => Outcome::Done(timed(&result.as_prose()).as_str().into()),
        Outcome::Failed(error) => Outcome::Failed(timed(&error)),
        _ => outcome,
    }
}

/// Puts a fingerprint in place of the middle of a long result, so that a change there is still news.
pub(crate) fn shorten(outcome: Outcome) -> Outcome {
    let shortened = match &outcome {
        Outcome::Done(result) => {
            ends_of(&result.as_prose(), END_BYTES).map(|it| Outcome::Done(it.as_str().into()))
        }
        Outcome::Failed(error) => ends_of(error, ERROR_END_BYTES).map(Outcome::Failed),
        _ => None,
    };
    shortened.unwrap_or(outcome)
}

/// Nothing if the text is short enough as it is.
fn ends_of(text: &str, end_bytes: usize) -> Option<String> {
    if text.len() <= 3 * end_bytes {
        return None;
    }
    let (head, rest) = text.split_at(text.floor_char_boundary(end_bytes));
    let (middle, tail) = rest.split_at(rest.ceil_char_boundary(rest.len() - end_bytes));
    // In letters, since the detector takes digits for noise.
    let letter = |byte: u8| char::from(b'g' + byte % 20);
    let mark = String::from_iter(xxh3_64(middle.as_bytes()).to_le_bytes().map(letter));
    Some(format!("{head}\n[{} bytes are left out: {mark}]\n{tail}", middle.len()))
}
