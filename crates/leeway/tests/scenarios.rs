//! The scenarios that every way in plays: see tests/scenarios in the repository's root.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::mpsc::{Receiver, channel};
use std::{env, fs, thread};

use leeway::drift::Check;
use leeway::loops::{Alarm, Level};
use leeway::reviews::Question;
use leeway::{Arguments, Call, Decision, EffectKind, Json, Run, Source, Supervisor, Tool};
use serde::{Deserialize, Serialize};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Tells a copy of this test which attempt to play.
const ATTEMPT: &str = "SCENARIO_ATTEMPT";

#[derive(Deserialize)]
struct Scenario {
    goal: String,
    tools: BTreeMap<String, Declared>,
    gated: Vec<String>,
    attempts: Vec<Vec<Step>>,
    writes: usize,
}

#[derive(Deserialize)]
struct Declared {
    effect: EffectKind,
    key: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    call: Option<String>,
    arguments: Option<Json>,
    decide: Option<String>,
    check: Option<String>,
    progress: String,
    distance: f64,
    dies: bool,
    expect: String,
}

#[test]
fn every_scenario_plays_as_written() -> Result<()> {
    if let Ok(attempt) = env::var(ATTEMPT) {
        let (path, place): (PathBuf, usize) = serde_json::from_str(&attempt)?;
        return play_attempt(&read(&path)?, place);
    }
    let mut played = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/scenarios"))?
    {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "json") {
            play_scenario(&path)?;
            played += 1;
        }
    }
    assert!(played > 0);
    Ok(())
}

fn read(path: &Path) -> Result<Scenario> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn play_scenario(path: &Path) -> Result<()> {
    let scenario = read(path)?;
    let folder = tempfile::tempdir()?;
    let world = folder.path().join("world");
    fs::write(&world, "")?;
    for (place, steps) in scenario.attempts.iter().enumerate() {
        let attempt = serde_json::to_string(&(path, place))?;
        let ended = Command::new(env::current_exe()?)
            .env(ATTEMPT, &attempt)
            .current_dir(&folder)
            .output()?;
        let code = steps.iter().all(|step| !step.dies).then_some(0);
        assert_eq!(ended.status.code(), code, "{attempt}: {}", String::from_utf8(ended.stdout)?);
    }
    assert_eq!(fs::read_to_string(world)?.lines().count(), scenario.writes, "{path:?}");
    Ok(())
}

fn play_attempt(scenario: &Scenario, place: usize) -> Result<()> {
    let (tell, told) = channel();
    let mut builder = Supervisor::builder().store("sqlite:///leeway.db");
    builder = builder.on_alarm(move |alarm, _| tell.send(alarm.clone()).expect("it is heard"));
    for name in &scenario.gated {
        builder = builder.interrupt_on(name, true);
    }
    let tools =
        |dies| scenario.tools.iter().map(move |(name, declared)| tool(name, declared, dies));
    let supervisor = tools(false).fold(builder, |it, tool| it.tool(tool)).build()?;
    let run = supervisor.run("scenario").goal(&scenario.goal).open()?;
    for (place, step) in scenario.attempts[place].iter().enumerate() {
        if step.dies {
            supervisor.register(tools(true))?;
        }
        assert_eq!(play(&run, step, &told)?, step.expect, "step {place}");
    }
    Ok(run.close()?)
}

fn tool(name: &str, declared: &Declared, dies: bool) -> Tool {
    let reads = declared.effect == EffectKind::ReadOnly;
    Tool::new(name).effect(declared.effect).key(&declared.key).run(move |_: Value, _| {
        if reads {
            return Ok("nothing found".to_owned());
        }
        let world = fs::read_to_string("world")? + "written\n";
        fs::write("world", &world)?;
        if dies {
            Command::new("sh").args(["-c", &format!("kill -9 {}", process::id())]).status()?;
            thread::park();
        }
        Ok(format!("receipt {}", world.lines().count()))
    })
}

fn play(run: &Run, step: &Step, told: &Receiver<Alarm>) -> Result<String> {
    if let (Some(tool), Some(arguments)) = (&step.call, &step.arguments) {
        return call(run, Call::new(tool, Arguments::try_from(arguments.clone())?), told);
    }
    if let Some(decision) = &step.decide {
        return decide(run.supervisor(), decision);
    }
    if let Some(goal) = &step.check {
        let check = Check::new(goal).progress(&step.progress).distance(step.distance);
        let verdict = run.check(&check)?;
        return Ok(name_of(verdict.reason)? + if verdict.drifting { " (drifting)" } else { "" });
    }
    let state = if run.stopped()?.is_some() { "stopped" } else { "running" };
    run.person_spoke()?;
    Ok(state.to_owned())
}

fn call(run: &Run, call: Call, told: &Receiver<Alarm>) -> Result<String> {
    let ending = run.dispatch(call);
    let alarm = told.try_recv().ok();
    assert_eq!(told.try_recv().ok(), None);
    assert_eq!(run.stopped()?.is_some(), alarm.as_ref().is_some_and(|it| it.level == Level::Stop));
    let level = alarm.as_ref().map(|it| format!(" ({})", it.level)).unwrap_or_default();
    let reply = match ending {
        Ok(reply) => reply,
        Err(error) => return Ok(format!("{}{level}", error.code())),
    };
    assert_eq!(reply.notes.alarm, alarm);
    let source = match reply.source {
        Source::Replayed(_) => "replayed".to_owned(),
        other => name_of(other)?,
    };
    Ok(format!("{source}: {}{level}", reply.result.as_prose()))
}

fn decide(supervisor: &Supervisor, decision: &str) -> Result<String> {
    let [review] = &supervisor.reviews()?[..] else { panic!("one review should be open") };
    let (kind, decision) = match (&review.question, decision) {
        (Question::Approval(_), "approve") => ("approval", Decision::Approve),
        (Question::Approval(_), "reject") => ("approval", Decision::Reject { message: None }),
        (Question::UnknownOutcome { .. }, "happened") => {
            ("unknown_outcome", Decision::Happened { result: "confirmed".into() })
        }
        (Question::Diverged { candidates, .. }, "same") => {
            ("diverged", Decision::Same { effect: candidates[0].effect })
        }
        (question, _) => panic!("`{decision}` does not answer: {question}"),
    };
    supervisor.decide(&review.id, decision.by("the scenario"))?;
    Ok(kind.to_owned())
}

fn name_of(value: impl Serialize) -> Result<String> {
    Ok(serde_json::from_value(serde_json::to_value(value)?)?)
}
