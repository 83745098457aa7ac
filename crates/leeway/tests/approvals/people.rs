//! Roles, and reviews that need several people.

use leeway::reviews::{DecisionType, Question};
use leeway::{Decision, ToolError};
use serde_json::json;

use crate::{Shop, TWO_OF_FINANCE, asked, fails, refund, reject};

#[test]
fn two_different_people_of_the_role_must_approve() {
    let shop = Shop::new();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    assert_eq!(review.question.to_string(), "`refund` needs approval by 2 people in `finance`");
    fails(shop.decide(&review, Decision::Approve, "lee"), "invalid_decision", "not in the role");
    shop.approve(&review, &["Ann"]);
    for twin in
        ["Ann", " ann", "ANN\t", "an\u{200b}n", "ann\u{3164}", "a\u{34f}nn\u{e0061}", "\u{ff41}nn"]
    {
        fails(shop.decide(&review, Decision::Approve, twin), "invalid_decision", "approved by Ann");
    }
    assert_eq!(
        shop.progress(&review),
        "approved by Ann; still needs 1 person in `finance` (bob, cy)"
    );
    assert_eq!(asked(shop.refund(TWO_OF_FINANCE, 9000)).id, review.id);
    assert!(shop.paid().is_empty());

    shop.approve(&review, &["cy"]);
    assert_eq!(shop.progress(&review), "approved by Ann, cy");
    fails(shop.decide(&review, Decision::Approve, "bob"), "already_decided", "cy");
    for _ in 0..2 {
        shop.refund(TWO_OF_FINANCE, 9000).unwrap();
    }
    assert_eq!(shop.paid(), [9000]);
}

#[test]
fn one_review_meets_every_rule_and_allows_only_what_all_do() {
    let settings = format!(
        "interrupt_on.refund = {{ allowed_decisions = ['approve', 'reject', 'respond'] }}
        {TWO_OF_FINANCE}
        [[rules]]
        name = 'contracts'
        tool = 'refund'
        then = 'ask'
        role = 'legal'"
    );
    let shop = Shop::new();
    let run = shop.open(&settings);
    let review = asked(run.dispatch(refund(9000)));
    let allowed = &review.approval().unwrap().allowed_decisions;
    assert_eq!(allowed, &[DecisionType::Approve, DecisionType::Reject]);
    shop.approve(&review, &["ann", "bob"]);
    fails(shop.decide(&review, Decision::Approve, "cy"), "invalid_decision", "`legal` (lee)");
    assert_eq!(asked(run.dispatch(refund(9000))).id, review.id);
    shop.approve(&review, &["lee"]);
    run.dispatch(refund(9000)).unwrap();
    assert_eq!(shop.paid(), [9000]);
}

#[test]
fn one_entitled_rejection_ends_it_and_a_response_is_no_way_round() {
    let shop = Shop::new();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    let response = Decision::Respond { message: "refunded".into() };
    fails(shop.decide(&review, response, "ann"), "invalid_decision", "allows only");
    fails(shop.decide(&review, reject(), "lee"), "invalid_decision", "not in the role `finance`");
    shop.approve(&review, &["ann"]);
    shop.decide(&review, reject(), "bob").unwrap();
    fails(shop.refund(TWO_OF_FINANCE, 9000), "rejected", "a person rejected");
    assert!(asked(shop.refund(TWO_OF_FINANCE, 9000)).approved_by.is_empty());
}

