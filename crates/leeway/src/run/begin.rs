//! Asking whether a call may run, for callers that run tools themselves.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use leeway_core::effects::{
    Call, EffectId, Journal, Notes, Origin, Refusal, Source, Verdict, Work,
};
use leeway_core::json::Json;
use leeway_core::ledger::Outcome;
use leeway_core::loops::Alarm;
use leeway_core::reviews::Review;
use serde::{Deserialize, Serialize};

use super::judging::{Decided, Judged, Judging};
use super::keys::ELSEWHERE;
use super::open_run::{Locked, State};
use super::{Permit, Run};
use crate::privacy::Redaction;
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

/// A [`Begin`], with all that bears on it.
#[doc(hidden)]
pub struct Begun {
    /// What to do.
    pub begin: Begin,
    /// The alarm that a refused call raises when it repeats.
    pub alarm: Option<Alarm>,
    /// The request for approval that governed the call.
    pub review: Option<Review>,
}

/// What a call waits for.
#[derive(Clone, Debug)]
pub enum Wait {
    /// A person. The review is another run's if that run has the call's key.
    Review(Box<Review>),
    /// Another call, which is at work on this effect. The id is 0 if that call is another run's.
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
    /// Judges `call`: by orders, the journal, its key, loop checks, rules, approval and limits.
    /// Middleware is the caller's to apply. It blocks for the store, for emulation and for a judge
    /// that is to be [waited for](crate::judge::Judge::wait), and never for a person.
    ///
    /// After an error the tool must not run.
    pub fn begin(&self, call: &Call) -> Result<Begin, Error> {
        Ok(self.begin_in_full(call)?.begin)
    }

    /// The same, with what a [`Begin`] has no place for.
    #[doc(hidden)]
    pub fn begin_in_full(&self, call: &Call) -> Result<Begun, Error> {
        let begun = self.begin_alone(call)?;
        let Begin::Run(permit) = begun.begin else { return Ok(begun) };
        let (begin, alarm) = self.begin_commands(permit, call)?;
        Ok(Begun { begin, alarm, ..begun })
    }

    /// Judges the call, and not the commands in it.
    pub(super) fn begin_alone(&self, call: &Call) -> Result<Begun, Error> {
        self.supervisor().rules_for(&call.tool)?.toolset.require(&call.tool)?;
        let call = &*self.without_placeholders(call)?;
        self.wait_for_judge(call)?;
        let (masked, redaction) = Redaction::mask(self, call)?;
        let mut judging = Judging::new(self, call, &masked, &redaction)?;
        let (state, decided) = match judging.judge()? {
            Judged::Here(state, decided) => (state, decided),
            Judged::Elsewhere(begin) => {
                return match self.reveal(*begin, &redaction)? {
                    Some(begin) => Ok(Begun { begin, alarm: None, review: None }),
                    None => self.begin_alone(call),
                };
            }
        };
        let Decided { judgement, repeat, reserved } = *decided;
        let review = judgement.review.and_then(|it| state.attempt.journal().review(it)).cloned();
        let mut begin = self.begin_of(judgement.verdict, judgement.notes, state.attempt.journal());
        let alarm = self.check_finished(state, repeat, &masked);
        match &mut begin {
            Begin::Refused(Refusal::LoopBlocked(alarm)) => {
                self.supervisor().advise(alarm, &masked);
                self.supervisor().notify(alarm, self);
            }
            Begin::Reply(reply) => reply.notes.alarm.clone_from(&alarm),
            Begin::Run(permit) => permit.reserved = reserved.map(Box::new),
            _ => {}
        }
        let begin = match self.reveal(begin, &redaction)? {
            Some(begin) => begin,
            None => return self.begin_alone(call),
        };
        let begin = self.release(begin, judgement.needs_sync)?;
        let Some(mut begin) = self.unless_dismissed(begin, review.as_ref()) else {
            return self.begin_alone(call);
        };
        if let Begin::Reply(reply) = &mut begin
            && reply.source != Source::Emulated
            && call.origin != Origin::Program
        {
            self.add_messages(&mut reply.notes);
        }
        Ok(Begun { begin, alarm, review })
    }

