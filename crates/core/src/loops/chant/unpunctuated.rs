//! Finds the verse in text that has no punctuation to show where a verse ends.

use memchr::memmem;

use super::{CHANT_BYTES, CHANT_TIMES, evidence, is_prose};

/// At least this much of the text is kept, which bounds the length of a verse.
const KEPT_BYTES: usize = 8 << 10;
/// The text is looked at whenever its length is a multiple of this, however it arrives.
const STEP_BYTES: usize = 128;
/// In a chant, this much of the end is always found one verse earlier too.
const PROBE_BYTES: usize = CHANT_BYTES - CHANT_BYTES / CHANT_TIMES - 1;

#[derive(Clone, Debug)]
pub(super) struct UnpunctuatedText {
    text: Vec<u8>,
    /// The length of the verse that the text ends in, and for how many bytes that has gone on.
    verse: Option<(usize, usize)>,
}

impl UnpunctuatedText {
    pub fn after(opening: &str) -> Self {
        Self { text: opening.into(), verse: None }
    }

    /// Takes more of the text. Returns the evidence if it chants.
    pub fn push(&mut self, text: &str) -> Option<String> {
        let mut rest = text.as_bytes();
        while let Some((step, later)) =
            rest.split_at_checked(STEP_BYTES - self.text.len() % STEP_BYTES)
        {
            self.text.extend_from_slice(step);
            rest = later;
            if let Some(why) = self.look() {
                return Some(why);
            }
        }
        self.text.extend_from_slice(rest);
        None
    }

    fn look(&mut self) -> Option<String> {
        if self.text.len() == 2 * KEPT_BYTES {
            self.text.drain(..KEPT_BYTES);
        }
        self.verse = self.verse_that_goes_on().or_else(|| self.new_verse());
        let (length, bytes) = self.verse?;
        if bytes < CHANT_BYTES.max(CHANT_TIMES * length) {
            return None;
        }
        let is_inside_character = |byte: &u8| byte & 0xC0 == 0x80;
        let end = self.text.iter().rposition(|byte| !is_inside_character(byte))?;
        let verse = str::from_utf8(&self.text[end.checked_sub(length)?..end]).ok()?;
        (is_prose(verse) && !is_encoded(verse)).then(|| evidence(verse, bytes / length))
    }

    fn verse_that_goes_on(&self) -> Option<(usize, usize)> {
        let (length, bytes) = self.verse?;
        let earlier = self.text.len().checked_sub(length)?;
        let step = self.end(STEP_BYTES)?;
        self.text[..earlier].ends_with(step).then_some((length, bytes + STEP_BYTES))
    }

    fn new_verse(&self) -> Option<(usize, usize)> {
        let probe = self.end(PROBE_BYTES)?;
        let earlier = &self.text[..self.text.len() - 1];
        // Searching forwards for a little is many times quicker, and nearly always finds nothing.
        memmem::find(earlier, self.end(32)?)?;
        let end = memmem::rfind(earlier, probe)? + PROBE_BYTES;
        let pairs = self.text.iter().rev().zip(self.text[..end].iter().rev());
        let length = self.text.len() - end;
        Some((length, length + pairs.take_while(|(late, early)| late == early).count()))
    }

    fn end(&self, bytes: usize) -> Option<&[u8]> {
        self.text.get(self.text.len().checked_sub(bytes)?..)
    }
}

/// Whether it is base64, hexadecimal or the like. Words that are run together are mostly lower case.
fn is_encoded(verse: &str) -> bool {
    let lower = verse.bytes().filter(u8::is_ascii_lowercase).count();
    verse.bytes().all(|byte| byte.is_ascii_graphic())
        && (4 * lower < 3 * verse.len()
            || verse.bytes().all(|byte| byte.is_ascii_hexdigit())
            || verse.bytes().any(|byte| byte.is_ascii_digit() || b"+/,".contains(&byte)))
}
