//! Conditions in CEL, and the exact numbers that they compare and add up.

use leeway::config::Config;
use leeway::policy::{Limit, Rehearsal, Rule, TrialVerdict};
use leeway::{Arguments, Json, Labels};
use leeway_core::shared::Amount;
use serde_json::json;

use crate::{call_in, project};

/// The input is a line of arguments, and then a condition.
pub(crate) fn judge(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (arguments, condition) = text.split_once('\n').unwrap_or((&text, ""));
    let Ok(arguments) = Arguments::from_text(arguments) else { return false };
    let project = project();
    let call = call_in(project.path(), "pay", arguments);
    let labels = Labels::from([("tenant".into(), "acme".into())]);
    let trial = |config| {
        let mut rehearsal = Rehearsal::<()>::new(config, None).ok()?;
        rehearsal.learn("pay", None, Some(&schema())).ok()?;
        rehearsal.try_call(&call, &labels).ok()
    };
    let denies = |condition: &str| {
        let mut config = Config::default();
        config.rules.push(Rule::deny("rule", "pay").ok()?.when(condition).ok()?);
        Some(trial(config)?.verdict == TrialVerdict::Deny)
    };

    // Rules fail closed, so no call gets past both a condition and its opposite.
    let is_denied = denies(condition);
    if is_denied == Some(false) {
        assert_ne!(denies(&format!("!({condition}\n)")), Some(false));
    }
    let [a, b] = ["a", "b"].map(|name| call.arguments.json().member(name));
    if let Some((a, b)) = a.zip(b)
        && let Some(order) = a.compare(&b)
    {
        let truth = ["<", "==", ">"][(order as i8 + 1) as usize];
        assert_ne!(denies(&format!("args.a {truth} args.b")), Some(false));
        if let (Ok(a), Ok(b)) = (a.text().parse::<Amount>(), b.text().parse::<Amount>()) {
            assert_eq!(a.cmp(&b), order);
            assert_eq!(a.to_string().parse().as_ref(), Ok(&a));
            let mut config = Config::default();
            config.limits.push(Limit::sum("sum", "pay", "args.a + args.b", "1").expect("a limit"));
            for spend in trial(config).map(|it| it.spends).unwrap_or_default() {
                assert_eq!(spend.amount, a.plus(&b).to_string());
            }
        }
    }
    is_denied.is_some()
}

/// It has each kind of value that a tool takes in another form than the one that was written.
fn schema() -> Json {
    Json::from(json!({"type": "object", "properties": {
        "count": {"type": "integer", "default": 1},
        "amount": {"type": "number"},
        "urgent": {"type": "boolean"},
        "due": {"type": "string", "format": "date-time"},
        "id": {"type": "string", "format": "uuid"},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true},
        "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    }}))
}
