//! Checks in a run: the ground, the tools, and the ledger.

use std::sync::Arc;

use leeway::config::Config;
use leeway::drift::{Check, PUBLISHED, Position, Reason, Team};
use leeway::ledger::Event;
use leeway::loops::{Embedder, Kind};
use leeway::{Json, Run};

use crate::{GOAL, Outcome, Store, TANGENT, shell};

fn report(run: &Run, command: &str, result: &str) -> Outcome {
    run.report(&shell(command), leeway::Outcome::Done(Json::of(result)?))?;
    Ok(())
}

#[test]
fn the_run_s_goal_is_the_ground_even_for_the_first_check() -> Outcome {
    let store = Store::new();
    let run = store.supervisor().run("r").goal(GOAL).open()?;
    assert_eq!(run.check(&Check::new(TANGENT))?.reason, Reason::GoalDrift);
    assert_eq!(run.check(&Check::new(GOAL))?.reason, Reason::Grounded);
    Ok(())
}

#[test]
fn a_resumed_run_keeps_its_ground_its_strikes_and_its_tree() -> Outcome {
    let (store, stuck) = (Store::new(), Check::new(GOAL).progress("stuck"));
    let run = store.supervisor().run("r").open()?;
    run.check(&Check::new(GOAL))?;
    assert!(!run.check(&stuck)?.drifting);
    let lexer = run.harness().sub(&Check::new("write the lexer"))?.node();
    run.close()?;

    let run = store.supervisor().run("r").open()?;
    assert!(run.check(&stuck)?.drifting);
    assert!(run.harness().at(lexer)?.check(&Check::new(GOAL))?.drifting);
    Ok(())
}

#[test]
fn a_person_moves_the_ground_and_a_restart_does_not_move_it_back() -> Outcome {
    let store = Store::new();
    let open = |goal| store.supervisor().run("r").goal(goal).open();
    open(GOAL)?.harness().set_goal(TANGENT)?;
    assert!(!open(GOAL)?.check(&Check::new(TANGENT))?.drifting);
    assert!(open("write the docs")?.check(&Check::new(TANGENT))?.drifting);
    Ok(())
}

#[test]
fn a_stall_is_judged_by_what_the_tools_returned() -> Outcome {
    let store = Store::new();
    let first_stall = |id, result: fn(usize) -> String| {
        let run = store.supervisor().run(id).goal(GOAL).open().expect("a run");
        (0..40).position(|step| {
            report(&run, "status", &result(step)).expect("a step");
            run.check(&Check::new(GOAL).distance(5)).expect("a verdict").reason == Reason::Stalled
        })
    };
    assert_eq!(first_stall("moving", |step| format!("imported {} rows", step * 500)), None);
    assert_eq!(first_stall("idle", |_| "no rows were imported".into()), Some(4));
    Ok(())
}

#[test]
fn subgoals_inherit_the_calibration_and_the_similarity() -> Outcome {
    let store = Store::new();
    let run = store.builder("[drift]\ngoal_min = 0.9").build()?.run("r").open()?;
    let drifts = |parent: leeway::drift::Harness| -> Result<bool, leeway::Error> {
        Ok(parent.sub(&Check::new(GOAL))?.check(&Check::new("build the parser"))?.drifting)
    };
    assert!(drifts(run.harness())?);
    assert!(!drifts(run.harness().with_calibration(PUBLISHED)?)?);
    assert!(!drifts(run.harness().with_similarity(|_, _| Ok(1.0)))?);
    Ok(())
}

#[test]
fn a_team_s_turns_are_kept_in_the_ledger() -> Outcome {
    let store = Store::new();
    let run = store.supervisor().run("r").open()?;
    let mut team = Team::preset("deep-search", GOAL, PUBLISHED)?;
    let turns = run.harness().run_team(&mut team, Team::MAX_TURNS, |_, turns| {
        Ok(Position::new("closer", 2 - turns.len() as i32))
    })?;
    let kept = run.history()?.into_iter().filter_map(|entry| match entry.event {
        Event::TeamSpoke(turn) => Some(turn),
        _ => None,
    });
    assert_eq!((turns.len(), kept.collect()), (3, turns));
    Ok(())
}

struct Topics;

impl Embedder for Topics {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        Some(if text.contains("parser") { vec![1.0, 0.0] } else { vec![0.0, 1.0] })
    }
}

#[test]
fn calls_that_leave_the_goal_are_nudged_only_if_that_was_asked_for() -> Outcome {
    let store = Store::new();
    for (toml, expected) in [("", vec![]), ("[drift]\nunspelled = true", vec![Kind::Drift])] {
        let supervisor = store.builder(toml).embedder(Arc::new(Topics)).build()?;
        let run = supervisor.run(format!("r{}", toml.len())).goal(GOAL).open()?;
        for city in ["parser", "Oslo", "Lima", "Pune", "Cork", "Graz", "Nice"] {
            report(&run, &format!("look up {city}"), &format!("all about {city}"))?;
        }
        let alarms = run.history()?.into_iter().filter_map(|entry| match entry.event {
            Event::AlarmRaised(alarm) => Some(alarm.kind),
            _ => None,
        });
        assert_eq!(alarms.collect::<Vec<_>>(), expected);
    }
    Ok(())
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert!(Config::parse("[drift]\nw_goal = 0.9").is_err_and(|it| it.contains("sum to 1")));
    assert!(
        Config::parse("[drift]\ngoal_mn = 0.9").is_err_and(|it| it.contains("mean `goal_min`"))
    );
    let built = Store::new().builder("[drift]\nunspelled = true").build();
    assert!(built.is_err_and(|it| it.to_string().contains("[embeddings]")));
}
