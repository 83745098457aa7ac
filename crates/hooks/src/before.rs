//! The verdict on a call, before the agent runs it.

use std::time::Duration;

use leeway::driver::{Admission, admit, in_place_of_a_call, with_key_converted};
use leeway::loops::Level;
use leeway::{Call, Error, Outcome, Permit, Run, Wait};
use leeway_core::activity::Phase;
use leeway_shell::Unseen;

use crate::input::HookInput;
use crate::output::{HookOutput, Permission};
use crate::{Agent, after, chain, prompts, refusals, tools};

const WHILE_WAITING: &str = "Tell the user, and when they have answered, repeat this very call. \
    Never answer a review yourself, or look for a way round it.";
const ALREADY_STARTED: &str = "Leeway did not run this call. The same call has already started, \
    and no result has come. Wait for that, or tell the user.";
const OPEN_SHELL: &str = "Leeway did not run this call. It opens a shell, and Leeway cannot check what is \
    typed into one. Run each command as a call of its own, or give the shell its commands with `-c`.";

/// A call that hands a task down too long a chain is judged for that first.
pub(crate) fn answer(input: &HookInput, run: &Run, call: &Call) -> Result<HookOutput, Error> {
    let call = &with_key_converted(run.supervisor(), call);
    refusals::record(input, run, |earlier| earlier.tool == call.tool, Duration::ZERO)?;
    let earlier = after::end_logged(input, run)?;
    let mut answer = answer_alone(input, run, call)?;
    if answer.permission.is_none() && answer.note.is_none() {
        answer.note = earlier.note;
    }
    Ok(answer)
}

fn answer_alone(input: &HookInput, run: &Run, call: &Call) -> Result<HookOutput, Error> {
    if opens_an_unseen_shell(input, run, call) {
        let notes = run.report(call, Outcome::NotApplied(OPEN_SHELL.into()))?;
        return Ok(HookOutput::deny(OPEN_SHELL.into()).with_alarm(notes.alarm.as_ref()));
    }
    let Some(alarm) = chain::raise_alarm(input, run, call)? else { return judge(input, run, call) };
    if alarm.level == Level::Nudge {
        let answer = judge(input, run, call)?;
        return Ok(HookOutput { note: answer.note.or(Some(alarm.advice)), ..answer });
    }
    let why = format!("Leeway did not run this call. {}", alarm.advice);
    // As a failed call, it is a loop like any other if the agent insists.
    let notes = run.report(call, Outcome::NotApplied(why.clone()))?;
    Ok(HookOutput::deny(why).with_alarm(Some(&alarm)).with_alarm(notes.alarm.as_ref()))
}

/// Codex shows no hook what `write_stdin` types, so an open shell would be a way round every rule.
fn opens_an_unseen_shell(input: &HookInput, run: &Run, call: &Call) -> bool {
    let config = run.supervisor().config();
    input.agent == Agent::Codex
        && config.guards_commands()
        && config
            .read_commands(call)
            .script
            .commands
            .iter()
            .any(|it| it.unseen == Some(Unseen::OpenShell))
}

fn judge(input: &HookInput, run: &Run, call: &Call) -> Result<HookOutput, Error> {
    // A gateway may have judged it, and a hook that is installed twice is asked twice.
    if run.has_let_through(call)? {
        return Ok(HookOutput::default());
    }
    let admission = match admit(run, call) {
        Err(error @ (Error::Call(_) | Error::Emulation { .. })) => {
            return Ok(HookOutput::deny(error.to_string()));
        }
        admission => admission?,
    };
    Ok(match admission {
        Admission::Run(permit) => let_run(input.agent, call, permit)?,
        // No agent lets a hook give a result, so it goes as the reason for a denial.
        Admission::Reply(reply) => {
            HookOutput::deny(in_place_of_a_call(&reply)).with_alarm(reply.notes.alarm.as_ref())
        }
        Admission::Refused(why, notes) => {
            // A transcript shows that a denial was not the agent's own only by this name.
            let why = if why.contains("Leeway") { why } else { format!("Leeway: {why}") };
            HookOutput::deny(notes.around(&why)).with_alarm(notes.alarm.as_ref())
        }
        Admission::Wait(Wait::Review(review)) if prompts::can_take(input, run, &review, call) => {
            run.note_activity(Phase::Asking, None)?;
            let permission = Some(Permission::Ask(prompts::question(input, &review)));
            HookOutput { permission, ..HookOutput::default() }
        }
        Admission::Wait(Wait::Review(review)) => {
            let waits = prompts::question(input, &review);
            HookOutput::deny(format!("{waits} {WHILE_WAITING}"))
                .warn(format!("{waits} See `leeway review list`."))
        }
        Admission::Wait(Wait::Effect(_)) => HookOutput::deny(ALREADY_STARTED.into()),
    })
}

fn let_run(agent: Agent, call: &Call, permit: Permit) -> Result<HookOutput, Error> {
    let tool = permit.tool();
    let arguments = permit.arguments().clone();
    if tool == call.tool && arguments == call.arguments {
        let warning = tools::misspelt_volatile(permit.run().supervisor(), call);
        return Ok(HookOutput { warning, ..HookOutput::noting(&permit.hand_over()) });
    }
    // Gemini CLI merges new arguments into the old, and so cannot drop one.
    let kept = tools::members(&arguments);
    let drops_one = tools::members(&call.arguments).keys().any(|name| !kept.contains_key(name));
    if tool != call.tool || (agent == Agent::Gemini && drops_one) {
        let why = format!("A person changed this call to `{tool}` with {arguments}.");
        permit.finish(Outcome::NotApplied(format!("{agent} cannot make such an edit")))?;
        return Ok(HookOutput::deny(format!("{why} Make that call instead.")));
    }
    let permission = Some(Permission::Rewrite(arguments));
    Ok(HookOutput { permission, ..HookOutput::noting(&permit.hand_over()) })
}
