//! Hooks for coding agents: what an agent's hook is given, in; what it should print, out.
//!
//! Each session and each subagent is a run, which every hook joins and lets go of. With no opinion
//! a hook says nothing, so that the agent's own permission prompt is never skipped.

mod after;
mod agent;
mod before;
mod budget;
mod chain;
mod failure;
mod input;
mod install;
mod judge;
mod labels;
mod names;
mod orders;
mod output;
mod process;
mod prompts;
mod refusals;
mod result;
mod session;
mod tools;
mod transcript;

use std::path::PathBuf;

pub use agent::{Agent, UnknownAgent};
pub use input::{InputError, MAX_INPUT_BYTES};
pub use install::{Change, Installed, SettingsError};
pub use labels::user_name;
use leeway::{Labels, Supervisor};
pub use names::unmatchable;

use crate::failure::{without_a_ledger, without_settings};
use crate::input::HookInput;

/// What a hook is to do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Response {
    /// The JSON to print, if there is any.
    pub output: Option<String>,
    /// Words for the agent's terminal, which it shows only from a hook that fails.
    pub last_words: Option<String>,
    /// The agent's process, if it has been stopped and would report success unless it is terminated.
    pub terminate: Option<u32>,
}

/// What a hook has to go by.
#[derive(Clone, Copy)]
pub enum Basis<'a> {
    /// A supervisor, which from now on accepts any tool.
    Supervisor(&'a Supervisor),
    /// No ledger, for this reason. A call is denied if these rules guard it.
    NoLedger(&'a Supervisor, &'a str),
    /// These files of settings, which cannot be used for this reason.
    NoSettings(&'a [PathBuf], &'a str),
}

/// Takes a hook's JSON input, and gives its JSON output if it has any. From now on `supervisor`
/// accepts any tool.
///
/// A failure of Leeway's own is an output too. After an error the caller must deny the call.
pub fn respond(
    agent: Agent,
    supervisor: &Supervisor,
    input: &str,
) -> Result<Option<String>, InputError> {
    Ok(respond_on(agent, Basis::Supervisor(supervisor), &Labels::new(), input)?.output)
}

/// The same on any basis, for a run that has `labels` beside those that every hook gives it.
pub fn respond_on(
    agent: Agent,
    basis: Basis<'_>,
    labels: &Labels,
    input: &str,
) -> Result<Response, InputError> {
    let Some(input) = HookInput::read(agent, input, labels)? else {
        return Ok(Response::default());
    };
    let mut answer = match basis {
        Basis::Supervisor(supervisor) => session::answer(&input, supervisor)
            .unwrap_or_else(|why| without_a_ledger(&input, Some(supervisor), &why.to_string())),
        Basis::NoLedger(rules, why) => without_a_ledger(&input, Some(rules), why),
        Basis::NoSettings(files, why) => without_settings(&input, files, why),
    };
    Ok(Response {
        last_words: answer.last_words.take(),
        terminate: answer.stops.then(|| process::of_a_mute_agent(&input)).flatten(),
        output: answer.render(agent, &input.event_name),
    })
}
