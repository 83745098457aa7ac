//! The fingerprints of thoughts, calls and results. Each has a bounded size and a bounded cost.

mod arguments;
mod call;
mod footers;
mod movement;
mod outline;
mod purpose;
mod result;
mod seen;
mod thought;
mod tone;
mod word_set;
mod writing;

pub(crate) use arguments::walk;
pub(super) use call::CallFingerprint;
pub(super) use footers::Footers;
pub(super) use movement::Rise;
pub(super) use purpose::Purpose;
pub(super) use result::ResultFingerprint;
pub(super) use seen::Seen;
pub use thought::Embedder;
pub(super) use thought::{DocumentFrequency, Reaction, ThoughtCues, ThoughtFingerprint};
pub(super) use tone::Tone;

use self::word_set::WordSet;
use super::text::{ends, hash};

/// How many bytes are read line by line at each end of a long text.
const READ_BYTES: usize = 12 * 1024;

/// The two ends of a text, and one hash for the middle if there is any. A change in the middle
/// still shows, though noise there is not forgiven.
fn readable(text: &str) -> ([&str; 2], Option<u64>) {
    let [start, middle, end] = ends(text, READ_BYTES);
    if middle.is_empty() {
        return ([start, end], None);
    }
    // Cutting at whole lines keeps a longer duration in the first line from shifting the middle.
    let start = start.rsplit_once('\n').map_or(start, |(whole_lines, _)| whole_lines);
    let end = end.split_once('\n').map_or(end, |(_, whole_lines)| whole_lines);
    ([start, end], Some(hash(&text[start.len()..text.len() - end.len()])))
}
