//! What a hook has to say, and how each agent wants it said.

use std::collections::BTreeMap;

use leeway::loops::{Alarm, Level};
use leeway::{Arguments, Json, Notes};

use crate::Agent;

#[derive(Default)]
pub(crate) struct HookOutput {
    pub permission: Option<Permission>,
    /// For the model.
    pub note: Option<String>,
    /// For the user.
    pub warning: Option<String>,
    /// Whether the turn is to end, with the warning as the reason.
    pub stops: bool,
    /// For the terminal of an agent that shows no warning.
    pub last_words: Option<String>,
}

pub(crate) enum Permission {
    /// The model is told this.
    Deny(String),
    /// The prompt does not reach the model, and the user is told this.
    Block(String),
    /// The user is asked this.
    Ask(String),
    /// The call goes ahead with other arguments.
    Rewrite(Arguments),
}

impl HookOutput {
    pub fn deny(why: String) -> Self {
        Self { permission: Some(Permission::Deny(why)), ..Self::default() }
    }

    /// Passes on what the model is to be told beside a result.
    pub fn noting(notes: &Notes) -> Self {
        let note = Some(notes.around("").trim().to_owned()).filter(|note| !note.is_empty());
        Self { note, ..Self::default() }.with_alarm(notes.alarm.as_ref())
    }

    /// Tells the user of a block, and ends the turn at a stop.
    pub fn with_alarm(self, alarm: Option<&Alarm>) -> Self {
        let Some(Alarm { level, why, .. }) = alarm else { return self };
        match level {
            Level::Nudge => self,
            Level::Block => self.warn(format!("Leeway is blocking a loop: {why}")),
            Level::Stop => {
                Self { stops: true, ..self }.warn(format!("Leeway stopped a loop: {why}"))
            }
        }
    }

    /// Adds a paragraph to the reason for a denial, or else to the note.
    pub fn add_for_the_model(&mut self, words: &str) {
        let text = match &mut self.permission {
            Some(Permission::Deny(why)) => why,
            _ => self.note.get_or_insert_default(),
        };
        if !text.is_empty() {
            text.push_str("\n\n");
        }
        text.push_str(words);
    }

    pub fn warn(self, warning: String) -> Self {
        Self { warning: Some(warning), ..self }
    }

    /// Adds to the warning that it may have.
    pub fn warn_too(self, more: &str) -> Self {
        let warning =
            self.warning.as_ref().map_or_else(|| more.into(), |it| format!("{it}\n{more}"));
        self.warn(warning)
    }

    /// Codex takes any key that it does not know, or does not support, for a failure of the hook.
    pub fn render(self, agent: Agent, event: &str) -> Option<String> {
        let mut output = BTreeMap::new();
        let mut specific = BTreeMap::new();
        let text = |text: &str| Json::from(text);
        let mut decide = |decision, why: &str| match agent {
            Agent::Gemini => output.extend([("decision", text(decision)), ("reason", text(why))]),
            Agent::ClaudeCode | Agent::Codex | Agent::Opencode => specific.extend([
                ("permissionDecision", text(decision)),
                ("permissionDecisionReason", text(why)),
            ]),
        };
        match self.permission {
            Some(Permission::Deny(why)) => decide("deny", &why),
            Some(Permission::Block(why)) => {
                let decision = if agent == Agent::Gemini { "deny" } else { "block" };
                output.extend([("decision", text(decision)), ("reason", text(&why))]);
            }
            Some(Permission::Ask(question)) => decide("ask", &question),
            Some(Permission::Rewrite(arguments)) => {
                // Codex takes new arguments only with this.
                if agent == Agent::Codex {
                    decide("allow", "A person edited and approved this call.");
                }
                let key = if agent == Agent::Gemini { "tool_input" } else { "updatedInput" };
                specific.insert(key, arguments.into());
            }
            None => {}
        }
        if let Some(note) = self.note {
            specific.insert("additionalContext", text(&note));
        }
        match self.warning {
            Some(why) if self.stops && agent != Agent::Codex => {
                output.extend([("continue", to_json(&false)), ("stopReason", text(&why))]);
            }
            Some(warning) => drop(output.insert("systemMessage", text(&warning))),
            None => {}
        }
        if !specific.is_empty() {
            specific.insert("hookEventName", text(event));
            output.insert("hookSpecificOutput", to_json(&specific));
        }
        (!output.is_empty()).then(|| to_json(&output).to_string())
    }
}

fn to_json(value: &impl serde::Serialize) -> Json {
    Json::of(value).expect("its keys are strings")
}
