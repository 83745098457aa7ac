//! A second opinion: a model that is asked, sparingly, whether an agent still does what its person wants.
//!
//! It may nudge, ask a person, or lift a loop's halt. It approves nothing, and it fails open.

mod asker;
mod scales;
mod settings;

#[doc(hidden)]
pub use asker::{Asker, THREAD_NAME};
pub use leeway_core::judge::{Departure, Message, Quote};
pub use settings::{Judge, OnDeparture};

pub use crate::model::{Api, Model};

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/concepts/judge.md")]
struct Manual;
