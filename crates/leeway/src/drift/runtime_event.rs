//! Reads a runtime's own event: a hook's payload, or a tool call with its output.

use std::collections::BTreeMap;

use leeway_core::drift::Check;
use leeway_core::effects::Call;
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::Outcome;
use leeway_core::loops::Speaker;
use leeway_core::speakers::{self, Speakers};
use serde::Deserialize;

use crate::Error;

/// An agent reports its own state by calling a tool whose name ends in this.
const CHECK_TOOL: &str = "check_state";

/// An object from a runtime, whose members may have any type. A null one counts as absent.
#[derive(Default, Deserialize)]
pub struct Payload(BTreeMap<String, Option<Json>>);

impl Payload {
    /// It is empty if `json` is not an object.
    pub fn of(json: &Json) -> Self {
        json.parse().unwrap_or_default()
    }

    /// A member.
    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.get(name)?.as_ref()
    }

    /// A member, as a model would read it.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|it| it.as_prose().into_owned())
    }

    /// Whether a member is there, and is neither false nor empty.
    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|it| !matches!(it.text(), "false" | r#""""#))
    }

    /// Who wrote `prompt`, which is this event's.
    pub fn speaker(&self, prompt: &str) -> Speaker {
        let claimed = match speakers::origin(&self.text("source").unwrap_or_default()) {
            // It is the parent agent that writes a subagent's prompts.
            Speaker::Unknown if self.is_set("agent_id") => Speaker::Task,
            claimed => claimed,
        };
        Speakers::between_turns().who(claimed, prompt)
    }

    fn reports_failure(&self) -> bool {
        match self.get("exit_code").and_then(|code| code.parse::<i64>().ok()) {
            Some(code) => code != 0,
            None => {
                ["error", "is_error", "isError", "interrupted"].iter().any(|it| self.is_set(it))
            }
        }
    }
}

pub(super) enum RuntimeEvent {
    /// With who wrote it.
    Prompt(Speaker, String),
    Check(Check),
    Tool(Call, Outcome),
    Other,
}

impl RuntimeEvent {
    pub fn read(event: &Json) -> Result<Self, Error> {
        let event = Payload::of(event);
        if let Some(prompt) = event.text("prompt") {
            return Ok(Self::Prompt(event.speaker(&prompt), prompt));
        }
        let first_of = |names: &[&str]| names.iter().find_map(|name| event.text(name));
        let has_run = event.text("hook_event_name").is_none_or(|it| it.starts_with("PostToolUse"));
        let Some(tool) = first_of(&["tool_name", "name"]).filter(|_| has_run) else {
            return Ok(Self::Other);
        };
        // Some runtimes give the arguments as the JSON text that the model wrote.
        let given = first_of(&["tool_input", "arguments", "input"]).unwrap_or_else(|| "{}".into());
        let arguments = Arguments::from_text(&given)
            .or_else(|_| Arguments::of(&serde_json::json!({"input": given})))?;
        if tool.ends_with(CHECK_TOOL) {
            return Ok(Self::Check(arguments.json().parse().unwrap_or_default()));
        }
        let output = event.get("tool_response").or(event.get("output"));
        let outcome = match (event.text("error").filter(|it| !it.is_empty()), output) {
            (Some(error), _) => Outcome::Failed(error),
            (None, Some(output))
                if Payload::of(output).reports_failure() || event.reports_failure() =>
            {
                Outcome::Failed(output.as_prose().into())
            }
            (None, output) => Outcome::Done(output.cloned().unwrap_or_else(|| "".into())),
        };
        Ok(Self::Tool(Call::new(tool, arguments), outcome))
    }
}
