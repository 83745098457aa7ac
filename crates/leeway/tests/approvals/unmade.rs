//! Calls that were approved and never made.

use leeway::ledger::Timestamp;
use leeway::{Supervisor, ToolError};

use crate::store::Watched;
use crate::{Shop, TWO_OF_FINANCE, asked, fails, refund, reject};

/// As retention does, were every run old.
fn forget(desk: &Supervisor) -> u64 {
    desk.forget_runs(Timestamp(u64::MAX)).unwrap()
}

#[test]
fn an_approved_call_is_listed_and_keeps_its_run_until_it_is_made() {
    let shop = Shop::new();
    let desk = shop.desk();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    shop.approve(&review, &["ann", "bob"]);
    assert_eq!(desk.unmade_calls().unwrap()[0].id, review.id);
    assert!(desk.unsettled_runs().unwrap().is_empty());

    *shop.fault.lock().unwrap() = Some(ToolError::not_applied("the bank is closed"));
    fails(shop.refund(TWO_OF_FINANCE, 9000), "tool_failed", "closed");
    assert_eq!((desk.unmade_calls().unwrap().len(), forget(&desk)), (1, 0));
    shop.refund(TWO_OF_FINANCE, 9000).unwrap();
    fails(desk.dismiss(&review.id, "ann", None), "invalid_decision", "acted on");
    assert_eq!((desk.unmade_calls().unwrap().len(), forget(&desk)), (0, 1));
}

#[test]
fn a_rejection_that_no_agent_came_for_does_not_keep_its_run() {
    let shop = Shop::new();
    shop.decide(&asked(shop.refund(TWO_OF_FINANCE, 9000)), reject(), "ann").unwrap();
    assert_eq!(forget(&shop.desk()), 1);
}

#[test]
fn a_dismissed_approval_no_longer_holds_even_for_a_worker_that_has_seen_it() {
    let shop = Shop::new();
    let desk = shop.desk();
    let run = shop.open(TWO_OF_FINANCE);
    let review = asked(run.dispatch(refund(9000)));
    fails(desk.dismiss(&review.id, "ann", None), "invalid_decision", "still open");
    shop.approve(&review, &["ann", "bob"]);
    assert!(run.reviews().unwrap()[0].is_unmade());
    fails(desk.dismiss(&review.id, "lee", None), "invalid_decision", "not in the role");
    desk.dismiss(&review.id, "ann", Some("refunded by hand")).unwrap();
    assert!(desk.unmade_calls().unwrap().is_empty());
    assert!(asked(run.dispatch(refund(9000))).approved_by.is_empty());
    assert!(shop.paid().is_empty());
}

#[test]
fn a_dismissal_that_is_stored_just_before_the_intent_stops_the_call() {
    let shop = Shop::new();
    let store = Watched::of(&shop);
    let worker = shop.builder(TWO_OF_FINANCE).own_store(store.clone()).tool(shop.tool());
    let run = worker.build().unwrap().run("r").open().unwrap();
    let review = asked(run.dispatch(refund(9000)));
    shop.approve(&review, &["ann", "bob"]);
    let desk = shop.desk();
    let id = review.id.clone();
    *store.before_an_intent.lock().unwrap() =
        Some(Box::new(move || desk.dismiss(&id, "ann", None).unwrap()));
    assert_ne!(asked(run.dispatch(refund(9000))).id, review.id);
    assert!(shop.paid().is_empty());
}

#[test]
fn an_approval_that_another_runs_call_made_needless_is_not_listed() {
    let settings = format!("tools.refund.scope = 'store'\n{TWO_OF_FINANCE}");
    let shop = Shop::new();
    let runs = ["a", "b"].map(|id| shop.worker(&settings).run(id).open().unwrap());
    for run in &runs {
        shop.approve(&asked(run.dispatch(refund(9000))), &["ann", "bob"]);
    }
    for run in &runs {
        run.dispatch(refund(9000)).unwrap();
    }
    assert_eq!(shop.paid(), [9000]);
    assert!(shop.desk().unmade_calls().unwrap().is_empty());
}
