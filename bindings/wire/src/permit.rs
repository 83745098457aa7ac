//! What `begin` gives: a permit, a reply, or something to wait for.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::loops::Alarm;
use leeway::middleware::FailureKind;
use leeway::reviews::Action;
use leeway::{
    Arguments, Begin, Context, EffectKind, Error, Json, Outcome, Refusal, Run, RunId, Source, Wait,
    trace,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::records::{Variant, split};
use crate::request::{Made, operations};
use crate::run::RunObject;
use crate::span::SpanObject;
use crate::ticket::{Slot, Ticket};
use crate::values::Ending;
use crate::{Fault, Request, lock};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "next", rename_all = "snake_case")]
pub(crate) enum Step {
    #[schemars(title = "Task")]
    Perform {
        work: Work,
        tool: String,
        arguments: Arguments,
        idempotency_key: Option<String>,
        result: Option<Json>,
        timeout_secs: Option<f64>,
        /// Whether a call that gives no result to store leaves a doubt.
        is_guarded: bool,
        /// For a hook, the run of its effect, if that is not the caller's.
        other_run: Option<RunId>,
        handle: Made<PermitObject>,
    },
    #[schemars(title = "Reply")]
    Reply { result: Json, source: Variant<Source>, notes: Box<Notes> },
    /// `error` is what to raise if the caller will not wait for a person.
    Wait { error: Option<Fault>, handle: Made<WaitObject> },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Run,
    Compensate,
    Reconcile,
}

/// What the model is told beside a result.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Notes {
    alarm: Option<Alarm>,
    edited: Option<Action>,
    messages: Vec<String>,
    first_run: Option<RunId>,
    before: String,
    after: String,
}

impl From<leeway::Notes> for Notes {
    fn from(notes: leeway::Notes) -> Self {
        Self {
            before: notes.before(),
            after: notes.after(),
            alarm: notes.alarm,
            edited: notes.edited,
            messages: notes.messages,
            first_run: notes.first_run,
        }
    }
}

impl Step {
    pub(crate) fn new(
        request: &Request<'_>,
        run: &Run,
        begin: Begin,
        ticket: Option<&Ticket>,
    ) -> Result<Self, Fault> {
        let span = ticket.and_then(|ticket| ticket.span.clone());
        let (work, permit) = match begin {
            Begin::Run(permit) => (Work::Run, permit),
            Begin::Compensate(permit) => (Work::Compensate, permit),
            Begin::Reconcile(permit) => (Work::Reconcile, permit),
            Begin::Refused(Refusal::Halted(halt)) if halt.is_pause() => {
                let error = Some(Refusal::Halted(halt).into());
                let handle = request.make(WaitObject { run: run.clone(), wait: None, span });
                return Ok(Self::Wait { error, handle });
            }
            Begin::Refused(refusal) => return Err(refusal.into()),
            Begin::Reply(reply) => {
                let source = split(&reply.source).0;
                return Ok(Self::Reply {
                    result: reply.result,
                    source,
                    notes: Box::new(reply.notes.into()),
                });
            }
            Begin::Wait(wait) => {
                let error = match &wait {
                    Wait::Review(review) => Some(Error::NeedsReview(review.clone()).into()),
                    Wait::Effect(_) => None,
                };
                let handle = request.make(WaitObject { run: run.clone(), wait: Some(wait), span });
                return Ok(Self::Wait { error, handle });
            }
        };
        let effect =
            run.supervisor().tool(permit.tool()).and_then(|tool| tool.declaration().effect);
        // How a hook ends is not how the call does.
        let span = span.filter(|_| matches!(work, Work::Run));
        Ok(Self::Perform {
            work,
            tool: permit.tool().into(),
            arguments: permit.arguments().clone(),
            idempotency_key: permit.idempotency_key().map(Into::into),
            result: permit.result().cloned(),
            timeout_secs: permit.timeout().map(|timeout| timeout.as_secs_f64()),
            is_guarded: effect.is_some_and(|effect| effect != EffectKind::ReadOnly),
            other_run: Some(permit.run().id()).filter(|&id| id != run.id()).cloned(),
            handle: request.make(PermitObject::new(permit, ticket, span)),
        })
    }
}

pub(crate) struct PermitObject {
    pub(crate) context: Context,
    permit: Slot,
    span: Option<SpanObject>,
}

#[derive(Serialize, JsonSchema)]
struct Finished {
    notes: Notes,
    /// What a retry is to be told, if the tool failed.
    failure: FailureKind,
}

impl PermitObject {
    fn new(permit: leeway::Permit, ticket: Option<&Ticket>, span: Option<SpanObject>) -> Self {
        let context = Context::clone(&permit);
        let permit = Arc::new(Mutex::new(Some(permit)));
        if let Some(ticket) = ticket {
            ticket.hold(&permit);
        }
        Self { context, permit, span }
    }
}

operations! {
    impl PermitObject as Permit(self, request) {
        fn run() -> Made<RunObject> { request.make(RunObject::new(self.context.run().clone())) }
        /// After the first time, it reports how a tool ended that had been given up on.
        fn finish(ending: Ending) -> Finished {
            let outcome = Outcome::from(ending);
            let permit = lock(&self.permit).take();
            if let Some(permit) = permit {
                let is_safe_to_retry = permit.is_safe_to_retry(&outcome);
                if let Some(span) = &self.span {
                    span.note(|span| span.finished(&outcome));
                }
                let notes = permit.finish(outcome)?;
                if let Some(span) = &self.span {
                    span.note(|span| span.note_alarm(notes.alarm.as_ref()));
                }
                let failure = FailureKind::of_tool(is_safe_to_retry, &notes);
                Finished { notes: notes.into(), failure }
            } else {
                self.context.report_late(outcome)?;
                Finished { notes: leeway::Notes::default().into(), failure: FailureKind::Final }
            }
        }
    }
}

pub(crate) struct WaitObject {
    run: Run,
    /// With none, it is for the end of a pause.
    wait: Option<Wait>,
    span: Option<SpanObject>,
}

operations! {
    impl WaitObject as Wait(self, request) {
        /// The host does the sleeping, so that it can be interrupted and holds no thread.
        fn is_over() -> bool {
            let is_over = match &self.wait {
                Some(wait) => self.run.wait(wait, Duration::ZERO)?,
                None => self.run.wait_for_resume(Duration::ZERO)?,
            };
            if is_over
                && let Some(span) = &self.span
                && let Some(wait) = &self.wait
                && let Some(review) = trace::review_after(&self.run, wait)
            {
                span.note(|span| span.meet(&review));
            }
            is_over
        }
    }
}
