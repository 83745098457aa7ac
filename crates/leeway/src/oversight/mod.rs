//! What a console reads of a store: each run's story, what its agent is at, and what runs share.

mod holds;
mod posts;
mod status;
mod stories;

pub use leeway_core::links::Post;
pub use leeway_core::shared::{Amount, HoldId, LimitTerms};
pub use leeway_core::story::{Ending, Loop, Row, Story, ToldAttempt, ToldCall, Turn};

pub use self::holds::{HeldKey, KEYS, LIMITS, LimitTotal};
pub use self::status::{Glance, Situation, Status};
pub use self::stories::Stories;
pub use crate::supervisor::CutOffRuns;
pub use leeway_core::unseen::{is_unseen, spelling, visible};
