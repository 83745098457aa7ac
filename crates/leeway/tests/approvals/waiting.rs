//! A worker that resumes by itself.

use std::time::Duration;

use leeway::reviews::Awaited;
use leeway::{Decision, Supervisor, ToolError};
use serde_json::json;

use crate::store::Watched;
use crate::{PATIENCE, Shop, TWO_OF_FINANCE, asked, fails, refund, reject};

fn look(supervisor: &Supervisor, awaited: &Awaited) -> Vec<String> {
    let reviews = supervisor.wait_for_decisions(awaited, Duration::ZERO).unwrap();
    reviews.iter().map(|review| review.id.to_string()).collect()
}

#[test]
fn a_waiter_wakes_at_the_last_approval() {
    let id = "r:1".parse().unwrap();
    for awaited in [Awaited::Reviews(vec![id]), Awaited::Run("r".parse().unwrap()), Awaited::AnyRun]
    {
        let shop = Shop::new();
        let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
        shop.approve(&review, &["ann"]);
        assert_eq!(
            shop.desk().wait_for_decisions(&awaited, Duration::from_millis(30)).unwrap(),
            []
        );
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| shop.desk().wait_for_decisions(&awaited, PATIENCE));
            shop.approve(&review, &["bob"]);
            assert_eq!(waiter.join().unwrap().unwrap()[0].approved_by.len(), 2);
        });
    }
}

#[test]
fn a_new_worker_finds_each_answer_that_no_agent_has_acted_on_and_reads_no_other_run() {
    let shop = Shop::new();
    let worker = shop.worker(TWO_OF_FINANCE);
    let call = |run: &str, amount| worker.run(run).open().unwrap().dispatch(refund(amount));
    call("done", 1).unwrap();
    shop.approve(&asked(call("approved", 9000)), &["ann", "bob"]);
    shop.decide(&asked(call("rejected", 9000)), reject(), "ann").unwrap();
    *shop.fault.lock().unwrap() = Some(ToolError::from("reset"));
    call("unknown", 2).unwrap_err();
    let happened = Decision::Happened { result: json!("refunded").into() };
    shop.decide(&asked(call("unknown", 2)), happened, "lee").unwrap();

    let store = Watched::of(&shop);
    let restarted = || shop.builder("").own_store(store.clone()).build().unwrap();
    for _ in 0..2 {
        assert_eq!(look(&restarted(), &Awaited::AnyRun), ["approved:1", "rejected:1", "unknown:1"]);
    }
    assert!(!store.read.lock().unwrap().contains("done"));
    call("approved", 9000).unwrap();
    fails(call("rejected", 9000), "rejected", "");
    call("unknown", 2).unwrap();
    assert!(look(&restarted(), &Awaited::AnyRun).is_empty());
}

#[test]
fn one_supervisor_gives_an_answer_again_only_after_a_rest() {
    let shop = Shop::new();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    shop.decide(&review, reject(), "ann").unwrap();
    let patient = shop.worker("lease_secs = 3600");
    assert_eq!([(); 2].map(|()| look(&patient, &Awaited::AnyRun).len()), [1, 0]);
    let hasty = shop.worker("lease_secs = 0.1");
    for _ in 0..2 {
        assert_eq!(hasty.wait_for_decisions(&Awaited::AnyRun, PATIENCE).unwrap()[0].id, review.id);
    }
    hasty.dismiss(&review.id, "ann", None).unwrap();
    assert!(look(&shop.desk(), &Awaited::AnyRun).is_empty());
}

#[test]
fn given_reviews_come_in_their_order_and_a_wrong_id_is_an_error() {
    let shop = Shop::new();
    let desk = shop.desk();
    let worker = shop.worker(TWO_OF_FINANCE);
    let [a, b] = ["a", "b"].map(|id| asked(worker.run(id).open().unwrap().dispatch(refund(9000))));
    let both = Awaited::Reviews(vec![b.id.clone(), a.id.clone()]);
    shop.decide(&a, reject(), "ann").unwrap();
    assert_eq!(look(&desk, &both), ["a:1"]);
    shop.decide(&b, reject(), "ann").unwrap();
    assert_eq!(look(&desk, &both), ["b:1", "a:1"]);

    let open = asked(worker.run("c").open().unwrap().dispatch(refund(9000)));
    for (id, code) in [("a:9", "review_not_found"), ("nowhere:1", "run_not_found")] {
        let awaited = Awaited::Reviews(vec![open.id.clone(), id.parse().unwrap()]);
        fails(desk.wait_for_decisions(&awaited, Duration::MAX), code, "there is no");
    }
    assert!(look(&desk, &Awaited::Run("later".parse().unwrap())).is_empty());
}
