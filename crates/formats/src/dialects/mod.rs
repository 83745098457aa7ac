//! The provider APIs. Nothing outside this folder names one.

mod chat;
mod gemini;
mod messages;
mod mixed;
mod responses;
pub(crate) mod sse;

pub(crate) use self::chat::reply::is_done;
pub use self::gemini::request::without_gemini_wrapping;
pub(crate) use self::mixed::is_error;
use crate::Dialect;

impl Dialect {
    /// Every dialect. A request goes to the first that claims it.
    pub const ALL: &[&Self] =
        &[&messages::DIALECT, &responses::DIALECT, &gemini::DIALECT, &chat::DIALECT];
    /// The dialect of a transcript, or of a client, of which nothing more is known.
    pub const DEFAULT: &Self = &chat::DIALECT;
}
