//! What an agent says that a tool returned, brought close to what its model reads.

use leeway::{Json, Outcome};
use xxhash_rust::xxh3::xxh3_64;

use crate::Agent;

/// How much is kept of each end of a long result. The loop detector reads no more than this.
const END_BYTES: usize = 12 << 10;

pub(crate) fn outcome(agent: Agent, response: Option<Json>) -> Outcome {
    let response = response.unwrap_or_else(|| "".into());
    let text = |name| response.member(name).map(|it| it.as_prose().into_owned());
    let is_set = |name| text(name).is_some_and(|it| it != "false" && it != "null");
    let content = match agent {
        Agent::ClaudeCode if let Some(stdout) = text("stdout") => {
            let streams =
                [Some(stdout), text("stderr"), text("backgroundTaskId")].into_iter().flatten();
            Some(streams.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"))
        }
        // The hook is given the whole file and the patch, and the model is given neither.
        Agent::ClaudeCode if is_set("structuredPatch") => Some("The file has been updated.".into()),
        Agent::ClaudeCode => {
            let content = response.member("file").and_then(|file| file.member("content"));
            content.map(|it| it.as_prose().into_owned())
        }
        Agent::Codex => None,
        Agent::Gemini => text("llmContent").map(|content| without_wrapping(&content)),
    };
    let has_failed = is_set("isError")
        || (agent == Agent::ClaudeCode && is_set("interrupted"))
        || (agent == Agent::Gemini && is_set("error"));
    match content {
        _ if has_failed => Outcome::Failed(content.unwrap_or_else(|| response.as_prose().into())),
        Some(content) => Outcome::Done(content.as_str().into()),
        None => Outcome::Done(response),
    }
}

/// Gemini CLI adds a process id to a command's output, which would make every result look new.
fn without_wrapping(content: &str) -> String {
    let is_wrapping = |line: &str| {
        matches!(line, "<untrusted_context>" | "</untrusted_context>" | "Output: (empty)")
            || line.starts_with("Process Group PGID: ")
    };
    content.split_inclusive('\n').filter(|line| !is_wrapping(line.trim_end())).collect()
}

/// Puts a fingerprint in place of the middle of a long result, so that a change there is still news.
pub(crate) fn abridge(outcome: Outcome) -> Outcome {
    let Outcome::Done(result) = &outcome else { return outcome };
    let text = result.as_prose();
    if text.len() <= 3 * END_BYTES {
        return outcome;
    }
    let (head, rest) = text.split_at(text.floor_char_boundary(END_BYTES));
    let (middle, tail) = rest.split_at(rest.ceil_char_boundary(rest.len() - END_BYTES));
    // In letters, since the detector takes digits for noise.
    let letter = |byte: u8| char::from(b'g' + byte % 20);
    let mark = String::from_iter(xxh3_64(middle.as_bytes()).to_le_bytes().map(letter));
    let abridged = format!("{head}\n[{} bytes are left out: {mark}]\n{tail}", middle.len());
    Outcome::Done(abridged.as_str().into())
}
