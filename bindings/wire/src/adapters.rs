//! The operations that only framework adapters use.

use std::sync::Mutex;

use leeway::conversation::{
    Conversation, Conversations, Held, Interrupts, NodeExecution, Transcript, Turn,
};
use leeway::loops::Speaker;
use leeway::{ArgumentCheck, Arguments, Call, Error, Json, Supervisor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::WireCall;
use crate::run::RunObject;
use crate::values::Text;
use crate::{Answer, Fault, Object, Request, answer, answer_with, lock};

/// Each supervisor has one. An operation on a run takes that run as a peer.
pub(crate) struct Adapters {
    supervisor: Supervisor,
    conversations: Conversations,
}

/// What a run has for its adapters.
pub(crate) struct Followed {
    pub(crate) conversation: Conversation,
    /// What to release, if it was held and not opened.
    pub(crate) held: Mutex<Option<Held>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AdapterOperation {
    CannotSupervise { tools: Vec<String>, why: String },
    CheckArguments { schema: Json, arguments: Arguments },
    NeedsApproval { call: WireCall },
    AlarmAtEnd { transcript: Json },
    Hold { id: String, turn: Option<WireTurn> },
    Close { id: String },
    Release {},
    Follow { turn: WireTurn },
    RecordApproval { call: WireCall, by: String, may_edit: bool },
    RecordRejection { call_id: Text, by: String, why: Option<Text> },
    Interrupts { calls: Vec<WireCall>, node: NodeExecution },
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WireTurn {
    earlier: Vec<WireMessage>,
    thought: Text,
    calls: Vec<WireCall>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WireMessage {
    User { text: Text, attachments: usize, name: Option<Text>, author: Option<Author> },
    Model { text: Text, has_calls: bool },
    Tool(Text),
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
            }
        }
        Turn::new(earlier, self.thought.0, readable(&self.calls))
    }
}

/// A call that cannot be read is refused when it is made, and must not spoil its turn.
fn readable(calls: &[WireCall]) -> Vec<Call> {
    calls.iter().filter_map(|call| call.read().ok()).collect()
}

impl Adapters {
    pub(crate) fn new(supervisor: Supervisor) -> Self {
        Self { conversations: Conversations::new(supervisor.clone()), supervisor }
    }
}

impl Object for Adapters {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let peer = request.peer::<RunObject>().map(|run| &run.followed);
        let followed = || peer.ok_or_else(|| Fault::invalid("there is no run"));
        match request.operation()? {
            AdapterOperation::CannotSupervise { tools, why } => {
                match tools.iter().find(|tool| self.supervisor.guards_by_name(tool)) {
                    Some(tool) => Err(Fault::invalid(format!(
                        "`{tool}` is declared or gated, and Leeway cannot supervise it: {why}"
                    ))),
                    None => answer(()),
                }
            }
            AdapterOperation::CheckArguments { schema, arguments } => {
                answer(ArgumentCheck::new(&schema).check(&arguments).err())
            }
            AdapterOperation::NeedsApproval { call } => {
                answer(self.supervisor.needs_approval(&call.read()?)?)
            }
            AdapterOperation::AlarmAtEnd { transcript } => {
                let detector = self.supervisor.detector();
                let mut scanned = leeway_formats::scan(transcript.text().as_bytes(), &detector)?;
                let last = scanned.alarms.pop().filter(|it| it.message + 1 == scanned.messages);
                answer(last.filter(|_| !detector.settings().observe_only))
            }
            AdapterOperation::Hold { id, turn } => {
                let held = self.conversations.hold(&id, turn.map(WireTurn::read).as_ref())?;
                let conversation = Conversation::clone(&held);
                let run = conversation.run().clone();
                let followed = Followed { conversation, held: Mutex::new(Some(held)) };
                answer_with((), RunObject { run, followed })
            }
            AdapterOperation::Close { id } => despite_outage(self.conversations.close(&id)),
            AdapterOperation::Release {} => {
                answer(lock(&followed()?.held).take().map(Held::release).transpose()?)
            }
            AdapterOperation::Follow { turn } => {
                answer(followed()?.conversation.follow(turn.read())?)
            }
            AdapterOperation::RecordApproval { call, by, may_edit } => {
                let call = call.read()?;
                let asked =
                    followed()?.conversation.record_approval(call.clone(), &by, may_edit)?;
                answer((asked.arguments != call.arguments).then_some(asked.arguments))
            }
            AdapterOperation::RecordRejection { call_id, by, why } => {
                let conversation = &followed()?.conversation;
                let why = why.map(|why| why.0);
                despite_outage(conversation.record_rejection(&call_id.0, &by, why.as_deref()))
            }
            AdapterOperation::Interrupts { calls, node } => {
                let run = followed()?.conversation.run().clone();
                answer_with((), Mutex::new(Interrupts::new(run, readable(&calls), node)?))
            }
        }
    }
}

/// For what decides no call, since reading goes on while the store is down.
fn despite_outage(result: Result<(), Error>) -> Result<Answer, Fault> {
    match result {
        Ok(()) | Err(Error::Store(_)) => answer(()),
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InterruptsOperation {
    Next {},
    Answered { named: Option<Vec<String>> },
}

impl Object for Mutex<Interrupts> {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        match request.operation()? {
            InterruptsOperation::Next {} => answer(lock(self).next_interrupt()?),
            InterruptsOperation::Answered { named } => {
                let named = named.map(|ids| ids.iter().map(|id| id.parse()).collect());
                answer(lock(self).answered(named.transpose()?)?)
            }
        }
    }
}
