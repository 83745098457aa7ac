//! What people's orders add to a hook's answer.
//!
//! A hook does not wait out a pause. Codex and Gemini CLI run a call whose hook has timed out.

use leeway::Run;
use leeway::control::Halt;

use crate::input::HookEvent;
use crate::output::{HookOutput, Permission};

/// Whether `halt` keeps the model from a turn that `event` would start.
pub(crate) fn holds_prompt(event: &HookEvent, halt: &Halt) -> bool {
    match event {
        HookEvent::Prompt(_) => true,
        // A prompt that is blocked is lost, and only a person can send theirs again.
        HookEvent::Task(_) => !halt.is_pause(),
        _ => false,
    }
}

/// The answer to `event` in a run that is halted, given what it would be otherwise.
pub(crate) fn enforce(event: &HookEvent, halt: &Halt, mut answer: HookOutput) -> HookOutput {
    let for_the_user = format!("{} See `leeway orders`.", halt.cause());
    let stops = !halt.is_pause();
    match event {
        _ if holds_prompt(event, halt) => {
            HookOutput { permission: Some(Permission::Block(for_the_user)), ..answer }
        }
        HookEvent::Before(_) => {
            HookOutput { stops, ..HookOutput::deny(halt.to_string()) }.warn(for_the_user)
        }
        HookEvent::After(..) | HookEvent::Batch(_) if stops => {
            answer.add_for_the_model(&halt.to_string());
            HookOutput { stops, ..answer }.warn(for_the_user)
        }
        _ => answer,
    }
}

/// Adds what people have told the run, if the model is sure to read this answer.
pub(crate) fn add_messages(event: &HookEvent, run: &Run, answer: &mut HookOutput) {
    if is_read(event, answer) {
        run.take_messages().iter().for_each(|message| answer.add_for_the_model(message));
    }
}

/// Whether the model is sure to read this answer.
pub(crate) fn is_read(event: &HookEvent, answer: &HookOutput) -> bool {
    let is_denied = matches!(answer.permission, Some(Permission::Deny(_)));
    let is_blocked = matches!(answer.permission, Some(Permission::Block(_)));
    (is_denied || matches!(event, HookEvent::Prompt(_) | HookEvent::After(..)))
        && !answer.stops
        && !is_blocked
}
