//! Providers' APIs, read as the core's events and edited as raw bytes; and agents' own logs and
//! traces, read as the same events.
//!
//! Like the core, this crate does no I/O. A request is never re-serialised: an edit is a splice,
//! and depends only on the messages before it, so every later request gets the same edit.

mod calls;
mod conversation;
mod dialect;
mod dialects;
mod edit;
mod error;
mod held;
mod items;
mod json;
mod logs;
mod message;
mod opening;
mod provider;
mod prune;
mod recap;
mod reply;
mod request;
mod scan;
mod screen;
mod splice;
mod summaries;
mod told;
mod unread;

pub use conversation::WatchedConversation;
pub use dialect::{Dialect, SecondTry};
pub use dialects::without_gemini_wrapping;
pub use error::{MAX_ITEMS, MAX_NESTING, ReadError};
pub use held::{Continues, HeldHistory, Unsent};
pub use items::{FindItem, StoredItem};
pub use logs::{Bill, CallEnding, Found, Scanner, SubagentChains};
pub use message::id_hash;
pub use opening::OpeningMessages;
pub use provider::{Provider, payer};
pub use prune::prune;
pub use recap::{Ending, Recapped, RecappedCall, RecappedResult, recap};
pub use reply::{
    Cut, ProviderReply, ReplyCall, ReplySummary, ReplyWatcher, StopCause, StopReply, StreamEnding,
};
pub use request::RequestFields;
pub use scan::{Scanned, ScannedCall, scan};
pub use screen::{Screen, Screened, repaired};
pub use splice::{Fate, HeldCall, HoldError, MAX_HELD_BYTES, ReplyHolder, Splice, Voice};
pub use summaries::asks_for_a_summary;
pub use told::Places;
