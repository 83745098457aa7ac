//! Takes the run of an agent's session for the length of one event.

use std::time::Duration;

use leeway::config::WayIn;
use leeway::{Error, Run, RunOptions, Supervisor};
use leeway_core::activity::Phase;
use leeway_core::judge::Voice;

use crate::after::{self, TRANSCRIPT_LAG};
use crate::input::{HookEvent, HookInput};
use crate::output::HookOutput;
use crate::{Agent, before, budget, judge, names, orders, process, prompts, tools};

/// The hooks of parallel calls take turns. This is well within every agent's timeout.
const LEASE_WAIT: Duration = Duration::from_secs(10);
/// How long a transcript is waited for at a session's end, where Claude Code gives a hook 1.5 seconds.
const LAST_LAG: Duration = Duration::from_millis(300);

pub(crate) fn answer(input: &HookInput, supervisor: &Supervisor) -> Result<HookOutput, Error> {
    supervisor.accept_hooks()?;
    // The loop checks recall earlier calls, whose tools this process has not met.
    tools::register(input.agent, supervisor, input.agent.read_only_tools().iter().copied())?;
    let options =
        supervisor.run(&input.run).labels(input.labels.clone()).wait_for_lease(LEASE_WAIT);
    let mut joining = options.clone().join();
    let mut is_over = false;
    match &input.event {
        HookEvent::Prompt(goal) | HookEvent::Task(Some(goal)) => joining = joining.goal(goal),
        HookEvent::Task(None) => {}
        HookEvent::Before(call) | HookEvent::After(call, ..) => {
            tools::register(input.agent, supervisor, [&*call.tool])?;
        }
        HookEvent::Batch(calls) => {
            tools::register(input.agent, supervisor, calls.iter().map(|(call, _)| &*call.tool))?;
        }
        // These leave no run behind for a session that does nothing.
        HookEvent::Startup | HookEvent::Compaction | HookEvent::Waiting(_) | HookEvent::End => {
            is_over = match supervisor.run_info(&input.run.parse()?) {
                Err(Error::RunNotFound(_)) => return Ok(HookOutput::default()),
                run => run?.summary.closed,
            };
        }
    }
    let answer = if is_over { HookOutput::default() } else { answer_in(input, joining)? };
    if let HookEvent::Startup = input.event {
        // The agent has none of its earlier results, which only an attempt of its own tells the run.
        options.open()?.detach()?;
    }
    Ok(answer)
}

fn answer_in(input: &HookInput, joining: RunOptions) -> Result<HookOutput, Error> {
    let run =
        judge::wait(input, || Ok(joining.clone().open()?.deferring_messages().masking_writes()))?;
    let halt = run.halted()?;
    let spent = budget::count(input, &run)?;
    // Under `claude -p` nothing else says why the session has ended.
    let mut last_words = None;
    if input.is_unattended && input.run == input.session && matches!(input.event, HookEvent::End) {
        let alarm = run.stopped()?.or(spent.alarm.clone()).map(|it| it.why);
        let why = halt.as_ref().filter(|it| !it.is_pause()).map(|it| it.cause()).or(alarm);
        last_words = why.map(|why| format!("Leeway stopped this session. {why}"));
    }
    let mut answer = match (&halt, &input.event) {
        (Some(halt), event) if orders::holds_prompt(event, halt) => HookOutput::default(),
        (Some(halt), HookEvent::Before(call)) => {
            run.turn_away(call, halt)?;
            HookOutput::default()
        }
        _ if let Some(refusal) = spent.refusal(input, &run)? => refusal,
        _ => take_event(input, &run)?,
    };
    if answer.stops {
        run.note_activity(Phase::Idle, None)?;
    }
    match &halt {
        Some(halt) => answer = orders::enforce(&input.event, halt, answer),
        None => {
            orders::add_messages(&input.event, &run, &mut answer);
            answer = judge::add_news(&input.event, &run, answer);
        }
    }
    run.detach()?;
    Ok(HookOutput { last_words, ..spent.add_doubts(answer) })
}

fn take_event(input: &HookInput, run: &Run) -> Result<HookOutput, Error> {
    let mut answer = HookOutput::default();
    match &input.event {
        HookEvent::Startup => after::end_unreported(input, run, Duration::ZERO)?,
        HookEvent::Prompt(words) => {
            after::end_unreported(input, run, TRANSCRIPT_LAG)?;
            prompts::record_noes(input, run)?;
            run.person_spoke()?;
            run.note_words(words)?;
            run.note_activity(Phase::Working, process::of_agent(input))?;
            let gaps = gaps(input, run.supervisor())?;
            if !gaps.is_empty() {
                answer = answer.warn(format!("Leeway: {}.", gaps.join(". ")));
            }
        }
        HookEvent::Task(_) => {
            run.new_task()?;
            run.overhear(Voice::Task, &input.words)?;
            run.note_activity(Phase::Working, None)?;
        }
        &HookEvent::Waiting(phase) => {
            if phase == Phase::Idle {
                after::end_logged(input, run)?;
                prompts::record_noes(input, run)?;
                run.overhear(Voice::Agent, &input.words)?;
            }
            run.note_activity(phase, None)?;
        }
        HookEvent::Compaction => run.compacted()?,
        HookEvent::Before(call) => answer = before::answer(input, run, call)?,
        HookEvent::After(call, outcome, took) => {
            answer = after::answer(input, run, call, outcome.clone(), *took)?;
        }
        HookEvent::Batch(calls) => {
            answer = after::answer_batch(input, run, calls)?;
            prompts::record_noes(input, run)?;
            if run.phase()? == Some(Phase::Asking) {
                run.note_activity(Phase::Working, None)?;
            }
        }
        HookEvent::End => {
            after::end_unreported(input, run, LAST_LAG)?;
            prompts::record_noes(input, run)?;
            run.overhear(Voice::Agent, &input.words)?;
            run.close()?;
        }
    }
    Ok(answer)
}

/// What the settings ask for and these hooks will not do.
fn gaps(input: &HookInput, supervisor: &Supervisor) -> Result<Vec<String>, Error> {
    let mut gaps = supervisor.unenforced(WayIn::Hooks)?;
    // One file may serve several agents, so only a name that none of them has is in doubt here.
    gaps.extend(names::unmatchable(&supervisor.config(), &Agent::ALL));
    let is_set = |variable| std::env::var_os(variable).is_some();
    if input.agent == Agent::Gemini && is_set("GEMINI_SESSION_ID") && !is_set("LEEWAY_CONFIG") {
        gaps.push("Gemini CLI may hide `LEEWAY_*` from these hooks; run `leeway hook install gemini` again".into());
    }
    Ok(gaps)
}
