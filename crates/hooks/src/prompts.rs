//! Reviews that are put to the agent's own permission prompt.
//!
//! No hook is told the answer. A Yes shows when the call ends, and a No when the agent goes on without it.

use leeway::conversation::Conversation;
use leeway::loops::{Alarm, Kind, Level};
use leeway::reviews::{Channel, DecisionType};
use leeway::{Begin, Call, Decision, Error, Outcome, Review, Run};
use leeway_core::activity::Phase;
use leeway_formats::CallEnding;

use crate::input::{HookEvent, HookInput};
use crate::output::HookOutput;
use crate::{Agent, tools, transcript};

const BY: &str = "Claude Code's permission prompt";

/// A call that the user allows at the agent's prompt starts before any hook hears of it. That
/// will not do for a write of a declared kind, whose intent must be stored first. And another run's
/// review is not this user's to answer.
pub(crate) fn can_take(input: &HookInput, run: &Run, review: &Review, call: &Call) -> bool {
    let Some(approval) = review.approval() else { return false };
    input.can_ask
        && review.id.run == *run.id()
        && approval.allowed_decisions.contains(&DecisionType::Approve)
        && !approval.emulated
        // It is about an edit, and the prompt would let the agent's own call run.
        && approval.follows.is_none()
        && run.supervisor().check_channel(review, Channel::Prompt).is_ok()
        && !tools::is_declared_write(run.supervisor(), review.question.tool())
        && !takes_a_key_or_a_limit(run, call).unwrap_or(true)
}

/// Those too must be taken before the call starts, or another run could take them as well.
fn takes_a_key_or_a_limit(run: &Run, call: &Call) -> Result<bool, Error> {
    let supervisor = run.supervisor();
    let labels = run.labels()?;
    Ok(tools::has_a_scope(supervisor, &call.tool)
        || supervisor.has_declared_commands(call, &labels)?
        || supervisor.try_call(call, &labels)?.spends.iter().any(|spend| !spend.observed))
}

/// Says which review waits, and for an approval which rules ask, why, and where the call would run.
pub(crate) fn question(input: &HookInput, review: &Review) -> String {
    let waits = format!("Leeway's {}.", Error::NeedsReview(review.clone().into()));
    let Some(approval) = review.approval() else { return waits };
    let rules = Vec::from_iter(approval.requirements.iter().filter_map(|it| it.rule.as_deref()));
    let rules = if rules.is_empty() { "interrupt_on".into() } else { rules.join("` and `") };
    let why = approval.description.as_deref().map(|it| format!(": {}", it.trim_end_matches('.')));
    let folder = input.folders.current.display();
    format!(
        "{waits} It would run in {folder}, and falls under `{rules}`{}.",
        why.unwrap_or_default()
    )
}

/// Records a call that has run on a Yes at the prompt. Nothing if it was not asked about.
pub(crate) fn record_yes(
    input: &HookInput,
    run: &Run,
    call: &Call,
    outcome: &Outcome,
) -> Result<Option<HookOutput>, Error> {
    let reviews = if input.can_ask { run.reviews()? } else { Vec::new() };
    let unused = Vec::from_iter(reviews.iter().filter(|it| it.is_open() || it.awaits_its_call()));
    if unused.is_empty() || crate::after::is_in_flight(run, call)? {
        return Ok(None);
    }
    let stored = run.masked(call)?;
    let is_its = |review: &&&Review| {
        review.question.tool() == call.tool
            && *review.question.arguments() == stored.arguments
            && can_take(input, run, review, call)
    };
    let Some(review) = unused.iter().rfind(is_its) else { return Ok(None) };
    let decision = review.ruling().map(|it| &it.decision);
    // A halted run could not spend the approval on this call, and the next would run on it.
    if (review.is_open() || decision == Some(&Decision::Approve)) && run.halted()?.is_none() {
        match Conversation::new(run.clone()).record_approval_via(
            Channel::Prompt,
            call.clone(),
            BY,
            false,
        ) {
            // Somebody else may have been first.
            Ok(_) | Err(Error::Decision(_)) => {}
            Err(error) => return Err(error),
        }
        if let Begin::Run(permit) = run.begin(call)? {
            return Ok(Some(HookOutput::noting(&permit.finish(outcome.clone())?)));
        }
    }
    let answer = HookOutput::noting(&run.report_unasked(call, outcome.clone())?);
    let other = match review.ruling() {
        Some(ruling) if ruling.decision != Decision::Approve => {
            format!("{} had answered otherwise", ruling.by)
        }
        _ => "Leeway would no longer have let it run".into(),
    };
    close(run, review, "the call has run")?;
    let why = format!(
        "`{}` ran on a Yes at the prompt, though {other} (review {}).",
        call.tool, review.id
    );
    run.raise(Alarm::new(0, Kind::Overruled, Level::Nudge, why.clone(), "Tell the user.".into()))?;
    Ok(Some(answer.warn(format!("Leeway: {why}"))))
}

/// Closes each review whose call the user has turned down, so that no later approval lets it run.
///
/// Where nobody could be asked, the model is told the question in place of a No, and the review stays open.
pub(crate) fn record_noes(input: &HookInput, run: &Run) -> Result<(), Error> {
    if input.agent != Agent::ClaudeCode {
        return Ok(());
    }
    for review in run.open_reviews()? {
        let Some(approval) = review.approval() else { continue };
        let Some(id) = approval.call_id.as_deref() else { continue };
        let in_batch = match &input.event {
            HookEvent::Batch(calls) => {
                calls.iter().find(|(call, _)| call.id.as_deref() == Some(id))
            }
            _ => None,
        };
        let told = in_batch.map(|(_, told)| told.clone()).or_else(|| {
            CallEnding::told_in_claude_code(
                &transcript::tail(input.transcript.as_ref()?, transcript::RECENT_BYTES)?,
                id,
            )
        });
        let has_moved_on = !matches!(input.event, HookEvent::Batch(_))
            && !input.is_unattended
            && matches!(run.phase()?, Some(Phase::Asking | Phase::Silent));
        let is_a_no = told.map_or(has_moved_on, |told| !told.contains("Leeway"));
        let mut call = Call::new(&approval.action.name, approval.action.args.clone());
        call.folders = Some(input.folders.clone());
        if is_a_no && can_take(input, run, &review, &call) {
            close(run, &review, "the user said No")?;
        }
    }
    Ok(())
}

/// Afterwards the same call is asked about anew.
fn close(run: &Run, review: &Review, why: &str) -> Result<(), Error> {
    let rejection = Decision::Reject { message: Some(why.into()) }.by(BY).via(Channel::Prompt);
    match run.supervisor().decide(&review.id, rejection) {
        // Somebody else may have been first.
        Ok(()) | Err(Error::Decision(_)) => run.use_answer(&review.id),
        Err(error) => Err(error),
    }
}
