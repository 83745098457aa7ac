//! What a call's name and words show of what it is for.

use crate::cues::Cue;
use crate::loops::text::{Cues, hash, mix, pause_in, time_allowed, words};

/// How many of a command's words name what it does, as in `gh issue create`.
const COMMAND_WORDS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Purpose {
    /// Whether the tool is named for waiting.
    pub is_named_wait: bool,
    /// The cues in the tool's name, and in the words that its command opens with.
    pub verbs: Cues,
    /// Whether it carries a sentence for somebody to read.
    pub has_message: bool,
    /// The seconds for which it pauses on purpose.
    pub pause: f32,
    /// The seconds that its arguments allow it to take.
    pub allowance: f32,
    /// The word that its command opens with, or 0 if it has none.
    pub(super) program: u64,
    /// The strings and numbers in its code, or 0 if it has none.
    pub(super) literals: u64,
}

impl Purpose {
    pub fn of_tool(tool: &str) -> Self {
        let verbs = Cues::of_name(tool);
        Self { is_named_wait: verbs.has(Cue::Waits), verbs, ..Self::default() }
    }

    /// Reads the opening of a value that belongs to `argument`.
    pub fn add(&mut self, argument: &str, text: &str, is_one_line: bool) {
        let is_code = text.contains('(');
        if is_one_line && (is_code || is_number(text)) {
            let time = if self.is_named_wait { &mut self.pause } else { &mut self.allowance };
            *time = time.max(time_allowed(argument, text).unwrap_or_default());
        }
        self.has_message |= text.split(['"', '\'']).any(is_sentence);
        if !(is_code || text.contains(' ')) || is_sentence(text) {
            return;
        }
        self.pause += pause_in(text);
        if self.program == 0 {
            self.program = words(text).next().map_or(0, hash);
        }
        if is_code {
            let strings = text.split(['"', '\'']).skip(1).step_by(2);
            let literals = strings.chain(words(text).filter(|word| is_number(word)));
            self.literals = literals.map(hash).fold(self.literals, mix);
        }
        if is_one_line {
            let end = text.match_indices(' ').nth(COMMAND_WORDS - 1).map_or(text.len(), |it| it.0);
            self.verbs.add(Cues::of(&text[..end]));
        }
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a text is a few plain words, as a caption is.
pub(super) fn is_prose(text: &str) -> bool {
    let is_plain = |c: char| !c.is_ascii_punctuation() || matches!(c, '.' | ',' | '\'' | '!');
    text.contains(' ') && !text.starts_with(char::is_lowercase) && text.chars().all(is_plain)
}

/// Whether a value is named a command, or has words and marks as one has.
pub(super) fn is_command(argument: &str, text: &str) -> bool {
    let has_marks = || text.contains(['-', '/', '.', '=']) && !is_prose(text) && !is_sentence(text);
    text.contains(' ') && (has_marks() || Cues::of_name(argument).has(Cue::Command))
}

/// A command without its trailing comment. A `#` in quotes, in a sentence or before a number is
/// content.
pub(super) fn without_comment(line: &str) -> &str {
    let is_comment = |&(code, comment): &(&str, &str)| {
        code.starts_with(|c: char| c.is_ascii_lowercase() || c == '.' || c == '/')
            && comment.starts_with(char::is_alphabetic)
            && ['"', '\''].iter().all(|&quote| code.matches(quote).count() % 2 == 0)
    };
    line.rsplit_once(" # ").filter(is_comment).map_or(line, |(code, _)| code.trim_ascii_end())
}

/// Commands open in lower case, and queries in capitals. Some scripts have no case.
fn is_sentence(text: &str) -> bool {
    let mut letters = text.chars();
    match (letters.next(), letters.next()) {
        (Some(first), Some(second)) if first.is_uppercase() => {
            !second.is_uppercase() && text.split(' ').nth(2).is_some() && !text.contains(" -")
        }
        (Some(first), _) => {
            first.is_alphabetic() && !first.is_lowercase() && letters.nth(6).is_some()
        }
        (None, _) => false,
    }
}
