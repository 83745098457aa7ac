//! What can be done about a key from outside the run that has it.

use leeway_core::effects::{Call, Effect, Journal, KeyName};
use leeway_core::ledger::{Labels, RunId};
use leeway_core::reviews::{Question, ReviewId};
use leeway_core::shared::{Claim, KeyEvent, Standing};

use super::{MAX_TEXT_BYTES, Supervisor, is_signed};
use crate::shared::{self, KeyLedger};
use crate::{Begin, Error, Wait, host};

impl Supervisor {
    /// The id of the key that `call` has in a run with these labels. Its tool must have a `scope`.
    pub fn key_id(&self, call: &Call, labels: &Labels) -> Result<String, Error> {
        let tools = &self.rules_for(&call.tool)?.toolset;
        let masked = self.masked(call)?;
        let unscoped =
            || Error::Invalid(format!("the keys of `{}` hold only within a run", call.tool));
        Ok(tools.key_name(&masked, labels)?.ok_or_else(unscoped)?.id().to_owned())
    }

    /// Allows the operation with this key once more, on the word of the person `by`.
    ///
    /// While its outcome is unknown this gives [`Error::NeedsReview`]: answer that review first.
    pub fn release_key(&self, id: &str, by: &str, why: Option<&str>) -> Result<(), Error> {
        let invalid = |why: &str| Error::Invalid(format!("the key was not released: {why}"));
        let ledger = KeyName::ledger_of(id).ok_or_else(|| {
            invalid("an id is 32 hexadecimal digits, as `leeway keys list` shows it")
        })?;
        if !is_signed(by, why) {
            return Err(invalid(&format!(
                "say who releases it, and why, in up to {MAX_TEXT_BYTES} bytes each"
            )));
        }
        let released = KeyEvent::Released { by: by.to_owned(), why: why.map(Into::into) };
        let claim = loop {
            let mut key = KeyLedger::read(self.archive(), &ledger)?;
            match self.standing(&key)? {
                Standing::Done(claim, ..) | Standing::Forgotten(claim) => {
                    if key.append(self.archive(), released.clone())? {
                        break claim;
                    }
                }
                Standing::Free { .. } => return Err(invalid("no run holds it")),
                Standing::Asked(review) => return Err(Error::NeedsReview(review)),
                Standing::Abandoned(claim) => {
                    return Err(match self.visit(&claim)? {
                        Some(Begin::Wait(Wait::Review(review))) => Error::NeedsReview(review),
                        _ => invalid(&format!(
                            "run `{}` had left it unsettled; try again",
                            claim.run
                        )),
                    });
                }
                Standing::Running(claim)
                | Standing::Pending(claim)
                | Standing::Repeatable(claim, _) => {
                    return Err(invalid(&format!("run `{}` is at work on it", claim.run)));
                }
            }
        };
        for other in claim.holds.keys.iter().filter(|&other| *other != ledger) {
            let mut key = KeyLedger::read(self.archive(), other)?;
            while key.key.is_last_claimed_by(claim.holds.id)
                && !key.append(self.archive(), released.clone())?
            {}
        }
        Ok(())
    }

    /// Each effect of `run` that still holds a key across runs, with the id of that key.
    pub fn keys_of(&self, run: &RunId) -> Result<Vec<(String, Effect)>, Error> {
        let mut held = Vec::new();
        for effect in self.journal(run)?.effects().iter().filter(|effect| effect.stands()) {
            let Some(holds) = &effect.intent.holds else { continue };
            let Some(ledger) = holds.keys.first() else { continue };
            let key = KeyLedger::read(self.archive(), ledger)?.key;
            if effect.result.is_none() || !key.has_let_go_of(holds.id, host::now()) {
                held.push((KeyName::id_of(ledger).to_owned(), effect.clone()));
            }
        }
        Ok(held)
    }

    fn standing(&self, ledger: &KeyLedger) -> Result<Standing, Error> {
        ledger.key.standing(None, |_| true, host::now(), |it| shared::look_at(self.archive(), it))
    }

    /// Takes over the run of a claim that nobody attends to, and starts to recover its effect.
    pub(crate) fn visit(&self, claim: &Claim) -> Result<Option<Begin>, Error> {
        let is_joined = self.archive().look(&claim.run, Journal::can_be_joined)?;
        // An agent that lives elsewhere holds no lease while its tool runs, so a hook that died
        // with one says nothing of that tool.
        let is_overdue = self.store()?.run(&claim.run)?.is_some_and(|run| run.lease.is_none());
        let run = match self.run(claim.run.as_str()).visit(is_joined).open() {
            Err(Error::RunBusy { .. }) => return Ok(None),
            run => run?,
        };
        let mut begin = run.begin_recovery(claim.holds.id, is_overdue)?;
        match &mut begin {
            Some(Begin::Reconcile(permit) | Begin::Compensate(permit)) => permit.keep_open(run),
            _ => run.detach()?,
        }
        Ok(begin)
    }

    /// Gives back the keys and limits of the effects that these decided reviews found not to have happened.
    pub(crate) fn give_back_decided(&self, reviews: &[ReviewId]) -> Result<(), Error> {
        for id in reviews {
            let unused = self.archive().look(&id.run, |journal| {
                match journal.review(id.number)?.question {
                    Question::UnknownOutcome { effect, .. } => {
                        journal.effect(effect)?.unused_holds()
                    }
                    _ => None,
                }
            })?;
            unused.map_or(Ok(()), |holds| shared::give_back(self.archive(), &holds))?;
        }
        Ok(())
    }

    /// Makes sure that no key is left held by an effect of `journal` that came to nothing. Once the
    /// run is erased, nobody could tell.
    pub(crate) fn give_back_unused(&self, journal: &Journal) -> Result<(), Error> {
        let mut unused = journal.effects().iter().filter_map(Effect::unused_holds);
        Ok(unused.try_for_each(|holds| shared::give_back(self.archive(), &holds))?)
    }
}
