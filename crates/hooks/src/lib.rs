//! Hooks for coding agents: what an agent's hook is given, in; what it should print, out.
//!
//! Each session and each subagent is a run, which every hook joins and lets go of. With no opinion
//! a hook says nothing, so that the agent's own permission prompt is never skipped.

mod after;
mod agent;
mod before;
mod chain;
mod input;
mod install;
mod labels;
mod orders;
mod output;
mod refusals;
mod result;
mod session;
mod tools;

pub use agent::{Agent, UnknownAgent};
pub use input::{InputError, MAX_INPUT_BYTES};
pub use install::{Change, SettingsError};
pub use labels::user_name;
use leeway::{Labels, Supervisor};

use crate::input::{HookEvent, HookInput};
use crate::output::HookOutput;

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
    respond_with_labels(agent, supervisor, &Labels::new(), input)
}

/// The same, for a run that has `labels` beside those that every hook gives it.
pub fn respond_with_labels(
    agent: Agent,
    supervisor: &Supervisor,
    labels: &Labels,
    input: &str,
) -> Result<Option<String>, InputError> {
    let Some(input) = HookInput::read(agent, input, labels)? else { return Ok(None) };
    let answer = session::answer(&input, supervisor)
        .unwrap_or_else(|why| without_a_ledger(&input, Some(supervisor), &why.to_string()));
    Ok(answer.render(agent, &input.event_name))
}

/// The same, when there can be no ledger for the reason `why`. It denies a call that `rules` guard,
/// or any call if there are no rules to go by.
pub fn respond_after_failure(
    agent: Agent,
    rules: Option<&Supervisor>,
    labels: &Labels,
    why: &str,
    input: &str,
) -> Result<Option<String>, InputError> {
    let Some(input) = HookInput::read(agent, input, labels)? else { return Ok(None) };
    Ok(without_a_ledger(&input, rules, why).render(agent, &input.event_name))
}

fn without_a_ledger(input: &HookInput, rules: Option<&Supervisor>, why: &str) -> HookOutput {
    // A run that cannot be opened is no less halted.
    let halt = rules.and_then(|it| it.halt_of(&input.run.parse().ok()?, &input.labels).ok()?);
    if let Some(halt) = halt {
        return orders::enforce(&input.event, &halt, HookOutput::default());
    }
    if let HookEvent::Before(call) = &input.event
        && rules.is_none_or(|rules| tools::is_guarded(input, rules, call).unwrap_or(true))
    {
        let why = format!("Leeway has failed, so it cannot let this call run: {why}.");
        return HookOutput::deny(format!("{why} Tell the user."));
    }
    HookOutput::default().warn(format!("Leeway is not recording this session: {why}"))
}
