//! Calls that the agent refused after Leeway had let them through.
//!
//! No hook is told of that, and a hook's silence proves nothing. Only the agent's transcript does.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use leeway::ledger::Event as Recorded;
use leeway::{Call, Error, Json, Run};
use leeway_formats::CallEnding;

use crate::Agent;
use crate::event::{Event, Moment, call_of};

/// How much of a transcript's end is read.
const TAIL_BYTES: u64 = 16 << 20;
const POLL: Duration = Duration::from_millis(20);

/// Each of `calls`, which are in flight, that never started, with what the model was told of it.
///
/// Claude Code writes its transcript a little late, and is waited for up to `patience`.
pub(crate) fn among(
    calls: &[Call],
    agent: Agent,
    event: &Event,
    run: &Run,
    patience: Duration,
) -> Result<Vec<(Call, String)>, Error> {
    let Some(transcript) = event.transcript.as_ref().filter(|_| !calls.is_empty()) else {
        return Ok(Vec::new());
    };
    let deadline = Instant::now() + patience;
    let endings = loop {
        let log = tail(transcript).unwrap_or_default();
        let endings: Vec<_> = calls.iter().map(|call| endings(agent, &log, call)).collect();
        let is_behind = agent == Agent::ClaudeCode && endings.iter().any(Vec::is_empty);
        if !is_behind || Instant::now() >= deadline {
            break endings;
        }
        std::thread::sleep(POLL);
    };
    if endings.iter().flatten().all(|ending| ending.refusal.is_none()) {
        return Ok(Vec::new());
    }

    let history = run.history()?;
    let refusal = |(call, mut endings): (&Call, Vec<CallEnding>)| {
        let started = history.iter().rev().find_map(|entry| match &entry.event {
            Recorded::EffectStarted(intent) if intent.call() == *call => Some(entry.at),
            _ => None,
        });
        // Gemini CLI has already logged the call that it is asking about, as not over.
        let is_this = |it: &Call| {
            (&it.tool, &it.arguments, &it.id) == (&call.tool, &call.arguments, &call.id)
        };
        if matches!(&event.moment, Moment::Before(next) if is_this(next)) {
            endings.iter().position(|it| it.at.is_none()).map(|place| endings.remove(place));
        }
        // An earlier call may have had the same arguments, or even the same id.
        let started = Duration::from_millis(started?.0);
        let since = endings.into_iter().filter(|it| it.at.is_none_or(|at| at >= started));
        let mut refusals = since.map(|it| it.at.and(it.refusal)).collect::<Option<Vec<_>>>()?;
        // Calls that cannot be told apart must all have been refused.
        let twins = calls.iter().filter(|it| *it == call).count();
        (refusals.len() >= twins).then(|| (call.clone(), refusals.swap_remove(0)))
    };
    Ok(calls.iter().zip(endings).filter_map(refusal).collect())
}

fn endings(agent: Agent, log: &str, call: &Call) -> Vec<CallEnding> {
    match (agent, call.id.as_deref()) {
        (Agent::ClaudeCode, Some(id)) => CallEnding::in_claude_code(log, id),
        (Agent::Codex, Some(id)) => CallEnding::in_codex(log, id),
        (Agent::Gemini, _) => {
            let read =
                |input: &str| call_of(agent, &call.tool, Some(&Json::from_text(input).ok()?)).ok();
            let Some(wanted) = read(call.arguments.json().text()) else { return Vec::new() };
            let mut endings =
                CallEnding::in_gemini(log, &call.tool, |it| read(it).as_ref() == Some(&wanted));
            // What Leeway denied was a repeat, perhaps of a subagent's call that is running still.
            endings.retain(|it| !it.refusal.as_ref().is_some_and(|why| why.contains("Leeway")));
            endings
        }
        (_, None) => Vec::new(),
    }
}

/// The file's last whole lines.
fn tail(path: &Path) -> Option<String> {
    let start = path.metadata().ok().filter(|it| it.is_file())?.len().saturating_sub(TAIL_BYTES);
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    let first = if start == 0 { 0 } else { bytes.iter().position(|&byte| byte == b'\n')? };
    Some(String::from_utf8_lossy(&bytes[first..]).into_owned())
}
