//! Hooks for coding agents: what an agent's hook is given, in; what it should print, out.
//!
//! Each session and each subagent is a run, which every hook joins and lets go of. With no opinion
//! a hook says nothing, so that the agent's own permission prompt is never skipped.

mod agent;
mod answer;
mod chain;
mod event;
mod install;
mod judge;
mod keys;
mod refusals;
mod report;

pub use agent::{Agent, UnknownAgent};
pub use event::{InputError, MAX_INPUT_BYTES};
pub use install::{Change, SettingsError};
use leeway::Supervisor;

use crate::answer::Answer;
use crate::event::{Event, Moment};
use crate::judge::Judge;

/// Takes a hook's JSON input, and gives its JSON output if it has any. From now on `supervisor`
/// accepts any tool.
///
/// A failure of Leeway's own is an output too, as [`respond_after_failure`] gives it. After an error
/// the caller must deny the call.
pub fn respond(
    agent: Agent,
    supervisor: &Supervisor,
    input: &str,
) -> Result<Option<String>, InputError> {
    let Some(event) = Event::read(agent, input)? else { return Ok(None) };
    supervisor.accept_any_tool();
    let answer = Judge { agent, supervisor, event: &event }.answer();
    let answer =
        answer.unwrap_or_else(|why| unrecorded(agent, Some(supervisor), &why.to_string(), &event));
    Ok(answer.render(agent, &event.name))
}

/// The same, when there can be no ledger for the reason `why`. It denies a call that `rules` guard,
/// or any call if there are no rules to go by. Their store is not used.
pub fn respond_after_failure(
    agent: Agent,
    rules: Option<&Supervisor>,
    why: &str,
    input: &str,
) -> Result<Option<String>, InputError> {
    let event = Event::read(agent, input)?;
    Ok(event.and_then(|event| unrecorded(agent, rules, why, &event).render(agent, &event.name)))
}

fn unrecorded(agent: Agent, rules: Option<&Supervisor>, why: &str, event: &Event) -> Answer {
    let judge = rules.map(|supervisor| Judge { agent, supervisor, event });
    match &event.moment {
        Moment::Before(call) if judge.is_none_or(|it| it.guards(call).unwrap_or(true)) => {
            Answer::deny(format!(
                "Leeway has failed, so it cannot let this call run: {why}. Tell the user."
            ))
        }
        _ => Answer::default().warn(format!("Leeway is not recording this session: {why}")),
    }
}
