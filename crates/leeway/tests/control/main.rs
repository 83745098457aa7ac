//! People's orders: pause, resume, stop and tell.

#![cfg(test)]

mod store;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use leeway::config::Config;
use leeway::control::{OrderKind, Target};
use leeway::ledger::{Event, Timestamp};
use leeway::store::Store;
use leeway::{Builder, EffectKind, Error, Run, Supervisor, Tool};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use self::store::{Watched, orders_ledger};

/// How soon an order holds in another process.
const PROMISED: Duration = Duration::from_secs(1);

fn builder() -> Builder {
    let tool = |name, kind| Tool::new(name).effect(kind).run(|it: Value, _| Ok(it));
    let builder = Supervisor::builder().config(Config::default());
    builder.tool(tool("look", EffectKind::ReadOnly)).tool(tool("pay", EffectKind::Irreversible))
}

/// Each stands for a process of its own.
fn process(store: &Arc<Watched>) -> Supervisor {
    builder().own_store(store.clone()).build().unwrap()
}

fn open(supervisor: &Supervisor, run: &str, tenant: &str) -> Run {
    supervisor.run(run).labels([("tenant", tenant)]).open().unwrap()
}

fn one(run: &str) -> Target {
    Target::Run(run.parse().unwrap())
}

fn tenant(value: &str) -> Target {
    Target::Label { name: "tenant".into(), value: value.into() }
}

fn code<T>(result: Result<T, Error>) -> &'static str {
    result.map_or_else(|error| error.code(), |_| "ok")
}

fn look(run: &Run) -> &'static str {
    code(run.call("look", json!({})))
}

fn messages(run: &Run, page: u32) -> Vec<String> {
    run.call("look", json!({"page": page})).unwrap().notes.messages
}

fn heard(run: &Run) -> Vec<String> {
    let orders = run.history().unwrap().into_iter().filter_map(|entry| match entry.event {
        Event::OrderHeard(heard) => Some(heard.order.to_string()),
        _ => None,
    });
    orders.collect()
}

#[test]
fn a_pause_holds_reads_writes_and_turns_elsewhere_within_a_second_and_counts_as_no_loop() {
    let store = Watched::new();
    let run = open(&process(&store), "r", "acme");
    assert_eq!(look(&run), "ok");
    process(&store).pause(tenant("acme"), "ann", Some("an audit")).unwrap();
    sleep(PROMISED);
    for _ in 0..40 {
        assert_eq!(look(&run), "paused");
        assert_eq!(code(run.start_turn("Once more, then.", &[])), "paused");
    }
    let refusal = run.call("pay", json!({})).unwrap_err().to_string();
    assert!(refusal.starts_with("ann has paused this agent through Leeway (an audit)."));
    assert_eq!(heard(&run), ["ann paused runs with tenant=acme (an audit)"]);
    assert!(!run.wait_for_resume(Duration::from_millis(10)).unwrap());

    process(&store).resume(tenant("acme"), "ann", None).unwrap();
    assert!(run.wait_for_resume(Duration::from_secs(60)).unwrap());
    assert_eq!(run.call("look", json!({})).unwrap().notes.alarm, None);
    assert_eq!(code(run.call("pay", json!({}))), "ok");
}

#[test]
fn resuming_lifts_only_what_was_given_for_that_target() {
    let supervisor = process(&Watched::new());
    supervisor.stop(one("rogue"), "ann", None).unwrap();
    supervisor.pause(Target::All, "bob", None).unwrap();
    let runs = [open(&supervisor, "rogue", "acme"), open(&supervisor, "rogue/2", "acme")];
    assert_eq!(runs.each_ref().map(look), ["stopped", "paused"]);
    assert!(runs[0].wait_for_resume(Duration::MAX).unwrap());
    assert_eq!(supervisor.resume(one("rogue/2"), "ann", None).unwrap(), []);
    assert_eq!(look(&runs[1]), "paused");
    assert_eq!(supervisor.resume(Target::All, "ann", None).unwrap()[0].by, "bob");
    assert_eq!(runs.each_ref().map(look), ["stopped", "ok"]);
}

