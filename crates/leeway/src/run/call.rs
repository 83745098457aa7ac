//! Running tools that are written in Rust, on top of `begin` and `finish`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, SendError, sync_channel};
use std::time::{Duration, Instant};

use leeway_core::effects::{Call, Effect, EffectId, Refusal, Source, Work};
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::Outcome;
use serde::Serialize;

use super::{Begin, Context, Permit, Reply, Run, Wait};
use crate::middleware::{self, ModelRequest, ToolRequest, Tries};
use crate::tool::{Code, Ending};
use crate::trace::{self, CallSpan};
use crate::{Cause, Error, Failure, host};

/// A call's span, if anybody listens. Middleware may call its handler from several threads.
type Traced<'a> = Option<&'a Mutex<CallSpan>>;

/// What a rollback did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rollback {
    /// The effects that it undid, in that order.
    pub undone: Vec<EffectId>,
    /// The effects that stand, or may, since their tools cannot be undone.
    pub standing: Vec<Effect>,
}

impl Run {
    /// Calls a tool, through the middleware and every check.
    pub fn call(&self, tool: &str, arguments: impl Serialize) -> Result<Reply, Error> {
        self.dispatch(Call::new(tool, Arguments::of(&arguments)?))
    }

    /// The same as [`call`](Self::call), for a call as the model sent it, with its id.
    pub fn dispatch(&self, call: Call) -> Result<Reply, Error> {
        let Some(span) = CallSpan::live(self.id(), &call) else { return self.deliver(call, None) };
        let inside = span.as_tracing();
        let span = Mutex::new(span);
        let delivery = || inside.in_scope(|| self.deliver(call, Some(&span)));
        let reply = panic::catch_unwind(AssertUnwindSafe(delivery));
        host::lock(&span).end_with(reply.as_ref().ok());
        reply.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    fn deliver(&self, mut call: Call, span: Traced<'_>) -> Result<Reply, Error> {
        let layers = self.supervisor().middleware();
        if layers.is_empty() {
            return self.execute(&call, span);
        }
        let ticket = super::ticket::issue();
        call.ticket = Some(ticket);
        let tries = Tries::of(&call);
        let request = ToolRequest { run: self.clone(), call };
        let wrapped = || {
            middleware::wrap_tool_call(layers, request, &|request| {
                let reply = self.execute(&tries.stamp(request.call), span);
                tries.note(reply.is_ok());
                reply
            })
        };
        // Middleware may fail, or panic, once it has the result.
        let reply = panic::catch_unwind(AssertUnwindSafe(wrapped));
        if !matches!(reply, Ok(Ok(_))) {
            self.give_up(ticket);
        }
        reply.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Calls a model through the middleware. `send` takes the request's body, and gives the reply's.
    pub fn call_model(
        &self,
        body: impl Into<Json>,
        send: impl Fn(&Json) -> Result<Json, Cause> + Sync,
    ) -> Result<Json, Error> {
        self.wait_for_resume(self.review_wait)?;
        self.check_not_halted()?;
        let request = ModelRequest { run: self.clone(), body: body.into() };
        let handler = |request: ModelRequest| send(&request.body).map_err(Error::Model);
        middleware::wrap_model_call(self.supervisor().middleware(), request, &handler)
    }

    /// Undoes every compensatable effect of every attempt, newest first. It stops at the first that
    /// cannot be undone. After that, or a crash, call it again and it goes on from there.
    pub fn rollback(&self) -> Result<Rollback, Error> {
        let undone = self.rollback_order()?;
        let started = Instant::now();
        for &effect in &undone {
            while let Some(begin) = self.begin_undo(effect)? {
                self.carry_out(begin, started, None)?;
            }
        }
        let standing = self.effects()?.into_iter().filter(Effect::stands).collect();
        Ok(Rollback { undone, standing })
    }

    pub(super) fn reconcile_all(&self) -> Result<(), Error> {
        if self.supervisor().rules().tools.values().any(|tool| tool.reconcile.is_some()) {
            while let Some(permit) = self.begin_reconciliation()? {
                self.carry_out(Begin::Reconcile(permit), Instant::now(), None)?;
            }
        }
        Ok(())
    }

    fn execute(&self, call: &Call, span: Traced<'_>) -> Result<Reply, Error> {
        let started = Instant::now();
        loop {
            let begun = self.begin_in_full(call)?;
            note(span, |span| span.judged(&begun));
            if let Some(reply) = self.carry_out(begun.begin, started, span)? {
                return Ok(reply);
            }
        }
    }

    /// Returns nothing if it is time to begin again.
    fn carry_out(
        &self,
        begin: Begin,
        started: Instant,
        span: Traced<'_>,
    ) -> Result<Option<Reply>, Error> {
        let left = self.review_wait.saturating_sub(started.elapsed());
        match begin {
            Begin::Reply(reply) => Ok(Some(reply)),
            // A pause waits for a person, as a review does.
            Begin::Refused(Refusal::Halted(halt))
                if halt.is_pause() && !left.is_zero() && self.wait_for_resume(left)? =>
            {
                Ok(None)
            }
            Begin::Refused(refusal) => Err(refusal.into()),
            Begin::Run(permit) => self.perform(permit, span).map(Some),
            Begin::Compensate(permit) => self.perform(permit, None).map(|_| None),
            Begin::Reconcile(permit) => match self.perform(permit, None) {
                Ok(_) | Err(Error::Tool(_)) => Ok(None),
                Err(error) => Err(error),
            },
            Begin::Wait(wait @ Wait::Effect(_)) => self.wait(&wait, Duration::MAX).map(|_| None),
            Begin::Wait(Wait::Review(review)) => {
                let wait = Wait::Review(review.clone());
                if left.is_zero() || !self.wait(&wait, left)? {
                    return Err(Error::NeedsReview(review));
                }
                if let Some(review) = span.and_then(|_| trace::review_after(self, &wait)) {
                    note(span, |span| span.meet(&review));
                }
                Ok(None)
            }
        }
    }

    fn perform(&self, permit: Permit, span: Traced<'_>) -> Result<Reply, Error> {
        let rules = self.supervisor().rules();
        let tool = permit.tool().to_owned();
        let known = rules.tools.get(&tool);
        let (code, missing): (_, fn(String) -> Outcome) = match permit.work() {
            Work::Compensate(_) => (known.and_then(|it| it.compensate.as_ref()), Outcome::Failed),
            Work::Reconcile(_) => (known.and_then(|it| it.reconcile.as_ref()), Outcome::Failed),
            _ => (known.and_then(|it| it.run.as_ref()), Outcome::NotApplied),
        };
        let (outcome, cause) = match (code, permit.timeout()) {
            (None, _) => (missing("it was registered without the code for this".into()), None),
            (Some(code), None) => code(&permit),
            (Some(code), Some(timeout)) => within(timeout, code.clone(), Context::clone(&permit)),
        };
        let safe_to_retry = permit.is_safe_to_retry(&outcome);
        note(span, |span| span.finished(&outcome));
        let notes = permit.finish(outcome.clone())?;
        note(span, |span| span.note_alarm(notes.alarm.as_ref()));
        match outcome {
            Outcome::Done(result) => Ok(Reply { result, source: Source::Tool, notes }),
            outcome => {
                Err(Error::Tool(Box::new(Failure { tool, outcome, cause, notes, safe_to_retry })))
            }
        }
    }
}

fn note(span: Traced<'_>, note: impl FnOnce(&mut CallSpan)) {
    if let Some(span) = span {
        note(&mut host::lock(span));
    }
}

/// A thread cannot be stopped, so one that overruns is left to finish, and its result is evidence.
fn within(timeout: Duration, code: Code, context: Context) -> Ending {
    let (sender, receiver) = sync_channel(0);
    let span = tracing::Span::current();
    let subscriber = span.with_subscriber(|(_, subscriber)| subscriber.clone());
    let thread = std::thread::Builder::new().name("leeway-tool".into()).spawn(move || {
        let _subscriber = subscriber.as_ref().map(tracing::dispatcher::set_default);
        let ending = span.in_scope(|| code(&context));
        // The call's span ends only once every thread has let go of it.
        drop(span);
        if let Err(SendError((outcome, _))) = sender.send(ending) {
            let _ = context.report_late(outcome);
        }
    });
    match (thread, receiver.recv_timeout(timeout)) {
        (_, Ok(ending)) => ending,
        (Err(error), _) => (Outcome::CutOff(format!("it got no thread: {error}")), None),
        (Ok(_), Err(RecvTimeoutError::Timeout)) => (
            Outcome::Abandoned(format!("it timed out after {timeout:?}, and may be running still")),
            None,
        ),
        (Ok(thread), Err(RecvTimeoutError::Disconnected)) => {
            panic::resume_unwind(thread.join().expect_err("it ended without an answer"))
        }
    }
}
