//! Permission to run a tool or a hook once, and reporting how it ended.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use leeway_core::effects::{Call, Effect, Journal, Notes, Origin, Task, Work};
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::{Event, Outcome};
use leeway_core::shared::Holds;
use serde::Serialize;

use super::backlog::{BACKLOG_BYTES, weight};
use super::commands::running_commands;
use super::{Reply, Run};
use crate::privacy::Redaction;
use crate::{Error, host, shared};

/// What a tool, or one of its hooks, is asked to do.
#[derive(Clone)]
pub struct Context {
    run: Run,
    task: Task,
    /// Those of the task, with their redacted values.
    arguments: Arguments,
    redaction: Redaction,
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
        &self.arguments
    }

    /// A UUID that is the same each time that this effect is tried, to pass to the other end. A
    /// read-only call has none.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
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
        self.keep_late(self.storable(outcome))
    }

    fn storable(&self, outcome: Outcome) -> Outcome {
        self.redaction.mask_outcome(&self.run, &self.task.call, outcome)
    }

    fn keep_late(&self, outcome: Outcome) -> Result<(), Error> {
        let Work::Execute(effect) = self.task.work else { return Ok(()) };
        let open = &self.run.open;
        let mut state = open.last_state()?;
        if state.lease.check_open(&open.id).is_err() {
            drop(state);
            let late = [Event::LateResult { effect, outcome }];
            return open.supervisor.archive().add_late_results(&open.id, late);
        }
        state.attempt.effects.late_result(effect, outcome, host::now());
        drop(state);
        open.flush()?;
        let wrongly_returned =
            open.last_state()?.attempt.journal().effect(effect).and_then(Effect::wrongly_returned);
        Ok(wrongly_returned
            .map_or(Ok(()), |it| shared::take_back(open.supervisor.archive(), &it))?)
    }

    pub(super) fn work(&self) -> Work {
        self.task.work
    }
}

// Redacted values are left out.
impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("run", &self.run)
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}

/// Permission to run a tool or a hook once. Its intent is durable already.
///
/// Dropping it unfinished records a cancellation, which leaves the outcome unknown.
#[derive(Debug)]
#[must_use = "run the tool, then call `finish`"]
pub struct Permit {
    context: Box<Context>,
    /// None once it is finished.
    notes: Option<Notes>,
    /// What a read-only call has reserved of its limits.
    pub(super) reserved: Option<Box<Holds>>,
    /// Keeps another run open while one of its effects is recovered.
    visited: Option<Box<Run>>,
}

impl Permit {
    pub(super) fn new(run: &Run, journal: &Journal, task: Task, notes: Notes) -> Self {
        let effect = task.work.effect().and_then(|id| journal.effect(id));
        let context = Context {
            run: Run { _owner: None, ..run.clone() },
            idempotency_key: effect.map(|effect| effect.intent.idempotency_key.clone()),
            result: effect.and_then(|effect| effect.result.clone()),
            arguments: task.call.arguments.clone(),
            redaction: Redaction::default(),
            task,
        };
        Self { context: Box::new(context), notes: Some(notes), reserved: None, visited: None }
    }

    pub(super) fn reveal(&mut self, redaction: Redaction) -> Result<(), Error> {
        let revealed = redaction.reveal(&self.run, &self.task.call);
        self.context.redaction = redaction;
        self.context.arguments = revealed?.arguments;
        if let (Work::Compensate(_), Some(result)) = (self.work(), &self.result) {
            let result = self.redaction.reveal_result(&self.run, self.tool(), result)?;
            self.context.result = Some(result);
        }
        Ok(())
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
    pub fn finish(self, outcome: Outcome) -> Result<Notes, Error> {
        // A message is given once, so it goes only into notes that the model will read.
        let is_read = !matches!(self.work(), Work::Compensate(_) | Work::Reconcile(_))
            && !matches!(outcome, Outcome::Abandoned(_))
            && self.task.call.origin != Origin::Program;
        let run = self.run.clone();
        // If the commands' ends cannot be stored, they are unknown, and the call's own fails alike.
        let _ = run.finish_commands(&self, &outcome);
        let mut notes = self.end(outcome)?;
        if is_read {
            run.add_messages(&mut notes);
        }
        Ok(notes)
    }

    pub(super) fn end(mut self, outcome: Outcome) -> Result<Notes, Error> {
        let mut notes = self.notes.take().unwrap_or_default();
        let outcome = self.storable(outcome);
        let open = &self.context.run.open;
        let work = self.work();
        let mut state = open.last_state()?;
        if let Err(ended) = state.lease.check_open(&open.id) {
            drop(state);
            if !matches!(outcome, Outcome::Abandoned(_)) {
                self.keep_late(outcome)?;
            }
            return Err(ended);
        }
        state.backlog_bytes += weight(self.arguments().json().text(), &outcome);
        let is_backed_up = state.backlog_bytes > BACKLOG_BYTES;
        let is_not_applied = matches!(outcome, Outcome::NotApplied(_));
        let finished = state.attempt.finish(self.task.clone(), outcome, host::now());
        let unused = self.unused_holds(state.attempt.journal(), is_not_applied);
        notes.alarm = self.run.check_finished(state, finished, &self.task.call);
        self.give_back(unused);

        if let Some(effect) = work.effect() {
            let stored = open.flush();
            if stored.is_err() && work == Work::Execute(effect) {
                open.last_state()?.attempt.effects.undelivered(effect);
            }
            open.changed.notify_all();
            stored?;
        } else if is_backed_up {
            // Reading goes on whatever becomes of the store.
            let _ = open.flush();
        }
        Ok(notes)
    }

    /// Leaves the call in flight, for a later process to [report](Run::report) on.
    pub fn hand_over(mut self) -> Notes {
        self.notes.take().unwrap_or_default()
    }

    pub(super) fn withdraw(mut self, why: String) {
        self.notes = None;
        if let Ok(mut state) = self.run.open.state() {
            state.attempt.effects.withdraw(self.task.clone(), why, host::now());
            let unused = self.unused_holds(state.attempt.journal(), true);
            drop(state);
            self.run.open.changed.notify_all();
            self.give_back(unused);
        }
    }

    pub(crate) fn keep_open(&mut self, run: Run) {
        self.visited = Some(run.into());
    }

    fn unused_holds(&self, journal: &Journal, is_not_applied: bool) -> Option<Holds> {
        match self.work().effect() {
            Some(effect) => journal.effect(effect)?.unused_holds(),
            None => self.reserved.as_deref().filter(|_| is_not_applied).cloned(),
        }
    }

    fn give_back(&self, unused: Option<Holds>) {
        if let Some(holds) = unused {
            // If this fails, the next try of the call does it, or else the amount ages out.
            let _ = shared::give_back(self.run.supervisor().archive(), &holds);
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
        // A drop must not block, so the renewer or the next write stores this.
        if self.notes.is_some()
            && let Ok(mut state) = self.run.open.state()
        {
            let outcome = match std::thread::panicking() {
                true => Outcome::CutOff("it panicked".into()),
                false => Outcome::Abandoned("it was cancelled, and may be running still".into()),
            };
            for command in running_commands(state.attempt.journal(), self.work(), &self.run) {
                state.attempt.effects.finish(command, outcome.clone(), host::now());
            }
            let finished = state.attempt.finish(self.task.clone(), outcome, host::now());
            // Nor may it wait for an embedder, so with one the loop checks miss this call.
            if self.run.embedder.is_none() {
                self.run.check_loops(state, |loops| loops.record(finished?));
            }
            self.run.open.changed.notify_all();
        }
    }
}
