//! A run that lives across many invocations in one process.

use std::sync::atomic::Ordering;
use std::time::Duration;

use leeway::EffectKind::Idempotent;
use leeway::{Begin, Decision, Outcome, RunState, Source};

use crate::probe::{Outage, Probe};
use crate::world::{World, call, code, open, review, to};

#[test]
fn waking_carries_on_the_attempt_and_reads_only_the_decision() {
    let (world, store) = (World::new(), Probe::new());
    let run = open(store.builder().tool(world.pay()).interrupt_on("pay", true));
    let asked = review(run.call("pay", to("a")));
    assert!(run.rest().unwrap() && run.rest().unwrap());
    assert_eq!(code(run.call("pay", to("a"))), "run_closed");
    run.supervisor().decide(&asked.id, Decision::Approve.by("ann")).unwrap();

    store.records_read.store(0, Ordering::SeqCst);
    assert!(run.wake().unwrap() && run.wake().unwrap());
    assert_eq!(run.reviews().unwrap()[0].ruling().unwrap().by, "ann");
    assert_eq!(store.records_read.load(Ordering::SeqCst), 1);
    assert_eq!(run.call("pay", to("a")).unwrap().source, Source::Tool);
    assert!(run.rest().unwrap() && run.wake().unwrap());
    assert_eq!(code(run.call("pay", to("a"))), "duplicate");

    run.rest().unwrap();
    run.close().unwrap();
    let summary = run.supervisor().run_info(run.id()).unwrap().summary;
    assert_eq!((summary.attempts, summary.closed), (1, true));
}

#[test]
fn waking_reports_that_another_worker_has_the_run_or_has_had_it() {
    let world = World::new();
    let run = world.open([world.pay()]);
    run.rest().unwrap();
    let other = world.open([world.pay()]);
    assert_eq!(code(run.wake()), "run_busy");
    other.call("pay", to("a")).unwrap();
    other.close().unwrap();
    assert!(!run.wake().unwrap());
    assert_eq!(code(run.call("pay", to("a"))), "lease_lost");
    world.open([world.pay()]).call("pay", to("a")).unwrap();
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn a_run_does_not_rest_with_an_effect_in_flight_or_an_event_unstored() {
    let (world, store) = (World::new(), Probe::new());
    let run = open(store.builder().tool(world.tool("put", Idempotent)));
    let Ok(Begin::Run(permit)) = run.begin(&call("put", &to("a"))) else { panic!("it is new") };
    assert!(!run.rest().unwrap());
    permit.finish(Outcome::Failed("reset".into())).unwrap();
    *store.outage.lock().unwrap() = Some(Outage::Request);
    assert_eq!(code(run.rest()), "store_unavailable");
    *store.outage.lock().unwrap() = None;
    assert!(run.rest().unwrap());
    assert_eq!(run.supervisor().reviews().unwrap().len(), 1);
}

#[test]
fn the_lease_is_renewed_again_after_a_rest() {
    let (world, lease) = (World::new(), Duration::from_millis(300));
    let run = open(world.builder().lease(lease));
    let info = || run.supervisor().run_info(run.id()).unwrap();
    run.rest().unwrap();
    assert_eq!(run.supervisor().state_of(&info()), RunState::Detached);
    std::thread::sleep(lease);
    assert!(run.wake().unwrap());
    std::thread::sleep(lease);
    crate::world::eventually(|| run.supervisor().state_of(&info()) == RunState::Running);
}
