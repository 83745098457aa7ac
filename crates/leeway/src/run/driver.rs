//! Judging a call for a way in that only relays it, and so has no code of the tool's to run.

use crate::{Begin, Begun, Call, Error, Notes, Outcome, Permit, Refusal, Reply, Run, Wait};

/// What to do about a relayed call.
pub enum Admission {
    /// Let it through, as the permit has it.
    Run(Permit),
    /// Give this result in the tool's place.
    Reply(Reply),
    /// Wait or give up, and ask again later.
    Wait(Wait),
    /// Tell the model why it does not run. The notes have its alarm, if it raised one.
    Refused(String, Notes),
}

/// As [`Run::begin`], with no hook to run and no alarm left out.
pub fn admit(run: &Run, call: &Call) -> Result<Admission, Error> {
    let Begun { begin, alarm, .. } = run.begin_in_full(call)?;
    let refused = |why, alarm| {
        let mut notes = Notes::default();
        notes.alarm = alarm;
        Admission::Refused(why, notes)
    };
    Ok(match begin {
        Begin::Run(permit) => Admission::Run(permit),
        Begin::Reply(reply) => Admission::Reply(reply),
        Begin::Wait(wait) => Admission::Wait(wait),
        Begin::Refused(Refusal::LoopBlocked(alarm)) => {
            refused("Leeway did not run this call.".into(), Some(*alarm))
        }
        Begin::Refused(refusal) => refused(refusal.to_string(), alarm),
        Begin::Compensate(permit) | Begin::Reconcile(permit) => {
            permit
                .finish(Outcome::Failed("its tool is only relayed, and has no such hook".into()))?;
            admit(run, call)?
        }
    })
}
