//! Reads a runtime's own event: a hook's payload, or a tool call with its output.

use leeway_core::drift::Check;
use leeway_core::effects::Call;
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::Outcome;
use leeway_core::loops::Speaker;
use leeway_core::speakers;
use serde_json::Value;

use crate::Error;

/// An agent spells its state by calling a tool whose name ends in this.
const CHECK_TOOL: &str = "check_state";

pub(super) enum RuntimeEvent {
    /// With who the runtime says wrote it.
    Prompt(Speaker, String),
    Check(Check),
    Tool(Call, Outcome),
    Other,
}

impl RuntimeEvent {
    pub fn read(event: &Json) -> Result<Self, Error> {
        let member = |names: &[&str]| {
            names.iter().filter_map(|name| event.member(name)).find(|it| it.text() != "null")
        };
        let text = |names: &[&str]| member(names).map(|it| it.as_prose().into_owned());
        if let Some(prompt) = text(&["prompt"]) {
            let claimed = speakers::origin(&text(&["source"]).unwrap_or_default());
            return Ok(Self::Prompt(claimed, prompt));
        }
        let has_run = text(&["hook_event_name"]).is_none_or(|it| it.starts_with("PostToolUse"));
        let Some(tool) = text(&["tool_name", "name"]).filter(|_| has_run) else {
            return Ok(Self::Other);
        };
        // Some runtimes give the arguments as the JSON text that the model wrote.
        let given = text(&["tool_input", "arguments", "input"]).unwrap_or_else(|| "{}".into());
        let arguments = Arguments::from_text(&given)
            .or_else(|_| Arguments::of(&serde_json::json!({"input": given})))?;
        if tool.ends_with(CHECK_TOOL) {
            return Ok(Self::Check(arguments.json().parse().unwrap_or_default()));
        }
        let output = member(&["tool_response", "output"]);
        let outcome = match (text(&["error"]).filter(|it| !it.is_empty()), output) {
            (Some(error), _) => Outcome::Failed(error),
            (None, Some(output)) if reports_failure(&output) || reports_failure(event) => {
                Outcome::Failed(output.as_prose().into())
            }
            (None, output) => {
                Outcome::Done(output.unwrap_or_else(|| Json::of("").expect("a string is JSON")))
            }
        };
        Ok(Self::Tool(Call::new(tool, arguments), outcome))
    }
}

fn reports_failure(output: &Json) -> bool {
    let member = |name| output.member(name).and_then(|it| it.parse().ok()).unwrap_or(Value::Null);
    let is_set = |value: Value| !value.is_null() && value != false && value != "";
    match member("exit_code").as_i64() {
        Some(code) => code != 0,
        None => ["error", "is_error", "isError", "interrupted"].map(member).into_iter().any(is_set),
    }
}
