//! Why a request or transcript could not be read.

/// The deepest nesting of JSON arrays and objects that is read.
pub const MAX_NESTING: usize = 256;
/// The most messages in a transcript, and the most blocks or calls in a message, that are read.
pub const MAX_ITEMS: usize = 1_000_000;

/// Why a request or transcript could not be read. It never quotes the input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The bytes are not UTF-8.
    #[error("not UTF-8 at byte {0}")]
    Encoding(usize),
    /// The text is not JSON.
    #[error("not valid JSON at byte {at}: {problem}")]
    Syntax {
        /// Where the fault was noticed, in bytes from the start.
        at: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The JSON has no transcript in it.
    #[error("no `{0}` list; expected a request body, a list of messages, or {{id, messages}}")]
    NoMessages(&'static str),
    /// A message has the wrong shape.
    #[error("message {index} {problem}")]
    Message {
        /// Its position, from 0.
        index: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The JSON is nested more than [`MAX_NESTING`] deep.
    #[error("the JSON is nested more than {MAX_NESTING} levels deep")]
    TooDeep,
    /// A list has more than [`MAX_ITEMS`] entries.
    #[error("a list has more than {MAX_ITEMS} entries")]
    TooMany,
}
