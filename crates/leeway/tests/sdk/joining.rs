//! Joining an attempt for one call at a time, as a hook does.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use leeway::EffectKind::{Idempotent, Irreversible, ReadOnly};
use leeway::{Begin, Call, Decision, Outcome, Run, Supervisor, Tool, Wait};
use proptest::prelude::*;

use crate::probe::Probe;
use crate::world::{call, to};

fn hooked(store: &Arc<Probe>) -> Supervisor {
    let tools = [
        Tool::new("shell"),
        Tool::new("look").effect(ReadOnly),
        Tool::new("put").effect(Idempotent),
        Tool::new("mail").effect(Irreversible),
        Tool::new("pay").effect(Irreversible).key(["to"]),
        Tool::new("deploy"),
    ];
    let builder = store.builder().interrupt_on("deploy", true);
    tools.into_iter().fold(builder, leeway::Builder::tool).build().unwrap()
}

fn join(supervisor: &Supervisor) -> Run {
    supervisor.run("r").join().open().unwrap()
}

/// Asks in one join, and reports in another unless there is no `outcome`. Returns what was said.
fn step(supervisor: &Supervisor, call: &Call, outcome: Option<Outcome>) -> String {
    let run = join(supervisor);
    match run.begin(call).unwrap() {
        Begin::Run(permit) => {
            let said = format!("run {:?}", permit.idempotency_key());
            permit.hand_over();
            run.detach().unwrap();
            format!("{said} {:?}", outcome.map(|it| join(supervisor).report(call, it).unwrap()))
        }
        Begin::Wait(Wait::Review(review)) => {
            for decision in [Decision::Approve, Decision::DidNotHappen, Decision::New] {
                let _ = supervisor.decide(&review.id, decision.by("ann"));
            }
            format!("{} {}", review.id, review.question)
        }
        other => format!("{other:?}"),
    }
}

fn work(supervisor: &Supervisor, steps: std::ops::Range<usize>) {
    for number in steps {
        let call = call("shell", &to(&format!("file {number}"))).with_id(format!("id {number}"));
        step(supervisor, &call, Some(Outcome::Done(format!("text {number}").as_str().into())));
    }
}

#[test]
fn a_loop_is_seen_across_joins_and_all_are_one_attempt() {
    let supervisor = hooked(&Probe::new());
    let failed = || Some(Outcome::Failed("no such file".into()));
    let said: Vec<_> =
        (0..9).map(|_| step(&supervisor, &call("shell", &to("a")), failed())).collect();
    assert!(said[3].contains("Nudge") && said[8].contains("LoopBlocked"), "{said:#?}");
    assert_eq!(supervisor.run_info(join(&supervisor).id()).unwrap().summary.attempts, 1);
}

#[test]
fn a_joined_run_takes_the_first_goal_that_it_is_given() {
    let supervisor = hooked(&Probe::new());
    let id = join(&supervisor).id().clone();
    for goal in ["first", "second"] {
        supervisor.run("r").join().goal(goal).open().unwrap();
    }
    assert_eq!(supervisor.run_info(&id).unwrap().summary.goal.as_deref(), Some("first"));
}

#[test]
fn a_join_reads_a_bounded_tail_and_still_knows_the_oldest_effects() {
    let store = Probe::new();
    let supervisor = hooked(&store);
    let mail = || step(&supervisor, &call("mail", &to("a")), Some(Outcome::Done("sent".into())));
    mail();
    work(&supervisor, 0..150);
    store.records_read.store(0, Ordering::SeqCst);
    assert!(matches!(join(&supervisor).begin(&call("look", &to("a"))), Ok(Begin::Run(_))));
    assert!(store.records_read.load(Ordering::SeqCst) < 170);

    assert!(mail().contains("Duplicate"));
    let again = step(&supervisor, &call("shell", &to("file 3")).with_id("id 3"), None);
    assert!(again.contains("text 3"), "{again}");
    assert_eq!(join(&supervisor).effects().unwrap().len(), 151);
}

#[test]
fn a_snapshot_that_is_damaged_or_of_another_ledger_is_passed_over() {
    use leeway::store::Store;

    let (store, other, run) = (Probe::new(), Probe::new(), "r".parse().unwrap());
    let supervisor = hooked(&store);
    work(&supervisor, 0..85);
    work(&hooked(&other), 100..185);
    let damaged = store.snapshot(&run).unwrap().unwrap().replace(r#""calls":"#, r#""calls":1"#);
    for text in [damaged, other.snapshot(&run).unwrap().unwrap(), String::new()] {
        store.keep_snapshot(&run, text).unwrap();
        let again = step(&supervisor, &call("shell", &to("file 3")).with_id("id 3"), None);
        assert!(again.contains("text 3"), "{again}");
        assert_eq!(
            supervisor.journal(&run).unwrap().summary(),
            &supervisor.run_info(&run).unwrap().summary
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2,
        max_shrink_iters: 0,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn snapshots_change_no_verdict(
        steps in prop::collection::vec((0..10usize, 0..12u8, 0..12u8, 0..400usize), 220),
    ) {
        let stores = [Probe::new(), Probe::new()];
        stores[1].loses_snapshots.store(true, Ordering::SeqCst);
        let supervisors = stores.each_ref().map(hooked);
        for (number, &(tool, argument, ending, earlier)) in steps.iter().enumerate() {
            // Some calls are earlier ones, delivered again.
            let id = earlier.min(number) / 4 * 4 + number % 4;
            let (tool, argument) = steps[..number].get(id).map_or((tool, argument), |it| (it.0, it.1));
            let tool = ["look", "put", "mail", "pay", "deploy"].get(tool).unwrap_or(&"shell");
            let call = call(tool, &to(&argument.to_string())).with_id(id.to_string());
            let outcome = match ending {
                0 => Outcome::Failed("broke".into()),
                1 => Outcome::NotApplied("refused".into()),
                _ => Outcome::Done(format!("news {number}").as_str().into()),
            };
            let [with, without] = supervisors.each_ref().map(|supervisor| {
                if number % 90 == 89 {
                    join(supervisor).person_spoke().unwrap();
                }
                step(supervisor, &call, (number % 70 != 5).then(|| outcome.clone()))
            });
            prop_assert_eq!(with, without);
        }
        let run = "r".parse().unwrap();
        let whole = supervisors[0].journal(&run).unwrap();
        prop_assert_eq!(whole.summary(), &supervisors[0].run_info(&run).unwrap().summary);
        let [with, without] = stores.map(|store| store.records_read.load(Ordering::SeqCst));
        prop_assert!(with < without);
    }
}

#[test]
fn an_agent_that_starts_afresh_gets_its_old_results_and_runs_nothing_twice() {
    // The longer run has a snapshot that leaves the mail out.
    for later_steps in [0, 200] {
        let supervisor = hooked(&Probe::new());
        let mail = call("mail", &to("ann"));
        step(&supervisor, &mail, Some(Outcome::Done("sent".into())));
        work(&supervisor, 0..later_steps);
        supervisor.run("r").open().unwrap().detach().unwrap();
        work(&supervisor, later_steps..2 * later_steps);
        join(&supervisor).person_spoke().unwrap();
        assert!(step(&supervisor, &mail, None).starts_with("Reply"), "after {later_steps}");
    }
}