#[test]
fn a_pause_spends_no_approval() {
    let supervisor = builder().store("memory:").interrupt_on("pay", true).build().unwrap();
    let run = open(&supervisor, "r", "acme");
    let Err(Error::NeedsReview(review)) = run.call("pay", json!({})) else { panic!("it ran") };
    supervisor.decide(&review.id, leeway::Decision::Approve.by("ann")).unwrap();
    supervisor.pause(one("r"), "bob", None).unwrap();
    assert_eq!(code(run.call("pay", json!({}))), "paused");
    supervisor.resume(one("r"), "bob", None).unwrap();
    assert_eq!(code(run.call("pay", json!({}))), "ok");
}

#[test]
fn each_run_gets_a_message_once_in_parallel_calls_and_later_attempts() {
    let store = Watched::new();
    let order = process(&store).tell(tenant("acme"), "Use the mirror.", "ann", None).unwrap();
    let supervisor = process(&store);
    assert_eq!(messages(&open(&supervisor, "other", "zed"), 0), [""; 0]);
    for id in ["a", "b"] {
        let run = &open(&supervisor, id, "acme");
        let told = scope(|threads| {
            let calls = [0, 1, 2, 3].map(|page| threads.spawn(move || messages(run, page)));
            calls.map(|call| call.join().unwrap()).concat()
        });
        assert_eq!(told, ["[Leeway] A message from ann, who supervises this run: Use the mirror."]);
        assert_eq!(heard(run), ["ann told runs with tenant=acme: Use the mirror."]);
        run.close().unwrap();
        assert_eq!(messages(&open(&process(&store), id, "acme"), 4), [""; 0]);
    }
    assert_eq!(supervisor.orders().unwrap(), std::slice::from_ref(&order));
    supervisor.withdraw(order.number, "ann", None).unwrap();
    assert_eq!(messages(&open(&supervisor, "late", "acme"), 0), [""; 0]);
    assert_eq!(code(supervisor.withdraw(order.number, "ann", None)), "invalid_setting");
}

#[test]
fn a_message_outlasts_a_pause_ends_when_delivered_and_allows_no_repeat() {
    let store = Watched::new();
    let supervisor = process(&store);
    let run = open(&supervisor, "r", "acme");
    run.call("pay", json!({})).unwrap();
    supervisor.pause(one("r"), "ann", None).unwrap();
    supervisor.tell(one("r"), "Yes, pay again.", "ann", None).unwrap();
    supervisor.resume(one("r"), "ann", None).unwrap();
    assert!(run.call("look", json!({})).unwrap().text().ends_with("Yes, pay again."));
    assert_eq!(code(run.call("pay", json!({}))), "duplicate");
    assert_eq!(supervisor.orders().unwrap(), []);
    let records = store.read(&orders_ledger(), 0, 100).unwrap();
    assert!(records.len() == 4 && records.iter().all(|it| !it.body.contains("pay again")));
}

#[test]
fn a_new_process_reads_what_is_in_force_and_not_the_history() {
    let store = Watched::new();
    let operator = process(&store);
    operator.stop(one("r"), "ann", None).unwrap();
    for _ in 0..100 {
        operator.pause(Target::All, "ann", None).unwrap();
        operator.resume(Target::All, "ann", None).unwrap();
    }
    let records_read_by_a_new_process = || {
        store.records_read.store(0, SeqCst);
        assert_eq!(process(&store).orders().unwrap()[0].kind, OrderKind::Stop);
        store.records_read.load(SeqCst)
    };
    assert_eq!(records_read_by_a_new_process(), 1);
    let tampered = store.snapshot(&orders_ledger()).unwrap().unwrap().replace("stop", "pause");
    store.keep_snapshot(&orders_ledger(), tampered).unwrap();
    assert_eq!([(); 2].map(|()| records_read_by_a_new_process()), [201, 1]);
}

#[test]
fn calls_share_a_few_reads_a_second() {
    let store = Watched::new();
    let run = open(&process(&store), "r", "acme");
    let started = Instant::now();
    (0..500).for_each(|page| drop(run.call("pay", json!({"page": page})).unwrap()));
    assert!(store.reads.load(SeqCst) as f64 <= 4.0 + 8.0 * started.elapsed().as_secs_f64());
}

