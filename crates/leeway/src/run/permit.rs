//! Leave to run a tool or a hook, and the duty to say how it ended.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::effects::{Attempt, Call, Notes, Origin, Task, Work};
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::{Event, Outcome};
use serde::Serialize;

use super::session::{BACKLOG_BYTES, weight};
use super::{Reply, Run};
use crate::{Error, host};

/// What a tool, or one of its hooks, is asked to do.
#[derive(Clone, Debug)]
pub struct Context {
    run: Run,
    task: Task,
    idempotency_key: Option<String>,
    result: Option<Json>,
}

impl Context {
    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The tool. It is not the one that was asked for if a person edited the call.
    pub fn tool(&self) -> &str {
        &self.task.call.tool
    }

    /// The arguments to use. They are a person's after an edit, and the recorded ones in recovery.
    pub fn arguments(&self) -> &Arguments {
        &self.task.call.arguments
    }

    /// A UUID that is the same each time that this effect is tried, to pass to the other end. A
    /// read-only call has none.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
    }

    /// The effect that it works on. A read-only call has none.
    #[doc(hidden)]
    pub fn effect(&self) -> Option<crate::effects::EffectId> {
        self.task.work.effect()
    }

    /// For a `compensate` hook, what the tool returned, if it is known to have returned.
    pub fn result(&self) -> Option<&Json> {
        self.result.as_ref()
    }

    /// How long the tool may take. Whoever runs it enforces that.
    pub fn timeout(&self) -> Option<Duration> {
        self.run.supervisor().rules().tools.get(self.tool())?.timeout
    }

    /// Marks `call` as made from inside this one.
    pub fn nested(&self, mut call: Call) -> Call {
        call.parent = self.task.work.effect().or(self.task.call.parent);
        call.origin = Origin::Program;
        call
    }

    /// Calls another tool from inside this one.
    pub fn call(&self, tool: &str, arguments: impl Serialize) -> Result<Reply, Error> {
        self.run.dispatch(self.nested(Call::new(tool, Arguments::of(&arguments)?)))
    }

    /// Keeps, as evidence for a review, how a tool ended after it had been given up on.
    pub fn report_late(&self, outcome: Outcome) -> Result<(), Error> {
        let (Work::Execute(effect), session) = (self.task.work, &self.run.session) else {
            return Ok(());
        };
        let mut state = session.view()?;
        if state.end.is_some() {
            drop(state);
            return session.testify([Event::LateResult { effect, outcome }].into_iter());
        }
        state.attempt.late_result(effect, outcome, host::now());
        drop(state);
        session.flush()
    }

    pub(super) fn work(&self) -> Work {
        self.task.work
    }
}

/// Leave to run a tool or a hook once. Its intent is durable already.
///
/// Dropping it unfinished records a cancellation, which leaves the outcome unknown.
#[derive(Debug)]
#[must_use = "run the tool, then call `finish`"]
pub struct Permit {
    context: Box<Context>,
    /// None once it is finished.
    notes: Option<Notes>,
}

impl Permit {
    pub(super) fn new(run: &Run, attempt: &Attempt, task: Task, notes: Notes) -> Self {
        let effect = task.work.effect().and_then(|id| attempt.journal().effect(id));
        let context = Context {
            run: Run { session: Arc::clone(&run.session), _owner: None },
            idempotency_key: effect.map(|effect| effect.intent.idempotency_key.clone()),
            result: effect.and_then(|effect| effect.result.clone()),
            task,
        };
        Self { context: Box::new(context), notes: Some(notes) }
    }

    /// Whether making the call again, after it ended so, cannot repeat an effect.
    pub fn is_safe_to_retry(&self, outcome: &Outcome) -> bool {
        let rules = self.run.supervisor().rules();
        let is_guarded = rules.toolset.get(self.tool()).is_some_and(|it| it.effect.is_some());
        is_guarded || self.work().effect().is_none() || !matches!(outcome, Outcome::Failed(_))
    }

    /// Records how it ended, and returns what the model is to be told beside the result.
    ///
    /// After an error the result must be held back. The call may be made again, and will not run twice.
    pub fn finish(mut self, outcome: Outcome) -> Result<Notes, Error> {
        let mut notes = self.notes.take().unwrap_or_default();
        let (session, work) = (&self.context.run.session, self.work());
        let mut state = session.view()?;
        if let Some(end) = state.end {
            drop(state);
            if !matches!(outcome, Outcome::Abandoned(_)) {
                self.report_late(outcome)?;
            }
            return Err(session.ended(end));
        }
        state.backlog_bytes += weight(self.arguments().json().text(), &outcome);
        let is_backed_up = state.backlog_bytes > BACKLOG_BYTES;
        let alarm = state.attempt.finish(self.task.clone(), outcome, host::now());
        notes.alarm = session.supervisor.pass_on(alarm);
        drop(state);
        notes.alarm.iter_mut().for_each(|alarm| session.supervisor.advise(alarm, &self.task.call));

        let Some(effect) = work.effect() else {
            if is_backed_up {
                // Reading goes on whatever becomes of the store.
                let _ = session.flush();
            }
            return Ok(notes);
        };
        let stored = session.flush();
        if stored.is_err() && work == Work::Execute(effect) {
            session.view()?.attempt.undelivered(effect);
        }
        session.changed.notify_all();
        stored.map(|()| notes)
    }

    /// Leaves the call in flight, for a later process to [report](Run::report) on.
    pub fn hand_over(mut self) -> Notes {
        self.notes.take().unwrap_or_default()
    }

    pub(super) fn withdraw(mut self, why: String) {
        self.notes = None;
        if let Ok(mut state) = self.run.session.state() {
            state.attempt.withdraw(self.task.clone(), why, host::now());
            self.run.session.changed.notify_all();
        }
    }
}

impl Deref for Permit {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        // A drop must not block, so the keeper or the next write stores this.
        if self.notes.is_some()
            && let Ok(mut state) = self.run.session.state()
        {
            let outcome = match std::thread::panicking() {
                true => Outcome::CutOff("it panicked".into()),
                false => Outcome::Abandoned("it was cancelled, and may be running still".into()),
            };
            state.attempt.finish(self.task.clone(), outcome, host::now());
            self.run.session.changed.notify_all();
        }
    }
}
