//! Taking a call's keys and limits, just before its intent is recorded.

use leeway_core::effects::{Call, Effect};
use leeway_core::reviews::Ask;
use leeway_core::rules::{Charge, RuleMatch};
use leeway_core::shared::{Claim, HoldId, Holds, KeyEvent, LimitEvent, Standing};
use leeway_store::{Epoch, StoreError};

use super::Run;
use super::keys::Lookup;
use crate::{Error, host, shared};

/// What a call has taken. Dropping it gives that back, so the run must not be locked then.
pub(super) struct Holding<'a> {
    run: &'a Run,
    /// What its intent is to record.
    pub(super) holds: Holds,
    pub(super) idempotency_key: Option<String>,
    /// The lease that its intent must be stored under, if it has a key.
    pub(super) epoch: Option<Epoch>,
    /// The part of its holds that it may have taken itself, and that no intent has yet.
    unused: Holds,
}

/// A limit that a call would pass.
pub(super) struct Excess {
    pub(super) charge: Charge,
    pub(super) found: RuleMatch,
}

impl Excess {
    /// Whom it takes to pass the limit, if anybody can allow that.
    pub(super) fn ask(&self) -> Option<Ask> {
        let mut ask = self.charge.ask.clone()?;
        let RuleMatch { rule, why, .. } = &self.found;
        let own_words = ask.gate.description.map(|it| format!("{it}\n\n")).unwrap_or_default();
        ask.gate.description = Some(format!("{own_words}It would pass `{rule}`: {why}"));
        Some(ask)
    }
}

impl Run {
    /// The limits that a call to `tool` would pass. `retried` is the effect that it tries again.
    ///
    /// Unless it must be `exact`, it trusts a total in memory that has room. Reserving checks again.
    pub(super) fn excesses(
        &self,
        tool: &str,
        charges: &[Charge],
        retried: Option<&Effect>,
        exact: bool,
    ) -> Result<Vec<Excess>, Error> {
        let archive = self.supervisor().archive();
        let mut excesses = Vec::new();
        for charge in charges {
            let found = self.supervisor().tallies().with(archive, charge, |total| {
                if exact || retried.is_some() || charge.excess(tool, total.used()).is_some() {
                    total.refresh(archive)?;
                }
                if kept_hold(retried).is_some_and(|hold| total.has(hold)) {
                    return Ok(None);
                }
                // Whoever said that the last try did not happen may not have given it back yet.
                let unused = retried.and_then(Effect::unused_holds);
                if let Some(Holds { id: hold, .. }) = unused.filter(|it| !it.limits.is_empty()) {
                    while total.has(hold) {
                        total.append(archive, LimitEvent::Returned { hold })?;
                    }
                }
                Ok(charge.excess(tool, total.used()))
            });
            let found = unless_observed(found, charge, None)?;
            excesses.extend(found.map(|found| Excess { charge: charge.clone(), found }));
        }
        Ok(excesses)
    }

    /// Claims the key, and reserves each charge. Those in `allowed` may pass their limits.
    ///
    /// It gives nothing, and keeps nothing, if another call got in first. Then look again.
    pub(super) fn take_holds(
        &self,
        call: &Call,
        lookup: Option<&mut Lookup>,
        charges: &[Charge],
        allowed: &[Excess],
        retried: Option<&Effect>,
    ) -> Result<Option<Holding<'_>>, Error> {
        let kept = kept_hold(retried);
        let id = kept.unwrap_or_else(|| HoldId(host::random()));
        let unused = Holds { id, keys: Vec::new(), limits: Vec::new(), in_doubt: kept.is_some() };
        let holds =
            Holds { limits: charges.iter().map(shared::ledger_of).collect(), ..unused.clone() };
        let mut holding = Holding { run: self, holds, idempotency_key: None, epoch: None, unused };
        if let Some(lookup) = lookup
            && !holding.claim(lookup, call, retried)?
        {
            return Ok(None);
        }
        for charge in charges {
            let may_pass =
                charge.observe_only || allowed.iter().any(|it| it.charge.limit == charge.limit);
            if !unless_observed(holding.reserve(&call.tool, charge, may_pass), charge, true)? {
                return Ok(None);
            }
        }
        Ok(Some(holding))
    }
}

