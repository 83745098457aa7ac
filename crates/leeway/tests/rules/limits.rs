//! What a call would spend of a limit.

use std::time::Duration;

use leeway::policy::{Approvers, Limit, TrialVerdict};
use leeway::{Normalize, Supervisor};

use crate::shop::{builder, shop, trial, verdict};

fn daily(tool: &str) -> Limit {
    let limit = Limit::sum("daily", tool, "args.amount", "100.10").unwrap();
    limit.per("args.customer").unwrap().window(Duration::from_secs(86_400))
}

fn with(limit: Limit) -> Supervisor {
    builder("").limit(limit).build().unwrap()
}

fn whose(shop: &Supervisor, customer: &str) -> String {
    let arguments = format!(r#"{{"amount": 1, "customer": {customer}}}"#);
    trial(shop, "look", &arguments).spends.remove(0).per.unwrap()
}

#[test]
fn an_amount_keeps_every_digit() {
    let shop = with(daily("refund"));
    for (amount, spent, expected) in [
        ("100.1", "100.1", TrialVerdict::Allow),
        (r#""100.100""#, "100.1", TrialVerdict::Allow),
        ("0", "0", TrialVerdict::Allow),
        ("100.10000000000000000001", "100.10000000000000000001", TrialVerdict::Deny),
        ("18446744073709551617", "18446744073709551617", TrialVerdict::Deny),
    ] {
        let trial = trial(&shop, "refund", &format!(r#"{{"amount": {amount}, "customer": 7}}"#));
        assert_eq!((trial.spends[0].amount.as_str(), trial.verdict), (spent, expected));
    }
}

#[test]
fn a_sum_may_be_worked_out_and_counts_a_default() {
    let sum = "args.amount * (has(args.count) ? args.count : 1)";
    let shop = with(Limit::sum("total", "refund", sum, "9").unwrap());
    assert_eq!(trial(&shop, "refund", r#"{"amount": 0.1}"#).spends[0].amount, "0.3");
}

#[test]
fn a_call_whose_amount_or_owner_is_in_doubt_does_not_pass() {
    let denies = with(daily("look"));
    let asks = with(daily("look").ask(Approvers::anybody()));
    let observes = with(daily("look").observe_only(true));
    for (arguments, why) in [
        (r#"{"customer": 7}"#, "`sum` cannot be worked out, since `amount` is missing"),
        (r#"{"customer": 7, "amount": -1}"#, "the amount is negative"),
        (r#"{"customer": 7, "amount": "1"}"#, "it needs a number, and has a string"),
        (r#"{"customer": 7, "amount": true}"#, "it needs a number, and has a boolean"),
        (r#"{"customer": 7, "amount": 1e-99}"#, "a number needs more than 38 digits"),
        (r#"{"customer": 7, "amount": 900, "amount": 1}"#, "two different values"),
        (r#"{"amount": 1}"#, "`per` cannot be worked out, since `customer` is missing"),
        (r#"{"amount": 1, "customer": null}"#, "has null"),
        (r#"{"amount": 1, "customer": " "}"#, "it is empty"),
        (r#"{"amount": 1, "customer": []}"#, "it is empty"),
        (r#"{"amount": 1, "customer": {"id": 7}}"#, "has a map"),
    ] {
        let denied = trial(&denies, "look", arguments);
        assert_eq!(denied.verdict, TrialVerdict::Deny, "{arguments}");
        assert!(denied.matches[0].why.contains(why), "{denied:?}");
        assert_eq!(verdict(&asks, "look", arguments), TrialVerdict::Ask);
        assert_eq!(verdict(&observes, "look", arguments), TrialVerdict::Allow);
    }
}

#[test]
fn no_spelling_gets_a_total_of_its_own() {
    let shop = with(daily("look"));
    for seven in ["7", "7.0", "0.7e1", r#""7""#, r#"" 007 ""#, r#""7.00""#, r#""７""#, "[7]"] {
        assert_eq!(whose(&shop, seven), "7");
    }
    assert_eq!(whose(&shop, r#""Zoe\u0308@Example.com ""#), "zoë@example.com");
    assert_ne!(whose(&shop, "9007199254740993"), whose(&shop, "9007199254740992"));
    assert_ne!(whose(&shop, r#"["a", "b,c"]"#), whose(&shop, r#"["a,b", "c"]"#));

    let loose = with(daily("look").normalize([Normalize::Punctuation]));
    assert_eq!(whose(&loose, r##""#o-1""##), whose(&loose, r#""O1""#));
}

#[test]
fn calls_are_counted_for_each_label_where_a_condition_does_not_rule_them_out() {
    let shop = shop(
        r#"[[limits]]
        name = "outside"
        tool = ["mail", "look"]
        when = "!args.to.endsWith('@example.com')"
        per = "[labels.tenant, tool]"
        max = 20"#,
    );
    assert_eq!(trial(&shop, "mail", r#"{"to": "ann@example.com"}"#).spends, []);
    for arguments in [r#"{"to": "bob@elsewhere.org"}"#, "{}"] {
        let spend = trial(&shop, "mail", arguments).spends.remove(0);
        assert_eq!(
            [spend.amount, spend.max, spend.per.unwrap()],
            ["1", "20", r#"["acme","mail"]"#]
        );
    }
}

#[test]
fn a_maximum_is_read_as_it_is_written() {
    for (max, read) in
        [("0.3", "0.3"), ("1e3", "1000"), ("'0.1000000000000000001'", "0.1000000000000000001")]
    {
        let shop =
            shop(&format!("limits = [{{ name = 'l', tool = 'look', sum = '0', max = {max} }}]"));
        assert_eq!(trial(&shop, "look", "{}").spends[0].max, read);
    }
}
