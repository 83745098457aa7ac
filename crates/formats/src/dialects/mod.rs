//! The provider APIs. Nothing outside this folder names one.

mod chat;
mod messages;
mod mixed;
mod responses;
mod sse;

use crate::Dialect;

impl Dialect {
    /// Every dialect. A request goes to the first that claims it.
    pub const ALL: &[&Self] = &[&messages::DIALECT, &responses::DIALECT, &chat::DIALECT];
    /// The dialect of a transcript, or of a client, of which nothing more is known.
    pub const DEFAULT: &Self = &chat::DIALECT;
}
