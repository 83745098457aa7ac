//! Records how calls ended.

use std::time::Duration;

use leeway::{Call, Error, Outcome, Run};
use leeway_formats::CallEnding;

use crate::input::HookInput;
use crate::output::HookOutput;
use crate::{Agent, prompts, refusals, result, tools, transcript};

/// How long a transcript may take to show a call that is over.
pub(crate) const TRANSCRIPT_LAG: Duration = Duration::from_secs(3);

/// How Claude Code opens its complaint about a call that it shows to no other hook.
const INVALID_CALL: &str = "<tool_use_error>";

pub(crate) fn answer(
    input: &HookInput,
    run: &Run,
    call: &Call,
    mut outcome: Outcome,
    took: Duration,
) -> Result<HookOutput, Error> {
    if let Outcome::Done(text) = &outcome
        && has_failed_unsaid(input, run, call, &text.as_prose())?
    {
        outcome = Outcome::Failed(text.as_prose().into());
    }
    if run.supervisor().tool(&call.tool).is_some_and(|it| it.declaration().is_read_only()) {
        outcome = result::with_duration(outcome, took);
    }
    // A replay must give the whole result.
    if outcome.error().is_some() || !tools::is_declared_write(run.supervisor(), &call.tool) {
        outcome = result::shorten(outcome);
    }
    if let Some(answer) = prompts::record_yes(input, run, call, &outcome)? {
        return Ok(answer);
    }
    Ok(HookOutput::noting(&run.report(call, outcome)?))
}

/// Codex and Gemini CLI report a command that has failed like any other. For one that happens once, it matters.
fn has_failed_unsaid(
    input: &HookInput,
    run: &Run,
    call: &Call,
    output: &str,
) -> Result<bool, Error> {
    if !matches!(input.agent, Agent::Codex | Agent::Gemini)
        || !run.has_commands_in_flight(&run.masked(call)?)?
    {
        return Ok(false);
    }
    let logged = || {
        let log = transcript::tail(input.transcript.as_ref()?, transcript::RECENT_BYTES)?;
        Some(CallEnding::has_failed_in_codex(&log, call.id.as_deref()?))
    };
    let mut ending = output.lines().rev().take(3);
    Ok(match input.agent {
        Agent::Codex => logged() == Some(true),
        _ => ending.any(|line| line.starts_with("Exit Code: ") || line.starts_with("Signal: ")),
    })
}

/// Records the calls that never ran: those that were invalid, and those that the user denied.
pub(crate) fn answer_batch(
    input: &HookInput,
    run: &Run,
    calls: &[(Call, String)],
) -> Result<HookOutput, Error> {
    let is_over = |it: &Call| calls.iter().any(|(call, _)| call.id == it.id);
    let mut notes = refusals::record(input, run, is_over, TRANSCRIPT_LAG)?;
    for (call, told) in calls {
        if told.starts_with(INVALID_CALL) || is_in_flight(run, call)? {
            notes.push(run.report(call, result::shorten(Outcome::Failed(told.clone())))?);
        }
    }
    Ok(notes.iter().rfind(|it| it.alarm.is_some()).map(HookOutput::noting).unwrap_or_default())
}

/// Codex tells no hook that a patch or a call to a server has failed. Its log shows that.
pub(crate) fn end_logged(input: &HookInput, run: &Run) -> Result<HookOutput, Error> {
    if input.agent != Agent::Codex {
        return Ok(HookOutput::default());
    }
    refusals::record(input, run, |_| true, Duration::ZERO)?;
    let calls = run.calls_in_flight()?;
    let path = input.transcript.as_ref().filter(|_| !calls.is_empty());
    let log =
        path.and_then(|path| transcript::tail(path, transcript::RECENT_BYTES)).unwrap_or_default();
    let mut answer = HookOutput::default();
    for call in calls {
        let logged_as = call.id.as_deref().and_then(|id| id.split('/').next());
        let Some((told, has_failed)) =
            logged_as.and_then(|id| CallEnding::result_in_codex(&log, id))
        else {
            continue;
        };
        tools::register(input.agent, run.supervisor(), [&*call.tool])?;
        let outcome =
            if has_failed { Outcome::Failed(told) } else { Outcome::Done(told.as_str().into()) };
        let notes = run.report(&call, result::shorten(outcome))?;
        if notes.alarm.is_some() {
            answer = HookOutput::noting(&notes);
        }
    }
    Ok(answer)
}

/// Ends the calls whose end the agent will not report now. For a tool of a declared kind, that
/// leaves the outcome unknown, unless the agent refused the call.
pub(crate) fn end_unreported(input: &HookInput, run: &Run, lag: Duration) -> Result<(), Error> {
    refusals::record(input, run, |_| true, lag)?;
    end_logged(input, run)?;
    leeway::driver::end_unheard(run, run.calls_in_flight()?, "the agent never said how it ended")
}

pub(crate) fn is_in_flight(run: &Run, call: &Call) -> Result<bool, Error> {
    Ok(call.id.is_some() && run.calls_in_flight()?.iter().any(|it| it.id == call.id))
}
