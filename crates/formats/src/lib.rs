//! OpenAI Chat Completions, OpenAI Responses and Anthropic Messages, read as the core's events and
//! edited as raw bytes; and agents' own logs and traces, read as the same events.
//!
//! Like the core, this crate does no I/O. A request is never re-serialised: an edit is a splice,
//! and depends only on the messages before it, so every later request gets the same edit.

mod api;
mod calls;
mod conversation;
mod edit;
mod error;
mod held;
mod items;
mod json;
mod logs;
mod message;
mod opening;
mod prune;
mod reply;
mod request;
mod scan;
mod screen;
mod trail;
mod unread;

pub use api::Api;
pub use conversation::Conversation;
pub use error::{MAX_ITEMS, MAX_NESTING, ReadError};
pub use held::{Continues, Unsent};
pub use items::{Item, Recall};
pub use logs::{CallEnding, Chains, Found, Scanner};
pub use opening::Opening;
pub use prune::prune;
pub use reply::{Called, Cut, Ending, Gist, Reply, Stop, Watch, error_body};
pub use request::Fields;
pub use scan::{Scanned, scan};
pub use screen::{Screen, Screened, without_thinking};
