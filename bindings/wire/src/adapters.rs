//! The operations that only framework adapters use.

use std::sync::Mutex;

use leeway::conversation::{
    Conversation, Conversations, Interrupts, NextInterrupt, NodeExecution, Transcript, Turn,
};
use leeway::loops::{Alarm, Speaker};
use leeway::{ArgumentCheck, Arguments, Error, Json, ReviewId, Supervisor};
use schemars::JsonSchema;
use serde::Deserialize;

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
        Turn::new(earlier, self.thought.0, readable(self.calls))
    }
}

impl Adapters {
    pub(crate) fn new(supervisor: Supervisor) -> Self {
        Self { conversations: Conversations::new(supervisor.clone()), supervisor }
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
        fn needs_approval(call: WireCall) -> bool { self.supervisor.needs_approval(&call.read()?)? }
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
            let asked = conversation.record_approval(call.clone(), &by, may_edit)?;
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
