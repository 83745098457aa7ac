//! The operations that only framework adapters use.

use std::sync::Mutex;

use leeway::conversation::{
    Conversation, Conversations, History, Interrupts, NextInterrupt, NodeExecution, Resumption,
    StandIn, Transcript, Turn, Waiting,
};
use leeway::ledger::Labels;
use leeway::loops::{Alarm, Speaker};
use leeway::reviews::{ApprovalRequest, DecisionError};
use leeway::{ArgumentCheck, Arguments, Error, Json, Refusal, ReviewId, RunId, Supervisor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::{WireCall, readable};
use crate::request::{Made, Peer, operations};
use crate::run::RunObject;
use crate::values::Text;
use crate::{Fault, lock};

/// Each supervisor has one.
pub(crate) struct Adapters {
    supervisor: Supervisor,
    conversations: Conversations,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Turn")]
pub(crate) struct WireTurn {
    earlier: Vec<WireMessage>,
    thought: Text,
    calls: Vec<WireCall>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Message")]
enum WireMessage {
    User { text: Text, attachments: usize, name: Option<Text>, author: Option<Author> },
    Model { text: Text, has_calls: bool },
    Tool(Text),
    Result { call_id: Text, text: Text },
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum HistoryEntry {
    Call(WireCall),
    Result { call_id: Text, text: Text },
    Message(Text),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Resumption")]
struct WireResumption {
    stand_ins: Vec<StandIn>,
    note: Option<String>,
    calls: Vec<CallAgain>,
}

#[derive(Serialize, JsonSchema)]
struct CallAgain {
    tool: String,
    arguments: Arguments,
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Author {
    Runtime,
    Tool,
}

impl WireTurn {
    fn read(self) -> Turn {
        let mut earlier = Transcript::default();
        for message in self.earlier {
            match message {
                WireMessage::User { text, attachments, name, author } => {
                    let author = match author {
                        Some(Author::Runtime) => Speaker::Runtime,
                        Some(Author::Tool) => Speaker::Tool,
                        None => Speaker::Unknown,
                    };
                    earlier.user_with(&text.0, attachments, name.map(|it| it.0).as_deref(), author);
                }
                WireMessage::Model { text, has_calls } => earlier.model(&text.0, has_calls),
                WireMessage::Tool(call_id) => earlier.tool(call_id.0),
                WireMessage::Result { call_id, text } => earlier.tool_with(call_id.0, &text.0),
            }
        }
        Turn::new(earlier, self.thought.0, readable(self.calls))
    }
}

impl From<Resumption> for WireResumption {
    fn from(Resumption { stand_ins, note, calls }: Resumption) -> Self {
        let calls = calls.into_iter().map(|call| CallAgain {
            tool: call.tool,
            arguments: call.arguments,
            id: call.id.unwrap_or_default(),
        });
        Self { stand_ins, note, calls: calls.collect() }
    }
}

impl Adapters {
    pub(crate) fn new(supervisor: Supervisor) -> Self {
        Self { conversations: Conversations::new(supervisor.clone()), supervisor }
    }

    fn waiting(&self, run: &RunId, entries: Vec<HistoryEntry>) -> Result<Waiting, Fault> {
        let mut history = History::default();
        for entry in entries {
            match entry {
                HistoryEntry::Call(call) => history.call(call.read()?),
                HistoryEntry::Result { call_id, text } => history.result(&call_id.0, text.0),
                HistoryEntry::Message(text) => history.message(text.0),
            }
        }
        Ok(Waiting::read(&self.supervisor, run, history)?)
    }

    /// An approval that does not count leaves its call waiting, and says why.
    fn still_waiting(&self, error: Error) -> Fault {
        if let Error::Decision(DecisionError::NotAllowed { review, why }) = &error
            && let Ok(review) = self.supervisor.review(review)
        {
            let waits = Fault::from(Error::NeedsReview(review.into()));
            return waits.adding(&format!("That approval does not count: {why}."));
        }
        error.into()
    }
}

operations! {
    impl Adapters as Adapters(self, request) {
        fn cannot_supervise(tools: Vec<String>, why: String) -> () {
            if let Some(tool) = tools.iter().find(|tool| self.supervisor.guards_by_name(tool)) {
                let problem = "is declared or gated, and Leeway cannot supervise it";
                return Err(Fault::invalid(format!("`{tool}` {problem}: {why}")));
            }
        }
        fn check_arguments(schema: Json, arguments: Arguments) -> Option<String> {
            ArgumentCheck::new(&schema).check(&arguments).err()
        }
        fn may_ask(run: Peer<RunObject>, call: WireCall) -> bool {
            request.peer(run)?.conversation.may_ask(&call.read()?)?
        }
        fn has_reason_to_ask(run: Peer<RunObject>, call: WireCall) -> bool {
            request.peer(run)?.conversation.has_reason_to_ask(&call.read()?)?
        }
        fn request_of(review: String) -> ApprovalRequest {
            ApprovalRequest::of([&self.supervisor.review(&review.parse()?)?])
        }
        fn label(run: Peer<RunObject>, labels: Labels) -> () {
            request.peer(run)?.conversation.label(labels)?
        }
        fn check_orders(id: RunId, labels: Labels) -> () {
            if let Some(halt) = self.supervisor.halt_of(&id, &labels)? {
                return Err(Refusal::Halted(halt.into()).into());
            }
        }
        fn stand_ins(id: RunId, history: Vec<HistoryEntry>) -> Vec<StandIn> {
            self.waiting(&id, history)?.stand_ins()?
        }
        fn resumption(
            id: RunId,
            history: Vec<HistoryEntry>,
            stopped_for: Vec<String>,
            is_in_place: bool,
        ) -> Option<WireResumption> {
            let stopped_for: Vec<_> = stopped_for.iter().filter_map(|id| id.parse().ok()).collect();
            let waiting = self.waiting(&id, history)?;
            let resumption = match is_in_place {
                true => waiting.resumption_in_place()?,
                false => waiting.resumption(&stopped_for)?,
            };
            resumption.map(WireResumption::from)
        }
        fn note_expiries(run: Peer<RunObject>) -> () {
            request.peer(run)?.conversation.note_expiries()?
        }
        fn note_expiries_in_session(id: String) -> () {
            let session = Conversation::new(self.supervisor.run(id).join().open()?);
            session.note_expiries()?;
            session.run().detach()?
        }
        fn alarm_at_end(transcript: Json) -> Option<Alarm> {
            let detector = self.supervisor.detector();
            let mut scanned = leeway_formats::scan(transcript.text().as_bytes(), &detector)?;
            let last = scanned.alarms.pop().filter(|it| it.message + 1 == scanned.messages);
            last.filter(|_| !detector.settings().observe_only)
        }
        fn hold(id: String, turn: Option<WireTurn>) -> Made<RunObject> {
            let held = self.conversations.hold(&id, turn.map(WireTurn::read).as_ref())?;
            let conversation = Conversation::clone(&held);
            let run = conversation.run().clone();
            request.make(RunObject { run, conversation, held: Mutex::new(Some(held)) })
        }
        fn close(id: String) -> () { despite_outage(self.conversations.close(&id))? }
        fn release(run: Peer<RunObject>) -> () {
            if let Some(held) = lock(&request.peer(run)?.held).take() {
                held.release()?;
            }
        }
        fn follow(run: Peer<RunObject>, turn: WireTurn) -> Option<Alarm> {
            request.peer(run)?.conversation.follow(turn.read())?
        }
        fn record_approval(
            run: Peer<RunObject>,
            call: WireCall,
            by: String,
            may_edit: bool,
        ) -> Option<Arguments> {
            let call = call.read()?;
            let conversation = &request.peer(run)?.conversation;
            let asked = conversation.record_approval(call.clone(), &by, may_edit);
            let asked = asked.map_err(|error| self.still_waiting(error))?;
            (asked.arguments != call.arguments).then_some(asked.arguments)
        }
        fn record_rejection(run: Peer<RunObject>, call_id: Text, by: String, why: Option<Text>) -> () {
            let conversation = &request.peer(run)?.conversation;
            let why = why.map(|why| why.0);
            despite_outage(conversation.record_rejection(&call_id.0, &by, why.as_deref()))?
        }
        fn interrupts(
            run: Peer<RunObject>,
            calls: Vec<WireCall>,
            node: NodeExecution,
        ) -> Made<Mutex<Interrupts>> {
            let run = request.peer(run)?.run.clone();
            request.make(Mutex::new(Interrupts::new(run, readable(calls), node)?))
        }
    }
}

/// For what decides no call, since reading goes on while the store is down.
fn despite_outage(result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(Error::Store(_)) => Ok(()),
        other => other,
    }
}

operations! {
    impl Mutex<Interrupts> as Interrupts(self, request) {
        fn next() -> Option<NextInterrupt> { lock(self).next_interrupt()? }
        fn answered(named: Option<Vec<String>>) -> Vec<ReviewId> {
            let named = named.map(|ids| ids.iter().map(|id| id.parse()).collect());
            lock(self).answered(named.transpose()?)?
        }
    }
}
