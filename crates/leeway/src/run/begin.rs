//! Asking whether a call may run, for callers that run tools themselves.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use leeway_core::effects::{Call, EffectId, Journal, Notes, Refusal, Source, Verdict, Work};
use leeway_core::json::Json;
use leeway_core::ledger::Outcome;
use leeway_core::loops::Alarm;
use leeway_core::reviews::{ApprovalRequest, Review};
use serde::{Deserialize, Serialize};

use super::open_run::{Locked, State};
use super::{Permit, Run};
use crate::{Error, host};

/// What to do about a call.
#[derive(Debug)]
#[must_use]
pub enum Begin {
    /// Run the tool that the permit names, with its arguments, and finish the permit.
    Run(Permit),
    /// Run the tool's `compensate` hook, finish the permit, and begin again.
    Compensate(Permit),
    /// Run the tool's `reconcile` hook, finish the permit, and begin again. Finish with
    /// [`Outcome::Done`] if the effect happened, and [`Outcome::NotApplied`] if it did not.
    Reconcile(Permit),
    /// Use this result, and run nothing.
    Reply(Reply),
    /// [Wait](Run::wait) or give up, and begin again later.
    Wait(Wait),
    /// The call must not run.
    Refused(Refusal),
}

/// What a call waits for.
#[derive(Clone, Debug)]
pub enum Wait {
    /// A person.
    Review(Box<Review>),
    /// Another call, which is at work on this effect.
    Effect(EffectId),
}

/// A call's result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// The result, with every digit that it had.
    pub result: Json,
    /// Where it comes from.
    pub source: Source,
    /// What the model is to be told beside it.
    pub notes: Notes,
}

impl Reply {
    /// A result that middleware gives in the tool's place.
    pub fn new(result: impl Into<Json>) -> Self {
        Self { result: result.into(), source: Source::Middleware, notes: Notes::default() }
    }

    /// Deserialises the result.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        self.result.parse()
    }

    /// The result and its notes, as the model should read them.
    pub fn text(&self) -> String {
        self.notes.around(&self.result.as_prose())
    }
}

impl Run {
    /// Judges `call`: replay, loop checks, approval, then emulation or the journal. Middleware is
    /// the caller's to apply. It blocks for the store and for emulation, and never for a person.
    ///
    /// After an error the tool must not run.
    pub fn begin(&self, call: &Call) -> Result<Begin, Error> {
        Ok(self.begin_with_alarm(call)?.0)
    }

    /// The same, with the alarm that a duplicate or a conflict raises when it repeats, for which a
    /// [`Refusal`] has no place.
    #[doc(hidden)]
    pub fn begin_with_alarm(&self, call: &Call) -> Result<(Begin, Option<Alarm>), Error> {
        let rules = self.supervisor().rules_for(&call.tool)?;
        let tool = rules.toolset.require(&call.tool)?;
        let gate = rules.gate(call)?;
        let needs_the_store = gate.is_some() || !(tool.is_read_only() || tool.emulated);
        let mut state =
            if needs_the_store { self.open.current_state()? } else { self.open.state()? };
        if state.attempt.effects.facts().may_lack(call) {
            drop(state);
            state = self.whole_state()?;
        }
        let (judgement, repeat) = state.attempt.begin(call, gate.as_ref(), host::now())?;
        let mut begin = self.begin_of(judgement.verdict, judgement.notes, state.attempt.journal());
        let alarm = self.check_finished(state, repeat, call);
        match &mut begin {
            Begin::Refused(Refusal::LoopBlocked(alarm)) => {
                self.supervisor().advise(alarm, call);
                self.supervisor().tell(alarm, self);
            }
            Begin::Reply(reply) => reply.notes.alarm.clone_from(&alarm),
            _ => {}
        }
        Ok((self.release(begin, judgement.needs_sync)?, alarm))
    }

    /// Asks a person about all of a turn's calls that need approval, at once and before any runs.
    /// Answer with [`Supervisor::decide_all`](crate::Supervisor::decide_all), then make the calls.
    pub fn request_approvals(&self, calls: &[Call]) -> Result<ApprovalRequest, Error> {
        let gated =
            |call: &Call| Ok((call.clone(), self.supervisor().rules_for(&call.tool)?.gate(call)?));
        let calls = calls.iter().map(gated).collect::<Result<Vec<_>, Error>>()?;
        // Reading goes on whatever becomes of the store. A write meets the failure when it is made.
        let is_ungated = calls.iter().all(|(_, gate)| gate.is_none());
        if is_ungated && self.open.state()?.is_failing {
            return Ok(ApprovalRequest::of([]));
        }
        let mut state = self.whole_state()?;
        let reviews = state.attempt.effects.request_approvals(&calls, host::now())?;
        let journal = state.attempt.journal();
        let request = ApprovalRequest::of(reviews.into_iter().filter_map(|it| journal.review(it)));
        drop(state);
        if !request.reviews().is_empty() {
            self.open.flush()?;
        }
        Ok(request)
    }

    /// Blocks until it is worth beginning again, and says whether that was within `timeout`.
    pub fn wait(&self, wait: &Wait, timeout: Duration) -> Result<bool, Error> {
        let number = match wait {
            Wait::Review(review) => review.id.number,
            Wait::Effect(effect) => return self.wait_for_effect(*effect, timeout),
        };
        let started = Instant::now();
        loop {
            // A person may take days, and a database may be restarted meanwhile.
            let refreshed = self.open.refresh();
            let is_open = |it: &Review| it.is_open() && !it.has_expired(host::now());
            if !self.open.state()?.attempt.journal().review(number).is_some_and(is_open) {
                return Ok(true);
            }
            let waited = started.elapsed();
            if waited >= timeout {
                return refreshed.map(|()| false);
            }
            let pause = super::poll_interval(waited).max(Duration::from_millis(20));
            std::thread::sleep(pause.min(timeout - waited));
        }
    }

