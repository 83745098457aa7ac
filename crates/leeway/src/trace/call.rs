//! The span of a call, from before its middleware until its caller has an answer.

use leeway_core::effects::{Call, Refusal};
use leeway_core::ledger::{Outcome, RunId};
use leeway_core::loops::Alarm;
use leeway_core::reviews::Review;
use schemars::JsonSchema;
use serde::Serialize;
use tracing::field::Empty;

use super::review::{Meeting, name_review};
use super::span::{Record, Span, clipped, variant_of};
use super::{
    ALARM_KIND, ALARM_LEVEL, APPROVED_BY, CALL_ID, CONVERSATION, DECIDED_BY, DECISION, ERROR_TYPE,
    FIRST_RUN, OPERATION, OUTCOME, REVIEW, RULE, RUN, SOURCE, TOOL, TOOL_TYPE, VERDICT,
};
use crate::{Begin, Begun, Error, Reply, Wait};

const EXECUTE_TOOL: &str = "execute_tool";
const FUNCTION: &str = "function";

const ALLOWED: &str = "allowed";
const ANSWERED: &str = "answered";
const NEEDS_REVIEW: &str = "needs_review";
const DONE: &str = "done";

/// Collects what is known of one call. After several tries, it speaks of the last.
pub struct CallSpan {
    span: Span,
    meetings: Vec<Meeting>,
}

