//! Requests that nobody answers. What is in between the deadlines is tested in the core.

use leeway::ledger::Event;
use leeway::reviews::{Awaited, ReviewStatus};
use leeway::{Decision, EffectKind, Review, Tool};
use serde_json::{Value, json};

use crate::{PATIENCE, Shop, TWO_OF_FINANCE, asked, fails, refund};

fn expiries(shop: &Shop, review: &Review) -> usize {
    let history = shop.desk().history(&review.id.run).unwrap();
    history.iter().filter(|it| matches!(it.event, Event::ReviewExpired { .. })).count()
}

#[test]
fn a_request_whose_worker_is_gone_expires_is_recorded_once_and_rejects_its_call() {
    for then in ["'reject'", "'escalate'\nescalate_to = 'finance'"] {
        let settings = format!("{TWO_OF_FINANCE}expires_secs = 0.05\non_expiry = {then}");
        let shop = Shop::new();
        let review = asked(shop.refund(&settings, 9000));
        for _ in 0..2 {
            let found = shop.desk().wait_for_decisions(&Awaited::AnyRun, PATIENCE).unwrap();
            assert_eq!((&found[0].id, &found[0].status), (&review.id, &ReviewStatus::Expired));
        }
        fails(shop.decide(&review, Decision::Approve, "ann"), "review_closed", "expired");
        fails(shop.refund(&settings, 9000), "rejected", "nobody approved it in time");
        assert_eq!(expiries(&shop, &review), 1);
        assert!(!shop.desk().run_info(&review.id.run).unwrap().summary.is_unsettled());
    }
}

#[test]
fn a_live_worker_keeps_its_run_when_another_records_an_expiry() {
    let shop = Shop::new();
    let run = shop.open("interrupt_on.refund = { expires_secs = 0.05 }");
    let note = Tool::new("note").effect(EffectKind::Idempotent).run(|it: Value, _| Ok(it));
    run.supervisor().register([note]).unwrap();
    let review = asked(run.dispatch(refund(9000)));
    let awaited = Awaited::Run(run.id().clone());
    let [lapsed] = shop.desk().wait_for_decisions(&awaited, PATIENCE).unwrap().try_into().unwrap();
    assert!(lapsed.has_lapsed());
    shop.desk().settle_expired_reviews().unwrap();
    assert_eq!(expiries(&shop, &review), 1);

    run.call("note", json!({})).unwrap();
    assert_ne!(asked(run.dispatch(refund(9000))).id, review.id);
    assert!(!shop.desk().review(&review.id).unwrap().awaits_its_call());
}
