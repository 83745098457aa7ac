//! Cuts a file into JSON values, holding one at a time.
//!
//! A record is one line, or one value laid out over many. The two are told apart by how lines begin
//! and end and not by parsing, so that a damaged line costs only itself.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

/// The largest record that is read, with its line ending.
pub const MAX_BYTES: usize = 512 << 20;

pub struct JsonRecord {
    /// The number of its first line, from 1.
    pub line: usize,
    /// `None` if it is too large.
    pub text: Option<Vec<u8>>,
}

pub struct Records<R> {
    reader: R,
    max_bytes: usize,
    lines_read: usize,
    /// Up to two lines that were read to see whether a value went on.
    ahead: VecDeque<JsonRecord>,
}

impl JsonRecord {
    fn bytes(&self) -> &[u8] {
        self.text.as_deref().unwrap_or_default()
    }
}

impl<R: BufRead> Records<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        Self { reader, max_bytes, lines_read: 0, ahead: VecDeque::new() }
    }

    /// The number of the line that is being read.
    pub fn line(&self) -> usize {
        self.lines_read + 1
    }

    pub fn next(&mut self) -> io::Result<Option<JsonRecord>> {
        self.look_ahead(1)?;
        let Some(mut record) = self.ahead.pop_front() else { return Ok(None) };
        let mut brackets = Brackets::default();
        if is_whole(record.bytes()) || !brackets.stay_open(record.bytes()) || brackets.in_string {
            return Ok(Some(record));
        }
        let mut latest_line = record.line;
        while self.goes_on(&brackets)?
            && let Some(next) = self.ahead.pop_front()
        {
            // Blank lines are put back, so that a place in the text still gives its line.
            let blanks = next.line - std::mem::replace(&mut latest_line, next.line) - 1;
            let added = blanks + next.bytes().len();
            record.text.take_if(|text| next.text.is_none() || text.len() + added > self.max_bytes);
            if let Some(text) = &mut record.text {
                text.resize(text.len() + blanks, b'\n');
                text.extend_from_slice(next.bytes());
            }
            if !brackets.stay_open(next.bytes()) {
                break;
            }
        }
        Ok(Some(record))
    }

    /// Whether the next line belongs to the open value, and is not the record after a cut-off one.
    fn goes_on(&mut self, brackets: &Brackets) -> io::Result<bool> {
        self.look_ahead(2)?;
        let Some(next) = self.ahead.front().map(JsonRecord::bytes) else { return Ok(false) };
        if !matches!(next.first(), Some(b'{' | b'[')) {
            return Ok(true);
        }
        let after = self.ahead.get(1).and_then(|line| line.bytes().trim_ascii_start().first());
        let stands_alone = || {
            let mut own = Brackets::default();
            is_whole(next) && !own.stay_open(next) && own.open == 0
        };
        let is_entry = matches!(after, Some(b',' | b']' | b'}')) || !stands_alone();
        Ok(matches!(brackets.last, b'[' | b',' | b':') && is_entry)
    }

    /// Reads until that many lines that are not blank are ahead, or to the end.
    fn look_ahead(&mut self, lines: usize) -> io::Result<()> {
        while self.ahead.len() < lines {
            let mut text = Vec::new();
            let mut line = self.reader.by_ref().take(self.max_bytes as u64 + 1);
            if line.read_until(b'\n', &mut text)? == 0 {
                break;
            }
            let fits = text.len() <= self.max_bytes;
            if !fits && !text.ends_with(b"\n") {
                self.reader.skip_until(b'\n')?;
            }
            self.lines_read += 1;
            if !fits || !text.trim_ascii().is_empty() {
                self.ahead
                    .push_back(JsonRecord { line: self.lines_read, text: fits.then_some(text) });
            }
        }
        Ok(())
    }
}

/// Whether a line ends as it begins. The first line of a laid-out value does not, which spares
/// counting the brackets of every line of JSON Lines.
fn is_whole(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']'])
}

#[derive(Default)]
struct Brackets {
    open: isize,
    /// Whether the latest line was cut off, since no JSON string spans two.
    in_string: bool,
    /// The latest line's last byte, other than white space.
    last: u8,
}

impl Brackets {
    /// Takes one more line.
    fn stay_open(&mut self, line: &[u8]) -> bool {
        let mut escaped = false;
        self.in_string = false;
        for byte in line {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'[' | b'{' if !self.in_string => self.open += 1,
                b']' | b'}' if !self.in_string => self.open -= 1,
                _ => {}
            }
        }
        self.last = line.trim_ascii_end().last().copied().unwrap_or_default();
        self.open > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record's first line, and its text unless it is too large.
    fn cut(text: &str, max_bytes: usize) -> Vec<(usize, Option<String>)> {
        let mut records = Records::new(text.as_bytes(), max_bytes);
        std::iter::from_fn(|| records.next().unwrap())
            .map(|record| (record.line, record.text.map(|text| String::from_utf8(text).unwrap())))
            .collect()
    }

    #[test]
    fn a_record_may_be_as_large_as_the_limit_and_no_larger() {
        for record in ["[1, 22, 333]\n", "[1,\n22,\n\n333]\n"] {
            let file = format!("{record}{{}}");
            let after = (record.lines().count() + 1, Some("{}".into()));
            assert_eq!(cut(&file, record.len()), [(1, Some(record.into())), after.clone()]);
            assert_eq!(cut(&file, record.len() - 1), [(1, None), after]);
        }
    }

    #[test]
    fn a_line_cut_at_any_byte_costs_only_itself() {
        let whole = r#"{"id": "a{", "messages": [{"role": "user", "content": ["\"["]}, 1]}"#;
        for length in 1..whole.len() {
            for following in 1..=2 {
                let file =
                    format!("{}{}", &whole[..length], format!("\n{whole}").repeat(following));
                let lines: Vec<_> = cut(&file, MAX_BYTES).iter().map(|(line, _)| *line).collect();
                assert_eq!(lines, Vec::from_iter(1..=following + 1), "cut at {length}");
            }
        }
    }

    #[test]
    fn a_value_is_one_record_however_it_is_laid_out() {
        let layouts = [
            "[\n{\"a\": 1},\n{\"a\": 2}\n]\n",
            "{\"list\": [\n{\"a\": 1}\n]}\n",
            "[{\"a\": 1}\n,{\"a\": 2}]\n",
            "[\n{\n\"a\": [\n]\n},\n{\n}\n]\n",
            "{\"list\":\n[\n  {\"a\": \"}\"}\n\n]\n}\n",
            "[{\"a\": 1},\n{\"a\": 2}]\n",
            "{\"list\": [{\"a\": 1},\n{\"a\": 2}]}\n",
        ];
        for layout in layouts {
            let second = layout.lines().count() + 1;
            let expected = [(1, Some(layout.into())), (second, Some(layout.into()))];
            assert_eq!(cut(&layout.repeat(2), MAX_BYTES), expected);
        }
    }
}
