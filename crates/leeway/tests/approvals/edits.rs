//! A person's edit is judged again.

use leeway::reviews::Action;
use leeway::{Arguments, Call, Decision, Source};
use serde_json::json;

use crate::{Shop, TWO_OF_FINANCE, asked, edit, fails, refund, reject};

const CAP: &str = r#"
    roles = { finance = ["ann", "bob"] }
    interrupt_on.refund = { when = "amount > 500" }

    [[limits]]
    name = "daily"
    tool = "refund"
    sum = "args.amount"
    max = 10000
"#;

#[test]
fn an_edit_that_needs_more_people_gets_a_follow_up_which_the_original_call_finds() {
    let settings = format!("interrupt_on.refund = true\n{TWO_OF_FINANCE}");
    let shop = Shop::new();
    shop.decide(&asked(shop.refund(&settings, 600)), edit(60_000), "lee").unwrap();
    let follow_up = asked(shop.refund(&settings, 600));
    assert_eq!(*follow_up.question.arguments(), refund(60_000).arguments);
    assert_eq!(follow_up.approval().unwrap().description.as_deref(), Some("Refund 60000?"));
    shop.approve(&follow_up, &["ann"]);
    assert_eq!(asked(shop.refund(&settings, 600)).id, follow_up.id);
    shop.approve(&follow_up, &["bob"]);
    for is_replay in [false, true] {
        let reply = shop.refund(&settings, 600).unwrap();
        assert_eq!(matches!(reply.source, Source::Replayed(_)), is_replay);
        assert_eq!(reply.notes.edited.unwrap().args, refund(60_000).arguments);
    }
    assert_eq!(shop.paid(), [60_000]);
}

#[test]
fn an_edit_voids_earlier_approvals_and_is_no_way_round_a_second_person() {
    // The first edit is one that the rule does not match.
    for amount in [4999, 8000] {
        let shop = Shop::new();
        let review = asked(shop.refund(TWO_OF_FINANCE, 9000));
        shop.approve(&review, &["bob"]);
        shop.decide(&review, edit(amount), "ann").unwrap();
        let second = asked(shop.refund(TWO_OF_FINANCE, 9000));
        assert_eq!(
            shop.progress(&second),
            "approved by ann; still needs 1 person in `finance` (bob, cy)"
        );
        assert_ne!(second.approval().unwrap().description.as_deref(), Some("Refund 9000?"));
        fails(shop.decide(&second, edit(amount), "ann"), "invalid_decision", "approved by ann");

        shop.decide(&second, edit(100), "bob").unwrap();
        let third = asked(shop.refund(TWO_OF_FINANCE, 9000));
        assert!(shop.paid().is_empty());
        shop.approve(&third, &["ann"]);
        shop.refund(TWO_OF_FINANCE, 9000).unwrap();
        assert_eq!(shop.paid(), [100]);
    }
}

#[test]
fn a_model_that_makes_the_edited_call_itself_gets_no_further_and_no_second_effect() {
    let shop = Shop::new();
    shop.decide(&asked(shop.refund(TWO_OF_FINANCE, 9000)), edit(4999), "ann").unwrap();
    let follow_up = asked(shop.refund(TWO_OF_FINANCE, 9000));
    assert_eq!(asked(shop.refund(TWO_OF_FINANCE, 4999)).id, follow_up.id);
    shop.approve(&follow_up, &["bob"]);
    shop.refund(TWO_OF_FINANCE, 4999).unwrap();
    assert!(matches!(shop.refund(TWO_OF_FINANCE, 9000).unwrap().source, Source::Replayed(_)));
    assert_eq!(shop.paid(), [4999]);
}

