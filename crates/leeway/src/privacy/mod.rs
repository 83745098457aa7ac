//! Keeps redacted values, and what is personal in goals, out of the store.

mod agreement;
mod credentials;
mod decisions;
mod goals;
mod memory;
mod redaction;
mod relayed;

pub(crate) use self::agreement::Redactor;
pub(crate) use self::memory::Memory;
pub(crate) use self::redaction::Redaction;
pub(crate) use self::relayed::TurnMask;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/concepts/privacy.md")]
struct Manual;
