//! A hook's input, in words that are the same for every agent.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use leeway::json::ArgumentsError;
use leeway::loops::Speaker;
use leeway::{Arguments, Call, Json, Outcome};
use leeway_core::speakers::{self, Speakers};
use serde::Deserialize;

use crate::agent::{Agent, Occasion};
use crate::report;

/// The most that a hook's input may take.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

/// Why a hook's input cannot be judged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// It is longer than [`MAX_INPUT_BYTES`].
    #[error("the hook's input is longer than {} MiB", MAX_INPUT_BYTES >> 20)]
    TooLarge,
    /// It is not the JSON that an agent sends.
    #[error("the hook's input is not an agent's")]
    Malformed(#[from] serde_json::Error),
    /// An event about a tool names none.
    #[error("the hook's input has no `tool_name`")]
    NoTool,
    /// A call's arguments are past the limits.
    #[error(transparent)]
    Arguments(#[from] ArgumentsError),
    /// The hook is set up for the wrong agent.
    #[error("`{event}` is an event of {sender}, and this hook is for {agent}")]
    OtherAgent {
        /// The event.
        event: String,
        /// An agent that sends it.
        sender: Agent,
        /// The agent that the hook is for.
        agent: Agent,
    },
}

pub(crate) struct Event {
    /// The agent's name for it.
    pub name: String,
    pub run: String,
    /// The run of the session's main agent. A subagent's own begins with it.
    pub session: String,
    pub moment: Moment,
    /// Whether a hook can have the agent ask its user.
    pub can_ask: bool,
    /// The agent's own log of this run.
    pub transcript: Option<PathBuf>,
}

pub(crate) enum Moment {
    /// A person has written this.
    Prompt(String),
    /// The runtime has set a new task. A subagent's is its goal.
    Task(Option<String>),
    Before(Call),
    /// With how long the call took, if the agent says.
    After(Call, Outcome, Option<Duration>),
    /// A turn's calls are over, and the model is about to be told these things.
    Batch(Vec<(Call, String)>),
    Compaction,
    End,
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: String,
    agent_id: Option<String>,
    transcript_path: Option<Json>,
    permission_mode: Option<String>,
    prompt: Option<Json>,
    source: Option<Json>,
    error: Option<Json>,
    duration_ms: Option<Json>,
    tool_calls: Option<Vec<ToolUse>>,
}

#[derive(Deserialize)]
struct ToolUse {
    tool_name: Option<String>,
    tool_input: Option<Json>,
    tool_use_id: Option<String>,
    tool_response: Option<Json>,
}

impl Event {
    /// Nothing if it is not an event that Leeway has a use for.
    pub fn read(agent: Agent, text: &str) -> Result<Option<Self>, InputError> {
        if text.len() > MAX_INPUT_BYTES {
            return Err(InputError::TooLarge);
        }
        let text = text.trim_start_matches('\u{FEFF}');
        let input: Input = serde_json::from_str(text)?;
        let name = input.hook_event_name;
        let Some(&(_, occasion)) = agent.occasions().iter().find(|(it, _)| *it == name) else {
            // Ignoring another agent's calls would leave them unguarded without a word.
            let sends = |it: &Agent| it.occasions().contains(&(name.as_str(), Occasion::Before));
            let sender = [Agent::ClaudeCode, Agent::Gemini].into_iter().find(sends);
            return sender.map_or(Ok(None), |sender| {
                Err(InputError::OtherAgent { event: name, sender, agent })
            });
        };
        let prose = |it: Option<Json>| it.map(|it| it.as_prose().into_owned()).unwrap_or_default();
        let millis = input.duration_ms.and_then(|it| it.parse::<f64>().ok());
        let took = millis.and_then(|it| Duration::try_from_secs_f64(it / 1000.0).ok());
        let moment = match occasion {
            Occasion::Prompt => {
                let prompt = prose(input.prompt);
                let is_a_subagents = input.agent_id.is_some();
                let claimed = match speakers::origin(&prose(input.source)) {
                    // It is the parent agent that writes a subagent's prompts.
                    Speaker::Unknown if is_a_subagents => Speaker::Task,
                    claimed => claimed,
                };
                match Speakers::between_turns().who(claimed, &prompt) {
                    Speaker::Person => Moment::Prompt(prompt),
                    Speaker::Task => Moment::Task(is_a_subagents.then_some(prompt)),
                    _ => return Ok(None),
                }
            }
            Occasion::Before => Moment::Before(serde_json::from_str::<ToolUse>(text)?.call(agent)?),
            Occasion::After => {
                let used: ToolUse = serde_json::from_str(text)?;
                Moment::After(used.call(agent)?, report::outcome(agent, used.tool_response), took)
            }
            Occasion::Failure => {
                let call = serde_json::from_str::<ToolUse>(text)?.call(agent)?;
                Moment::After(call, Outcome::Failed(prose(input.error)), took)
            }
            Occasion::Batch => {
                let calls = input.tool_calls.into_iter().flatten();
                Moment::Batch(
                    calls
                        .filter_map(|it| Some((it.call(agent).ok()?, prose(it.tool_response))))
                        .collect(),
                )
            }
            Occasion::Compaction => Moment::Compaction,
            Occasion::End if name == "SubagentStop" && input.agent_id.is_none() => return Ok(None),
            Occasion::End => Moment::End,
        };
        let transcript = input.transcript_path.and_then(|it| it.parse::<PathBuf>().ok());
        let transcript = transcript.map(|path| match (agent, &input.agent_id) {
            (Agent::ClaudeCode, Some(id)) => {
                path.with_extension("").join(format!("subagents/agent-{id}.jsonl"))
            }
            _ => path,
        });
        let subagent = input.agent_id.map(|id| format!("/{id}")).unwrap_or_default();
        let is_unattended =
            matches!(input.permission_mode.as_deref(), Some("bypassPermissions" | "dontAsk"));
        let can_ask = agent == Agent::ClaudeCode && !is_unattended;
        let session = format!("{agent}-{}", input.session_id);
        Ok(Some(Self {
            name,
            run: format!("{session}{subagent}"),
            session,
            moment,
            can_ask,
            transcript,
        }))
    }
}

impl ToolUse {
    fn call(&self, agent: Agent) -> Result<Call, InputError> {
        let tool =
            self.tool_name.as_deref().filter(|name| !name.is_empty()).ok_or(InputError::NoTool)?;
        let mut call = call_of(agent, tool, self.tool_input.as_ref())?;
        call.id.clone_from(&self.tool_use_id);
        Ok(call)
    }
}

/// The call that an agent makes with this input.
pub(crate) fn call_of(agent: Agent, tool: &str, input: Option<&Json>) -> Result<Call, InputError> {
    let arguments = match input {
        None => Arguments::from_text("{}")?,
        Some(input) if !input.text().starts_with('{') => {
            Arguments::of(&BTreeMap::from([("input", input)]))?
        }
        Some(input) if agent.asides(tool).any(|name| input.member(name).is_some()) => {
            let mut members: BTreeMap<String, Json> = input.parse()?;
            agent.asides(tool).for_each(|name| drop(members.remove(name)));
            Arguments::of(&members)?
        }
        Some(input) => input.clone().try_into()?,
    };
    Ok(Call::new(tool, arguments))
}
