//! How people's orders reach a run.

use leeway_core::control::Halt;
use leeway_core::effects::Notes;

use super::Run;
use crate::Error;

impl Run {
    /// Why the run may make no call, if a person has said so. SEAM: control
    pub(crate) fn halt(&self) -> Result<Option<Halt>, Error> {
        Ok(None)
    }

    /// Adds what people have told the run to the notes of a model's call. SEAM: control
    pub(super) fn add_messages(&self, _notes: &mut Notes) {}
}
