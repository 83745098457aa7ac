//! Asking whether a call may run, for callers that run tools themselves.

use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use leeway_core::effects::{Call, EffectId, Judgement, Notes, Refusal, Source, Verdict, Work};
use leeway_core::json::Json;
use leeway_core::ledger::Outcome;
use leeway_core::loops::Alarm;
use leeway_core::reviews::{ApprovalRequest, Review};
use serde::{Deserialize, Serialize};

use super::session::State;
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
        let (tool, gate) = (rules.toolset.require(&call.tool)?, rules.gate(call)?);
        let needs_the_store = gate.is_some() || !(tool.is_read_only() || tool.emulated);
        let mut state =
            if needs_the_store { self.current_state()? } else { self.session.state()? };
        state.attempt.retool(&rules.toolset);
        if state.attempt.may_lack(call) {
            drop(state);
            state = self.whole_state()?;
            state.attempt.retool(&rules.toolset);
        }
        let mut judgement = state.attempt.begin(call, gate.as_ref(), host::now())?;
        if let Verdict::Refuse(Refusal::LoopBlocked(alarm)) = &mut judgement.verdict {
            self.supervisor().advise(alarm, call);
        }
        judgement.notes.alarm = self.supervisor().pass_on(judgement.notes.alarm);
        judgement.notes.alarm.iter_mut().for_each(|alarm| self.supervisor().advise(alarm, call));
        let alarm = judgement.notes.alarm.clone();
        Ok((self.act(state, judgement)?, alarm))
    }

    /// Asks a person about all of a turn's calls that need approval, at once and before any runs.
    /// Answer with [`Supervisor::decide_all`](crate::Supervisor::decide_all), then make the calls.
    pub fn request_approvals(&self, calls: &[Call]) -> Result<ApprovalRequest, Error> {
        let gated =
            |call: &Call| Ok((call.clone(), self.supervisor().rules_for(&call.tool)?.gate(call)?));
        let calls = calls.iter().map(gated).collect::<Result<Vec<_>, Error>>()?;
        let rules = self.supervisor().rules();
        // Reading goes on whatever becomes of the store. A write meets the failure when it is made.
        let is_ungated = calls.iter().all(|(_, gate)| gate.is_none());
        if is_ungated && self.session.state()?.failing {
            return Ok(ApprovalRequest::of([]));
        }
        let mut state = self.whole_state()?;
        state.attempt.retool(&rules.toolset);
        let reviews = state.attempt.request_approvals(&calls, host::now())?;
        let journal = state.attempt.journal();
        let request = ApprovalRequest::of(reviews.into_iter().filter_map(|it| journal.review(it)));
        drop(state);
        if !request.reviews().is_empty() {
            self.session.flush()?;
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
            let refreshed = self.session.refresh();
            let is_open = |it: &Review| it.is_open() && !it.has_expired(host::now());
            if !self.session.state()?.attempt.journal().review(number).is_some_and(is_open) {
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
        let state = self.session.state()?;
        let permit =
            Permit::new(self, &state.attempt, state.attempt.task_of(call), Notes::default());
        drop(state);
        permit.finish(outcome)
    }

    /// Starts to reconcile an unknown effect that no call has asked about. A caller with its own
    /// hooks repeats this until there is none, after it opens a run and before it closes one.
    pub fn begin_reconciliation(&self) -> Result<Option<Permit>, Error> {
        let rules = self.supervisor().rules();
        let attempt = &mut self.session.state()?.attempt;
        attempt.retool(&rules.toolset);
        Ok(attempt
            .begin_reconciliation()
            .map(|task| Permit::new(self, attempt, task, Notes::default())))
    }

    /// The effects that a rollback must undo, newest first.
    pub fn rollback_order(&self) -> Result<Vec<EffectId>, Error> {
        let rules = self.supervisor().rules();
        let attempt = &mut self.whole_state()?.attempt;
        attempt.retool(&rules.toolset);
        Ok(attempt.rollback_order())
    }

    /// Judges the undoing of an effect of [`rollback_order`](Self::rollback_order). Repeat it until
    /// it gives nothing, which means that the effect is undone.
    pub fn begin_undo(&self, effect: EffectId) -> Result<Option<Begin>, Error> {
        let mut state = self.whole_state()?;
        let Some(verdict) = state.attempt.begin_undo(effect, host::now()) else { return Ok(None) };
        self.act(state, Judgement { verdict, notes: Notes::default(), needs_sync: true }).map(Some)
    }

    /// The state, once the store is known to work and people's decisions are taken in.
    pub(super) fn current_state(&self) -> Result<MutexGuard<'_, State>, Error> {
        let state = self.session.state()?;
        if !state.failing && !state.attempt.journal().expects_news() {
            return Ok(state);
        }
        drop(state);
        self.session.flush()?;
        self.session.refresh()?;
        self.session.state()
    }

    /// The same, with every effect of the run.
    fn whole_state(&self) -> Result<MutexGuard<'_, State>, Error> {
        drop(self.session.whole()?);
        self.current_state()
    }

    fn act(&self, state: MutexGuard<'_, State>, judgement: Judgement) -> Result<Begin, Error> {
        let Judgement { verdict, notes, needs_sync } = judgement;
        let begin = match verdict {
            Verdict::Perform(task) => {
                let kind = match task.work {
                    Work::Read | Work::Emulate | Work::Execute(_) => Begin::Run,
                    Work::Compensate(_) => Begin::Compensate,
                    Work::Reconcile(_) => Begin::Reconcile,
                };
                kind(Permit::new(self, &state.attempt, task, notes))
            }
            Verdict::Answer(result, source) => Begin::Reply(Reply { result, source, notes }),
            Verdict::Busy(effect) => Begin::Wait(Wait::Effect(effect)),
            Verdict::Wait(number) => {
                let review = state.attempt.journal().review(number).expect("it was just opened");
                Begin::Wait(Wait::Review(Box::new(review.clone())))
            }
            Verdict::Refuse(refusal) => Begin::Refused(refusal),
        };
        drop(state);
        match (if needs_sync { self.session.flush() } else { Ok(()) }, begin) {
            (Ok(()), Begin::Run(permit)) if permit.work() == Work::Emulate => {
                self.emulate(permit).map(Begin::Reply)
            }
            (Ok(()), begin) => Ok(begin),
            (Err(error), Begin::Run(it) | Begin::Compensate(it) | Begin::Reconcile(it)) => {
                it.withdraw(format!("it was not started, since {error}"));
                Err(error)
            }
            (Err(error), Begin::Reply(Reply { source: Source::Replayed(effect), .. })) => {
                self.session.view()?.attempt.undelivered(effect);
                Err(error)
            }
            (Err(error), _) => Err(error),
        }
    }

    fn emulate(&self, permit: Permit) -> Result<Reply, Error> {
        let (tool, arguments) = (permit.tool().to_owned(), permit.arguments().clone());
        let rules = self.supervisor().rules();
        let declaration = rules.toolset.require(&tool)?;
        let request = self.session.state()?.emulated.request(declaration, &arguments);
        match self.supervisor().emulate(&request) {
            Ok(result) => {
                self.session.state()?.emulated.keep(&tool, &arguments, &result);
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
            let effect = state.attempt.journal().effect(id);
            state.end.is_none() && effect.is_some_and(|effect| state.attempt.is_busy(effect))
        };
        let waited =
            self.session.changed.wait_timeout_while(self.session.state()?, timeout, is_busy);
        Ok(!waited.unwrap_or_else(PoisonError::into_inner).1.timed_out())
    }
}