/// An effect that is run again in doubt is the same spending as before.
fn kept_hold(retried: Option<&Effect>) -> Option<HoldId> {
    retried.filter(|effect| effect.stands())?.hold()
}

/// A limit that is only observed never holds a call up, even if the store is down.
fn unless_observed<T>(
    result: Result<T, StoreError>,
    charge: &Charge,
    or: T,
) -> Result<T, StoreError> {
    if charge.observe_only { Ok(result.unwrap_or(or)) } else { result }
}

impl Holding<'_> {
    fn claim(
        &mut self,
        lookup: &mut Lookup,
        call: &Call,
        retried: Option<&Effect>,
    ) -> Result<bool, Error> {
        let run = self.run;
        let (occurrence, idempotency_key) = match &lookup.standing {
            Standing::Free { occurrence, .. } => {
                (*occurrence, lookup.name.idempotency_key(*occurrence))
            }
            Standing::Repeatable(claim, effect) => {
                self.holds.in_doubt = true;
                (claim.occurrence, effect.intent.idempotency_key.clone())
            }
            _ => return Ok(false),
        };
        // An effect that was begun before its tool had a scope keeps the key that it was sent with.
        let is_older = retried.is_some_and(|it| {
            it.stands() || it.intent.holds.as_ref().is_none_or(|it| it.keys.is_empty())
        });
        self.idempotency_key = (!is_older).then_some(idempotency_key);
        self.holds.keys.clone_from(&lookup.name.ledgers);

        let state = run.open.state()?;
        let epoch = state.lease.epoch(run.id())?;
        let run_started_at = state.attempt.journal().summary().started_at;
        drop(state);
        self.epoch = Some(epoch);
        let keep_key = run.supervisor().rules().toolset.require(&call.tool)?.keep_key;
        let claim = Claim {
            run: run.id().clone(),
            run_started_at,
            epoch: epoch.0,
            holds: self.holds.clone(),
            occurrence,
            expires_at: keep_key.map(|duration| host::now().after(duration)),
        };
        host::lock(&run.counts).keys.claiming.push(self.holds.id);
        for (id, ledger) in lookup.name.ledgers.iter().zip(&mut lookup.ledgers) {
            self.unused.keys.push(id.clone());
            if !ledger.append(run.supervisor().archive(), KeyEvent::Claimed(claim.clone()))? {
                self.unused.keys.pop();
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn reserve(&mut self, tool: &str, charge: &Charge, may_pass: bool) -> Result<bool, StoreError> {
        let supervisor = self.run.supervisor();
        let hold = self.holds.id;
        let event = LimitEvent::Reserved {
            hold,
            run: self.run.id().clone(),
            amount: charge.amount.clone(),
            terms: Some(charge.terms()),
        };
        supervisor.tallies().with(supervisor.archive(), charge, |total| {
            while !total.has(hold) {
                if !may_pass && charge.excess(tool, total.used()).is_some() {
                    return Ok(false);
                }
                self.unused.limits.push(shared::ledger_of(charge));
                if total.append(supervisor.archive(), event.clone())? {
                    break;
                }
                self.unused.limits.pop();
            }
            Ok(true)
        })
    }

    /// Notes that an intent has recorded it, or that a read-only call's permit has it.
    pub(super) fn keep(mut self) -> Holds {
        self.unused.keys.clear();
        self.unused.limits.clear();
        self.holds.clone()
    }
}

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        // If this fails, others find that the claim has no intent, and the amount ages out.
        let _ = shared::give_back(self.run.supervisor().archive(), &self.unused);
        let claiming = &mut host::lock(&self.run.counts).keys.claiming;
        if let Some(place) =
            claiming.iter().position(|&it| it == self.holds.id).filter(|_| self.epoch.is_some())
        {
            claiming.swap_remove(place);
        }
    }
}
