//! Reads whether a result is a failure, a bare acknowledgement, or a "not yet".

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::loops::text::{Cues, Line, ends, head, lines, mix};

/// A result up to this size is a message, and every word of it counts.
const MESSAGE_BYTES: usize = 400;
/// A longer one is content that may well mention errors, so only verdicts near its ends count.
const END_BYTES: usize = 800;

/// What a line that states an outcome has in it.
static ANY_MARK: LazyLock<AhoCorasick> = LazyLock::new(|| {
    const MARKS: [&str; 16] = [
        "rror:",
        "rror[",
        "ERROR",
        "xception:",
        "FAIL",
        " failed",
        "Failed",
        "Traceback",
        "fatal:",
        "panicked",
        "not found",
        "xit code",
        "returncode",
        "ith code",
        "\"error\"",
        "denied",
    ];
    // Only a leftmost search is vectorised.
    let marks = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(MARKS);
    marks.expect("a few short patterns")
});

#[derive(Clone, Copy, Debug, Default)]
pub struct Tone {
    pub failed: bool,
    /// A hash of the lines that state the failure, if any does.
    pub cause: Option<u64>,
    /// It says no more than that the call was carried out.
    pub acknowledges: bool,
    /// It says somewhere that something succeeded.
    pub succeeded: bool,
    /// It says that there is nothing, or nothing more.
    pub absence: bool,
    /// It is short, and gives an exit code of 0.
    pub exited_cleanly: bool,
    /// It says that a job is not finished yet.
    pub pending: bool,
}

impl Tone {
    /// `flagged` is the tool's own word that it failed.
    pub fn of(result: &str, flagged: bool) -> Self {
        let mut tone = Self { failed: flagged, ..Self::default() };
        let (mut words, mut exited_cleanly) = (0, false);
        for (line, cues) in telling_lines(result) {
            tone.failed |= cues.failed();
            tone.pending |= cues.pending || cues.waiting;
            tone.succeeded |= cues.success;
            exited_cleanly |= cues.exited_cleanly();
            tone.absence |= cues.absence || line.contains("[]");
            words += cues.words;
            if cues.failure {
                tone.cause = Some(mix(tone.cause.unwrap_or(0), Line::of(line).exact));
            }
        }
        let is_message = result.len() <= MESSAGE_BYTES && !tone.failed;
        // Brackets make it data, even when there is nothing between them.
        let bare = words <= 1 && !result.contains(['[', '(']);
        // An editor confirms an edit in its first line, and may go on to show the file.
        let opening = || Cues::of(head(lines(result).next().unwrap_or_default(), MESSAGE_BYTES));
        tone.acknowledges =
            if is_message { tone.succeeded || bare } else { !tone.failed && opening().success };
        tone.succeeded |= tone.acknowledges;
        tone.exited_cleanly = is_message && exited_cleanly;
        tone.pending &= is_message;
        tone
    }

    /// The last line that states a failure.
    pub fn failure_line(result: &str) -> Option<&str> {
        Self::failure_lines(result).last()
    }

    pub fn failure_lines(result: &str) -> impl Iterator<Item = &str> {
        telling_lines(result).filter(|(_, cues)| cues.failure).map(|(line, _)| line)
    }
}

fn telling_lines(result: &str) -> impl Iterator<Item = (&str, Cues)> {
    let is_message = result.len() <= MESSAGE_BYTES;
    let [start, _, end] = ends(result, END_BYTES);
    let whole_lines = end.split_once('\n').map_or("", |(_, rest)| rest);
    [start, whole_lines]
        .into_iter()
        .filter(move |part| is_message || ANY_MARK.is_match(part))
        .flat_map(lines)
        .filter(move |line| is_message || may_be_verdict(line))
        .map(|line| (line, Cues::of(head(line, MESSAGE_BYTES))))
}

/// Whether a line of a long result states an outcome. Source code and listings do not.
fn may_be_verdict(line: &str) -> bool {
    let opening = head(line, 160);
    !line.starts_with("  ")
        && !line.starts_with(['\t', '+', '#'])
        && Line::without_number(line).is_none()
        && ANY_MARK.is_match(opening)
        && !opening.contains("except ")
}
