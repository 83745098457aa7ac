//! What holds across runs: keys and limits.
//!
//! Each key, and each total of a limit, has a small ledger of its own. A call takes its place in
//! those first, and then records its intent with the [`Holds`] that it has. No write spans two
//! ledgers, so the run's own ledger is what says how the call ended.

mod amount;
mod holds;
mod key;
mod scope;
mod standing;
mod tally;

pub use amount::Amount;
pub use holds::{HoldId, Holds};
pub use key::{Claim, Key, KeyEvent, Repeat};
pub(crate) use scope::scalar_text;
pub use scope::{Normalize, Scope};
pub use standing::{Presence, Seen, Standing, Trace};
pub use tally::{LimitEvent, LimitTerms, Tally};
