//! The fingerprint of a tool's result.

use super::movement::Movement;
use super::{CallPrint, Seen, Tone, WordSet, readable};
use crate::loops::text::{Line, head, lines, mix, words};

/// A result with more ids than this is a list of them, so they are its content.
const INCIDENTAL_IDS: usize = 4;
/// A shorter result may be an acknowledgement in words that are not known.
const EXPLANATION_BYTES: usize = 200;
/// How much is read of each line that states a failure.
const COMPLAINT_BYTES: usize = 400;
/// A word with a digit that is this long is an id or an address.
const ID_BYTES: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct ResultPrint {
    /// Its lines without their noise, in any order.
    pub exact: u64,
    pub tone: Tone,
    bytes: usize,
    pub lines: usize,
    /// Lines with words that the run has not recently seen or written.
    pub new_lines: usize,
    /// Lines that are new only in their numbers.
    pub changed_lines: usize,
    pub movement: Movement,
    /// How many of its lines are among those that the call wrote, and how many of those are known.
    echoes: usize,
    echoable: usize,
    /// Whether it is little more than the call's own words.
    pub parrots: bool,
    /// The words of the lines that state its failure.
    complaint: Option<Box<WordSet>>,
}

impl ResultPrint {
    pub fn of(text: &str, failed: bool, call: &CallPrint, seen: &mut Seen) -> Self {
        seen.age();
        let mut result =
            Self { tone: Tone::of(text, failed), bytes: text.len(), ..Self::default() };
        result.echoable = call.known_lines();
        result.complaint = result.tone.cause.map(|_| complaint(text).into());
        let (parts, middle) = readable(text);
        let (mut ids, mut id_hash, mut news) = (0, 0, text);
        for text in parts.into_iter().flat_map(lines) {
            let (line, new_lines) = (Line::of(text), result.new_lines);
            ids += line.ids;
            id_hash = mix(id_hash, line.id_hash);
            result.add_line(&line, call, seen);
            if result.new_lines > new_lines {
                news = text;
            }
        }
        // Tools wrap their output in lines of their own, which are old after the first time.
        let has_one_new_line = result.new_lines == 1 && result.changed_lines == 0;
        result.parrots = call.is_parroted_by(if has_one_new_line { news } else { text });
        for unread in middle.into_iter().chain((ids > INCIDENTAL_IDS).then_some(id_hash)) {
            result.exact = result.exact.wrapping_add(unread);
            result.new_lines += usize::from(seen.insert(unread));
        }
        result
    }

    /// Whether it shows back the text that the call wrote.
    pub fn echoes_payload(&self) -> bool {
        self.echoes > 0
    }

    /// Whether it shows that text twice over, as a file does that grows by the same edit.
    pub fn doubles_payload(&self) -> bool {
        self.echoes >= 2 * self.echoable.max(1)
    }

    /// Whether it could be an acknowledgement in words that are not known: it is brief, and reports
    /// neither a failure nor an absence.
    pub fn may_acknowledge(&self) -> bool {
        let Tone { failed, absence, acknowledges, exited_cleanly, .. } = self.tone;
        let is_understood = failed || absence || acknowledges || exited_cleanly || self.parrots;
        self.bytes < EXPLANATION_BYTES && !is_understood
    }

    /// Whether it explains something at length without saying that anything succeeded. When calls
    /// that differ all get the same explanation, it is a refusal, whatever its words or language.
    pub fn may_be_refusal(&self) -> bool {
        self.bytes >= EXPLANATION_BYTES && !self.tone.succeeded && !self.echoes_payload()
    }

    /// What identifies its failure, if it is one.
    pub fn failure(&self) -> Option<u64> {
        self.tone.failed.then(|| self.tone.cause.unwrap_or(self.exact))
    }

    /// Whether its failure has no word that `other`'s lacks, but for those quoted from `call`.
    pub fn complains_like(&self, other: &Self, call: &CallPrint) -> bool {
        let both = self.complaint.as_deref().zip(other.complaint.as_deref());
        both.is_some_and(|(own, other)| own.is_within([other, &call.words]))
    }

    fn add_line(&mut self, line: &Line, call: &CallPrint, seen: &mut Seen) {
        let echoed = call.supplies_number(line);
        self.lines += 1;
        self.exact = self.exact.wrapping_add(if echoed { line.shape } else { line.exact });
        self.echoes += usize::from(call.supplies_line(line));
        if !seen.insert(line.exact) {
            return;
        }
        if line.count == 0 || seen.insert(!line.shape) {
            self.new_lines += 1;
        } else if !echoed {
            self.changed_lines += 1;
            self.movement.add(line);
        }
    }
}

fn complaint(result: &str) -> WordSet {
    let is_id = |word: &str| word.len() >= ID_BYTES && word.bytes().any(|b| b.is_ascii_digit());
    let said = Tone::failure_lines(result).flat_map(|line| words(head(line, COMPLAINT_BYTES)));
    let mut complaint = WordSet::default();
    complaint.extend(said.filter(|word| !is_id(word)));
    complaint
}
