//! A supervisor with the tools `refund`, `mail` and `look`, and short ways to ask it.

use leeway::config::Config;
use leeway::policy::{Trial, TrialVerdict};
use leeway::{Arguments, Builder, Call, EffectKind, Json, Labels, Supervisor, Tool, ToolError};
use serde_json::json;

/// A tool with no schema, which returns its arguments.
pub fn echo(name: &str, kind: EffectKind) -> Tool {
    Tool::new(name).effect(kind).run(|arguments: Json, _| Ok::<_, ToolError>(arguments))
}

/// `refund` takes its amount as Pydantic describes a decimal.
pub fn with_tools(builder: Builder) -> Builder {
    let refund = json!({"type": "object", "properties": {
        "amount": {"anyOf": [{"type": "number"}, {"type": "string", "pattern": "^[0-9.]+$"}]},
        "customer": {"type": ["string", "integer", "null"]},
        "count": {"type": "integer", "default": 3},
    }});
    let mail = json!({"type": "object", "properties": {"to": {"type": "string"}}});
    builder
        .store("memory:")
        .tool(echo("refund", EffectKind::Irreversible).schema(refund))
        .tool(echo("mail", EffectKind::Irreversible).schema(mail))
        .tool(echo("look", EffectKind::ReadOnly))
}

pub fn builder(settings: &str) -> Builder {
    with_tools(Supervisor::builder().config(Config::parse(settings).unwrap()))
}

pub fn shop(settings: &str) -> Supervisor {
    builder(settings).build().unwrap()
}

/// Why these settings do not load.
pub fn refusal(settings: &str) -> String {
    match Config::parse(settings) {
        Ok(_) => builder(settings).build().expect_err(settings).to_string(),
        Err(why) => why,
    }
}

pub fn call(tool: &str, arguments: &str) -> Call {
    Call::new(tool, Arguments::from_text(arguments).unwrap())
}

pub fn trial(shop: &Supervisor, tool: &str, arguments: &str) -> Trial {
    let labels = Labels::from([("tenant".into(), "acme".into())]);
    shop.try_call(&call(tool, arguments), &labels).unwrap()
}

pub fn verdict(shop: &Supervisor, tool: &str, arguments: &str) -> TrialVerdict {
    trial(shop, tool, arguments).verdict
}
