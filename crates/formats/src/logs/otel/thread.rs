//! Puts one run together from its spans, which are given in order of their start.

use std::collections::HashSet;
use std::time::Duration;

use leeway_core::loops::Speaker;

use super::span::{ModelRequest, Span, SpanKind};
use crate::logs::run::{LogCall, LogEntry, LogResult, LogRun, LogTurn};

#[derive(Default)]
pub(super) struct RunBuilder {
    pub run: LogRun,
    /// The ids of the latest turn's calls that have no result yet.
    awaited: HashSet<String>,
    /// The ids of all its calls.
    called: HashSet<String>,
    /// Whether the latest turn's span recorded the reply, and so every call in it.
    has_reply: bool,
    has_model_spans: bool,
    /// When the latest turn's tools had all ended.
    busy_until: u64,
    latest_input: Vec<String>,
}

impl RunBuilder {
    pub fn new(id: String) -> Self {
        Self { run: LogRun::new(id), ..Self::default() }
    }

    pub fn add(&mut self, span: Span) {
        let [start, end] = [span.start, span.end].map(|it| Some(Duration::from_nanos(it)));
        match span.kind {
            SpanKind::Agent(_) => {}
            SpanKind::Request(request) => self.request(*request, start, end),
            SpanKind::Tool { call, outcome } => {
                if !self.has_model_spans && span.start >= self.busy_until {
                    self.begin(LogTurn { line: span.line, ..LogTurn::default() }, false);
                }
                self.busy_until = self.busy_until.max(span.end);
                self.tool(LogCall { at: start, ..call }, outcome.map(|it| it.at(end)), span.line);
            }
        }
    }

    /// Calls with no spans of their own lie between one request's end and the next one's start.
    fn request(&mut self, request: ModelRequest, start: Option<Duration>, end: Option<Duration>) {
        self.has_model_spans = true;
        request.outcomes.into_iter().for_each(|outcome| self.answer(outcome.at(start)));
        // A request with no earlier reply in it states its task again, and nobody has spoken.
        if request.has_history || request.input != self.latest_input {
            for text in &request.input {
                self.run.hear(request.reply.line, Speaker::Unknown, text.clone());
            }
        }
        self.latest_input = request.input;
        self.begin(request.reply.at(end), request.has_reply);
    }

    fn begin(&mut self, mut turn: LogTurn, has_reply: bool) {
        // Some providers give calls no ids. Those are paired with their results in order.
        for (order, call) in
            turn.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty())
        {
            call.id = format!("#{order}");
        }
        self.called = turn.calls.iter().map(|call| call.id.clone()).collect();
        self.awaited = self.called.clone();
        self.has_reply = has_reply;
        self.run.push(LogEntry::Turn(turn));
    }

    fn tool(&mut self, call: LogCall, outcome: Option<LogResult>, line: usize) {
        if self.run.latest_turn().is_none() {
            self.begin(LogTurn { line, ..LogTurn::default() }, false);
        }
        let Some(turn) = self.run.latest_turn() else { return };
        let began = call.at;
        let in_reply = turn.awaited().filter(|next| self.has_reply && next.tool == call.tool);
        let id = match in_reply {
            _ if self.called.contains(&call.id) => call.id,
            Some(next) => next.id.clone(),
            None => {
                let id = call.id.clone();
                self.called.insert(id.clone());
                // Without their arguments, different calls would pass for one call repeated.
                if !call.arguments.is_empty() {
                    self.awaited.insert(id.clone());
                }
                turn.calls.push(call);
                id
            }
        };
        // The call may have waited for approval since the reply.
        if let Some(next) = turn.calls.get_mut(turn.outcomes.len()).filter(|next| next.id == id) {
            next.at = next.at.max(began);
        }
        if let Some(outcome) = outcome {
            self.answer(LogResult { id, ..outcome });
        }
    }

    /// A result may be both on its tool's span and in the next request.
    fn answer(&mut self, mut outcome: LogResult) {
        if outcome.id.is_empty()
            && let Some(next) = self.run.latest_turn().and_then(|turn| turn.awaited())
        {
            outcome.id.clone_from(&next.id);
        }
        if self.awaited.remove(&outcome.id) {
            self.run.answer(outcome);
        }
    }
}
