//! An open run.

use std::sync::Mutex;

use leeway::conversation::{Conversation, Held};
use leeway::drift::{Calibration, Check, Harness, Verdict};
use leeway::effects::EffectId;
use leeway::loops::Alarm;
use leeway::middleware::Tries;
use leeway::reviews::ApprovalRequest;
use leeway::{Begin, Begun, Call, Labels, Refusal, ReviewId, Run};
use schemars::JsonSchema;
use serde::Serialize;

use crate::call::{WireCall, readable};
use crate::control::Order;
use crate::harness::Goals;
use crate::host::Callable;
use crate::permit::{PermitObject, Step};
use crate::records::{Effect, Event, Review, all};
use crate::request::{Made, Peer, operations};
use crate::span::SpanObject;
use crate::ticket::Ticket;
use crate::values::Text;
use crate::{Fault, Request};

pub(crate) struct RunObject {
    pub(crate) run: Run,
    pub(crate) conversation: Conversation,
    /// What to release, if an adapter has held it and it was not opened.
    pub(crate) held: Mutex<Option<Held>>,
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    reviews: Vec<ReviewId>,
    request: ApprovalRequest,
}

impl RunObject {
    pub(crate) fn new(run: Run) -> Self {
        Self { conversation: Conversation::new(run.clone()), run, held: Mutex::default() }
    }
}

/// The call, as one made from inside the tool of `parent` if there is one.
fn nested(
    request: &Request<'_>,
    call: WireCall,
    parent: Option<Peer<PermitObject>>,
) -> Result<Call, Fault> {
    match parent {
        Some(parent) => Ok(request.peer(parent)?.context.nested(call.read()?)),
        None => call.read(),
    }
}

operations! {
    impl RunObject as Run(self, request) {
        fn ticket(span: Option<Peer<SpanObject>>) -> Made<Ticket> {
            let span = span.map(|span| request.peer(span)).transpose()?;
            request.make(Ticket::new(self.run.clone(), span.cloned()))
        }
        fn tries(call: WireCall, parent: Option<Peer<PermitObject>>) -> Made<Tries> {
            request.make(Tries::of(&nested(&request, call, parent)?))
        }
        fn begin(
            call: WireCall,
            parent: Option<Peer<PermitObject>>,
            ticket: Peer<Ticket>,
            tries: Option<Peer<Tries>>,
        ) -> Step {
            let ticket = request.peer(ticket)?;
            let mut call = nested(&request, call, parent)?;
            call.ticket = Some(ticket.number);
            if let Some(tries) = tries {
                call = request.peer(tries)?.stamp(call);
            }
            let begun = self.run.begin_in_full(&call)?;
            if let Some(span) = &ticket.span {
                span.note(|span| span.judged(&begun));
            }
            let Begun { begin, alarm, .. } = begun;
            Step::new(&request, &self.run, begin, Some(ticket)).map_err(|it| it.with_alarm(alarm))?
        }
        fn begin_reconciliation() -> Option<Step> {
            let begin = self.run.begin_reconciliation()?.map(Begin::Reconcile);
            begin.map(|it| Step::new(&request, &self.run, it, None)).transpose()?
        }
        fn begin_undo(effect: EffectId) -> Option<Step> {
            let begin = self.run.begin_undo(effect)?;
            begin.map(|it| Step::new(&request, &self.run, it, None)).transpose()?
        }
        /// Repeat it until it gives nothing, and then call the model.
        fn begin_model_call() -> Option<Step> {
            let begin = self.run.halted()?.map(|halt| Begin::Refused(Refusal::Halted(halt.into())));
            begin.map(|it| Step::new(&request, &self.run, it, None)).transpose()?
        }
        fn rollback_order() -> Vec<EffectId> { self.run.rollback_order()? }
        fn standing() -> Vec<Effect> {
            all(self.run.effects()?.into_iter().filter(|effect| effect.stands()))
        }
        fn request_approvals(calls: Vec<WireCall>) -> Approvals {
            let asked = self.run.request_approvals(&readable(calls))?;
            Approvals { reviews: asked.reviews().into(), request: asked }
        }
        fn start_turn(thought: Text, calls: Vec<WireCall>) -> Option<Alarm> {
            self.run.start_turn(&thought.0, &readable(calls))?
        }
        fn person_spoke(message_id: Option<Text>, words: Option<Text>) -> () {
            match message_id {
                Some(id) => self.run.person_sent(id.0)?,
                None => self.run.person_spoke()?,
            }
            words.map_or(Ok(()), |words| self.run.note_words(&words.0))?
        }
        fn new_task() -> () { self.run.new_task()? }
        fn compacted() -> () { self.run.compacted()? }
        fn remember(call_ids: Vec<Text>) -> () {
            self.run.remember(call_ids.iter().map(|id| id.0.as_str()))?
        }
        fn checkpoint() -> String {
            serde_json::to_string(&self.run.checkpoint()?).map_err(Fault::invalid)?
        }
        fn check(check: Check) -> Verdict { self.run.check(&check)? }
        fn harness(
            calibration: Option<Calibration>,
            similarity: Option<Callable<Goals>>,
        ) -> Made<Harness> {
            let mut harness = self.run.harness();
            if let Some(calibration) = calibration {
                harness = harness.with_calibration(calibration)?;
            }
            if let Some(similarity) = similarity.map(|it| it.bind(&request)) {
                harness = harness.with_similarity(move |goal, ground| {
                    let goals = Goals { goal: goal.into(), ground: ground.into() };
                    similarity.call(goals).map_err(|error| error.to_string())
                });
            }
            request.make(harness)
        }
        fn labels() -> Labels { self.run.labels()? }
        fn halted() -> Option<Order> { self.run.halted()?.map(|halt| halt.order.into()) }
        fn stopped() -> Option<Alarm> { self.run.stopped()? }
        fn effects() -> Vec<Effect> { all(self.run.effects()?) }
        fn history() -> Vec<Event> { all(self.run.history()?) }
        fn reviews() -> Vec<Review> { all(self.run.reviews()?) }
        fn close() -> () { self.run.close()? }
    }
}
