//! OpenHands events: the actions and observations of V0, and the SDK's events, which have a `kind`.

use leeway_core::loops::Speaker;

use super::Log;
use super::bills::usage_in;
use super::embedded::content_text;
use super::node::Lines;
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;

/// Actions that the runtime takes in the agent's name.
const BOOKKEEPING: [&str; 6] =
    ["system", "recall", "change_agent_state", "condensation", "initialize", "null"];

#[derive(Default)]
pub(super) struct OpenHands(LogRun);

pub(super) fn recognises(event: &Object<'_>) -> bool {
    let is_sdk_event = event.get("kind").string().is_some_and(|kind| kind.ends_with("Event"));
    let is_action = event.has("action") && event.has("args");
    let is_observation = event.has("observation") && event.has("extras");
    event.has("source") && (is_sdk_event || is_action || is_observation)
}

/// Whether it is a line of an evaluation's output, which holds a run's events as its `history`.
pub(super) fn recognises_history(record: &Object<'_>) -> bool {
    record.get("history").list().first().is_some_and(|first| recognises(&first.object()))
}

pub(super) fn read_history(record: &Object<'_>, lines: &Lines<'_>) -> Vec<LogRun> {
    let mut log = OpenHands(LogRun::new(record.get("instance_id").text()));
    for event in record.get("history").list() {
        log.read(&event.object(), &lines.within(event), &mut Vec::new());
    }
    vec![log.0]
}

impl Log for OpenHands {
    fn read(&mut self, event: &Object<'_>, lines: &Lines<'_>, _: &mut Vec<LogRun>) {
        let line = lines.first;
        match (event.get("kind").string(), event.get("action").string()) {
            (Some(kind), _) => self.sdk_event(&kind, event, line),
            (None, Some(action)) => self.action(&action, event, line),
            (None, None) => self.observation(event, line),
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        ended.push(std::mem::take(&mut self.0));
    }
}

impl OpenHands {
    fn action(&mut self, action: &str, event: &Object<'_>, line: usize) {
        let args = event.get("args").object();
        let metadata = event.get("tool_call_metadata");
        let said = args.get("content").or(event.get("message"));
        if action == "message" && event.get("source").is("user") {
            return self.0.hear(line, Speaker::Unknown, said.text());
        }
        if !event.get("source").is("agent") || BOOKKEEPING.contains(&action) {
            return;
        }
        let metadata = metadata.object();
        let response = metadata.get("model_response").object();
        let id = response.get("id").text();
        let usage = usage_in(response.get("usage"));
        let model = response.get("model").text();
        let mut turn = LogTurn { line, id, usage, model, ..LogTurn::default() };
        if action == "message" {
            turn.think(said.text());
            return self.0.reply(turn);
        }
        let id = metadata.get("tool_call_id").or(event.get("id")).text();
        let tool = metadata.get("function_name").string().unwrap_or(action.into()).into();
        let arguments = written_arguments(&response, &id).unwrap_or_else(|| {
            let mut fields = Vec::new();
            args.for_each(|name, value| {
                if name != "thought" {
                    fields.push(format!("\"{name}\":{value}"));
                }
            });
            format!("{{{}}}", fields.join(","))
        });
        turn.think(args.get("thought").text());
        turn.calls.push(LogCall::new(id, tool, arguments));
        self.0.reply(turn.at(event.get("timestamp").time()));
    }

    fn observation(&mut self, event: &Object<'_>, line: usize) {
        let kind = event.get("observation");
        let id = event.get("tool_call_metadata").get("tool_call_id").or(event.get("cause"));
        if !id.exists() || ["recall", "null", "agent_state_changed"].iter().any(|k| kind.is(k)) {
            return;
        }
        let failed = kind.is("error") || exited_badly(&event.get("extras").object());
        let outcome = LogResult::new(line, id.text(), event.get("content").text(), failed);
        self.0.answer(outcome.at(event.get("timestamp").time()));
    }

    fn sdk_event(&mut self, kind: &str, event: &Object<'_>, line: usize) {
        let id = event.get("tool_call_id").text();
        let at = event.get("timestamp").time();
        let mut turn =
            LogTurn { line, id: event.get("llm_response_id").text(), ..LogTurn::default() };
        match kind {
            "MessageEvent" => {
                let text = content_text(event.get("llm_message").get("content"));
                match event.get("source").string().as_deref() {
                    Some("agent") => self.0.reply(LogTurn { thoughts: vec![text], ..turn }),
                    Some("user") => self.0.hear(line, Speaker::Unknown, text),
                    _ => self.0.hear(line, Speaker::Runtime, text),
                }
            }
            "ActionEvent" => {
                turn.think(event.get("reasoning_content").text());
                turn.think(content_text(event.get("thought")));
                let call = event.get("tool_call");
                // `action` is the call without the model's commentary, and null if it was invalid.
                let arguments =
                    event.get("action").or(call.get("function").or(call).get("arguments"));
                let tool = event.get("tool_name").text();
                turn.calls.push(LogCall::new(id, tool, arguments.text()));
                self.0.reply(turn.at(at));
            }
            "ObservationEvent" => {
                let observation = event.get("observation");
                let fields = observation.object();
                let text =
                    content_text(fields.get("content").or(fields.get("output")).or(observation));
                let failed = fields.get("is_error").is_true() || exited_badly(&fields);
                self.0.answer(LogResult::new(line, id, text, failed).at(at));
            }
            "AgentErrorEvent" | "UserRejectObservation" => {
                let text = event.get("error").or(event.get("rejection_reason")).text();
                self.0.answer(LogResult::new(line, id, text, true).at(at));
            }
            _ => {}
        }
    }
}

/// A call's arguments as the model wrote them, before the runtime turned them into an action.
fn written_arguments(response: &Object<'_>, id: &str) -> Option<String> {
    let calls = response.get("choices").list().first()?.get("message").get("tool_calls").list();
    let call = calls.into_iter().find(|call| call.get("id").is(id))?;
    Some(call.get("function").get("arguments").text())
}

/// A command that is still running has the exit code -1.
fn exited_badly(observation: &Object<'_>) -> bool {
    let code = observation.get("exit_code").or(observation.get("metadata").get("exit_code"));
    code.number().is_some_and(|code| code > 0)
}
