//! What holds across runs: keys and limits.
//!
//! Each key, and each total of a limit, has a small ledger of its own. A call takes its place in
//! those first, and then records its intent with the [`Holds`] that it has. No write spans two
//! ledgers, so the run's own ledger is what says how the call ended.

mod amount;
mod holds;
mod key;
mod scope;
mod tally;

pub use amount::Amount;
pub use holds::{HoldId, Holds};
pub use key::{Claim, Holder, Key, KeyEvent, Repeat, Standing};
pub use scope::{KeyName, Normalize, Scope};
pub use tally::{LimitEvent, Tally};
