//! The loop checks of an attempt, on a driven clock: in one process, and in a new one for each hook.

#![cfg(test)]

mod host;
mod identities;

use leeway_core::effects::{Call, Verdict};
use leeway_core::json::Arguments;
use leeway_core::ledger::{Event, Outcome};
use leeway_core::loops::{Alarm, Level};
use proptest::prelude::*;

use self::host::{Host, Processes, show};

/// A tool, a command, what came back, and how many seconds that took.
type Step = (&'static str, &'static str, Result<&'static str, &'static str>, u64);

const POLL: Step = ("shell", "job 7", Ok("Job 7 is in the pipeline."), 30);
const UNCHANGED: Step = ("shell", "cat notes", Ok("The notes are about tea."), 0);
const FAILING: Step = ("shell", "make", Err("config.h is missing"), 0);
const PAYMENT: Step = ("pay", "inv-7", Ok("receipt 1"), 0);
const KEYED: Step = ("book", "seat 4", Ok("Seat 4 is yours."), 0);

fn call(tool: &str, command: &str) -> Call {
    Call::new(tool, Arguments::of(&serde_json::json!({"command": command})).unwrap())
}

fn alarms(processes: Processes, steps: &[Step]) -> Vec<Option<Alarm>> {
    let mut host = Host::new(processes);
    steps.iter().map(|&step| host.step(step)).collect()
}

fn first(alarms: &[Option<Alarm>], level: Level) -> Option<usize> {
    alarms.iter().position(|alarm| alarm.as_ref().is_some_and(|it| it.level == level))
}

#[test]
fn a_stall_of_any_length_gets_the_same_alarms_through_hooks() {
    for (step, times) in [(POLL, 500), (UNCHANGED, 110), (FAILING, 300), (PAYMENT, 99), (KEYED, 99)]
    {
        let steps = vec![step; times];
        let expected = alarms(Processes::One, &steps);
        assert!(first(&expected, Level::Block).is_some(), "{step:?}");
        let joined = alarms(Processes::Many, &steps);
        for (number, (joined, expected)) in joined.iter().zip(&expected).enumerate() {
            assert_eq!(joined, expected, "call {number} of {step:?}");
        }
    }
}

#[test]
fn a_wait_is_left_alone_for_an_hour() {
    let nudged = first(&alarms(Processes::One, &[POLL; 130]), Level::Nudge);
    assert!(nudged.is_some_and(|poll| poll > 100), "{nudged:?}");
}

#[test]
fn without_snapshots_a_long_wait_is_only_treated_more_gently() {
    let steps = [("shell", "job 7", Ok("Job 7 is in the pipeline."), 36); 300];
    let blocked = |processes| first(&alarms(processes, &steps), Level::Block).unwrap_or(usize::MAX);
    assert!(blocked(Processes::Forgetful) > blocked(Processes::One));
}

#[test]
fn a_new_task_clears_the_loop_checks_and_unlocks_nothing() {
    for processes in [Processes::One, Processes::Many] {
        let mut host = Host::new(processes);
        host.step(PAYMENT);
        for _ in 0..50 {
            host.with(|attempt, now| attempt.record(Event::TaskBegan {}, now));
            assert_eq!([FAILING; 3].map(|step| host.step(step)), [None, None, None]);
        }
        assert!(matches!(host.begin(&call("pay", "inv-7")), Verdict::Refuse(_)));
        host.with(|attempt, now| attempt.record(Event::PersonSpoke {}, now));
        assert!(matches!(host.begin(&call("pay", "inv-7")), Verdict::Perform(_)));
    }
}

#[test]
fn the_time_before_an_announced_call_begins_is_not_its_own() {
    let is_nudged = |held_secs, took_secs| {
        let mut host = Host::new(Processes::One);
        let calls = [call("look", "one"), call("look", "two")];
        (0..8).any(|_| {
            host.with(|attempt, _| attempt.loops.start_turn("", &calls));
            let results = calls.iter().map(|call| {
                host.wait(held_secs);
                let Verdict::Perform(task) = host.begin(call) else { panic!("it was refused") };
                host.wait(took_secs);
                let outcome = Outcome::Done("The shelf has tea.".into());
                host.with(|attempt, now| {
                    let finished = attempt.finish(task, outcome, now);
                    show(attempt, finished, now)
                })
            });
            results.flatten().count() > 0
        })
    };
    assert!(is_nudged(4, 0));
    assert!(!is_nudged(0, 4));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5,
        max_shrink_iters: 0,
        rng_seed: proptest::test_runner::RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn alarms_are_placed_alike_in_every_process(
        stretches in prop::collection::vec((0..4usize, 1..30usize), 10),
    ) {
        let kinds = [POLL, UNCHANGED, FAILING, PAYMENT];
        let run = |processes| {
            let mut host = Host::new(processes);
            let stretch = |&(kind, times): &(usize, usize)| {
                host.with(|attempt, now| attempt.record(Event::TaskBegan {}, now));
                (0..times).map(|_| host.step(kinds[kind])).collect::<Vec<_>>()
            };
            stretches.iter().flat_map(stretch).collect::<Vec<_>>()
        };
        for (joined, expected) in run(Processes::Many).into_iter().zip(run(Processes::One)) {
            prop_assert_eq!(joined, expected);
        }
    }
}
