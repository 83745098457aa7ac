//! Replies: the ones that Leeway makes, and the provider's, which it watches.

mod ending;
mod stop;
mod summary;
mod watch;

use leeway_core::control::Halt;
use leeway_core::loops::{Alarm, Kind};
use serde_json::{Value, json};

pub use self::ending::StreamEnding;
pub(crate) use self::ending::StreamProgress;
pub use self::stop::{StopCause, StopReply};
pub use self::summary::{ReplyCall, ReplySummary};
pub use self::watch::{Cut, ProviderReply, ReplyWatcher};
pub(crate) use self::watch::{StreamEvent, StreamReader};

/// Finds the events in a stream without holding any of it back.
pub(crate) trait Framing: Send + Sync {
    /// Reads `bytes` up to the end of the next event, and returns that event's data.
    fn next(&mut self, bytes: &mut &[u8]) -> Option<Vec<u8>>;

    /// How many bytes it has of the event that is being read.
    fn held(&self) -> usize;

    /// Lets go of them, and keeps its place in the stream.
    fn forget(&mut self);

    fn is_between_events(&self) -> bool;

    /// The data of the event that is being read, if the stream may end in it.
    fn unclosed_event(&self) -> Option<Vec<u8>>;
}

/// The fields that mark a reply as Leeway's doing.
#[derive(Clone, Debug)]
pub(crate) struct Marks(Value);

impl Marks {
    fn stopped(alarm: &Alarm) -> Self {
        let mut leeway = json!(alarm);
        leeway["stopped"] = true.into();
        let loop_type = match alarm.kind {
            Kind::RepeatedThought | Kind::Chanting | Kind::Echo => Some("semantic"),
            Kind::Budget => None,
            _ => Some("graph_cycle"),
        };
        let loopshield = json!({"intercepted": true, "loop_type": loop_type, "intervention_prompt": alarm.advice});
        Self(json!({"leeway": leeway, "loopshield": loopshield}))
    }

    fn ordered(halt: &Halt) -> Self {
        let order = halt.order.number;
        let why = halt.cause();
        Self(json!({"leeway": {"stopped": true, "kind": halt.code(), "order": order, "why": why}}))
    }

    fn cut(why: &str) -> Self {
        Self(json!({"leeway": {"cut": true, "kind": Kind::Chanting, "why": why}}))
    }

    pub fn on(&self, mut object: Value) -> Value {
        for (name, mark) in self.0.as_object().into_iter().flatten() {
            object[name] = mark.clone();
        }
        object
    }
}
