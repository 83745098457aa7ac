//! A call's span. Rust says what it holds, and the host gives that to its own tracer.

use std::sync::{Arc, Mutex};

use leeway::trace::{CallSpan, End, Ended, Record};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lock;
use crate::request::operations;
use crate::values::Text;

/// The exceptions by which Leeway and the frameworks suspend a call until a person answers.
const SUSPENSIONS: [&str; 4] =
    ["NeedsReview", "GraphInterrupt", "ApprovalRequired", "CallDeferred"];

/// The verdict of a refusal whose code is not known.
const REFUSED: &str = "refused";

/// Clones share it.
#[derive(Clone)]
pub(crate) struct SpanObject(Arc<Mutex<CallSpan>>);

/// What the caller got.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CallEnding {
    /// A result, from this source.
    Result(String),
    /// An exception: its class and that one's bases, and its code if it is Leeway's.
    Error {
        classes: Vec<Text>,
        code: Option<Text>,
    },
    Cancelled,
}

/// What a span needs of the payload of a Claude Code hook.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct HookEvent {
    hook_event_name: String,
    session_id: Text,
    tool_name: Option<Text>,
    tool_use_id: Option<Text>,
}

impl HookEvent {
    /// The span of the call that ends with this event, if one does. `decision` is the hook's.
    pub(crate) fn span(&self, decision: Option<&str>) -> Option<Record> {
        let end = match (self.hook_event_name.as_str(), decision) {
            ("PreToolUse", Some("deny")) => End::Refused(REFUSED),
            ("PreToolUse", Some("ask")) => End::Waiting,
            ("PostToolUse", _) => End::Result("tool"),
            ("PostToolUseFailure", _) => End::Failed("tool_failed"),
            _ => return None,
        };
        let call_id = self.tool_use_id.as_ref().map(|id| id.0.as_str());
        let tool = &self.tool_name.as_ref()?.0;
        let mut span = CallSpan::in_session(&self.session_id.0, tool, call_id);
        span.end(end);
        Some(span.record())
    }
}

impl SpanObject {
    pub(crate) fn new(span: CallSpan) -> Self {
        Self(Arc::new(Mutex::new(span)))
    }

    pub(crate) fn note(&self, note: impl FnOnce(&mut CallSpan)) {
        note(&mut lock(&self.0));
    }
}

fn end_of<'a>(classes: &'a [Text], code: Option<&'a Text>) -> End<'a> {
    let is_a = |class: &str| classes.iter().any(|it| it.0 == class);
    // The code of an error that the user's own code has made.
    let code = code.map(|it| it.0.as_str()).filter(|&code| code != "error");
    if SUSPENSIONS.into_iter().any(is_a) {
        End::Waiting
    } else if is_a("Refused") && !is_a("InvalidCall") {
        End::Refused(code.unwrap_or(REFUSED))
    } else {
        End::Failed(code.or(classes.first().map(|it| it.0.as_str())).unwrap_or("_OTHER"))
    }
}

operations! {
    impl SpanObject as Span(self, request) {
        fn start() -> Record { lock(&self.0).record() }
        fn end(ending: CallEnding) -> Ended {
            lock(&self.0).end(match &ending {
                CallEnding::Result(source) => End::Result(source),
                CallEnding::Error { classes, code } => end_of(classes, code.as_ref()),
                CallEnding::Cancelled => End::Cancelled,
            })
        }
    }
}
