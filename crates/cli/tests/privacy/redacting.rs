//! Every path by which a redacted value could reach the store.

use std::time::Duration;

use leeway::conversation::Conversation;
use leeway::reviews::Action;
use leeway::{
    Arguments, Begin, Call, Decision, EffectKind, Json, Outcome, Source, Tool, ToolError,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::world::{IBAN, OTHER_IBAN, World, id, is_placeholder, review_of, to};

crate::on_both_stores!(
    the_tool_gets_the_value_and_a_replay_its_placeholder,
    steps_refusals_alarms_and_snapshots_have_only_placeholders,
    an_approval_holds_for_the_value_that_nobody_was_shown,
    errors_late_results_and_a_persons_word_lose_the_value,
);

fn call(tool: &str, arguments: &Value) -> Call {
    Call::new(tool, Arguments::of(arguments).unwrap())
}

fn the_tool_gets_the_value_and_a_replay_its_placeholder(world: &World) {
    let receipt = json!({
        "id": 7, "iban": "the account", "payee": {"name": "Ann Quill"},
        "text": "Sent to de89 3704 0044 0532 0130 00 for ANN QUILL.",
    });
    let returned = receipt.clone();
    let note = world.note("refund");
    let refund = world.refund().redact(["iban"]).redact_result(["payee.name"]).run(
        move |_: Json, context| {
            note(context);
            Ok(returned.clone())
        },
    );
    let arguments = json!({"iban": IBAN, "memo": format!("to {IBAN}, today"), "order": "O-1"});

    let first = world.open(refund.clone()).call("refund", &arguments).unwrap();
    assert_eq!(first.parse::<Value>().unwrap(), receipt);
    let again = world.open(refund).call("refund", &arguments).unwrap();
    assert!(matches!(again.source, Source::Replayed(_)));
    let replayed: Value = again.parse().unwrap();
    assert!(is_placeholder(&replayed["iban"]) && is_placeholder(&replayed["payee"]["name"]));
    assert_eq!(replayed["id"], 7);
    assert!(replayed["text"].as_str().unwrap().starts_with("Sent to [redacted:"));
    assert_eq!(world.bank(), [format!("refund {arguments}")]);
    world.assert_stores(&["O-1", ", today"], &[IBAN, "3704 0044", "Quill", "the account"]);
}

fn steps_refusals_alarms_and_snapshots_have_only_placeholders(world: &World) {
    let look = Tool::new("look").effect(EffectKind::ReadOnly).redact(["account"]);
    let look = look.run(|it: Value, _| Ok(format!("nothing on {}", it["account"])));
    let settings = "loops.first_level = 'block'
        advice.look = 'Stop looking at {{account}}.'
        [[rules]]
        name = 'german'
        tool = 'refund'
        when = \"args.iban.startsWith('GB')\"
        then = 'deny'";
    let supervisor = world.supervisor(settings, [look, world.refund().redact(["iban"])]);
    let run = supervisor.run("r").join().open().unwrap();
    let looking = call("look", &json!({"account": "tulip-cellar"}));
    let mut codes = Vec::new();
    for _ in 0..8 {
        run.start_turn("I will look at tulip-cellar again.", std::slice::from_ref(&looking))
            .unwrap();
        codes.extend(run.dispatch(looking.clone()).err().map(|it| it.code()));
    }
    run.person_spoke().unwrap();
    for iban in [IBAN, IBAN, OTHER_IBAN] {
        codes.extend(run.call("refund", to(iban)).err().map(|it| it.code()));
    }
    codes.dedup();
    assert_eq!(codes, ["loop_blocked", "duplicate", "denied"]);
    for number in 0..100 {
        run.report(&call("look", &json!({"account": number})), Outcome::Done("new".into()))
            .unwrap();
    }
    run.detach().unwrap();
    supervisor.run("r").join().open().unwrap().detach().unwrap();
    assert!(supervisor.store().unwrap().snapshot(&id("r")).unwrap().is_some());
    world.assert_stores(&["alarm_raised", "nothing on", "german"], &["tulip", IBAN, OTHER_IBAN]);
}

fn an_approval_holds_for_the_value_that_nobody_was_shown(world: &World) {
    let settings = "interrupt_on.refund = { description = 'Refund {{order}} to {{iban}}?' }";
    let open = || {
        let supervisor = world.supervisor(settings, [world.refund().redact(["iban"])]);
        supervisor.run("r").open().unwrap()
    };
    let review = review_of(open().call("refund", to(IBAN)));
    let description = review.approval().unwrap().description.clone().unwrap();
    assert!(description.starts_with("Refund O-1 to [redacted:"), "{description}");
    let ruling = Decision::Approve.by("ann").because(format!("I checked {IBAN} by phone"));
    world.supervisor("", []).decide(&review.id, ruling).unwrap();

    assert_ne!(review_of(open().call("refund", to(OTHER_IBAN))).id, review.id);
    open().call("refund", to(IBAN)).unwrap();
    assert_eq!(world.bank(), [format!("refund {}", to(IBAN))]);
    world.assert_stores(&["by phone"], &[IBAN, OTHER_IBAN]);
}

fn errors_late_results_and_a_persons_word_lose_the_value(world: &World) {
    let refund = world.refund().redact(["iban"]).redact_result(["holder"]);
    let run = world.open(refund);
    let Begin::Run(permit) = run.begin(&call("refund", &to(IBAN))).unwrap() else { panic!() };
    let context = leeway::Context::clone(&permit);
    permit
        .finish(Outcome::Failed(format!(
            "ValueError: no answer for '{IBAN}' in {{'holder': 'Ann Quill'}}"
        )))
        .unwrap();
    context
        .report_late(Outcome::Done(json!({"holder": "Ann Quill", "late": IBAN}).into()))
        .unwrap();
    let review = review_of(run.call("refund", to(IBAN)));
    run.close().unwrap();

    let result = json!({"holder": "Bo Marsh", "note": "Seen on DE89 3704 0044 0532 0130 00."});
    world.shell(&format!("leeway review resolve {} --happened '{result}'", review.id), 0);
    world.assert_stores(
        &["ValueError", "late_result", "Seen on"],
        &[IBAN, "0532 0130", "Quill", "Marsh"],
    );
}

#[test]
fn an_edit_runs_with_the_value_and_cannot_change_it() {
    let world = World::sqlite();
    let schema = json!({"properties": {"pin": {"type": "integer"}, "sum": {"type": "number"}}});
    let refund = world.refund().redact(["pin"]).schema(schema);
    let supervisor = world.supervisor("interrupt_on.refund = true", [refund]);
    let ask =
        || supervisor.run("r").open().unwrap().call("refund", json!({"pin": 90210457, "sum": 9}));
    let review = review_of(ask());
    let edit = |args: Value| {
        let action = Action { name: "refund".into(), args: Arguments::of(&args).unwrap() };
        supervisor.decide(&review.id, Decision::Edit { action }.by("ann"))
    };
    let refused = edit(json!({"pin": 11223344, "sum": 5})).unwrap_err();
    assert!(refused.to_string().contains("`pin` is redacted"), "{refused}");
    edit(json!({"pin": review.question.arguments().json().member("pin"), "sum": 5})).unwrap();
    ask().unwrap();
    assert_eq!(world.bank(), [r#"refund {"pin":90210457,"sum":5}"#]);
    world.assert_stores(&["review_decided"], &["90210457", "11223344"]);
}

#[test]
fn a_frameworks_approval_is_of_the_call_as_it_was_made() {
    let world = World::sqlite();
    let supervisor =
        world.supervisor("interrupt_on.refund = true", [world.refund().redact(["iban"])]);
    let run = supervisor.run("r").open().unwrap();
    let made = call("refund", &to(IBAN)).with_id("c1");
    review_of(run.dispatch(made.clone()));
    let approved = Conversation::new(run.clone()).record_approval(made, "ann", true).unwrap();
    assert_eq!(run.dispatch(approved).unwrap().notes.edited, None);
    assert_eq!(world.bank().len(), 1);
    world.assert_stores(&["approve"], &[IBAN]);
}

#[test]
fn names_reach_into_objects_and_arrays() {
    let world = World::sqlite();
    let refund = world.refund().redact(["payees.card.number", "address"]);
    let run = world.open(refund);
    let arguments = json!({
        "address": {"street": "Larch Walk", "floor": 3},
        "payees": [
            {"card": {"number": 4111111111111111_u64, "brand": "visa"}, "name": "Ann"},
            {"card": r#"{"number": "5555555555554444"}"#},
            {"card": null},
        ],
    });
    run.call("refund", &arguments).unwrap();
    assert_eq!(world.bank(), [format!("refund {arguments}")]);
    let stored: Value = run.effects().unwrap()[0].intent.arguments.json().parse().unwrap();
    assert!(
        is_placeholder(&stored["address"])
            && is_placeholder(&stored["payees"][0]["card"]["number"])
    );
    assert_eq!(stored["payees"][2]["card"], Value::Null);
    world.assert_stores(&["visa", "Ann"], &["Larch", "4111111111111111", "5555555555554444"]);
}

#[test]
fn a_result_is_masked_in_any_wrapping() {
    let deep = format!("{}\"Quill\"{}", "[".repeat(100), "]".repeat(100));
    let wrapped = json!({"content": [{"text": json!({"n": 1, "holder": "Quill"}).to_string()}]});
    let cases = [
        ("holder", wrapped.to_string(), r#"{\"holder\":\"[redacted:"#),
        ("holder", json!("{'holder': 'Quill'}").to_string(), "\"[redacted:"),
        ("holder", r#"{"\ud800": 1, "holder": "Quill"}"#.into(), "\"[redacted:"),
        ("holder", deep, "[[[\"[redacted:"),
        ("*", json!("Quill lives here").to_string(), "\"[redacted:"),
    ];
    for (name, result, masked) in cases {
        let world = World::sqlite();
        let read = Tool::new("read").redact_result([name]);
        let run = world.open(read.run(move |_: Json, _| Ok(Json::from_text(&result)?)));
        assert!(run.call("read", json!({})).unwrap().result.text().contains("Quill"));
        world.assert_stores(&[masked], &["Quill"]);
    }
}

#[test]
fn a_short_value_is_hidden_only_as_a_whole_word() {
    let world = World::sqlite();
    let pay = Tool::new("pay").redact(["code", "count"]);
    let run =
        world.open(pay.run(|_: Json, _| Ok(json!({"n": 2, "id": 17370, "text": "code 737 ok"}))));
    run.call("pay", json!({"code": "737", "count": 2})).unwrap();
    let stored: Value = run.effects().unwrap()[0].result.as_ref().unwrap().parse().unwrap();
    assert_eq!((&stored["n"], &stored["id"]), (&json!(2), &json!(17370)));
    assert!(stored["text"].as_str().unwrap().starts_with("code [redacted:"));
}

#[test]
fn masking_an_error_does_not_hide_that_its_request_may_be_in_flight() {
    let world = World::sqlite();
    let refund =
        world.refund().redact(["code"]).run(|_: Json, _| Err::<(), ToolError>("HTTP 504".into()));
    let run = world.open(refund.reconcile(|_: Json, _| Ok(None::<()>)));
    run.call("refund", json!({"code": 504})).unwrap_err();
    review_of(run.call("refund", json!({"code": 504})));
}

#[test]
fn redaction_changes_no_alarm() {
    const WORDS: [&str; 8] =
        ["oak", "heron", "violet", "marble", "winter", "copper", "fjord", "plum"];
    let alarms = |effect, step: usize, redact: fn(Tool) -> Tool| {
        let tool = Tool::new("find").effect(effect).run(|it: Value, _| {
            Ok(json!({"profile": format!("Lives at {} lane", it["who"].as_str().unwrap())}))
        });
        let supervisor = leeway::Supervisor::builder().store("memory:").tool(redact(tool));
        let run = supervisor.build().unwrap().run("r").open().unwrap();
        let alarm = |number: usize| {
            let who = format!("{} {}", WORDS[number % 8], WORDS[number / 8]);
            let reply = run.call("find", json!({"who": who})).map_err(|it| it.code());
            reply.map(|it| it.notes.alarm.map(|alarm| alarm.level))
        };
        Vec::from_iter((0..40).map(|number| alarm(number * step)))
    };
    let redactions: [fn(Tool) -> Tool; 3] = [
        |it| it.redact(["who"]),
        |it| it.redact_result(["profile"]),
        |it| it.redact(["who"]).redact_result(["*"]),
    ];
    for effect in [EffectKind::ReadOnly, EffectKind::Irreversible] {
        for (number, redact) in redactions.into_iter().enumerate() {
            assert_eq!(alarms(effect, 1, redact), [Ok(None); 40], "{effect}, {number}");
            assert_eq!(alarms(effect, 0, redact), alarms(effect, 0, |it| it), "{effect}, {number}");
        }
    }
}

#[test]
fn a_placeholder_is_never_given_to_a_tool() {
    let world = World::sqlite();
    let mail = Tool::new("mail").run(|it: Json, _| Ok(it));
    let supervisor = world.supervisor("", [world.refund().redact(["iban"]), mail]);
    let run = supervisor.run("r").wait_for_lease(Duration::ZERO).open().unwrap();
    run.call("refund", to(IBAN)).unwrap();
    let placeholder = run.effects().unwrap()[0].intent.arguments.json().member("iban");

    // Another tool would store the value, and another attempt does not know it.
    let leak = run.call("mail", json!({"text": placeholder})).unwrap_err();
    assert!(leak.to_string().contains("make the call with the value itself"), "{leak}");
    run.call("refund", json!({"iban": placeholder, "order": "O-2"})).unwrap();
    run.close().unwrap();
    let later = supervisor.run("r").open().unwrap();
    let unknown = later.call("refund", json!({"iban": placeholder, "order": "O-3"})).unwrap_err();
    assert_eq!(unknown.code(), "invalid_arguments");
    assert_eq!(world.bank().iter().filter(|it| it.contains(IBAN)).count(), 2);
    assert_eq!(world.bank().len(), 2);
}

#[test]
fn where_nothing_is_redacted_a_placeholders_shape_is_only_text() {
    let world = World::sqlite();
    let text = format!("[redacted:{}]", "b".repeat(32));
    world.open(world.refund()).call("refund", to(&text)).unwrap();
    assert_eq!(world.bank().len(), 1);
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = r#"[a-c0-9 "\\\n{}\[\]:,é日-]{0,12}"#;
    let leaf = prop_oneof![
        text.prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(json!(true))
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text, inner, 0..4).prop_map(|it| json!(it)),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The hook gets its arguments and the result from what is stored, and from the attempt's memory.
    #[test]
    fn what_is_masked_is_revealed_as_it_was(rest in any_json(), more in any_json(), mark in "[xyz]{12}") {
        let arguments = json!({"secret": [mark, more], "rest": [rest, format!("<{mark}>"), more]});
        let expected = arguments.clone();
        let tool = Tool::new("book").effect(EffectKind::Compensatable).redact(["secret"]);
        let tool = tool.run(|it: Json, _| Ok(it)).compensate(move |given: Value, context| {
            let result: Value = context.result().unwrap().parse()?;
            if given == expected && result == expected { Ok(()) } else { Err("they differ".into()) }
        });
        let supervisor = leeway::Supervisor::builder().store("memory:").tool(tool).build().unwrap();
        let run = supervisor.run("r").open().unwrap();
        run.call("book", &arguments).unwrap();
        prop_assert_eq!(run.rollback().unwrap().undone.len(), 1);
        prop_assert!(!serde_json::to_string(&run.history().unwrap()).unwrap().contains(&mark));
    }
}
