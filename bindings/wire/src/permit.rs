//! What `begin` gives: a permit, a reply, or something to wait for.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::{
    Arguments, Begin, Context, EffectKind, Error, Json, Notes, Outcome, Run, Source, Wait,
};
use serde::{Deserialize, Serialize};

use crate::ticket::{Slot, Ticket};
use crate::values::{Ending, NotesView, Text};
use crate::{Answer, Fault, Object, Request, answer, answer_with, lock};

#[derive(Serialize)]
#[serde(tag = "next", rename_all = "snake_case")]
enum Next {
    Run(Task),
    Compensate(Task),
    Reconcile(Task),
    Reply {
        result: Json,
        source: Source,
        notes: NotesView,
    },
    /// `error` is what to raise if the caller will not wait for a person.
    Wait {
        error: Option<Fault>,
    },
}

#[derive(Serialize)]
struct Task {
    tool: String,
    arguments: Arguments,
    idempotency_key: Option<String>,
    result: Option<Json>,
    timeout_secs: Option<f64>,
    /// Whether a call that gives no result to store leaves a doubt.
    is_guarded: bool,
}

pub(crate) fn next(run: &Run, begin: Begin, ticket: Option<&Ticket>) -> Result<Answer, Fault> {
    let (next, permit): (fn(Task) -> Next, _) = match begin {
        Begin::Run(permit) => (Next::Run, permit),
        Begin::Compensate(permit) => (Next::Compensate, permit),
        Begin::Reconcile(permit) => (Next::Reconcile, permit),
        Begin::Refused(refusal) => return Err(refusal.into()),
        Begin::Reply(reply) => {
            let (result, source, notes) = (reply.result, reply.source, reply.notes.into());
            return answer(Next::Reply { result, source, notes });
        }
        Begin::Wait(wait) => {
            let error = match &wait {
                Wait::Review(review) => Some(Error::NeedsReview(review.clone()).into()),
                Wait::Effect(_) => None,
            };
            return answer_with(Next::Wait { error }, WaitObject { run: run.clone(), wait });
        }
    };
    let effect = run.supervisor().tool(permit.tool()).and_then(|tool| tool.declaration().effect);
    let task = Task {
        tool: permit.tool().into(),
        arguments: permit.arguments().clone(),
        idempotency_key: permit.idempotency_key().map(Into::into),
        result: permit.result().cloned(),
        timeout_secs: permit.timeout().map(|timeout| timeout.as_secs_f64()),
        is_guarded: effect.is_some_and(|effect| effect != EffectKind::ReadOnly),
    };
    let context = Context::clone(&permit);
    let permit = Arc::new(Mutex::new(Some(permit)));
    ticket.inspect(|ticket| ticket.hold(&permit));
    answer_with(next(task), PermitObject { context, permit })
}

pub(crate) struct PermitObject {
    pub(crate) context: Context,
    permit: Slot,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PermitOperation {
    /// After the first, it reports how a tool ended that had been given up on.
    Finish {
        outcome: Ending,
        /// The names of the errors behind a failure.
        #[serde(default)]
        causes: Vec<Text>,
    },
}

#[derive(Serialize)]
struct Finished {
    notes: NotesView,
    may_be_retried: bool,
}

impl Object for PermitObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let PermitOperation::Finish { outcome, causes } = request.operation()?;
        let outcome = Outcome::from(outcome).caused_by(causes.into_iter().map(|it| it.0));
        let permit = lock(&self.permit).take();
        let Some(permit) = permit else {
            self.context.report_late(outcome)?;
            return answer(Finished { notes: Notes::default().into(), may_be_retried: false });
        };
        let is_safe_to_retry = permit.is_safe_to_retry(&outcome);
        let notes = permit.finish(outcome)?;
        // The model must get to hear of an alarm.
        let may_be_retried = is_safe_to_retry && notes.alarm.is_none();
        answer(Finished { notes: notes.into(), may_be_retried })
    }
}

struct WaitObject {
    run: Run,
    wait: Wait,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum WaitOperation {
    /// The host does the sleeping, so that it can be interrupted and holds no thread.
    IsOver {},
}

impl Object for WaitObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let WaitOperation::IsOver {} = request.operation()?;
        answer(self.run.wait(&self.wait, Duration::ZERO)?)
    }
}
