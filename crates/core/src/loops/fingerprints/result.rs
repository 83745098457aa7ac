//! The fingerprint of a tool's result.

use super::movement::Movement;
use super::outline::{Outline, OwnContent, ends};
use super::{CallFingerprint, Footers, Seen, Tone, WordSet, readable};
use crate::cues::Cue;
use crate::loops::text::{Line, head, lines, mix, time_taken, words};
use crate::loops::tuning::{BRIEF_BYTES, INCIDENTAL_IDS, MESSAGE_BYTES};
use crate::speakers::is_attachment;

/// How much is read of each line that states a failure.
const COMPLAINT_BYTES: usize = 400;
/// A word with a digit that is this long is an id or an address.
const ID_BYTES: usize = 6;
const USUAL_LINE_BYTES: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct ResultFingerprint {
    /// Its lines without their noise, in any order.
    pub exact: u64,
    /// The ids in it, which are noise.
    pub ids: u64,
    pub tone: Tone,
    /// The seconds that it says its call took.
    pub took: f32,
    pub lines: usize,
    /// Lines with words that the run has not recently seen or written.
    pub new_lines: usize,
    /// How many of its lines stand for a picture or a file, and how many of the new ones.
    pub attachments: usize,
    pub new_attachments: usize,
    /// Whether a number in it names something.
    pub has_serial: bool,
    /// Lines that are new only in their numbers.
    pub changed_lines: usize,
    pub movement: Movement,
    outline: Outline,
    /// What it has besides its tool's wrapper, unless it is long.
    body: Option<OwnContent>,
    /// Whether it says that there is nothing, or holds an empty list.
    pub finds_nothing: bool,
    /// How many of its lines are among those that the call wrote, and how many of those are known.
    echoes: usize,
    echoable: usize,
    /// Whether it is little more than the call's own words.
    pub parrots: bool,
    /// The words of the lines that state its failure.
    complaint: Option<Box<WordSet>>,
}

impl ResultFingerprint {
    pub fn of(
        text: &str,
        failed: bool,
        call: &CallFingerprint,
        seen: &mut Seen,
        footers: &mut Footers,
    ) -> Self {
        seen.age();
        let tone = Tone::of(text, failed);
        let mut result = Self { tone, echoable: call.writing.known_lines(), ..Self::default() };
        result.complaint = tone.cause.map(|_| complaint(text).into());
        let is_absence = tone.says(Cue::Miss) || tone.says(Cue::Negation);
        result.finds_nothing =
            !tone.acknowledges && (is_absence || text.trim_ascii().ends_with("[]"));
        let (parts, middle) = readable(text);
        let mut read = Vec::with_capacity(parts[0].len() / USUAL_LINE_BYTES + 2);
        parts.into_iter().flat_map(lines).for_each(|line| read.push((Line::of(line), line)));
        let is_short = text.len() < BRIEF_BYTES;
        let timings = ends(read.len()).map(|at| &read[at]).filter(|(line, _)| line.is_timed);
        result.took = timings
            .filter_map(|(_, text)| time_taken(head(text, COMPLAINT_BYTES), is_short))
            .fold(0.0, f32::max);
        split_tail(&mut read);
        footers.ignore_numbers(call.exact, &mut read);
        result.outline = Outline::of(&read);
        let mut ids = 0;
        let mut news = text;
        for (line, text) in &read {
            ids += line.ids;
            result.attachments += usize::from(is_attachment(text));
            result.has_serial |= line.ends_in_serial;
            result.ids = mix(result.ids, line.id_hash);
            if result.add_line(line, call, seen) {
                news = text;
                result.new_attachments += usize::from(is_attachment(text));
            }
        }
        // Tools wrap their output in lines of their own, which are old after the first time.
        let has_one_new_line = result.new_lines == 1 && result.changed_lines == 0;
        result.parrots = call.is_parroted_by(if has_one_new_line { news } else { text });
        for unread in middle.into_iter().chain((ids > INCIDENTAL_IDS).then_some(result.ids)) {
            result.exact = result.exact.wrapping_add(unread);
            result.new_lines += usize::from(seen.insert(unread));
        }
        result
    }