/// What the caller got.
pub enum End<'a> {
    /// A result, from the source of this name.
    Result(&'a str),
    /// A refusal with this code.
    Refused(&'a str),
    /// It is to go on once a person has answered.
    Waiting,
    /// Nothing, since it gave up.
    Cancelled,
    /// An error of this type.
    Failed(&'a str),
}

/// A call's span at its end, and its children.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EndedSpan")]
pub struct Ended {
    call: Record,
    reviews: Vec<Record>,
}

impl CallSpan {
    /// For a binding. `call_id` is only ever the model's.
    pub fn new(run: &str, tool: &str, call_id: Option<&str>) -> Self {
        Self::within(RUN, run, tool, call_id)
    }

    /// For a call that an agent makes in a process of its own, and tells its hooks of.
    pub fn in_session(session: &str, tool: &str, call_id: Option<&str>) -> Self {
        Self::within(CONVERSATION, session, tool, call_id)
    }

    fn within(key: &'static str, id: &str, tool: &str, call_id: Option<&str>) -> Self {
        let mut span = Span::new(name_of(tool));
        span.set(OPERATION, EXECUTE_TOOL);
        span.set(TOOL, tool);
        span.set(TOOL_TYPE, FUNCTION);
        span.set(key, id);
        if let Some(id) = call_id {
            span.set(CALL_ID, id);
        }
        Self { span, meetings: Vec::new() }
    }

    /// One that goes to `tracing`, if a subscriber wants it.
    pub(crate) fn live(run: &RunId, call: &Call) -> Option<Self> {
        let live = tracing::info_span!(
            target: "leeway",
            "execute_tool",
            "otel.name" = name_of(&call.tool),
            "otel.status_code" = Empty,
            { OPERATION } = EXECUTE_TOOL,
            { TOOL } = clipped(&call.tool),
            { TOOL_TYPE } = FUNCTION,
            { RUN } = run.as_str(),
            { CALL_ID } = call.id.as_deref().map(clipped),
            { VERDICT } = Empty,
            { SOURCE } = Empty,
            { FIRST_RUN } = Empty,
            { OUTCOME } = Empty,
            { RULE } = Empty,
            { ALARM_KIND } = Empty,
            { ALARM_LEVEL } = Empty,
            { REVIEW } = Empty,
            { APPROVED_BY } = Empty,
            { DECISION } = Empty,
            { DECIDED_BY } = Empty,
            { ERROR_TYPE } = Empty,
        );
        if live.is_disabled() {
            return None;
        }
        let mut this = Self::new(run.as_str(), &call.tool, call.id.as_deref());
        this.span.show_as(live);
        Some(this)
    }

    pub(crate) fn as_tracing(&self) -> tracing::Span {
        self.span.live.clone()
    }

    /// The span as it stands.
    pub fn record(&self) -> Record {
        self.span.record()
    }

    /// Notes a verdict.
    pub fn judged(&mut self, Begun { begin, alarm, review, .. }: &Begun) {
        [VERDICT, OUTCOME, RULE].into_iter().for_each(|key| self.span.unset(key));
        if let Some(review) = review {
            self.meet(review);
        }
        self.note_alarm(alarm.as_ref());
        match begin {
            Begin::Run(_) => self.span.set(VERDICT, ALLOWED),
            Begin::Reply(reply) => {
                self.span.set(VERDICT, ANSWERED);
                if let Some(run) = &reply.notes.first_run {
                    self.span.set(FIRST_RUN, run.as_str());
                }
            }
            Begin::Refused(refusal) => self.note_refusal(refusal),
            Begin::Wait(Wait::Review(review)) => {
                self.span.set(VERDICT, NEEDS_REVIEW);
                self.meet(review);
            }
            Begin::Wait(Wait::Effect(_)) | Begin::Compensate(_) | Begin::Reconcile(_) => {}
        }
    }

    /// Notes how the tool ended.
    pub fn finished(&mut self, outcome: &Outcome) {
        let name = match outcome {
            Outcome::Done(_) => DONE.to_owned(),
            failure => variant_of(failure),
        };
        self.span.set(OUTCOME, &name);
    }

    /// Ends it. Neither a refusal nor a wait for a person is an error.
    pub fn end(&mut self, end: End<'_>) -> Ended {
        let has_run = self.span.get(OUTCOME).is_some();
        let has_failed = self.span.get(OUTCOME).is_some_and(|outcome| outcome != DONE);
        match end {
            End::Result(source) => {
                self.span.set(SOURCE, source);
                if self.span.get(VERDICT).is_none() {
                    self.span.set(VERDICT, if source == "tool" { ALLOWED } else { ANSWERED });
                }
                // A framework turns a tool's error into a result.
                if has_failed && source == "tool" {
                    self.span.set(ERROR_TYPE, "tool_failed");
                }
            }
            // What a tool lets through from a call of its own is that tool's failure.
            End::Refused(code) if has_failed => self.span.set(ERROR_TYPE, code),
            End::Refused(code) => self.span.set(VERDICT, code),
            End::Waiting if has_run => {}
            End::Waiting => self.span.set(VERDICT, NEEDS_REVIEW),
            End::Cancelled => {}
            End::Failed(kind) => self.span.set(ERROR_TYPE, kind),
        }
        self.meetings.iter_mut().for_each(|meeting| meeting.span.end());
        self.span.end();
        let reviews = self.meetings.iter().map(|meeting| meeting.span.record()).collect();
        Ended { call: self.span.record(), reviews }
    }

    /// Ends it as a call in Rust ended. With nothing, that panicked.
    pub(crate) fn end_with(&mut self, reply: Option<&Result<Reply, Error>>) {
        match reply {
            Some(Ok(reply)) => self.end(End::Result(&variant_of(&reply.source))),
            Some(Err(Error::NeedsReview(_))) => self.end(End::Waiting),
            Some(Err(error @ (Error::Refused(_) | Error::CallLimit { .. }))) => {
                self.end(End::Refused(error.code()))
            }
            Some(Err(error)) => self.end(End::Failed(error.code())),
            None => self.end(End::Failed("panic")),
        };
    }

    /// Notes where a review stands that bears on the call.
    pub fn meet(&mut self, review: &Review) {
        name_review(&mut self.span, review);
        let place =
            self.meetings.iter().position(|it| it.review == review.id).unwrap_or_else(|| {
                self.meetings.push(Meeting::new(review, &self.span.live));
                self.meetings.len() - 1
            });
        let meeting = &mut self.meetings[place];
        if !meeting.span.has_ended() {
            meeting.update(review);
        }
        if !review.is_open() {
            meeting.span.end();
        }
    }

    fn note_refusal(&mut self, refusal: &Refusal) {
        self.span.set(VERDICT, refusal.code());
        match refusal {
            Refusal::Denied { rule, .. } => self.span.set(RULE, rule),
            Refusal::LoopBlocked(alarm) => self.note_alarm(Some(alarm)),
            _ => {}
        }
    }

    /// Notes the alarm that the call raised.
    pub fn note_alarm(&mut self, alarm: Option<&Alarm>) {
        if let Some(alarm) = alarm {
            self.span.set(ALARM_KIND, &variant_of(&alarm.kind));
            self.span.set(ALARM_LEVEL, &variant_of(&alarm.level));
        }
    }
}

fn name_of(tool: &str) -> String {
    format!("{EXECUTE_TOOL} {}", clipped(tool))
}
