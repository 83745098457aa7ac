//! What a condition makes of a call.

use leeway::policy::Rule;
use leeway::{Call, Labels, Supervisor};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::shop::{builder, call, trial};

fn denying(tool: &str, condition: &str) -> Supervisor {
    let rule = Rule::deny("r", tool).unwrap().when(condition).expect(condition);
    builder("").rule(rule).build().unwrap()
}

/// Whether the condition holds, or why it cannot be judged.
fn judged(tool: &str, condition: &str, arguments: &str) -> Result<bool, String> {
    let Some(found) = trial(&denying(tool, condition), tool, arguments).matches.pop() else {
        return Ok(false);
    };
    found
        .why
        .strip_prefix("its condition cannot be judged, since ")
        .map_or(Ok(true), |it| Err(it.into()))
}

fn of_x(condition: &str, x: &str) -> Result<bool, String> {
    judged("look", condition, &format!(r#"{{"x": {x}}}"#))
}

#[test]
fn a_number_is_the_same_however_it_is_spelled() {
    let conditions = [
        "args.x == 500",
        "500.0 == args.x",
        "args.x == 500u",
        "args.x in [1, 500.0]",
        "args.x >= 500 && args.x <= 5e2 && !(args.x > 500) && !(499.5 > args.x)",
        "args.x * 1.1 == 550",
        "args.x / 8 == 62.5",
        "args.x / 3 * 3 == 500",
        "args.x % 7 == 3 && -args.x == 0 - 500",
        "string(args.x) == '500' && string(args.x / -1000) == '-0.5'",
        "[args.x] == [500] && {500: true}[args.x]",
        "size('ab') * 250 == args.x",
    ];
    for condition in conditions {
        for x in ["500", "500.0", "5e2", "5000e-1"] {
            assert_eq!(of_x(condition, x), Ok(true), "{condition} of {x}");
        }
    }
}

#[test]
fn no_number_is_rounded() {
    for (condition, x, holds) in [
        ("args.x > 5000", "5000.000000000000000000001", true),
        ("args.x >= 5000", "4999.999999999999999999999", false),
        ("args.x > 9007199254740992.0", "9007199254740993", true),
        ("args.x == 9007199254740992", "9007199254740993", false),
        ("args.x > 9223372036854775807", "9223372036854775808", true),
        ("args.x + 1 > 9223372036854775807", "9223372036854775807", true),
        ("args.x + 0.2 == 0.3", "0.1", true),
        ("args.x > 0.1", "0.10000000000000000001", true),
        ("double(args.x) > 5000.0", r#""5000.000000000000000000001""#, true),
        ("args.x == double('0.12345678901234567890')", "0.1234567890123456789", true),
        ("int(args.x) == 2", "2.9", true),
    ] {
        assert_eq!(of_x(condition, x), Ok(holds), "{condition} of {x}");
    }
}

#[test]
fn what_cannot_be_judged_applies_and_says_why_without_quoting_a_value() {
    let too_long = "a number needs more than 38 digits";
    for (condition, x, why) in [
        ("args.y > 5", "1", "`y` is missing"),
        ("labels.region == 'eu'", "1", "`region` is missing"),
        ("args.x > 5", r#""secret""#, "it compares a string with a number"),
        ("args.x > 5", "null", "it compares null with a number"),
        ("args.x == 500", r#""500""#, "it compares a string with a number"),
        ("args.x == 'prod'", r#"["prod"]"#, "it compares a list with a string"),
        ("args.x == true", r#""true""#, "it compares a string with a boolean"),
        ("args.x in [1, 2, null]", r#""1""#, "it compares a string with a number"),
        ("args.x in {'1': 0}", "1", "it compares a number with a string"),
        ("'a' in args.x", r#""a secret""#, "`in` needs a list or a map"),
        ("args.x", "1", "it is neither true nor false"),
        ("args.x < 5", "1e400", too_long),
        ("args.x > 5", "1e-400", too_long),
        ("args.x * args.x < 5", "1e30", too_long),
        ("1 / args.x > 5", "0.0", "it divides by zero"),
        ("args.x[3] == 1", "[]", "a list is too short"),
        ("{'a': true}[args.x]", r#""secret""#, "a key is missing"),
        ("args.x.startsWith('a')", "1", "a value is of the wrong type"),
        ("args.x.matches('a')", "1", "`matches` needs a string, and has a number"),
        ("double(args.x) > 1", r#""NaN""#, "it needs a number, and has a string"),
        ("args.x < 5", r#"1, "x": 9"#, "the arguments give one name two different values"),
    ] {
        assert_eq!(of_x(condition, x), Err(why.into()), "{condition} of {x}");
    }
}

#[test]
fn loops_are_bounded() {
    let list = format!("[{}]", ["1"; 400].join(","));
    let endless = of_x("args.x.exists(a, args.x.exists(b, a > b))", &list);
    assert_eq!(endless, Err("it would go through more than 100000 items".into()));
}

#[test]
fn the_language_has_its_macros_and_its_functions_of_strings() {
    for (condition, x, holds) in [
        ("has(args.y) && args.y > 5", "1", false),
        ("args.?y.orValue(0) > 5 || labels.?region.orValue('') == 'eu'", "1", false),
        ("args.x != null && args.x > 5", "null", false),
        ("tool == 'look' && labels.tenant == 'acme' && 'x' in args", "1", true),
        (
            "args['x'].y.exists(it, it.price > 9.5)",
            r#"{"y": [{"price": 9}, {"price": 9.6}]}"#,
            true,
        ),
        ("args.x.map(it, it * 2).filter(it, it > 2) == [3]", "[1, 1.5]", true),
        ("args.x.exists_one(args, args == 2) && args.x.all(it, it < 3)", "[1, 2]", true),
        ("'--force' in args.x", r#"["-n", 5]"#, false),
        ("args.x.lowerAscii().endsWith('@example.com')", r#""Ann@Example.com""#, true),
        (r"args.x.matches('(?i)\\bdrop\\s+table\\b')", r#""DROP  TABLE t""#, true),
        ("matches(args.x, '^a')", r#""ba""#, false),
        ("args.x + 'b' > 'aa' && type(args.x) == string", r#""a""#, true),
        ("args.x > 1 ? type(args.x) == double : false", "1.5", true),
    ] {
        assert_eq!(of_x(condition, x), Ok(holds), "{condition} of {x}");
    }
}

#[test]
fn a_typed_tools_arguments_count_as_it_takes_them() {
    for (condition, arguments, holds) in [
        ("args.amount > 5000", r#"{"amount": "5000.00"}"#, false),
        ("args.amount > 5000", r#"{"amount": "5000.0000000000000001"}"#, true),
        ("args.amount != 20", r#"{"amount": "20"}"#, false),
        ("args.count == 3", "{}", true),
        ("args.count > 3", "{}", false),
        ("has(args.count) && args.count > 2", "{}", true),
    ] {
        assert_eq!(judged("refund", condition, arguments), Ok(holds), "{condition} of {arguments}");
    }
    assert!(judged("refund", "args.amount > 5000", r#"{"amount": "a lot"}"#).is_err());
}

#[test]
fn a_bound_is_in_the_callers_unit_and_a_text_counts_as_it_is_converted() {
    let holds = |condition| {
        let mut call: Call = call("look", r#"{"dollars": 50, "env": " Prod"}"#);
        let received = r#"{"values": {"dollars": 5000, "env": "prod"}}"#;
        call.received = Some(serde_json::from_str(received).unwrap());
        !denying("look", condition).try_call(&call, &Labels::new()).unwrap().matches.is_empty()
    };
    assert!(!holds("args.dollars > 500"));
    assert!(holds("args.env == 'prod' && args.dollars == 50"));
}

#[test]
fn the_deepest_condition_that_loads_can_be_judged() {
    let sum = |terms| format!("args.x{} > 0", " + 1".repeat(terms));
    let loads = |terms: &usize| Rule::deny("r", "look").unwrap().when(&sum(*terms)).is_ok();
    let deepest = (0..100).rfind(loads).unwrap();
    assert_eq!((deepest, of_x(&sum(deepest), "1")), (30, Ok(true)));
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn decimals_compare_as_their_digits_do(digits in any::<i64>(), gap in -1..=1_i128, places in 0..19_u32) {
        let x = format!("{digits}e-{places}");
        let y = format!("{}e-{}", i128::from(digits) * 1000 + gap, places + 3);
        let arguments = format!(r#"{{"x": {x}, "y": {y}}}"#);
        prop_assert_eq!(judged("look", "args.x < args.y", &arguments), Ok(gap > 0));
        prop_assert_eq!(judged("look", "args.y - args.x == 0", &arguments), Ok(gap == 0));
    }

    #[test]
    fn no_text_crashes_the_loader_or_a_call(
        parts in prop::collection::vec(prop::sample::select(&[
            "args.x", "args", ".", "?", ":", "(", ")", "[", "]", "{", "}", ",", "-", "!", " in ", "==",
            "<", "*", "/", "%", "&&", "1", "0.5", "'é'", "'", "has(", ".all(a,", "a", ".matches(", "int(",
        ][..]), 1..9),
    ) {
        let condition = parts.concat();
        if Rule::deny("r", "look").unwrap().when(&condition).is_ok() {
            prop_assert_ne!(of_x(&condition, "[1]"), Err("its evaluation crashed".into()));
        }
    }
}