#[test]
fn of_people_who_approve_at_once_just_as_many_count_as_are_needed() {
    let shop = Shop::new();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    let people = ["ann", "Ann", "bob", "BOB", "cy", "cy "];
    let start = std::sync::Barrier::new(people.len());
    let approve = |person| {
        let desk = shop.desk();
        start.wait();
        desk.decide(&review.id, Decision::Approve.by(person)).is_ok()
    };
    let counted = std::thread::scope(|scope| {
        let threads = people.map(|person| scope.spawn(move || approve(person)));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(counted.iter().filter(|&&it| it).count(), 2);
    shop.refund(TWO_OF_FINANCE, 9000).unwrap();
}

#[test]
fn an_approval_is_checked_against_the_roles_of_the_day_of_its_call() {
    let shop = Shop::new();
    let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
    shop.approve(&review, &["ann", "bob"]);
    let without_bob = TWO_OF_FINANCE.replace("bob", "dee");
    let follow_up = asked(shop.refund(&without_bob, 9000));
    assert_eq!(follow_up.approval().unwrap().follows, Some(review.id.number));
    assert!(shop.progress(&follow_up).ends_with("still needs 1 person in `finance` (dee, cy)"));
    assert!(shop.desk().unmade_calls().unwrap().is_empty());
    shop.approve(&follow_up, &["dee"]);
    shop.refund(&without_bob, 9000).unwrap();
    assert_eq!(shop.paid(), [9000]);
}

#[test]
fn an_open_review_takes_on_new_roles_and_rules_when_its_call_is_made_again() {
    let shop = Shop::new();
    let review = asked(shop.refund("interrupt_on.refund = true", 9000));
    assert_eq!(asked(shop.refund(TWO_OF_FINANCE, 9000)).id, review.id);
    fails(shop.decide(&review, Decision::Approve, "dee"), "invalid_decision", "not in the role");
    let with_dee = TWO_OF_FINANCE.replace("bob", "dee");
    asked(shop.refund(&with_dee, 9000));
    fails(shop.decide(&review, Decision::Approve, "bob"), "invalid_decision", "not in the role");
    shop.approve(&review, &["ann", "dee"]);
    shop.refund(&with_dee, 9000).unwrap();
}

#[test]
fn it_takes_the_same_people_to_say_that_an_effect_did_not_happen() {
    let shop = Shop::new();
    shop.approve(&asked(shop.refund(TWO_OF_FINANCE, 9000)), &["ann", "bob"]);
    *shop.fault.lock().unwrap() = Some(ToolError::from("the connection was reset"));
    fails(shop.refund(TWO_OF_FINANCE, 9000), "tool_failed", "reset");
    let doubt = asked(shop.refund(TWO_OF_FINANCE, 9000));
    let happened = Decision::Happened { result: json!("refunded").into() };
    for finding in [happened, Decision::DidNotHappen] {
        fails(shop.decide(&doubt, finding, "lee"), "invalid_decision", "not in the role");
    }
    shop.decide(&doubt, Decision::DidNotHappen, "ann").unwrap();
    assert_eq!(asked(shop.refund(TWO_OF_FINANCE, 9000)).id, doubt.id);
    shop.decide(&doubt, Decision::DidNotHappen, "cy").unwrap();
    assert_eq!(shop.desk().unmade_calls().unwrap().len(), 1);

    // One of those who said so has left since.
    let without_cy = TWO_OF_FINANCE.replace("cy", "dee");
    let follow_up = asked(shop.refund(&without_cy, 9000));
    shop.approve(&follow_up, &["ann", "dee"]);
    shop.refund(&without_cy, 9000).unwrap();
    assert_eq!(shop.paid(), [9000]);
}

#[test]
fn it_takes_the_same_people_to_say_that_a_call_is_not_the_approved_one_again() {
    let shop = Shop::new();
    let worker = shop.builder(TWO_OF_FINANCE).tool(shop.tool()).build().unwrap();
    let call = |amount| worker.run("r").open().unwrap().dispatch(refund(amount));
    shop.approve(&asked(call(9000)), &["ann", "bob"]);
    call(9000).unwrap();
    let diverged = asked(call(4000));
    assert!(matches!(diverged.question, Question::Diverged { .. }));
    fails(shop.decide(&diverged, Decision::New, "lee"), "invalid_decision", "not in the role");
    shop.decide(&diverged, Decision::New, "ann").unwrap();
    asked(call(4000));
    shop.decide(&diverged, Decision::New, "bob").unwrap();
    call(4000).unwrap();
    assert_eq!(shop.paid(), [9000, 4000]);
}
