//! Approval rules, templates and inferred kinds, and the slips that are caught in them.

use leeway::EffectKind::{Idempotent, Irreversible, ReadOnly};
use leeway::policy::Interrupt;
use leeway::{Inference, Json, Template, Tool, mustache_schema};
use serde_json::{Value, json};

use crate::world::{World, code, open, review, to};

#[test]
fn a_slip_in_a_setting_is_an_error_at_load_and_at_each_call() {
    let world = World::new();
    let pay = || world.pay().schema(json!({"properties": {"amount": {"type": "number"}}}));
    for (settings, complaint) in [
        ("interrupt_on.pai = true", "did you mean `pay`?"),
        ("interrupt_on.'send_*' = true", "there is no tool `send_*`"),
        ("emulate.tools = ['Pay']", "did you mean `pay`?"),
        ("emulate = { tools = 'effect:read_only', fixtures.pay = 1 }", "would really run"),
        ("tools.pai.effect = 'irreversible'", "did you mean `pay`?"),
        ("tools.pay.key = ['amonut']", "did you mean `amount`?"),
        ("interrupt_on.pay.when = 'amonut > 5'", "did you mean `amount`?"),
        ("interrupt_on.pay.description = '{{amonut}}'", "did you mean `amount`?"),
        ("interrupt_on.pay.allowed_decisions = []", "nobody could answer"),
        ("advice.pay = '{{#amount}}{{payee}}{{/amount}}'", "no argument `payee`"),
        ("emulate = { tools = 'pay', templates.pay = '{{amount.cents}}' }", "no argument `cents`"),
    ] {
        let error = world.configured(settings).tool(pay()).build().unwrap_err();
        assert!(error.to_string().contains(complaint), "{settings}: {error}");
        let late = open(world.configured(settings));
        let called = late.supervisor().register([pay()]).and_then(|()| late.call("pay", to("a")));
        assert_eq!(code(called), "invalid_setting");
    }
    assert!(world.effects().is_empty());
}

#[test]
fn a_condition_is_exact_and_asks_when_it_cannot_tell() {
    for (condition, arguments, asks) in [
        ("amount > 500", r#"{"amount": 500}"#, false),
        ("amount > 500", r#"{"amount": 500.00000000000000001}"#, true),
        ("amount > 500", r#"{"amount": "1"}"#, true),
        ("amount > 500", "{}", true),
        ("order.sum <= -1.5", r#"{"order": {"sum": -1}}"#, false),
        ("env == 'prod'", r#"{"env": "test"}"#, false),
        ("force != false", r#"{"force": true}"#, true),
        ("path matches '/etc/*'", r#"{"path": "/ETC/hosts"}"#, true),
        ("path matches '/etc/*'", r#"{"path": "/tmp/a"}"#, false),
    ] {
        let (world, rule) = (World::new(), Interrupt::always().when(condition).unwrap());
        let run =
            open(world.builder().store("memory:").tool(world.pay()).interrupt_on("pay", rule));
        assert_eq!(
            run.call("pay", Json::from_text(arguments).unwrap()).is_err(),
            asks,
            "{condition}: {arguments}"
        );
    }
    assert_eq!(code(Interrupt::always().when("amount > 5 and x < 2")), "invalid_setting");
}

#[test]
fn the_most_specific_rule_counts_and_a_callable_that_fails_runs_nothing() {
    let world = World::new();
    let settings = "interrupt_on = { 'effect:write' = true, 'draft_*' = false, draft_law = true }";
    let described = Interrupt::always().describe_with(|call| Ok(format!("{}?", call.tool)));
    let builder = (world.configured(settings).interrupt_on("effect:irreversible", described))
        .interrupt_on("risky", Interrupt::always().when_with(|_| Err("no rates".into())))
        .tool(world.pay())
        .tool(world.tool("look", ReadOnly));
    let writes = ["put", "draft_note", "draft_law", "risky"];
    let run = open(writes.iter().fold(builder, |it, name| it.tool(world.tool(name, Idempotent))));
    let outcomes = writes.map(|tool| run.call(tool, to("a")).err().map(|it| it.code()));
    assert_eq!(outcomes, [Some("needs_review"), None, Some("needs_review"), Some("policy_failed")]);
    run.call("look", to("a")).unwrap();
    assert_eq!(
        review(run.call("pay", to("a"))).approval().unwrap().description.as_deref(),
        Some("pay?")
    );
}

#[test]
fn a_template_renders_every_digit_and_escapes_no_html() {
    let values = r#"{"sum": 100000000000000000001, "to": {"name": "A & <B>"}, "tags": ["x", "y"], "memo": "{{sum}}"}"#;
    let template =
        "{{sum}} {{to.name}} {{#tags}}[{{.}}]{{/tags}}{{^due}} now{{/due}}{{! note }} {{memo}}";
    let text = template.parse::<Template>().unwrap().render(&Json::from_text(values).unwrap());
    assert_eq!(text, "100000000000000000001 A & <B> [x][y] now {{sum}}");
    for broken in ["{{#a}}", "{{/a}}", "{{a", "{{> file}}"] {
        assert_eq!(code(broken.parse::<Template>()), "invalid_setting", "{broken}");
    }
}

#[test]
fn a_name_with_parts_is_an_object_in_either_order() {
    let x = json!({"type": "object", "properties": {"y": {"type": "string"}}});
    for template in ["{{x.y}} {{x}}", "{{x}} {{x.y}}", "{{#x}}{{y}}{{/x}}"] {
        assert_eq!(mustache_schema(template).unwrap()["properties"], json!({"x": x}), "{template}");
    }
}

#[test]
fn kinds_are_inferred_from_metadata_each_with_its_reason() {
    let keyed = json!({"parameters": [{"in": "header", "name": "Idempotency-Key"}]});
    let mcp = |hints| Inference::from_mcp_annotations(&hints);
    for (inference, kind, reason) in [
        (Inference::from_http_method("get"), ReadOnly, "GET is safe"),
        (Inference::from_http_method("DELETE"), Idempotent, "DELETE is idempotent"),
        (Inference::from_http_method("PATCH"), Irreversible, "neither"),
        (Inference::from_openapi("post", &keyed), Idempotent, "Idempotency-Key"),
        (
            Inference::from_openapi("get", &json!({"x-openai-isConsequential": true})),
            Irreversible,
            "consequential",
        ),
        (mcp(json!({"readOnlyHint": true})), ReadOnly, "readOnlyHint"),
        (
            mcp(json!({"readOnlyHint": true, "destructiveHint": true})),
            Irreversible,
            "destructiveHint",
        ),
        (mcp(json!({"readOnlyHint": "true"})), Irreversible, "neither"),
        (mcp(Value::Null), Irreversible, "neither"),
    ] {
        assert!(inference.kind == kind && inference.reason.contains(reason), "{inference:?}");
    }
}

#[test]
fn a_declaration_beats_an_inference_and_a_name_counts_for_nothing() {
    let (world, tool) = (World::new(), |name| Tool::new(name).run(|_: Value, _| Ok(())));
    let safe = |name| tool(name).inferred(Inference::from_http_method("GET"));
    let builder = world.configured("tools.unsubscribe.effect = 'irreversible'");
    let run = open(builder.tool(safe("fetch")).tool(safe("unsubscribe")).tool(tool("get_status")));
    ["fetch", "unsubscribe", "get_status"]
        .iter()
        .for_each(|it| drop(run.call(it, to("a")).unwrap()));
    let journalled: Vec<_> = run.effects().unwrap().into_iter().map(|it| it.intent.tool).collect();
    assert_eq!(journalled, ["unsubscribe", "get_status"]);
}
