//! A model seldom asks twice in the same words.

use leeway::EffectKind::Irreversible;
use leeway::emulation::Emulation;
use leeway::{Call, Decision, Run};
use serde_json::{Value, json};

use crate::world::{World, call, code, open, review};

fn memo(memo: &str) -> Value {
    json!({"to": "ann", "amount": 5, "memo": memo})
}

fn gated(world: &World) -> Run {
    open(world.builder().tool(world.pay().key(["to"]).volatile(["memo"])).interrupt_on("pay", true))
}

#[test]
fn an_operation_has_one_open_review_and_what_runs_is_what_was_approved() {
    let world = World::new();
    let run = gated(&world);
    let asked = review(run.call("pay", memo("rent")));
    assert_eq!(review(run.call("pay", memo("the rent"))).id, asked.id);
    assert_eq!(review(run.call("pay", json!({"to": "ann", "amount": 9}))).id, asked.id);
    let turn = [call("pay", &memo("a")), call("pay", &memo("b"))];
    assert_eq!(run.request_approvals(&turn).unwrap().reviews(), std::slice::from_ref(&asked.id));

    run.supervisor().decide(&asked.id, Decision::Approve.by("ann")).unwrap();
    let reply = run.call("pay", memo("for the flat")).unwrap();
    assert!(reply.text().starts_with("[A person approved another wording"), "{}", reply.text());
    assert_eq!(world.effects(), ["pay amount:5,memo:rent,to:ann"]);
}

#[test]
fn an_approval_lets_no_other_terms_through_and_a_rejection_holds_for_a_rewording() {
    let world = World::new();
    let run = gated(&world);
    let asked = review(run.call("pay", memo("rent")));
    run.supervisor().decide(&asked.id, Decision::Approve.by("ann")).unwrap();
    let larger = |memo| json!({"to": "ann", "amount": 900, "memo": memo});
    let asked = review(run.call("pay", larger("rent")));
    run.supervisor().decide(&asked.id, Decision::Reject { message: None }.by("ann")).unwrap();
    assert_eq!(code(run.call("pay", larger("the rent"))), "rejected");
    assert!(world.effects().is_empty());
}

#[test]
fn after_a_compaction_only_a_call_that_may_be_reworded_goes_to_a_person() {
    let first = json!({"to": "Ann Lee", "order": "o-7", "amount": 5, "memo": "rent"});
    let changed = |name: &str, value: Value| {
        let mut arguments = first.clone();
        arguments[name] = value;
        arguments
    };
    let unanchored = |to, text| json!({"to": to, "text": text});
    for (before, after, is_asked) in [
        (first.clone(), changed("memo", json!("lease")), true),
        (first.clone(), changed("order", json!("#O7")), true),
        (first.clone(), changed("amount", json!("5.00")), true),
        (first.clone(), changed("extra", json!(true)), true),
        (first.clone(), changed("order", json!("o-8")), false),
        (first.clone(), changed("amount", json!(6)), false),
        (unanchored("Ann Lee", "Hello"), unanchored("Ms Lee", "Hello"), true),
        (unanchored("Ann Lee", "Hello"), unanchored("Bob Ray", "Hello"), false),
        (unanchored("王", "您的退款已经发出"), unanchored("王", "我们把钱还给你了"), true),
    ] {
        let world = World::new();
        let run = world.open([world.pay()]);
        run.call("pay", &before).unwrap();
        run.compacted().unwrap();
        assert_eq!(run.call("pay", &after).is_err(), is_asked, "{after}");
    }
}

#[test]
fn a_result_that_is_remembered_after_a_restart_is_not_paid_for_again_in_other_words() {
    let world = World::new();
    let with_id = |text, id| Call::with_id(call("pay", &memo(text)), id);
    world.open([world.pay()]).dispatch(with_id("March rent", "first")).unwrap();
    let run = world.open([world.pay()]);
    run.remember(["first"]).unwrap();
    review(run.dispatch(with_id("rent for March", "second")));
    run.person_spoke().unwrap();
    run.dispatch(with_id("April rent", "third")).unwrap();
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn a_replay_says_so_unless_the_call_is_only_delivered_again() {
    let world = World::new();
    let run = world.open([world.pay().key(["to"])]);
    let told = |id| run.dispatch(call("pay", &memo("rent")).with_id(id)).unwrap().text();
    let first = told("first");
    assert_eq!(told("first"), first);
    let second = told("second");
    assert!(second.contains("was not run again") && second.starts_with(&first), "{second}");
}

#[test]
fn a_keyless_replay_says_so_if_the_earlier_attempt_was_finished() {
    for is_finished in [true, false] {
        let world = World::new();
        let run = world.open([world.pay()]);
        run.call("pay", memo("rent")).unwrap();
        if is_finished { run.close() } else { run.detach() }.unwrap();
        let told = world.open([world.pay()]).call("pay", memo("rent")).unwrap().text();
        assert_eq!(told.contains("was not run again"), is_finished);
    }
}

#[test]
fn a_dry_run_meets_the_refusals_of_a_real_one() {
    let outcomes = |is_emulated: bool| {
        let world = World::new();
        let mut builder =
            world.builder().tool(world.pay().key(["to"])).tool(world.tool("mail", Irreversible));
        if is_emulated {
            builder = builder.emulate(Emulation::all().with(|_| Ok("made up".into())));
        }
        let run = open(builder);
        let calls = [("pay", 1), ("pay", 2), ("pay", 3), ("pay", 1), ("mail", 1), ("mail", 1)];
        calls.map(|(tool, amount)| match run.call(tool, json!({"to": "ann", "amount": amount})) {
            Ok(reply) if reply.text().contains("was not run again") => "replayed",
            Ok(_) => "ran",
            Err(error) => error.code(),
        })
    };
    assert_eq!(outcomes(false), ["ran", "conflict", "conflict", "replayed", "ran", "duplicate"]);
    assert_eq!(outcomes(true), outcomes(false));
}