#[test]
fn while_orders_cannot_be_read_the_last_known_hold_writes_fail_and_reads_go_on() {
    let store = Watched::new();
    let supervisor = process(&store);
    let runs = [open(&supervisor, "paused", "acme"), open(&supervisor, "free", "acme")];
    supervisor.pause(one("paused"), "ann", None).unwrap();
    store.fails.store(true, SeqCst);
    sleep(PROMISED);
    let pay = |run: &Run| code(run.call("pay", json!({})));
    assert_eq!(runs.each_ref().map(look), ["paused", "ok"]);
    assert_eq!(runs.each_ref().map(pay), ["paused", "store_unavailable"]);
    store.fails.store(false, SeqCst);
    assert_eq!(runs.each_ref().map(pay), ["paused", "ok"]);

    let hung = store.line.lock().unwrap();
    sleep(PROMISED);
    assert_eq!(runs.each_ref().map(look), ["paused", "ok"]);
    drop(hung);
}

#[test]
fn racing_orders_all_hold_and_retention_deletes_none_in_force() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:///{}", folder.path().join("store.db").display());
    let process = || builder().store(&url).build().unwrap();
    let supervisor = process();
    scope(|threads| {
        for run in ["a", "b", "c", "d"] {
            threads.spawn(move || process().pause(one(run), "ann", None).unwrap());
        }
    });
    supervisor.tell(one("a"), "Hello.", "ann", None).unwrap();
    open(&supervisor, "old", "acme").close().unwrap();
    let soon = Timestamp(leeway::now().0 + 60_000);
    supervisor.store().unwrap().forget(soon, 100).unwrap();
    assert!(supervisor.runs(&Default::default()).unwrap().is_empty());
    let orders = process().orders().unwrap();
    assert_eq!(Vec::from_iter(orders.iter().map(|order| order.number)), [1, 2, 3, 4, 5]);
    assert_eq!(orders[4].text.as_deref(), Some("Hello."));
}

#[test]
fn an_order_that_does_not_fit_is_refused_with_its_cause() {
    let supervisor = process(&Watched::new());
    let long = "x".repeat(20_000);
    let refusals = [
        (supervisor.pause(Target::All, " ", None), "`by`"),
        (supervisor.stop(Target::All, "ann", Some(&long)), "`why`"),
        (supervisor.tell(Target::All, "", "ann", None), "`text`"),
        (supervisor.tell(Target::All, &long, "ann", None), "at most 16384 bytes"),
        (supervisor.pause(tenant(""), "ann", None), "has no value"),
    ];
    for (refusal, cause) in refusals {
        assert!(refusal.unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(supervisor.order_history().unwrap(), []);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..Default::default() })]

    #[test]
    fn any_orders_add_up_to_the_same_in_an_old_process_and_a_new_one(
        steps in prop::collection::vec((0..3, 0..4_usize, 0..2_usize), 0..24),
    ) {
        let store = Watched::new();
        let processes = [process(&store), process(&store)];
        let targets = [Target::All, one("r"), tenant("acme"), tenant("zed")];
        let mut standing = BTreeSet::new();
        for (action, place, giver) in steps {
            let target = targets[place].clone();
            match action {
                0 => drop(processes[giver].pause(target, "ann", None).unwrap()),
                1 => drop(processes[giver].stop(target, "ann", None).unwrap()),
                _ => drop(processes[giver].resume(target, "ann", None).unwrap()),
            }
            match action {
                0 | 1 => drop(standing.insert((action, place))),
                _ => standing.retain(|&(_, it)| it != place),
            }
        }
        let fresh = process(&store);
        prop_assert_eq!(fresh.orders().unwrap().len(), standing.len());
        prop_assert_eq!(fresh.orders().unwrap(), processes[0].orders().unwrap());
        let strongest = standing.iter().filter(|(_, place)| *place < 3).map(|it| it.0).max();
        let expected = strongest.map_or("ok", |action| ["paused", "stopped"][action as usize]);
        prop_assert_eq!(look(&open(&fresh, "r", "acme")), expected);
    }
}
