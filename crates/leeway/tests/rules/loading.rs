//! Slips in rules, limits and roles are caught before any call.

use leeway::config::{Config, read_json};
use leeway::policy::{Approvers, Limit, Rule};
use leeway::{EffectKind, Supervisor, Tool};
use serde_json::json;

use crate::shop::{builder, echo, refusal, shop};

fn assert_refused(settings: &str, complaint: &str) {
    let why = refusal(settings);
    assert!(why.contains(complaint) && !why.contains("hunter2"), "{settings}: {why}");
}

#[test]
fn a_faulty_condition_is_refused_with_its_line_and_is_not_quoted() {
    let long = format!("args.customer in [{}]", "'hunter2',".repeat(2000));
    let nested = format!("{}true{}", "[".repeat(200), "]".repeat(200));
    let chain = format!("{}true", "true ? true : ".repeat(100));
    let busy = format!("{}true", "true || ".repeat(300));
    for (condition, complaint) in [
        ("args.customer = 'hunter2'", "it is not CEL, from column 15 on"),
        ("", "it is not CEL"),
        ("amount > 5", "no variable `amount`, only `args`, `tool`, `labels` and `command`"),
        ("[1].all(a, true) && a == 1", "no variable `a`"),
        ("args.customer.startswith('hunter2')", "no function `startswith`"),
        ("contains(args.customer, 'hunter2')", "no function `contains` that is called in this way"),
        ("args.customer.matches('(hunter2')", "a regular expression in it is not valid"),
        ("args.customer.matches(args.customer)", "in quotes"),
        ("args.amount + 1", "must be true or false"),
        ("'hunter2'", "must be true or false"),
        ("args.amount > 0.12345678901234567890", "too many digits"),
        (&long, "longer than 16384 bytes"),
        (&nested, "nests more than 32 deep"),
        (&chain, "nests more than 32 deep"),
        (&busy, "more than 512 names and operators"),
    ] {
        let rule =
            format!("[[rules]]\nname = 'r'\ntool = 'refund'\nwhen = {condition:?}\nthen = 'deny'");
        assert_refused(&rule, "line 4: `rules[0].when` is not valid: ");
        assert_refused(&rule, complaint);
    }
}

#[test]
fn a_rule_that_could_not_work_as_written_is_refused() {
    for (keys, complaint) in [
        ("tool = 'refund'", "`rules[0].then` must be set"),
        ("then = 'deny'", "it has no `tool`, `command` or `writes`"),
        ("tool = [], then = 'deny'", "would never apply"),
        ("tool = 'refund', then = 'deney'", "Did you mean `deny`?"),
        ("tool = 'refund', then = 'ask', peple = 2", "Did you mean `people`?"),
        ("tool = 'refnud', then = 'deny'", "no tool `refnud`; did you mean `refund`?"),
        ("tool = ['mail', 'pay_*'], then = 'deny'", "no tool `pay_*`"),
        (
            "tool = 'refund', then = 'deny', when = 'args.amuont > 1'",
            "did you mean `amount`? (in `r`)",
        ),
        ("tool = 'refund', then = 'deny', when = \"args['amount'].x > 1\"", "no argument `x`"),
        ("tool = 'refund', then = 'deny', when = 'args.?cont.hasValue()'", "no argument `cont`"),
        (
            "tool = 'effect:write', then = 'deny', when = 'has(args.amuont)'",
            "none of its tools has",
        ),
        ("tool = 'refund', then = 'ask', description = '{{amuont}}'", "no argument `amuont`"),
        ("tool = 'refund', then = 'deny', role = 'finance'", "need `then = \"ask\"`"),
        ("tool = 'refund', then = 'ask', role = 'finanse'", "did you mean `finance`?"),
        ("tool = 'refund', then = 'ask', role = 'finance', people = 3", "has only 2"),
        ("tool = 'refund', then = 'ask', role = 'nobody'", "has only 0"),
        ("tool = 'refund', then = 'ask', people = 0", "must be a whole number from 1"),
        ("tool = 'refund', then = 'ask', allowed_decisions = []", "nobody could answer"),
        ("tool = 'refund', then = 'ask', on_expiry = 'reject'", "needs `expires_secs`"),
        (
            "tool = 'refund', then = 'ask', expires_secs = 1, on_expiry = 'escalate'",
            "need each other",
        ),
        (
            "tool = 'refund', then = 'ask', expires_secs = 1, on_expiry = 'escalate', escalate_to = 'x'",
            "no role `x`",
        ),
    ] {
        let roles = "roles = { finance = ['ann', 'bob', 'Ann'], nobody = [] }";
        assert_refused(&format!("{roles}\nrules = [{{ name = 'r', {keys} }}]"), complaint);
    }
}

