//! Runs that are left alone: their leases, their reviews, retention, and what each step costs.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use leeway::config::Config;
use leeway::ledger::Timestamp;
use leeway::policy::Interrupt;
use leeway::store::{Listing, Location, Store};
use leeway::{Begin, Decision, EffectKind, Outcome, Supervisor, Tool};

use crate::probe::Probe;
use crate::world::{World, call, code, eventually, review, to};

const NEVER: Timestamp = Timestamp(u64::MAX);

fn on_its_own_store(world: &World, lapse: Duration) -> (Supervisor, Arc<dyn Store>) {
    let url = format!("sqlite:///{}", world.folder.join("own.db").display());
    let store = url.parse::<Location>().unwrap().open().unwrap();
    let builder = Supervisor::builder().config(Config::default()).own_store(Arc::clone(&store));
    let builder = builder.tool(world.pay()).tool(world.tool("mail", EffectKind::Irreversible));
    (builder.interrupt_on("pay", Interrupt::always().expires_after(lapse)).build().unwrap(), store)
}

#[test]
fn an_expired_review_is_not_open_and_keeps_no_run_from_retention() {
    let world = World::new();
    let (supervisor, store) = on_its_own_store(&world, Duration::from_millis(300));
    let [_, rejected] = ["left", "rejected"]
        .map(|id| review(supervisor.run(id).open().unwrap().call("pay", to("a"))));
    eventually(|| supervisor.reviews().unwrap().is_empty());
    assert!(supervisor.unsettled_runs().unwrap().is_empty());
    let listed = supervisor.runs(&Listing::default()).unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.summary.open_reviews)), [0, 0]);

    assert_eq!(code(supervisor.decide(&rejected.id, Decision::Approve.by("ann"))), "review_closed");
    supervisor.decide(&rejected.id, Decision::Reject { message: None }.by("ann")).unwrap();
    supervisor.settle_expired_reviews().unwrap();
    assert_eq!(store.forget(NEVER, 10).unwrap(), 2);
}

#[test]
fn a_resting_run_that_retention_has_deleted_starts_afresh() {
    let world = World::new();
    let (supervisor, store) = on_its_own_store(&world, Duration::MAX);
    let run = supervisor.run("r").open().unwrap();
    run.call("mail", to("a")).unwrap();
    assert!(run.rest().unwrap());
    assert_eq!(store.forget(NEVER, 10).unwrap(), 1);
    assert!(!run.wake().unwrap());
    supervisor.run("r").open().unwrap().call("mail", to("b")).unwrap();
}

#[test]
fn a_lease_whose_answer_was_lost_does_not_lock_its_own_process_out() {
    let store = Probe::new();
    let supervisor = store.builder().build().unwrap();
    store.loses_word_of_leases.store(true, SeqCst);
    assert_eq!(code(supervisor.run("r").open()), "store_unavailable");
    store.loses_word_of_leases.store(false, SeqCst);
    let run = supervisor.run("r").open().unwrap();

    store.loses_word_of_leases.store(true, SeqCst);
    assert_eq!(code(run.close()), "store_unavailable");
    store.loses_word_of_leases.store(false, SeqCst);
    let _open = supervisor.run("r").open().unwrap();
    assert_eq!(code(supervisor.run("r").open()), "run_busy");
}

#[test]
fn a_decision_does_not_read_the_whole_run_again() {
    let store = Probe::new();
    let supervisor =
        store.builder().tool(Tool::new("pay")).interrupt_on("pay", true).build().unwrap();
    let calls = Vec::from_iter((0..200).map(|payee| call("pay", &to(&payee.to_string()))));
    let asked = supervisor.run("r").open().unwrap().request_approvals(&calls).unwrap();
    store.records_read.store(0, SeqCst);
    for id in asked.reviews() {
        supervisor.decide(id, Decision::Approve.by("ann")).unwrap();
    }
    assert!(store.records_read.load(SeqCst) < 5 * 200);
}

#[test]
fn a_joined_call_with_a_new_key_does_not_read_the_whole_run() {
    let store = Probe::new();
    let pay = Tool::new("pay").effect(EffectKind::Irreversible).key(["to"]);
    let supervisor = store.builder().tool(pay).build().unwrap();
    let records_read_for = |payee: usize| {
        store.records_read.store(0, SeqCst);
        let run = supervisor.run("r").join().open().unwrap();
        if let Begin::Run(permit) = run.begin(&call("pay", &to(&payee.to_string()))).unwrap() {
            permit.finish(Outcome::Done(format!("receipt {payee}").as_str().into())).unwrap();
        }
        store.records_read.load(SeqCst)
    };
    assert!((0..200).map(records_read_for).max().unwrap() < 200);
    records_read_for(0);
    assert_eq!(supervisor.journal(&"r".parse().unwrap()).unwrap().effects().len(), 200);
}
