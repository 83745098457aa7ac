//! A hook's input, in words that are the same for every agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use leeway::drift::runtime_event::Payload;
use leeway::driver::arguments_of;
use leeway::json::ArgumentsError;
use leeway::loops::Speaker;
use leeway::{Arguments, Call, Json, Labels, Outcome};
use leeway_core::activity::Phase;
use leeway_core::effects::Folders;
use leeway_formats::Bill;

use crate::agent::{Agent, EventKind};
use crate::{labels, result};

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
    /// It lacks this member.
    #[error("the hook's input has no `{0}`")]
    Missing(&'static str),
    /// A call's arguments are past the limits.
    #[error(transparent)]
    Arguments(#[from] ArgumentsError),
    /// The labels that it was given cannot be used.
    #[error("{0}")]
    Labels(String),
    /// The event is of the first agent, and the hook is set up for the second.
    #[error("`{0}` is an event of {1}, and this hook is for {2}")]
    OtherAgent(String, Agent, Agent),
}

pub(crate) struct HookInput {
    pub agent: Agent,
    pub event: HookEvent,
    /// The agent's name for the event.
    pub event_name: String,
    pub run: String,
    /// The run of the session's main agent. A subagent's own begins with it.
    pub session: String,
    pub labels: Labels,
    /// Whether a hook can have the agent ask its user.
    pub can_ask: bool,
    /// The agent's own log of this run.
    pub transcript: Option<PathBuf>,
    pub folders: Arc<Folders>,
    /// Whether it is known that no person is at the terminal, as under `claude -p`.
    pub is_unattended: bool,
    /// The model in use, or nothing if the agent does not say.
    pub model: String,
    /// What replies were charged for, from an agent that keeps no log which can be read as it grows.
    pub bills: Vec<Bill>,
    /// The text of a task, or of the reply that ends the turn.
    pub words: String,
}

pub(crate) enum HookEvent {
    /// The agent starts with no history, though its session's id may have been used before.
    Startup,
    /// A person has written this.
    Prompt(String),
    /// The runtime has set a new task. A subagent's is its goal.
    Task(Option<String>),
    Before(Call),
    /// With how long the call took, or zero if the agent does not say.
    After(Call, Outcome, Duration),
    /// A turn's calls are over, and the model is about to be told these things.
    Batch(Vec<(Call, String)>),
    Compaction,
    /// The agent waits for its user: for permission, or with its turn over.
    Waiting(Phase),
    End,
}

impl HookInput {
    /// Nothing if it is not an event that Leeway has a use for.
    ///
    /// The labels that are `given` win over those that the hook finds out.
    pub fn read(agent: Agent, text: &str, given: &Labels) -> Result<Option<Self>, InputError> {
        if text.len() > MAX_INPUT_BYTES {
            return Err(InputError::TooLarge);
        }
        let payload: Payload = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))?;
        let event_name = required(&payload, "hook_event_name")?;
        let session_id = required(&payload, "session_id")?;
        let session = format!("{agent}-{session_id}");
        let Some(mut event) = HookEvent::read(agent, &event_name, &payload)? else {
            return Ok(None);
        };
        let current = payload.text("cwd").map(PathBuf::from);
        let project = agent
            .project_folder()
            .or(current.clone())
            .or(std::env::current_dir().ok())
            .unwrap_or_default();
        let folders = Arc::new(Folders { current: current.unwrap_or(project.clone()), project });
        if let HookEvent::Before(call) | HookEvent::After(call, ..) = &mut event {
            call.folders = Some(Arc::clone(&folders));
        }
        let mut run = session.clone();
        let mut transcript = payload.text("transcript_path").map(PathBuf::from);
        if let Some(id) = payload.text("agent_id") {
            run = format!("{session}/{id}");
            if agent == Agent::ClaudeCode {
                let own = format!("subagents/agent-{id}.jsonl");
                transcript = transcript.map(|path| path.with_extension("").join(own));
            }
        }
        let mode = payload.text("permission_mode");
        let has_no_prompt = matches!(mode.as_deref(), Some("bypassPermissions" | "dontAsk"));
        let can_ask = agent == Agent::ClaudeCode && !has_no_prompt;
        let has = |variable, value: &str| std::env::var(variable).is_ok_and(|it| it == value);
        let is_unattended =
            has("CLAUDE_CODE_SESSION_ID", &session_id) && has("CLAUDE_CODE_SESSION_ATTENDED", "0");
        let replies: Vec<Json> =
            payload.get("replies").and_then(|it| it.parse().ok()).unwrap_or_default();
        let bills = replies.iter().filter_map(|it| Bill::of_opencode(it.text())).collect();
        let said = ["last_assistant_message", "prompt_response"].into_iter();
        let said = said.chain(matches!(event, HookEvent::Task(_)).then_some("prompt"));
        let words = said.filter_map(|name| payload.text(name)).next().unwrap_or_default();
        let model = payload.text("model").unwrap_or_default();
        let mut labels = labels::of_session(agent, &session_id, &folders.project);
        // The adapter for the Claude Agent SDK adds this member.
        labels.extend(payload.get("leeway_labels").map_or(Ok(Labels::new()), Json::parse)?);
        labels.extend(given.clone());
        leeway::check_labels(&labels).map_err(|error| InputError::Labels(error.to_string()))?;
        Ok(Some(Self {
            agent,
            event,
            event_name,
            run,
            session,
            labels,
            can_ask,
            transcript,
            folders,
            is_unattended,
            model,
            bills,
            words,
        }))
    }
}