#[test]
fn a_turns_request_has_the_follow_up_and_its_rejection_reaches_the_original_call() {
    let shop = Shop::new();
    let run = shop.open(TWO_OF_FINANCE);
    let request = || run.request_approvals(&[refund(9000)]).unwrap().reviews().to_vec();
    let [first] = request().try_into().unwrap();
    shop.desk().decide(&first, edit(100).by("ann")).unwrap();
    let [second] = request().try_into().unwrap();
    assert_eq!(request(), std::slice::from_ref(&second));
    shop.desk().decide(&second, reject().by("bob")).unwrap();
    assert_eq!(request(), []);
    fails(run.dispatch(refund(9000)), "rejected", "a person rejected");
}

#[test]
fn an_edit_past_a_limit_is_denied_or_asked_about_in_a_review_that_shows_it() {
    let shop = Shop::new();
    shop.decide(&asked(shop.refund(CAP, 600)), edit(60_000), "ann").unwrap();
    fails(shop.refund(CAP, 600), "denied", "daily");

    let asking = format!("{CAP}then = 'ask'\nrole = 'finance'");
    shop.decide(&asked(shop.refund(&asking, 600)), edit(60_000), "ann").unwrap();
    let follow_up = asked(shop.refund(&asking, 600));
    assert!(follow_up.still_needed[0].is_limit);
    assert!(shop.paid().is_empty());
    // She is told of the limit only now.
    shop.approve(&follow_up, &["ann"]);
    shop.refund(&asking, 600).unwrap();
    assert_eq!(shop.paid(), [60_000]);
}

#[test]
fn an_edit_to_below_a_limit_is_no_way_round_the_limits_people() {
    let settings = format!("{CAP}then = 'ask'\nrole = 'finance'\npeople = 2");
    let shop = Shop::new();
    for (amount, person) in [(9999, "ann"), (400, "bob")] {
        shop.decide(&asked(shop.refund(&settings, 60_000)), edit(amount), person).unwrap();
    }
    shop.approve(&asked(shop.refund(&settings, 60_000)), &["ann"]);
    shop.refund(&settings, 60_000).unwrap();
    assert_eq!(shop.paid(), [400]);
}

#[test]
fn an_approval_does_not_cover_a_limit_that_others_have_used_up_since() {
    let settings = format!("{CAP}then = 'ask'");
    let shop = Shop::new();
    let other = shop.worker(&settings).run("other").open().unwrap();
    shop.approve(&asked(shop.refund(&settings, 6000)), &["ann"]);
    shop.approve(&asked(other.dispatch(refund(6000))), &["ann"]);
    other.dispatch(refund(6000)).unwrap();
    let follow_up = asked(shop.refund(&settings, 6000));
    assert!(follow_up.approval().unwrap().description.as_ref().unwrap().contains("10000"));
    shop.approve(&follow_up, &["ann"]);
    shop.refund(&settings, 6000).unwrap();
    assert_eq!(shop.paid(), [6000, 6000]);
}

#[test]
fn an_edit_never_stores_a_redacted_value() {
    let shop = Shop::new();
    let schema = json!({"properties": {"amount": {}, "pin": {"type": "integer"}}});
    let tool = shop.tool().schema(schema).redact(["pin"]);
    let worker = shop.builder("interrupt_on.refund = true").tool(tool).build().unwrap();
    let run = worker.run("r").open().unwrap();
    let call = Call::new("refund", Arguments::of(&json!({"amount": 9, "pin": 731_942})).unwrap());
    let review = asked(run.dispatch(call.clone()));
    let with_pin = |pin| {
        let args = Arguments::of(&json!({"amount": 5, "pin": pin})).unwrap();
        Decision::Edit { action: Action { name: "refund".into(), args } }
    };
    fails(shop.decide(&review, with_pin(json!(864_205)), "ann"), "invalid_decision", "redacted");
    let shown = review.question.arguments().json().member("pin").unwrap();
    shop.decide(&review, with_pin(shown.parse().unwrap()), "ann").unwrap();
    run.dispatch(call).unwrap();
    assert_eq!(shop.paid(), [5]);
    assert!(!serde_json::to_string(&run.history().unwrap()).unwrap().contains("864205"));
}