#[test]
fn so_is_a_limit() {
    for (keys, complaint) in [
        ("window_secs = 1", "`limits[0].max` must be set"),
        ("max = -1", "must be a number that is not negative"),
        ("max = 'hunter2'", "must be a number that is not negative"),
        ("max = inf", "must be a number that is not negative"),
        ("max = 1.5", "must be a whole number"),
        (
            "max = 0.1234567890123456789, sum = '1'",
            "must be a string if it has more than 15 digits",
        ),
        ("max = 1, window_secs = 0", "above zero"),
        ("max = 1, sum = 'amount'", "an argument is written `args.amount`"),
        ("max = 1, sum = 'args.amuont'", "did you mean `amount`?"),
        ("max = 1, per = 'args.custmer'", "did you mean `customer`?"),
        ("max = 1, normalize = ['space']", "needs `per`"),
        ("max = 1, people = 2", "need `then = \"ask\"`"),
        ("max = 1, then = 'ask', role = 'finance'", "no role `finance`"),
    ] {
        assert_refused(&format!("limits = [{{ name = 'l', tool = 'refund', {keys} }}]"), complaint);
    }
}

#[test]
fn names_are_plain_and_differ() {
    let rule = "rules = [{ name = 'n', tool = 'mail', then = 'deny' }]";
    let limit = "limits = [{ name = 'n', tool = 'mail', max = 1 }]";
    assert_refused(&format!("{rule}\n{limit}"), "two rules or limits are called `n`");
    assert_refused(&rule.replace("'n'", "' '"), "its `name` must be");
    assert_refused("roles.finance = ['']", "a name that is empty");
    let twice = builder(rule).limit(Limit::count("n", "mail", 1).unwrap()).build();
    assert!(twice.unwrap_err().to_string().contains("are called `n`"));
}

#[test]
fn a_rule_for_several_tools_may_read_an_argument_of_some() {
    shop("rules = [{ name = 'r', tool = 'effect:write', when = 'has(args.to)', then = 'deny' }]");
}

#[test]
fn a_rule_for_another_way_in_is_left_to_it() {
    shop("rules = [{ name = 'r', tool = 'deploy', then = 'ask', role = 'ops', via = 'mcp' }]");
}

#[test]
fn a_role_of_the_file_and_one_of_the_program_add_up() {
    let rule = Rule::ask("r", "refund", Approvers::role("finance").people(2)).unwrap();
    let with = |name| builder("roles.finance = ['ann']").rule(rule.clone()).role("finance", [name]);
    assert!(with("bob").build().is_ok());
    assert!(with("ann").build().is_err());
}

#[test]
fn a_tool_that_comes_later_is_checked_then() {
    let settings = "rules = [{ name = 'r', tool = 'pay', when = 'args.sum > 1', then = 'deny' }]";
    let builder = Supervisor::builder().config(Config::parse(settings).unwrap());
    let supervisor = builder.store("memory:").build().unwrap();
    let pay = Tool::new("pay").schema(json!({"type": "object", "properties": {"total": {}}}));
    assert!(supervisor.register([pay]).unwrap_err().to_string().contains("no argument `sum`"));
}

#[test]
fn a_misspelt_name_in_redact_is_refused() {
    let card = json!({"type": "object", "properties": {"number": {}}});
    let schema =
        json!({"type": "object", "properties": {"cards": {"type": "array", "items": card}}});
    let pay = echo("pay", EffectKind::Irreversible).schema(schema);
    assert!(shop("").register([pay.clone().redact(["cards.number"])]).is_ok());
    for (name, complaint) in [
        ("cards.numbr", "did you mean `number`? (in `redact`)"),
        ("cards.", "stray dot"),
        ("*", "no `*`"),
    ] {
        let why = shop("").register([pay.clone().redact([name])]).unwrap_err().to_string();
        assert!(why.contains(complaint), "{why}");
    }
}

#[test]
fn the_bindings_send_the_same_keys_as_json() {
    let limit =
        br#"{"name": "l", "tool": "refund", "sum": "args.amount", "max": 0.3, "per": null}"#;
    assert_eq!(read_json::<Limit>(limit).unwrap().name(), "l");
    let why = read_json::<Rule>(br#"{"name": "r", "tool": "a", "then": "ask", "people": -1}"#);
    assert!(why.unwrap_err().to_string().starts_with("`people` must be a whole number"));
}

#[test]
fn two_spellings_of_one_name_do_not_fill_a_role() {
    let rule = Rule::ask("two", "*", Approvers::role("desk").people(2)).unwrap();
    let builder = Supervisor::builder().config(Config::default()).store("memory:");
    let built = builder.role("desk", ["ann lee", "Ann  Lee"]).rule(rule).build();
    assert!(built.unwrap_err().to_string().contains("has only 1"));
}