impl HookEvent {
    pub fn ends_a_turn(&self) -> bool {
        matches!(self, Self::Waiting(Phase::Idle))
    }

    fn read(agent: Agent, name: &str, payload: &Payload) -> Result<Option<Self>, InputError> {
        let Some((_, kind)) = agent.event_kinds().find(|(it, _)| *it == name) else {
            // Ignoring another agent's calls would leave them unguarded without a word.
            let sends = |it: &Agent| it.event_kinds().any(|it| it == (name, EventKind::Before));
            return match [Agent::ClaudeCode, Agent::Gemini].into_iter().find(sends) {
                Some(sender) => Err(InputError::OtherAgent(name.into(), sender, agent)),
                None => Ok(None),
            };
        };
        let text = |name| payload.text(name).unwrap_or_default();
        let millis = text("duration_ms").parse::<f64>().unwrap_or_default();
        let took = Duration::try_from_secs_f64(millis / 1000.0).unwrap_or_default();
        let is_a_subagents = payload.get("agent_id").is_some();
        Ok(Some(match kind {
            EventKind::Start if text("source") == "startup" => Self::Startup,
            EventKind::Start => return Ok(None),
            EventKind::Prompt if agent == Agent::Opencode && is_a_subagents => {
                Self::Task(Some(text("prompt")))
            }
            EventKind::Prompt => match payload.speaker(&text("prompt")) {
                Speaker::Person => Self::Prompt(text("prompt")),
                Speaker::Task => Self::Task(is_a_subagents.then(|| text("prompt"))),
                _ => return Ok(None),
            },
            EventKind::Before => Self::Before(call_in(agent, payload)?),
            EventKind::After => {
                let outcome = result::outcome(agent, payload.get("tool_response"));
                Self::After(call_in(agent, payload)?, outcome, took)
            }
            EventKind::Failure => {
                Self::After(call_in(agent, payload)?, result::failure(agent, text("error")), took)
            }
            EventKind::Batch => {
                let calls: Vec<Payload> =
                    payload.get("tool_calls").map_or(Ok(vec![]), Json::parse)?;
                let told = |it: &Payload| it.text("tool_response").unwrap_or_default();
                let read = |it| Some((call_in(agent, it).ok()?, told(it)));
                Self::Batch(calls.iter().filter_map(read).collect())
            }
            EventKind::Compaction => Self::Compaction,
            EventKind::Notice => match text("notification_type").as_str() {
                "" | "permission_prompt" | "elicitation_dialog" | "ToolPermission" => {
                    Self::Waiting(Phase::Asking)
                }
                // No `Stop` follows a turn that the user has interrupted.
                "idle_prompt" => Self::Waiting(Phase::Idle),
                _ => return Ok(None),
            },
            EventKind::TurnEnd => Self::Waiting(Phase::Idle),
            EventKind::End if name == "SubagentStop" && !is_a_subagents => return Ok(None),
            EventKind::End => Self::End,
        }))
    }
}

fn required(payload: &Payload, name: &'static str) -> Result<String, InputError> {
    payload.text(name).filter(|it| !it.is_empty()).ok_or(InputError::Missing(name))
}

fn call_in(agent: Agent, payload: &Payload) -> Result<Call, InputError> {
    let tool = required(payload, "tool_name")?;
    let arguments = match payload.get("tool_input") {
        Some(input) => arguments_of(&tool, input)?,
        None => Arguments::from_text("{}")?,
    };
    let mut call = Call::new(tool, arguments);
    call.id = payload.text("tool_use_id");
    // Codex's log knows a patch inside a command only by that command.
    if let (Agent::Codex, Some(id), Some(outer)) =
        (agent, &mut call.id, payload.text("parent_tool_use_id"))
    {
        *id = format!("{outer}/{id}");
    }
    Ok(call)
}