    /// Records how a call ended that a [joined](super::RunOptions::join) run let through in another
    /// process, or one that ran unasked. The latter counts as a step, and not as an effect.
    pub fn report(&self, call: &Call, outcome: Outcome) -> Result<Notes, Error> {
        let state = self.open.state()?;
        let task = state.attempt.effects.facts().task_of(call);
        let permit = Permit::new(self, state.attempt.journal(), task, Notes::default());
        drop(state);
        permit.finish(outcome)
    }

    /// Starts to reconcile an unknown effect that no call has asked about. A caller with its own
    /// hooks repeats this until there is none, after it opens a run and before it closes one.
    pub fn begin_reconciliation(&self) -> Result<Option<Permit>, Error> {
        let effects = &mut self.open.state()?.attempt.effects;
        let task = effects.begin_reconciliation();
        Ok(task.map(|task| Permit::new(self, effects.journal(), task, Notes::default())))
    }

    /// The effects that a rollback must undo, newest first.
    pub fn rollback_order(&self) -> Result<Vec<EffectId>, Error> {
        Ok(self.whole_state()?.attempt.effects.facts().rollback_order())
    }

    /// Judges the undoing of an effect of [`rollback_order`](Self::rollback_order). Repeat it until
    /// it gives nothing, which means that the effect is undone.
    pub fn begin_undo(&self, effect: EffectId) -> Result<Option<Begin>, Error> {
        let mut state = self.whole_state()?;
        let Some(verdict) = state.attempt.effects.begin_undo(effect, host::now()) else {
            return Ok(None);
        };
        let begin = self.begin_of(verdict, Notes::default(), state.attempt.journal());
        drop(state);
        self.release(begin, true).map(Some)
    }

    /// The current state, with every effect of the run.
    fn whole_state(&self) -> Result<Locked<'_>, Error> {
        self.open.read_whole()?;
        self.open.current_state()
    }

    fn begin_of(&self, verdict: Verdict, notes: Notes, journal: &Journal) -> Begin {
        match verdict {
            Verdict::Perform(task) => {
                let kind = match task.work {
                    Work::Read | Work::Emulate | Work::Execute(_) => Begin::Run,
                    Work::Compensate(_) => Begin::Compensate,
                    Work::Reconcile(_) => Begin::Reconcile,
                };
                kind(Permit::new(self, journal, task, notes))
            }
            Verdict::Answer(result, source) => Begin::Reply(Reply { result, source, notes }),
            Verdict::Busy(effect) => Begin::Wait(Wait::Effect(effect)),
            Verdict::Wait(number) => {
                let review = journal.review(number).expect("it was just opened");
                Begin::Wait(Wait::Review(Box::new(review.clone())))
            }
            Verdict::Refuse(refusal) => Begin::Refused(refusal),
        }
    }

    /// Lets the caller have `begin` once its events are durable, and takes it back if they are not.
    fn release(&self, begin: Begin, needs_sync: bool) -> Result<Begin, Error> {
        let stored = if needs_sync { self.open.flush() } else { Ok(()) };
        match (stored, begin) {
            (Ok(()), Begin::Run(permit)) if permit.work() == Work::Emulate => {
                self.emulate(permit).map(Begin::Reply)
            }
            (Ok(()), begin) => Ok(begin),
            (Err(error), Begin::Run(it) | Begin::Compensate(it) | Begin::Reconcile(it)) => {
                it.withdraw(format!("it was not started, since {error}"));
                Err(error)
            }
            (Err(error), Begin::Reply(Reply { source: Source::Replayed(effect), .. })) => {
                self.open.last_state()?.attempt.effects.undelivered(effect);
                Err(error)
            }
            (Err(error), _) => Err(error),
        }
    }

    fn emulate(&self, permit: Permit) -> Result<Reply, Error> {
        let tool = permit.tool().to_owned();
        let rules = self.supervisor().rules();
        let declaration = rules.toolset.require(&tool)?;
        let state = self.open.state()?;
        let earlier = state.attempt.effects.facts().emulated_calls();
        let request =
            host::lock(&self.counts).emulated.request(declaration, permit.arguments(), earlier);
        drop(state);
        match self.supervisor().emulate(&request) {
            Ok(result) => {
                let notes = permit.finish(Outcome::Done(result.clone()))?;
                Ok(Reply { result, source: Source::Emulated, notes })
            }
            Err(cause) => {
                permit.finish(Outcome::NotApplied(cause.to_string()))?;
                Err(Error::Emulation { tool, cause })
            }
        }
    }

    fn wait_for_effect(&self, id: EffectId, timeout: Duration) -> Result<bool, Error> {
        let is_busy = |state: &mut State| {
            let effects = &state.attempt.effects;
            state.lease.check_open(self.id()).is_ok()
                && effects.journal().effect(id).is_some_and(|it| effects.facts().is_busy(it))
        };
        let waited = self.open.changed.wait_timeout_while(self.open.state()?, timeout, is_busy);
        Ok(!waited.unwrap_or_else(PoisonError::into_inner).1.timed_out())
    }
}
