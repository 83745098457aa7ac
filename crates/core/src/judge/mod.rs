//! A second opinion: when a model is asked about a run, what it is shown, and what its answer may do.
//!
//! A [`Lookout`] follows a run in bounded memory, and makes a [`Question`] at the moments that are
//! worth one. It never learns of an answer, so a run's questions can all be written down at once.
//! An answer becomes events, and [`Opinions`] is what those add up to.

mod budget;
mod digest;
mod lookout;
mod moments;
mod opinions;
mod question;
mod recorded;
mod records;
mod trail;
mod transcript;
mod verdict;
mod weight;

pub use budget::Budget;
pub(crate) use lookout::LookoutState;
pub use lookout::{Briefing, Lookout};
pub use opinions::Opinions;
pub use question::{Message, Question};
pub(crate) use recorded::SecondOpinion;
pub use records::{Asked, Finding, Heeded, Lift, Moment, Opinion, Voice, Words};
pub use transcript::Questioner;
pub use verdict::{Departure, Quote};
pub use weight::{Scales, Weight};
