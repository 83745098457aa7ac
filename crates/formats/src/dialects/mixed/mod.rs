//! What Chat Completions, Responses and Messages share.
//!
//! Clients, proxies and logs send one's shapes on another's route, and the shapes do not overlap.
//! So all three read with these functions, which ask each dialect for the shapes that are its own.

mod blocks;
mod edit;
mod reply;
mod request;

pub(super) use self::blocks::{add_part, result};
pub(super) use self::edit::{is_signed, note, repair, replace, text_block};
pub(crate) use self::reply::is_error;
pub(super) use self::reply::{Usage, describe, read_reply, summarise, summarise_block};
pub(super) use self::request::{read_field, read_message};