    /// Blocks until it is worth beginning again, and says whether that was within `timeout`.
    pub fn wait(&self, wait: &Wait, timeout: Duration) -> Result<bool, Error> {
        let id = match wait {
            Wait::Review(review) => &review.id,
            Wait::Effect(ELSEWHERE) => return Ok(self.wait_elsewhere(timeout)),
            Wait::Effect(effect) => return self.wait_for_effect(*effect, timeout),
        };
        let is_open = |journal: &Journal| {
            journal.review(id.number).is_some_and(|it| it.is_open() && !it.has_expired(host::now()))
        };
        let started = Instant::now();
        loop {
            // A person may take days, and a database may be restarted meanwhile.
            let refreshed = self.open.refresh();
            let is_open_here = is_open(self.open.state()?.attempt.journal());
            let is_over = match id.run == *self.id() {
                true => !is_open_here,
                false => matches!(
                    self.supervisor().archive().look(&id.run, is_open),
                    Ok(false) | Err(Error::RunNotFound(_))
                ),
            };
            if is_over {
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
        let (masked, redaction) = Redaction::mask(self, call)?;
        let state = self.open.state()?;
        let task = state.attempt.effects.facts().task_of(&masked);
        let mut permit = Permit::new(self, state.attempt.journal(), task, Notes::default());
        drop(state);
        // The tool has run, so only the masking of its outcome is needed.
        let _ = permit.reveal(redaction);
        permit.finish(outcome)
    }

    /// Starts to reconcile an unknown effect that no call has asked about. A caller with its own
    /// hooks repeats this until there is none, after it opens a run and before it closes one.
    pub fn begin_reconciliation(&self) -> Result<Option<Permit>, Error> {
        let mut state = self.open.state()?;
        let effects = &mut state.attempt.effects;
        let Some(task) = effects.begin_reconciliation(|arguments| self.can_reveal(arguments))
        else {
            return Ok(None);
        };
        let permit = Permit::new(self, effects.journal(), task, Notes::default());
        drop(state);
        match self.reveal(Begin::Reconcile(permit), &Redaction::default())? {
            Some(Begin::Reconcile(permit)) => Ok(Some(permit)),
            _ => self.begin_reconciliation(),
        }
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
        match self.reveal(begin, &Redaction::default())? {
            Some(begin) => self.release(begin, true).map(Some),
            None => self.begin_undo(effect),
        }
    }

    /// The current state, with every effect of the run.
    pub(super) fn whole_state(&self) -> Result<Locked<'_>, Error> {
        self.open.read_whole()?;
        self.open.current_state()
    }

    pub(super) fn begin_of(&self, verdict: Verdict, notes: Notes, journal: &Journal) -> Begin {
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

    /// Gives a permit its redacted values. A hook that lacks them fails, and then there is nothing.
    fn reveal(&self, mut begin: Begin, redaction: &Redaction) -> Result<Option<Begin>, Error> {
        let revealed = match &mut begin {
            Begin::Run(it) if it.work() == Work::Emulate => Ok(()),
            Begin::Run(it) | Begin::Compensate(it) | Begin::Reconcile(it) => {
                it.reveal(redaction.clone())
            }
            Begin::Reply(_) | Begin::Wait(_) | Begin::Refused(_) => Ok(()),
        };
        match (revealed, begin) {
            (Err(error), Begin::Run(permit)) => {
                permit.withdraw(format!("it was not started, since {error}"));
                Err(error)
            }
            (Err(error), Begin::Compensate(permit) | Begin::Reconcile(permit)) => {
                permit.finish(Outcome::Failed(error.to_string())).map(|_| None)
            }
            (_, begin) => Ok(Some(begin)),
        }
    }

    /// Lets the caller have `begin` once its events are durable, and takes it back if they are not.
    pub(super) fn release(&self, begin: Begin, needs_sync: bool) -> Result<Begin, Error> {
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
            (Err(error), Begin::Reply(Reply { source: Source::Replayed(effect), notes, .. }))
                if notes.first_run.is_none() =>
            {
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
