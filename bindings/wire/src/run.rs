//! An open run.

use std::sync::Mutex;

use leeway::conversation::Conversation;
use leeway::drift::Check;
use leeway::effects::{Effect, EffectId};
use leeway::middleware::Tries;
use leeway::{Begin, Call, Run};
use serde::Deserialize;

use crate::adapters::Followed;
use crate::call::WireCall;
use crate::harness::HarnessOptions;
use crate::ticket::Ticket;
use crate::values::{Text, views};
use crate::{Answer, Fault, Object, Request, answer, answer_with, permit};

pub(crate) struct RunObject {
    pub(crate) run: Run,
    pub(crate) followed: Followed,
}

impl RunObject {
    pub(crate) fn new(run: Run) -> Self {
        let conversation = Conversation::new(run.clone());
        Self { run, followed: Followed { conversation, held: Mutex::default() } }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Begin(WireCall),
    Tries(WireCall),
    BeginReconciliation {},
    RollbackOrder {},
    BeginUndo { effect: EffectId },
    Standing {},
    RequestApprovals { calls: Vec<WireCall> },
    StartTurn { thought: Text, calls: Vec<WireCall> },
    PersonSpoke { message_id: Option<Text> },
    NewTask {},
    Compacted {},
    Ticket {},
    Harness(HarnessOptions),
    Check(Check),
    Remember { call_ids: Vec<Text> },
    Checkpoint {},
    Stopped {},
    Effects {},
    History {},
    Reviews {},
    Close {},
}

impl Object for RunObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let run = &self.run;
        let next =
            |begin: Option<Begin>| begin.map_or(answer(()), |it| permit::next(run, it, None));
        // A call that cannot be read is refused when it is made, and must not spoil its turn.
        let readable = |calls: Vec<WireCall>| -> Vec<Call> {
            calls.into_iter().filter_map(|call| call.within(&request).ok()).collect()
        };
        match request.operation()? {
            Operation::Begin(call) => {
                let (begin, alarm) = run.begin_with_alarm(&call.within(&request)?)?;
                permit::next(run, begin, request.peer())
                    .map_err(|refusal| refusal.with_alarm(alarm))
            }
            Operation::Tries(call) => answer_with((), Tries::of(&call.within(&request)?)),
            Operation::BeginReconciliation {} => {
                next(run.begin_reconciliation()?.map(Begin::Reconcile))
            }
            Operation::RollbackOrder {} => answer(run.rollback_order()?),
            Operation::BeginUndo { effect } => next(run.begin_undo(effect)?),
            Operation::Standing {} => {
                answer(run.effects()?.into_iter().filter(Effect::stands).collect::<Vec<_>>())
            }
            Operation::RequestApprovals { calls } => {
                let approvals = run.request_approvals(&readable(calls))?;
                answer((approvals.reviews(), &approvals))
            }
            Operation::StartTurn { thought, calls } => {
                answer(run.start_turn(&thought.0, &readable(calls))?)
            }
            Operation::PersonSpoke { message_id: Some(id) } => answer(run.person_sent(id.0)?),
            Operation::PersonSpoke { message_id: None } => answer(run.person_spoke()?),
            Operation::Compacted {} => answer(run.compacted()?),
            Operation::Ticket {} => answer_with((), Ticket::new(run.clone())),
            Operation::NewTask {} => answer(run.new_task()?),
            Operation::Harness(options) => options.open(run, &request),
            Operation::Check(check) => answer(run.check(&check)?),
            Operation::Remember { call_ids } => {
                answer(run.remember(call_ids.iter().map(|id| id.0.as_str()))?)
            }
            Operation::Checkpoint {} => answer(run.checkpoint()?),
            Operation::Stopped {} => answer(run.stopped()?),
            Operation::Effects {} => answer(run.effects()?),
            Operation::History {} => answer(run.history()?),
            Operation::Close {} => answer(run.close()?),
            Operation::Reviews {} => answer(views(run.reviews()?)),
        }
    }
}
