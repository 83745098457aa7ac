//! Calls that the agent refused after Leeway had let them through.
//!
//! No hook is told of that, and a hook's silence proves nothing. Only the agent's transcript does.

use std::time::{Duration, Instant};

use leeway::driver::arguments_of;
use leeway::ledger::{Entry, Event};
use leeway::{Call, Error, Json, Notes, Outcome, Run};
use leeway_formats::CallEnding;

use crate::input::{HookEvent, HookInput};
use crate::transcript::{TAIL_BYTES, tail};
use crate::{Agent, tools};

const POLL: Duration = Duration::from_millis(20);

/// Records as not applied those `wanted` calls in flight that never started, and that would stand
/// in the way of a retry.
///
/// Claude Code writes its transcript a little late, and is waited for up to `lag`.
pub(crate) fn record(
    input: &HookInput,
    run: &Run,
    wanted: impl Fn(&Call) -> bool,
    lag: Duration,
) -> Result<Vec<Notes>, Error> {
    let supervisor = run.supervisor();
    let mut calls = run.calls_in_flight()?;
    calls.retain(wanted);
    tools::register(input.agent, supervisor, calls.iter().map(|call| &*call.tool))?;
    let has_key =
        |tool: &str| supervisor.tool(tool).is_some_and(|it| !it.declaration().key.is_empty());
    calls.retain(|call| {
        let is_journalled = tools::is_declared_write(supervisor, &call.tool) || has_key(&call.tool);
        call.parent.is_none() && (is_journalled || run.has_commands_in_flight(call).unwrap_or(true))
    });
    let Some(transcript) = input.transcript.as_ref().filter(|_| !calls.is_empty()) else {
        return Ok(Vec::new());
    };
    let deadline = Instant::now() + lag;
    let endings = loop {
        let log = tail(transcript, TAIL_BYTES).unwrap_or_default();
        let endings: Vec<_> =
            calls.iter().map(|call| endings(input.agent, run, &log, call)).collect();
        let is_behind = input.agent == Agent::ClaudeCode && endings.iter().any(Vec::is_empty);
        if !is_behind || Instant::now() >= deadline {
            break endings;
        }
        std::thread::sleep(POLL);
    };
    if endings.iter().flatten().all(|ending| ending.refusal.is_none()) {
        return Ok(Vec::new());
    }

    let history = run.history()?;
    let mut notes = Vec::new();
    for (call, mut endings) in calls.iter().zip(endings) {
        // Gemini CLI has already logged the call that it is asking about, as not over.
        if let HookEvent::Before(next) = &input.event
            && (&next.tool, &next.id) == (&call.tool, &call.id)
            && run.masked(next)?.arguments == call.arguments
            && let Some(place) = endings.iter().position(|it| it.at.is_none())
        {
            endings.remove(place);
        }
        // Calls that cannot be told apart must all have been refused.
        if let Some(mut refusals) = refusals_of(call, endings, &history)
            && refusals.len() >= calls.iter().filter(|it| *it == call).count()
        {
            notes.push(run.report(call, Outcome::NotApplied(refusals.swap_remove(0)))?);
        }
    }
    Ok(notes)
}

/// What the model was told at each ending since `call` started, if every one is a refusal.
fn refusals_of(call: &Call, endings: Vec<CallEnding>, history: &[Entry]) -> Option<Vec<String>> {
    let is_start =
        |it: &&Entry| matches!(&it.event, Event::EffectStarted(it) if it.call() == *call);
    let started = Duration::from_millis(history.iter().rfind(is_start)?.at.0);
    // An earlier call may have had the same arguments, or even the same id.
    let since = endings.into_iter().filter(|it| it.at.is_none_or(|at| at >= started));
    since.map(|it| it.at.and(it.refusal)).collect()
}

fn endings(agent: Agent, run: &Run, log: &str, call: &Call) -> Vec<CallEnding> {
    match (agent, call.id.as_deref()) {
        (Agent::ClaudeCode, Some(id)) => CallEnding::in_claude_code(log, id),
        (Agent::Codex, Some(id)) => CallEnding::in_codex(log, id),
        (Agent::Gemini, _) => {
            let read = |input: &str| arguments_of(&call.tool, &Json::from_text(input).ok()?).ok();
            let stored = |input: &str| run.masked(&Call::new(&call.tool, read(input)?)).ok();
            let is_its =
                |input: &str| stored(input).is_some_and(|it| it.arguments == call.arguments);
            let mut endings = CallEnding::in_gemini(log, &call.tool, is_its);
            // What Leeway denied was a repeat, perhaps of a subagent's call that is running still.
            endings.retain(|it| !it.refusal.as_ref().is_some_and(|why| why.contains("Leeway")));
            endings
        }
        (Agent::Opencode, _) | (_, None) => Vec::new(),
    }
}
