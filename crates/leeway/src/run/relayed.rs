//! What only a way in needs whose agent lives in another process.

use leeway_core::activity::{Activity, Phase};
use leeway_core::effects::{Call, Notes};
use leeway_core::ledger::{Event, Outcome};

use super::Run;
use crate::{Error, ReviewId, host};

impl Run {
    /// This run, for a way in that gives no program a stored result, and so can mask the credentials
    /// in every call.
    #[doc(hidden)]
    #[must_use]
    pub fn masking_writes(self) -> Self {
        Self { masks_writes: true, ..self }
    }

    /// What its agent was last heard to be at.
    #[doc(hidden)]
    pub fn phase(&self) -> Result<Option<Phase>, Error> {
        self.write(|attempt| attempt.journal().summary().activity.as_ref().map(|it| it.phase))
    }

    /// Records what its agent is at, and the id of the agent's process on this machine, if that is news.
    #[doc(hidden)]
    pub fn note_activity(&self, phase: Phase, pid: Option<u32>) -> Result<(), Error> {
        let known = self.write(|attempt| attempt.journal().summary().activity.clone())?;
        let process = pid.and_then(host::process);
        let process = process
            .filter(|it| known.as_ref().is_none_or(|known| known.process.as_ref() != Some(it)));
        if process.is_none() && known.is_some_and(|it| it.phase == phase) {
            return Ok(());
        }
        self.record(Event::AgentSeen(Activity { phase, process }))
    }

    /// Records that its agent has acted on the answer to `review`, so that this decides no later call.
    #[doc(hidden)]
    pub fn use_answer(&self, review: &ReviewId) -> Result<(), Error> {
        self.open.refresh()?;
        self.record(Event::DecisionUsed { review: review.number, call_id: None })
    }

    /// Records a call that ran although it was not let through, as the effect that it was.
    #[doc(hidden)]
    pub fn report_unasked(&self, call: &Call, outcome: Outcome) -> Result<Notes, Error> {
        let masked = self.masked(call)?;
        self.write(|attempt| attempt.effects.start_unasked(&masked, host::now()))?;
        self.report(call, outcome)
    }
}
