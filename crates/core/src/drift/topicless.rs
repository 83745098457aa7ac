//! Prompts and calls that have no topic, so that their likeness to anything shows nothing.

use serde_json::{Map, Value};

use super::Rules;
use super::likeness::terms;
use crate::cues::{Cue, POINTING_WORDS, ROUTINE_WORDS};
use crate::loops::text::{Cues, words};

/// A prompt with a link or a number in the place of its task may still have a few words about it.
const WORDS_BESIDE_A_REFERENCE: usize = 6;

/// Whether a prompt says what the work is, and does not only point to it.
pub(super) fn names_a_task(prompt: &str) -> bool {
    let is_a_reference = |word: &&str| {
        word.contains("://") || (word.starts_with('#') && word.contains(char::is_numeric))
    };
    let (references, rest): (Vec<_>, Vec<_>) = prompt.split_whitespace().partition(is_a_reference);
    let pointing = terms(&POINTING_WORDS.join(" "), Rules::Leeway);
    let own = terms(&rest.join(" "), Rules::Leeway).difference(&pointing).count();
    own > if references.is_empty() { 0 } else { WORDS_BESIDE_A_REFERENCE }
}

/// Whether a call builds, tests or waits, as work on any task does.
pub(super) fn is_routine(tool: &str, arguments: &str) -> bool {
    let members: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    let mut commands = members.iter().filter(|(name, _)| Cues::of_name(name).has(Cue::Command));
    let only_names_a_job = !members.is_empty() && members.values().all(is_an_id);
    Cues::of_name(tool).has(Cue::Waits)
        || only_names_a_job
        || commands.any(|(_, command)| is_a_routine_command(&command.to_string()))
}

fn is_an_id(value: &Value) -> bool {
    let is_one = |text: &str| {
        text.is_empty() || (text.contains(char::is_numeric) && !text.contains([' ', '/']))
    };
    value.is_number() || value.as_str().is_some_and(is_one)
}

/// Of a command in JSON. A script of several lines has a topic, and so has a path.
fn is_a_routine_command(json: &str) -> bool {
    let is_routine = |word: &str| ROUTINE_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word));
    let apart_from_paths = json.split([' ', '"', ';']).filter(|it| !it.contains(['/', '.']));
    !json.contains("\\n") && apart_from_paths.flat_map(words).any(is_routine)
}
