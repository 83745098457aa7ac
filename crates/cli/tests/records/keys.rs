//! `leeway keys`.

use leeway::config::Config;
use leeway::{EffectKind, Json, Normalize, Source, Supervisor, Tool};
use serde_json::{Value, json};

use crate::Desk;

#[test]
fn a_key_is_found_by_its_run_and_released_once() {
    let desk = Desk::new();
    let refund = Tool::new("refund").effect(EffectKind::Irreversible).key(["order"]).scope("store");
    let refund =
        refund.run(|it: Value, _| if it["order"] == 13 { Err("reset".into()) } else { Ok(it) });
    let builder = Supervisor::builder().config(Config::default()).store(desk.store());
    let supervisor = builder.tool(refund).build().unwrap();
    let refund =
        |run: &str, order: u32| supervisor.run(run).open()?.call("refund", json!({"order": order}));
    let key_of = |run: &str| {
        let row: Value =
            serde_json::from_str(&desk.expect(&format!("keys list {run} --json"), 0, &[])).unwrap();
        row["key"].as_str().unwrap().to_owned()
    };

    refund("a", 1).unwrap();
    let key = key_of("a");
    desk.expect("keys list a", 0, &[&key, "effect 1", r#"refund {"order":1}"#]);
    desk.expect(&format!("keys release {} --why bounced", key.to_uppercase()), 0, &["is released"]);
    desk.expect(&format!("keys release {key}"), 2, &["no run holds it"]);
    desk.expect("keys list a", 0, &["holds no key"]);
    assert_eq!(refund("b", 1).unwrap().source, Source::Tool);

    refund("c", 13).unwrap_err();
    desk.expect(&format!("keys release {}", key_of("c")), 2, &["review c:1 waits for a person"]);
    desk.expect("keys release O-1", 2, &["32 hexadecimal digits"]);
    desk.expect("keys list nobody", 2, &["there is no run"]);
}

#[test]
fn the_pages_commands_print_what_it_shows() {
    let desk = Desk::new();
    let refund = Tool::new("refund").effect(EffectKind::Irreversible).key(["order"]).scope("store");
    let refund = refund.normalize([Normalize::Case, Normalize::Punctuation]);
    let builder = Supervisor::builder().config(Config::default()).store(desk.store());
    let supervisor = builder.tool(refund.run(|it: Value, _| Ok(it))).build().unwrap();
    let arguments = Json::from_text(r#"{"order":"O-1","amount":40}"#).unwrap();
    supervisor.run("chat-1").open().unwrap().call("refund", arguments).unwrap();

    let page = include_str!("../../../../docs/concepts/keys.md");
    let block = page.split("```").find_map(|it| it.strip_prefix("console\n")).unwrap();
    let examples = Vec::from_iter(block.split("$ leeway ").skip(1));
    assert_eq!(examples.len(), 2);
    for example in examples {
        let (line, shown) = example.split_once('\n').unwrap();
        assert_eq!(desk.expect(line, 0, &[]), shown);
    }
}
