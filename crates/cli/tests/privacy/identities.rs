//! A redacted value counts as it did before: equal calls are one operation, and others are not.

use leeway::{Arguments, Call, Labels, Normalize, Source, Tool};
use leeway_core::effects::Received;
use serde_json::{Value, json};

use crate::world::{IBAN, OTHER_IBAN, World, review_of, to};

crate::on_both_stores!(racing_workers_agree_on_a_redacted_key_in_any_spelling);

fn racing_workers_agree_on_a_redacted_key_in_any_spelling(world: &World) {
    let refund = world.refund().redact(["iban"]).key(["iban"]).scope("store");
    let refund = refund.normalize([Normalize::Case, Normalize::Space, Normalize::Punctuation]);
    let spellings = [IBAN, "de89370400440532013000", "DE89 3704 0044 0532 0130 00", OTHER_IBAN];
    let start = std::sync::Barrier::new(spellings.len());
    std::thread::scope(|scope| {
        for (number, iban) in spellings.into_iter().enumerate() {
            let supervisor = world.supervisor("", [refund.clone()]);
            let run = supervisor.run(number.to_string()).open().unwrap();
            let start = &start;
            scope.spawn(move || {
                start.wait();
                run.call("refund", to(iban)).unwrap();
            });
        }
    });
    assert_eq!(world.bank().len(), 2);
    world.assert_stores(&["O-1"], &[IBAN, "0532 0130", OTHER_IBAN]);

    let supervisor = world.supervisor("", [refund]);
    let call = Call::new("refund", Arguments::of(&to(IBAN)).unwrap());
    supervisor
        .release_key(&supervisor.key_id(&call, &Labels::new()).unwrap(), "ann", None)
        .unwrap();
    supervisor.run("later").open().unwrap().dispatch(call).unwrap();
    assert_eq!(world.bank().len(), 3);
}

#[test]
fn values_that_the_schema_makes_the_same_are_one_call() {
    let world = World::sqlite();
    let schema = json!({"properties": {"pin": {"type": "integer", "default": 70457045}}});
    let refund = world.refund().redact(["pin"]).types(schema.into());
    for spelling in
        [r#"{"pin": 70457045}"#, r#"{"pin": "70457045"}"#, r#"{"pin": 7.0457045e7}"#, "{}"]
    {
        let call = Call::new("refund", Arguments::from_text(spelling).unwrap());
        world.open(refund.clone()).dispatch(call).unwrap();
    }
    assert_eq!(world.bank().len(), 1);
    world.assert_stores(&["effect_replayed"], &["0457045"]);
}

#[test]
fn a_number_and_its_text_are_one_key_across_runs() {
    let world = World::sqlite();
    let supervisor =
        world.supervisor("", [world.refund().redact(["card"]).key(["card"]).scope("store")]);
    for (run, card) in [("a", json!(4111111111111111_u64)), ("b", json!("4111111111111111"))] {
        let _ = supervisor.run(run).open().unwrap().call("refund", json!({"card": card}));
    }
    assert_eq!(world.bank().len(), 1);
}

#[test]
fn what_a_binding_converts_is_masked_and_counts() {
    for name in ["iban", "account_number"] {
        let world = World::sqlite();
        for spelled in ["my usual account", "the same as ever"] {
            let mut call = Call::new("refund", Arguments::of(&to(spelled)).unwrap());
            let values = Arguments::of(&json!({name: IBAN, "order": "O-1"})).unwrap();
            call.received = Some(Received { values, masked: false });
            world.open(world.refund().redact(["iban"])).dispatch(call).unwrap();
        }
        assert_eq!(world.bank().len(), 1);
        world.assert_stores(&[name], &[IBAN, "usual", "as ever"]);
    }
}

#[test]
fn a_tool_that_gains_or_loses_redact_still_knows_its_recorded_calls() {
    for names in [[&[][..], &["iban"]], [&["iban"], &[]], [&["iban"], &["iban", "order"]]] {
        let world = World::sqlite();
        let refund = |names: &[&str]| world.refund().key(["iban"]).redact(names.iter().copied());
        let mut arguments = to(IBAN);
        arguments["memo"] = format!("to {IBAN}").into();
        world.open(refund(names[0])).call("refund", &arguments).unwrap();
        for _ in 0..2 {
            let again = world.open(refund(names[1])).call("refund", &arguments).unwrap();
            assert!(matches!(again.source, Source::Replayed(_)), "{names:?}");
        }
        world.open(refund(names[1])).call("refund", to(OTHER_IBAN)).unwrap();
        assert_eq!(world.bank().len(), 2);
        assert_eq!(world.bytes().contains(OTHER_IBAN), names[1].is_empty());
    }
}

#[test]
fn a_key_across_runs_cannot_be_redacted_otherwise_than_it_was() {
    let world = World::sqlite();
    let refund = || world.refund().key(["iban"]).scope("store");
    let make = |tool: Tool, run: &str| {
        world.supervisor("", [tool]).run(run).open().unwrap().call("refund", to(IBAN))
    };
    make(refund(), "a").unwrap();
    let refused = make(refund().redact(["iban"]), "b").unwrap_err();
    assert!(refused.to_string().contains("under another `operation`"), "{refused}");
    make(refund().redact_result(["order"]), "c").unwrap();
    assert_eq!(world.bank().len(), 1);
}

#[test]
fn redacted_prose_in_other_words_goes_to_a_person_after_a_compaction() {
    let world = World::sqlite();
    let run = world.open(world.refund().redact(["body"]));
    run.call("refund", json!({"to": "u-1", "body": "Your money is on its way."})).unwrap();
    run.compacted().unwrap();
    review_of(run.call("refund", json!({"to": "u-1", "body": "We have sent you the money."})));
}

#[test]
fn two_stores_give_one_value_different_placeholders() {
    let stored = || {
        let world = World::sqlite();
        let run = world.open(world.refund().redact(["iban"]));
        run.call("refund", to(IBAN)).unwrap();
        run.effects().unwrap()[0].intent.arguments.json().parse::<Value>().unwrap()
    };
    assert_ne!(stored(), stored());
}
