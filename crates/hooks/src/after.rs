//! Records how calls ended.

use std::time::Duration;

use leeway::conversation::Conversation;
use leeway::reviews::Channel;
use leeway::{Begin, Call, Error, Outcome, Review, Run};

use crate::input::HookInput;
use crate::output::HookOutput;
use crate::{refusals, result, tools};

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
    if run.supervisor().tool(&call.tool).is_some_and(|it| it.declaration().is_read_only()) {
        outcome = result::with_duration(outcome, took);
    }
    // A replay must give the whole result.
    if outcome.error().is_some() || !tools::is_declared_write(run.supervisor(), &call.tool) {
        outcome = result::shorten(outcome);
    }
    let stored = run.masked(call)?;
    let was_asked = |review: &Review| {
        tools::is_for_the_prompt(input, run, review)
            && review.question.tool() == call.tool
            && *review.question.arguments() == stored.arguments
    };
    // A halted run could not spend the approval on this call, and the next would run on it.
    if run.open_reviews()?.iter().any(was_asked) && run.halted()?.is_none() {
        let by = "Claude Code's permission prompt";
        let conversation = Conversation::new(run.clone());
        match conversation.record_approval_via(Channel::Prompt, call.clone(), by, false) {
            // Somebody else may have been first.
            Ok(_) | Err(Error::Decision(_)) => {}
            Err(error) => return Err(error),
        }
        if let Begin::Run(permit) = run.begin(call)? {
            return Ok(HookOutput::noting(&permit.finish(outcome)?));
        }
    }
    Ok(HookOutput::noting(&run.report(call, outcome)?))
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

/// Ends the calls whose end the agent will not report now. For a tool of a declared kind, that
/// leaves the outcome unknown, unless the agent refused the call.
pub(crate) fn end_unreported(input: &HookInput, run: &Run, lag: Duration) -> Result<(), Error> {
    refusals::record(input, run, |_| true, lag)?;
    for call in run.calls_in_flight()? {
        let why = "the agent never said how it ended";
        let outcome = match tools::is_declared_write(run.supervisor(), &call.tool) {
            true => Outcome::Abandoned(format!("{why}, and it may be running still")),
            false => Outcome::Failed(why.into()),
        };
        run.report(&call, outcome)?;
    }
    Ok(())
}

pub(crate) fn is_in_flight(run: &Run, call: &Call) -> Result<bool, Error> {
    Ok(call.id.is_some() && run.calls_in_flight()?.iter().any(|it| it.id == call.id))
}
