//! Spans for calls and reviews, as OpenTelemetry's conventions for `execute_tool` have them.
//!
//! Rust's go to `tracing`. A binding reads the same ones as data, and gives them to its own tracer.
//! No span holds an argument, a result or an error's message, since any of them may be personal.

mod call;
mod review;
mod span;

pub use call::{CallSpan, End, Ended};
pub use review::{review_after, review_span};
pub use span::{Record, Value};

const OPERATION: &str = "gen_ai.operation.name";
const TOOL: &str = "gen_ai.tool.name";
const TOOL_TYPE: &str = "gen_ai.tool.type";
const CALL_ID: &str = "gen_ai.tool.call.id";
const CONVERSATION: &str = "gen_ai.conversation.id";
const ERROR_TYPE: &str = "error.type";

const RUN: &str = "leeway.run.id";
const VERDICT: &str = "leeway.verdict";
const SOURCE: &str = "leeway.source";
const FIRST_RUN: &str = "leeway.first_run.id";
const OUTCOME: &str = "leeway.outcome";
const RULE: &str = "leeway.rule";
const ALARM_KIND: &str = "leeway.alarm.kind";
const ALARM_LEVEL: &str = "leeway.alarm.level";

const REVIEW: &str = "leeway.review.id";
const REVIEW_KIND: &str = "leeway.review.kind";
const REVIEW_STATUS: &str = "leeway.review.status";
const APPROVED_BY: &str = "leeway.review.approved_by";
const DECISION: &str = "leeway.review.decision";
const DECIDED_BY: &str = "leeway.review.decided_by";
const DECIDED_AFTER: &str = "leeway.review.decided_after_secs";
