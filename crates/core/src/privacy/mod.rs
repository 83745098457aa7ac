//! Keeping what is personal out of ledgers, and taking it out again.
//!
//! A redacted value is replaced by its *placeholder* before the journal sees it. Equal values have
//! one placeholder, so identities, approvals and loop checks work on placeholders as on values.

mod arguments;
mod credentials;
mod echoes;
mod goals;
mod personal;
mod placeholder;
mod records;
mod results;
mod rulings;
mod texts;
mod values;

pub use arguments::{Masked, keep_stored_forms, mask_call};
pub use credentials::{Credentials, mask_credentials};
pub use goals::{is_a_withheld_goal, withhold_goal};
pub use personal::mask_personal;
pub(crate) use placeholder::all_in as placeholders_in;
pub use placeholder::{PlaceholderKey, has_placeholder, is_placeholder};
pub use records::{EVERYTHING, Erasure, KeyChoice, Redacted};
pub use results::{mask_outcome, mask_text};
pub use rulings::mask_ruling;
pub(crate) use texts::{TextMask, without_guessed_values};
pub use values::Values;
