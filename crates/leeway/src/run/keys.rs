//! Finding out where a call's key stands, and waiting for the run that has it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use leeway_core::effects::{Call, Effect, EffectId, KeyName, Notes, Verdict};
use leeway_core::shared::{Claim, HoldId, Presence, Seen, Standing, Trace};

use super::{Begin, Run, Wait};
use crate::relay::RUN_PREFIX;
use crate::shared::{self, KeyLedger};
use crate::{Error, host};

/// Stands for an effect of another run. A run's own are numbered from 1.
pub(super) const ELSEWHERE: EffectId = EffectId(0);

/// How long to wait for a live run that has a key, and whose tool is not at work on it.
const PATIENCE: Duration = Duration::from_secs(10);

/// Two tools that each call for the other's key would wait for ever.
const PATIENCE_INSIDE_A_TOOL: Duration = Duration::from_secs(60);

/// A key's ledgers, and where it stood when they were read.
pub(super) struct Lookup {
    pub(super) name: KeyName,
    pub(super) ledgers: Vec<KeyLedger>,
    pub(super) standing: Standing,
}

/// What an attempt remembers about keys, and never stores.
#[derive(Default)]
pub(super) struct KeyMemory {
    /// Its claims whose intents are yet to be recorded.
    pub(super) claiming: Vec<HoldId>,
    /// When it began to wait for each claim of others, while its tool ran or otherwise.
    waiting_since: HashMap<(HoldId, bool), Instant>,
    next_look: Option<Instant>,
}

impl Run {
    pub(super) fn look_up(&self, name: KeyName, call: &Call) -> Result<Lookup, Error> {
        let archive = self.supervisor().archive();
        let tools = &self.supervisor().rules().toolset;
        let kind = tools.require(&call.tool)?.effect;
        let read = |id| KeyLedger::read(archive, id);
        let ledgers = name.ledgers.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let standing_in = |ledger: &KeyLedger| {
            let has_terms_of = |it: &Effect| tools.has_terms_of(call, &it.intent);
            ledger.key.standing(kind, has_terms_of, host::now(), |claim| self.look_at(claim))
        };
        let mut standing = standing_in(&ledgers[0])?;
        for ledger in &ledgers[1..] {
            standing = standing.and(standing_in(ledger)?);
        }
        Ok(Lookup { name, ledgers, standing })
    }

    /// This run knows more of its own claims than the store does.
    fn look_at(&self, claim: &Claim) -> Result<Seen, Error> {
        if claim.run != *self.id() {
            return shared::look_at(self.supervisor().archive(), claim);
        }
        let state = self.whole_state()?;
        let trace = Trace::of(claim, state.attempt.journal());
        let is_at_work = match &trace {
            Trace::Effect(effect, _) => state.attempt.effects.facts().is_busy(effect),
            _ => host::lock(&self.counts).keys.claiming.contains(&claim.holds.id),
        };
        Ok(Seen { presence: if is_at_work { Presence::Claimant } else { Presence::Nobody }, trace })
    }

    /// What to do about a key that another call has. Nothing if that has been waited for long enough.
    pub(super) fn follow_holder(
        &self,
        standing: &Standing,
        call: &Call,
    ) -> Result<Option<Begin>, Error> {
        let (claim, is_running, patience) = match standing {
            Standing::Asked(review) => return Ok(Some(Begin::Wait(Wait::Review(review.clone())))),
            Standing::Abandoned(claim) => return self.recover_claim(claim).map(Some),
            Standing::Running(claim)
                if claim.run.as_str().starts_with(RUN_PREFIX)
                    && self.wait_for_claim(claim, true).1 >= PATIENCE =>
            {
                // No gateway hears that its agent has died. A result that comes after all ends the review.
                return self.recover_claim(claim).map(Some);
            }
            Standing::Running(claim) if call.parent.is_none() => (claim, true, Duration::MAX),
            Standing::Running(claim) => (claim, true, PATIENCE_INSIDE_A_TOOL),
            Standing::Pending(claim) => (claim, false, PATIENCE),
            _ => return Ok(None),
        };
        let (wait, waited) = self.wait_for_claim(claim, is_running);
        Ok((waited < patience).then_some(wait))
    }

    /// Has the caller wait for `claim`, and says how long it has done so already.
    fn wait_for_claim(&self, claim: &Claim, is_running: bool) -> (Begin, Duration) {
        let keys = &mut host::lock(&self.counts).keys;
        let waited = keys
            .waiting_since
            .entry((claim.holds.id, is_running))
            .or_insert_with(Instant::now)
            .elapsed();
        keys.next_look = Some(Instant::now() + super::poll_interval(waited));
        (Begin::Wait(Wait::Effect(ELSEWHERE)), waited)
    }

    /// Sleeps until it is time to look at a key again, and says whether that was within `timeout`.
    pub(super) fn wait_elsewhere(&self, timeout: Duration) -> bool {
        let next_look = host::lock(&self.counts).keys.next_look;
        let left =
            next_look.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()));
        std::thread::sleep(left.min(timeout));
        left <= timeout
    }

    /// Takes over the run of a claim that nobody attends to, and starts to recover its effect there,
    /// so that one hook or one person settles it for every run.
    fn recover_claim(&self, claim: &Claim) -> Result<Begin, Error> {
        let recovery = match claim.run == *self.id() {
            true => self.begin_recovery(claim.holds.id, false)?,
            false => self.supervisor().visit(claim)?,
        };
        Ok(recovery.unwrap_or_else(|| self.wait_for_claim(claim, false).0))
    }

    pub(crate) fn begin_recovery(
        &self,
        hold: HoldId,
        is_overdue: bool,
    ) -> Result<Option<Begin>, Error> {
        let mut state = self.whole_state()?;
        let verdict = state.attempt.effects.begin_recovery(hold, is_overdue, host::now());
        let begin_of = |it: Verdict| self.begin_of(it, Notes::default(), state.attempt.journal());
        let begin = verdict.map(begin_of);
        drop(state);
        begin.map(|begin| self.release(begin, true)).transpose()
    }
}
