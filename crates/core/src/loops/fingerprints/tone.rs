//! What a result says about itself: that it failed, succeeded, found nothing, or is not ready.

use aho_corasick::{AhoCorasick, MatchKind};
use once_cell::race::OnceBox;

use crate::cues::{Cue, VERDICT_MARKS};
use crate::loops::text::{Cues, Line, ends, head, lines, mix};
use crate::loops::tuning::MESSAGE_BYTES;

/// A long result is content that may well mention errors, so only verdicts this near its ends count.
const END_BYTES: usize = 800;

const FAILURES: [Cue; 2] = [Cue::Failure, Cue::Timeout];

fn any_mark() -> &'static AhoCorasick {
    static ANY_MARK: OnceBox<AhoCorasick> = OnceBox::new();
    ANY_MARK.get_or_init(|| {
        // Only a leftmost search is vectorised.
        let marks =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(VERDICT_MARKS);
        Box::new(marks.expect("a few short patterns"))
    })
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tone {
    /// The tool itself flagged an error.
    pub flagged: bool,
    /// It is flagged, gives an exit code other than 0, or states a failure.
    pub failed: bool,
    /// A hash of the lines that state the failure, if any does.
    pub cause: Option<u64>,
    /// It is empty, or a bare `null`, `{}`, `[]`, `""`, `0` or `false`.
    pub empty: bool,
    /// It says no more than that the call was carried out.
    pub acknowledges: bool,
    /// The cues of a message, or of the first line of a longer result.
    cues: Cues,
    is_message: bool,
}

impl Tone {
    pub fn of(result: &str, flagged: bool) -> Self {
        let is_message = result.len() <= MESSAGE_BYTES;
        let mut tone = Self { flagged, failed: flagged, is_message, ..Self::default() };
        for (line, cues) in telling_lines(result) {
            tone.failed |= cues.has_any(&FAILURES) || cues.exited_cleanly == Some(false);
            if cues.has_any(&FAILURES) {
                tone.cause = Some(mix(tone.cause.unwrap_or(0), Line::of(line).exact));
            }
            if is_message {
                tone.cues.add(cues);
            }
        }
        // An editor confirms an edit in its first line, and may go on to show the file.
        if !is_message {
            tone.cues = Cues::of(head(lines(result).next().unwrap_or_default(), MESSAGE_BYTES));
        }
        let is_nil = tone.cues.words == 0 || (tone.cues.words == 1 && tone.says(Cue::Zero));
        tone.empty = is_message && is_nil;
        tone.acknowledges =
            !tone.failed && tone.cues.has_any(&[Cue::Success, Cue::Passed, Cue::Receipt]);
        tone
    }

    /// Whether it is a message with this cue in it.
    pub fn says(&self, cue: Cue) -> bool {
        self.is_message && self.cues.has(cue)
    }

    /// Whether it says that something was made or sent.
    pub fn is_a_receipt(&self) -> bool {
        self.says(Cue::Receipt) && !self.says(Cue::Field)
    }

    /// Whether it gives an exit code of 0.
    pub fn exited_cleanly(&self) -> bool {
        self.cues.exited_cleanly == Some(true)
    }

    /// Whether it says that a job is not finished yet. An exit code may be that job's way to say so.
    pub fn is_pending(&self) -> bool {
        let is_unfinished = self.says(Cue::Pending) && !self.says(Cue::Over);
        is_unfinished && !self.says(Cue::Failure)
    }

    /// Whether it only says that time ran out, as a poll does too.
    pub fn has_timed_out(&self) -> bool {
        self.says(Cue::Timeout) && !self.flagged && !self.says(Cue::Failure)
    }

    /// The last line that states a failure.
    pub fn failure_line(result: &str) -> Option<&str> {
        Self::failure_lines(result).last()
    }

    pub fn failure_lines(result: &str) -> impl Iterator<Item = &str> {
        let fails = |(_, cues): &(&str, Cues)| cues.has_any(&FAILURES);
        telling_lines(result).filter(fails).map(|(line, _)| line)
    }
}

fn telling_lines(result: &str) -> impl Iterator<Item = (&str, Cues)> {
    let is_message = result.len() <= MESSAGE_BYTES;
    let [start, _, end] = ends(result, END_BYTES);
    let whole_lines = end.split_once('\n').map_or("", |(_, rest)| rest);
    [start, whole_lines]
        .into_iter()
        .filter(move |part| is_message || any_mark().is_match(part))
        .flat_map(lines)
        .filter(move |line| is_message || may_be_verdict(line))
        .map(|line| (line, Cues::of(head(line, MESSAGE_BYTES))))
}

/// Whether a line of a long result states an outcome. Source code and listings do not.
fn may_be_verdict(line: &str) -> bool {
    !line.starts_with("  ")
        && !line.starts_with(['\t', '+', '#'])
        && Line::without_number(line).is_none()
        && any_mark().is_match(head(line, 160))
}
