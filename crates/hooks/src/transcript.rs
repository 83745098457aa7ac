//! Reads parts of an agent's own log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// How much of its end is read to learn whether a call was refused.
pub(crate) const TAIL_BYTES: u64 = 16 << 20;
/// The same for a call of the last few turns, which may be looked for at every hook.
pub(crate) const RECENT_BYTES: u64 = 1 << 20;

/// The whole lines among the last `bytes` of the file.
pub(crate) fn tail(path: &Path, bytes: u64) -> Option<String> {
    let start = length(path)?.saturating_sub(bytes);
    let read = read(path, start, bytes)?;
    let first = if start == 0 { 0 } else { read.iter().position(|&byte| byte == b'\n')? };
    Some(String::from_utf8_lossy(&read[first..]).into_owned())
}

/// Some of the whole lines from `start` on, and where they end. Nothing once there are no more.
pub(crate) fn lines_from(path: &Path, start: u64) -> Option<(String, u64)> {
    length(path)?;
    let mut read = read(path, start, TAIL_BYTES)?;
    // A line that is longer than all that is read at once is passed over in pieces.
    let whole = (read.len() as u64 == TAIL_BYTES).then_some(read.len());
    read.truncate(read.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1).or(whole)?);
    Some((String::from_utf8_lossy(&read).into_owned(), start + read.len() as u64))
}

pub(crate) fn length(path: &Path) -> Option<u64> {
    Some(path.metadata().ok().filter(|it| it.is_file())?.len())
}

fn read(path: &Path, start: u64, most: u64) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
