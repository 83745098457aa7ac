//! Calls that a tool's schema makes the same are one operation, and no others are.

use leeway::EffectKind::Irreversible;
use leeway::policy::Interrupt;
use leeway::{Arguments, Call, Json, Source, Supervisor, Tool};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::probe::Probe;
use crate::world::{World, code, open, review};

/// What a tool receives.
#[derive(Clone, Debug, PartialEq)]
struct Order {
    number: i64,
    cents: u32,
    id: u16,
    hour: u8,
    tags: std::collections::BTreeSet<u8>,
    is_urgent: bool,
}

fn schema() -> Value {
    json!({
        "$defs": {"money": {"anyOf": [{"type": "number"}, {"type": "string", "format": "decimal"}]}},
        "properties": {
            "number": {"type": "integer"},
            "lines": {"type": "array", "items": {"properties": {"price": {"$ref": "#/$defs/money"}}}},
            "id": {"type": ["string", "null"], "format": "uuid"},
            "at": {"type": "string", "format": "date-time"},
            "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true},
            "is_urgent": {"type": "boolean", "default": false},
        },
    })
}

fn order() -> impl Strategy<Value = Order> {
    let tags = prop::collection::btree_set(0..3u8, 0..3);
    (-1..2i64, 99..101u32, 0xab..0xadu16, 10..12u8, tags, any::<bool>()).prop_map(
        |(number, cents, id, hour, tags, is_urgent)| Order {
            number,
            cents,
            id,
            hour,
            tags,
            is_urgent,
        },
    )
}

/// Each bit of `way` picks one of two spellings.
fn spelled(order: &Order, way: u16) -> Value {
    let mut bits = (0..).map(|bit| way >> bit & 1 == 1);
    let mut pick = |a: Value, b: Value| if bits.next().unwrap() { a } else { b };
    let Order { number, cents, id, hour, tags, is_urgent } = order;
    let id = format!("0000{id:04x}-aaaa-4bbb-8ccc-1234567890ab");
    let tags = |accent| Vec::from_iter(tags.iter().map(|tag| format!("{tag}{accent}")));
    let price = format!("{}.{:02}00", cents / 100, cents % 100);
    let mut arguments = json!({
        "number": pick(json!(number), json!(format!(" {number:+03}"))),
        "lines": [{"price": pick(json!(f64::from(*cents) / 100.0), json!(price))}],
        "id": pick(json!(id), json!(id.to_uppercase().replace('-', ""))),
        "at": pick(json!(format!("2026-03-01T{hour}:00:00.000Z")), json!(format!("2026-03-01T{}:30+05:30", hour + 5))),
        "tags": pick(json!(tags("\u{e9}")), tags("e\u{301}").into_iter().rev().collect()),
        "is_urgent": pick(json!(is_urgent), json!(if *is_urgent { "Yes" } else { "false" })),
    });
    if !is_urgent && way >> 8 & 1 == 1 {
        arguments.as_object_mut().unwrap().remove("is_urgent");
    }
    arguments
}

fn shop(store: &std::sync::Arc<Probe>) -> Supervisor {
    let key = ["number", "lines", "id", "at", "tags"];
    let tool = Tool::new("pay").effect(Irreversible).key(key).schema(schema());
    store
        .builder()
        .tool(tool.run(|_: Json, call| Ok(call.idempotency_key().map(String::from))))
        .build()
        .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn two_calls_are_one_operation_just_when_the_tool_receives_the_same(
        first in order(), other in order(), is_same: bool, ways: [u16; 2],
    ) {
        let second = if is_same { first.clone() } else { Order { is_urgent: first.is_urgent, ..other } };
        let call = |store, order, way| shop(store).run("r").open().unwrap().call("pay", spelled(order, way)).unwrap();
        let (store, lost_store) = (Probe::new(), Probe::new());
        let key = call(&store, &first, ways[0]).result;
        prop_assert_eq!(call(&store, &second, ways[1]).source != Source::Tool, first == second);
        prop_assert_eq!(call(&lost_store, &second, ways[1]).result == key, first == second);
    }
}

#[test]
fn a_value_that_fits_in_two_ways_keeps_its_spelling() {
    let world = World::new();
    let schema = json!({"properties": {"to": {"type": ["integer", "string"]}}});
    let run = world.open([world.pay().key(["to"]).schema(schema)]);
    for payee in [json!(7), json!("7"), json!("007")] {
        assert_eq!(run.call("pay", json!({"to": payee})).unwrap().source, Source::Tool);
    }
}

#[test]
fn a_name_with_two_values_is_refused_for_a_write_and_meets_any_condition() {
    let world = World::new();
    let large = Interrupt::always().when("amount > 500").unwrap();
    let shell = Tool::new("shell").run(|_: Json, _| Ok(()));
    let run = open(world.builder().tool(world.pay()).tool(shell).interrupt_on("shell", large));
    let call =
        |tool| Call::new(tool, Arguments::from_text(r#"{"amount": 900, "amount": 1}"#).unwrap());
    assert_eq!(code(run.dispatch(call("pay"))), "invalid_arguments");
    review(run.dispatch(call("shell")));
}

#[test]
fn a_path_meets_a_condition_however_it_is_spelled() {
    let rule = Interrupt::always().when("path matches '/etc/*'").unwrap();
    let supervisor = Probe::new()
        .builder()
        .tool(Tool::new("write"))
        .interrupt_on("write", rule)
        .build()
        .unwrap();
    let asks = |path: &str| {
        supervisor.needs_approval(&crate::world::call("write", &json!({"path": path}))).unwrap()
    };
    for path in ["/etc/x", "/tmp/../etc/x", "//etc/x", "/./etc/x", "../../etc/x", "/../etc/x"] {
        assert!(asks(path), "{path}");
    }
    for path in ["/tmp/etc/x", "etc/x", "../notes/x"] {
        assert!(!asks(path), "{path}");
    }
}
