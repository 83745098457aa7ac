//! What a hook has to say, and how each agent wants it said.

use std::collections::BTreeMap;

use leeway::{Arguments, Json};

use crate::Agent;

#[derive(Default)]
pub(crate) struct Answer {
    pub permission: Option<Permission>,
    /// For the model.
    pub note: Option<String>,
    /// For the user.
    pub warning: Option<String>,
    /// Whether the turn is to end, with the warning as the reason.
    pub stops: bool,
}

pub(crate) enum Permission {
    /// The model is told this.
    Deny(String),
    /// The user is asked this.
    Ask(String),
    /// The call goes ahead with other arguments.
    Rewrite(Arguments),
}

impl Answer {
    pub fn deny(why: String) -> Self {
        Self { permission: Some(Permission::Deny(why)), ..Self::default() }
    }

    pub fn warn(self, warning: String) -> Self {
        Self { warning: Some(warning), ..self }
    }

    /// Codex takes any key that it does not know, or does not support, for a failure of the hook.
    pub fn render(self, agent: Agent, event: &str) -> Option<String> {
        let (mut output, mut specific) = (BTreeMap::new(), BTreeMap::new());
        let text = |text: &str| Json::from(text);
        let mut decide = |decision, why: &str| match agent {
            Agent::Gemini => output.extend([("decision", text(decision)), ("reason", text(why))]),
            Agent::ClaudeCode | Agent::Codex => specific.extend([
                ("permissionDecision", text(decision)),
                ("permissionDecisionReason", text(why)),
            ]),
        };
        match self.permission {
            Some(Permission::Deny(why)) => decide("deny", &why),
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
        specific.extend(self.note.map(|note| ("additionalContext", text(&note))));
        match self.warning {
            Some(why) if self.stops && agent != Agent::Codex => {
                output.extend([("continue", to_json(&false)), ("stopReason", text(&why))]);
            }
            warning => output.extend(warning.map(|it| ("systemMessage", text(&it)))),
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
