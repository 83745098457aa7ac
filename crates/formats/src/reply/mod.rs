//! Replies: the ones that Leeway makes, and the provider's, which it watches.

mod chat;
mod ending;
mod gist;
mod messages;
mod responses;
mod sse;
mod stop;
mod watch;

pub use ending::Ending;
pub use gist::{Called, Gist};
use leeway_core::loops::{Alarm, Kind};
use serde_json::{Value, json};
pub use stop::Stop;
pub use watch::{Cut, Reply, Watch};

use crate::Api;

/// An error in the provider's own shape, so that its SDKs show the message.
pub fn error_body(api: Api, status: u16, code: &str, message: &str) -> Value {
    let message = format!("Leeway: {message}");
    let kind = match (api, status) {
        (Api::Messages, 413) => "request_too_large",
        (Api::Messages, 503) => "overloaded_error",
        (Api::Messages, 504) => "timeout_error",
        (Api::Messages, 500..) => "api_error",
        (Api::Chat | Api::Responses, 500..) => "server_error",
        _ => "invalid_request_error",
    };
    match api {
        Api::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Chat | Api::Responses => {
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
        }
    }
}

/// The fields that mark a reply as Leeway's doing.
#[derive(Clone, Debug)]
struct Marks(Value);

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

    fn cut(why: &str) -> Self {
        Self(json!({"leeway": {"cut": true, "kind": Kind::Chanting, "why": why}}))
    }

    fn on(&self, mut object: Value) -> Value {
        for (name, mark) in self.0.as_object().into_iter().flatten() {
            object[name] = mark.clone();
        }
        object
    }
}

/// What one event of a stream held.
#[derive(Default)]
struct Heard {
    /// More of the reply's text or reasoning, if the stream could validly be ended after it.
    said: Option<String>,
    /// Whether a new block of text or reasoning begins.
    begins: bool,
    /// Whether it is the last event of the reply.
    ends: bool,
}

/// The token counts of any of the three APIs.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
struct Usage {
    #[serde(alias = "prompt_tokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "completion_tokens")]
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

impl Usage {
    fn of(json: Option<&str>) -> Option<Self> {
        serde_json::from_str(json?).ok()
    }

    /// A stream reports running totals, and may leave out those that have not changed.
    fn update(&mut self, later: Option<Self>) {
        let later = later.unwrap_or_default();
        self.input_tokens = later.input_tokens.or(self.input_tokens);
        self.output_tokens = later.output_tokens.or(self.output_tokens);
        self.cache_read_input_tokens =
            later.cache_read_input_tokens.or(self.cache_read_input_tokens);
        self.cache_creation_input_tokens =
            later.cache_creation_input_tokens.or(self.cache_creation_input_tokens);
    }

    fn total(&self) -> Option<u64> {
        let cached = [self.cache_read_input_tokens, self.cache_creation_input_tokens];
        let counts = [self.input_tokens, self.output_tokens].into_iter().chain(cached);
        counts.flatten().reduce(u64::saturating_add)
    }
}
