//! Keeps a call's redacted values out of the store.

use leeway_core::effects::Call;
use leeway_core::ledger::Outcome;

use crate::{Error, Supervisor};

/// What a supervisor keeps for redaction. SEAM: privacy
#[derive(Default)]
pub(crate) struct Redactor {}

/// The redacted values of one call, for as long as it lasts. SEAM: privacy
#[derive(Clone, Debug, Default)]
pub(crate) struct Redaction {}

impl Redaction {
    /// The call as it is judged and stored, and the values that this leaves out.
    pub(crate) fn mask(_supervisor: &Supervisor, call: &Call) -> Result<(Call, Self), Error> {
        Ok((call.clone(), Self {}))
    }

    /// A recorded or edited call, as its tool is given it. It fails if a value is not known.
    pub(crate) fn reveal(&self, _supervisor: &Supervisor, call: &Call) -> Result<Call, Error> {
        Ok(call.clone())
    }

    /// How a call to `tool` ended, as that is stored.
    pub(crate) fn mask_outcome(&self, _: &Supervisor, _tool: &str, outcome: Outcome) -> Outcome {
        outcome
    }
}

impl Supervisor {
    /// A goal as it may be stored, if at all. SEAM: privacy
    pub(crate) fn storable_goal(&self, goal: String) -> Option<String> {
        Some(goal)
    }
}