    /// Learns its tool's wrapper from that tool's earlier results, newest first.
    pub fn learn_wrapper<'a>(&mut self, earlier: impl Iterator<Item = &'a Self>) {
        self.body = self.outline.body(earlier.map(|result| &result.outline));
    }

    /// Whether there is nothing in it but its tool's wrapper.
    pub fn is_silent(&self) -> bool {
        self.body.is_some_and(|body| body.bytes == 0)
    }

    /// Whether it is short enough to be a receipt, in whatever words.
    pub fn is_brief(&self) -> bool {
        self.body.is_some_and(|body| body.bytes < BRIEF_BYTES)
    }

    /// Whether it is no longer than a message and has an id, as the record of a new thing does.
    pub fn is_a_record(&self) -> bool {
        self.body.is_some_and(|body| body.has_id && body.bytes <= MESSAGE_BYTES)
    }

    /// Whether it has an id of its own, and not only its wrapper's.
    pub fn has_id(&self) -> bool {
        self.body.is_some_and(|body| body.has_id)
    }

    /// Whether it shows back the text that the call wrote.
    pub fn echoes_payload(&self) -> bool {
        self.echoes > 0
    }

    /// Whether it shows that text twice over, as a file does that grows by the same edit.
    pub fn doubles_payload(&self) -> bool {
        self.echoes >= 2 * self.echoable.max(1)
    }

    /// What identifies its failure, if it is one.
    pub fn failure(&self) -> Option<u64> {
        self.tone.failed.then(|| self.tone.cause.unwrap_or(self.exact))
    }

    /// Whether its failure has no word that `other`'s lacks, but for those quoted from `call`.
    pub fn complains_like(&self, other: &Self, call: &CallFingerprint) -> bool {
        let both = self.complaint.as_deref().zip(other.complaint.as_deref());
        both.is_some_and(|(own, other)| own.is_within([other, &call.words]))
    }

    /// Returns whether its words are new.
    fn add_line(&mut self, line: &Line, call: &CallFingerprint, seen: &mut Seen) -> bool {
        let echoed = call.writing.supplies_number(line);
        self.lines += 1;
        self.exact = self.exact.wrapping_add(if echoed { line.shape } else { line.exact });
        self.echoes += usize::from(call.writing.supplies_line(line));
        if !seen.insert(line.exact) {
            return false;
        }
        if line.count == 0 || seen.insert(!line.shape) {
            self.new_lines += 1;
            return true;
        }
        if !echoed {
            self.changed_lines += 1;
            self.movement.add(line);
        }
        false
    }
}

/// Makes a line of what the last one ends in, if that is in brackets or is a field of an object,
/// since a footer may stand there too.
fn split_tail(read: &mut Vec<(Line, &str)>) {
    let Some(&(line, text)) = read.last() else { return };
    let start = match text.as_bytes().last() {
        _ if line.count == 0 => None,
        Some(b']') => text.rfind(" ["),
        Some(b')') => text.rfind(" ("),
        Some(b'}') => text.rfind(",\"").max(text.rfind(", \"")),
        _ => None,
    };
    if let Some(start) = start.filter(|&start| start > 0) {
        read.pop();
        read.extend([&text[..start], &text[start..]].map(|part| (Line::of(part), part)));
    }
}

fn complaint(result: &str) -> WordSet {
    let is_id = |word: &str| word.len() >= ID_BYTES && word.bytes().any(|b| b.is_ascii_digit());
    let said = Tone::failure_lines(result).flat_map(|line| words(head(line, COMPLAINT_BYTES)));
    let mut complaint = WordSet::default();
    complaint.extend(said.filter(|word| !is_id(word)));
    complaint
}
