//! The stdio transport's framing: one message a line.

use std::io::{self, BufRead, Read};

/// The most that one message may take.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("a message is longer than {} MiB", MAX_MESSAGE_BYTES >> 20)]
pub(crate) struct TooLong;

/// The lines that are not blank, until the stream ends or breaks.
pub(crate) fn lines(mut input: impl BufRead) -> impl Iterator<Item = Result<Vec<u8>, TooLong>> {
    let mut is_mid_line = false;
    let next = move || {
        if std::mem::take(&mut is_mid_line) {
            input.skip_until(b'\n').ok()?;
        }
        let mut line = Vec::new();
        let mut limited = input.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1);
        limited.read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        line.pop_if(|last| *last == b'\n');
        is_mid_line = line.len() > MAX_MESSAGE_BYTES;
        Some(if is_mid_line { Err(TooLong) } else { Ok(line) })
    };
    std::iter::from_fn(next).filter(|line| !matches!(line, Ok(it) if it.trim_ascii().is_empty()))
}

/// In one write, so that the reader wakes once.
pub(crate) fn write_line(output: &mut impl io::Write, message: &[u8]) -> io::Result<()> {
    output.write_all(&[message, b"\n"].concat())?;
    output.flush()
}
