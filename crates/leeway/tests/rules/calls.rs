//! What becomes of a call that rules match.

use leeway::ledger::Event;
use leeway::policy::{Approvers, Rule, TrialVerdict};
use leeway::reviews::{Action, DecisionType};
use leeway::rules::RuleMatch;
use leeway::{Begin, Decision, EffectKind, Labels, Outcome, Refusal, Review, Run, Wait};

use crate::shop::{builder, call, echo, shop, trial, verdict};

const RULES: &str = r#"
    roles.finance = ["ann", "bob"]

    [[rules]]
    name = "large"
    tool = "refund"
    when = "args.amount > 500"
    then = "ask"
    description = "Refund {{amount}}?"

    [[rules]]
    name = "huge"
    tool = "refund"
    when = "args.amount > 5000"
    then = "deny"
    why = "Tell the customer to write to us."

    [[rules]]
    name = "trial-tenants"
    tool = "effect:write"
    when = "labels.?plan.orValue('') == 'trial'"
    then = "deny"
"#;

fn refund(run: &Run, amount: u32) -> Begin {
    run.begin(&call("refund", &format!(r#"{{"amount": {amount}}}"#))).unwrap()
}

fn assert_runs(begin: Begin) {
    let Begin::Run(permit) = begin else { panic!("{begin:?}") };
    permit.finish(Outcome::Done("done".into())).unwrap();
}

fn review(begin: Begin) -> Review {
    let Begin::Wait(Wait::Review(review)) = begin else { panic!("{begin:?}") };
    *review
}

fn denial(begin: Begin) -> String {
    let Begin::Refused(refusal @ Refusal::Denied { .. }) = begin else { panic!("{begin:?}") };
    assert_eq!(refusal.code(), "denied");
    refusal.to_string()
}

fn recorded(run: &Run) -> Vec<RuleMatch> {
    let history = run.supervisor().history(run.id()).unwrap().into_iter();
    let matches = history.filter_map(|entry| match entry.event {
        Event::RuleMatched(found) => Some(found),
        _ => None,
    });
    matches.collect()
}

#[test]
fn a_denial_beats_an_ask_tells_the_model_why_and_is_in_the_ledger() {
    let shop = shop(RULES);
    let run = shop.run("r").open().unwrap();
    assert_eq!(
        denial(refund(&run, 9000)),
        "`refund` was not run, since `huge` denies it: Tell the customer to write to us."
    );
    assert_runs(refund(&run, 500));
    assert_eq!(shop.reviews().unwrap(), []);
    let [found] = &recorded(&run)[..] else { panic!() };
    assert_eq!((found.rule.as_str(), found.observed), ("huge", false));
}

#[test]
fn a_rule_reads_the_runs_labels() {
    let run = shop(RULES).run("r").labels([("plan", "trial")]).open().unwrap();
    assert!(denial(refund(&run, 1)).contains("`trial-tenants`"));
    assert_runs(run.begin(&call("look", "{}")).unwrap());
}

#[test]
fn a_call_waits_for_its_approval_and_an_edit_is_judged_again() {
    let shop = shop(RULES);
    let run = shop.run("r").open().unwrap();
    let asked = review(refund(&run, 600));
    assert!(asked.approval().unwrap().description.as_ref().unwrap().contains("Refund 600?"));
    shop.decide(&asked.id, Decision::Approve.by("ann")).unwrap();
    assert_runs(refund(&run, 600));

    let asked = review(refund(&run, 700));
    let action = Action { name: "refund".into(), args: call("", r#"{"amount": 60000}"#).arguments };
    shop.decide(&asked.id, Decision::Edit { action }.by("ann")).unwrap();
    assert!(denial(refund(&run, 700)).contains("`huge`"));
}

#[test]
fn the_terms_of_every_ask_reach_the_review_and_must_all_be_met() {
    let shop = shop(
        r#"roles = { finance = ["ann", "bob"], legal = ["cy"], heads = ["di"] }
        [[rules]]
        name = "two"
        tool = "refund"
        then = "ask"
        role = "finance"
        people = 2
        expires_secs = 3600
        on_expiry = "escalate"
        escalate_to = "heads"
        [[limits]]
        name = "small"
        tool = "refund"
        sum = "args.amount"
        max = 5
        then = "ask"
        role = "legal"
        "#,
    );
    let run = shop.run("r").open().unwrap();
    let asked = review(refund(&run, 6));
    assert!(shop.decide(&asked.id, Decision::Approve.by("di")).is_err());
    for person in ["ann", "cy", "bob"] {
        assert_eq!(review(refund(&run, 6)).id, asked.id);
        shop.decide(&asked.id, Decision::Approve.by(person)).unwrap();
    }
    assert_runs(refund(&run, 6));
}

#[test]
fn a_condition_sees_a_redacted_argument_and_no_words_repeat_it() {
    let shop = shop(
        r#"tools.mail.redact = ["to"]
        [[rules]]
        name = "outside"
        tool = "mail"
        when = "args.to.endsWith('.org')"
        then = "deny"
        description = "{{to}} is outside."
        "#,
    );
    let run = shop.run("r").open().unwrap();
    assert_runs(run.begin(&call("mail", r#"{"to": "ann@example.com"}"#)).unwrap());
    let why = denial(run.begin(&call("mail", r#"{"to": "secret@example.org"}"#)).unwrap());
    assert!(why.ends_with("is outside.") && !why.contains("secret"), "{why}");
    assert!(!format!("{:?}", shop.history(run.id()).unwrap()).contains("secret"));
}

#[test]
fn what_is_only_observed_is_recorded_and_runs() {
    let run = shop(&format!("observe_only = true\n{RULES}")).run("r").open().unwrap();
    assert_runs(refund(&run, 9000));
    let found = recorded(&run).into_iter().map(|it| (it.rule, it.observed));
    assert_eq!(Vec::from_iter(found), [("large".into(), true), ("huge".into(), true)]);
}

#[test]
fn a_rules_own_observe_only_wins_and_interrupt_on_always_asks() {
    let deny = |name, tool| Rule::deny(name, tool).unwrap();
    let observing = builder("interrupt_on.mail = true").observe_only(true);
    let shop = observing.rule(deny("a", "refund").observe_only(false)).rule(deny("b", "look"));
    let shop = shop.build().unwrap();
    let verdicts = ["refund", "mail", "look"].map(|tool| verdict(&shop, tool, "{}"));
    assert_eq!(verdicts, [TrialVerdict::Deny, TrialVerdict::Ask, TrialVerdict::Allow]);

    let shop = builder("").rule(deny("a", "refund").observe_only(true)).build().unwrap();
    assert_eq!(verdict(&shop, "refund", "{}"), TrialVerdict::Allow);
}

#[test]
fn every_ask_that_matches_is_named_and_false_in_interrupt_on_lifts_none() {
    let second = Rule::ask("finance", "ref*", Approvers::role("finance")).unwrap();
    let names = |asks| {
        let shop =
            builder(RULES).interrupt_on("refund", asks).rule(second.clone()).build().unwrap();
        Vec::from_iter(
            trial(&shop, "refund", r#"{"amount": 600}"#).matches.into_iter().map(|it| it.rule),
        )
    };
    assert_eq!(names(true), ["interrupt_on", "large", "finance"]);
    assert_eq!(names(false), ["large", "finance"]);
}

#[test]
fn a_rule_with_no_words_names_the_arguments_and_not_the_condition() {
    let rule = Rule::deny("r", "mail").unwrap().when("args.to != 'hunter2'").unwrap();
    let shop = builder("").rule(rule).build().unwrap();
    let found = trial(&shop, "mail", r#"{"to": "x"}"#).matches.remove(0);
    assert_eq!(found.why, "the call meets its condition on `to`");
}

#[test]
fn adapters_and_hooks_are_told_what_is_guarded() {
    let shop = shop(RULES);
    let refund = |amount: u32| call("refund", &format!(r#"{{"amount": {amount}}}"#));
    let amounts = [1, 600, 9000];
    assert_eq!(amounts.map(|it| shop.needs_approval(&refund(it)).unwrap()), [false, true, false]);
    let guards_a_read = |settings: &str| {
        builder(settings).build().unwrap().guards(&call("look", "{}"), &Labels::new()).unwrap()
    };
    assert!(!guards_a_read(""));
    assert!(guards_a_read("rules = [{ name = 'r', tool = 'look', then = 'ask' }]"));
    assert!(guards_a_read("rules = [{ name = 'r', tool = 'look', then = 'deny' }]"));

    for (settings, is_guarded) in [
        ("rules = [{ name = 'r', tool = 'lo*', then = 'deny' }]", true),
        ("limits = [{ name = 'l', tool = 'look', max = 1 }]", true),
        ("tools.look.redact = ['query']", true),
        ("rules = [{ name = 'r', tool = '*', then = 'deny' }]", false),
        ("rules = [{ name = 'r', tool = 'look', then = 'deny', observe_only = true }]", false),
    ] {
        assert_eq!(
            builder(settings).build().unwrap().guards_by_name("look"),
            is_guarded,
            "{settings}"
        );
    }
}

#[test]
fn no_call_can_be_edited_into_one_whose_rule_allows_no_edit() {
    let terms = Approvers::anybody().allowed_decisions([DecisionType::Approve]);
    let shop = builder("").tool(echo("pay", EffectKind::Irreversible));
    let shop = shop.rule(Rule::ask("r", "pay", terms).unwrap()).build().unwrap();
    let is_editable = |name| shop.tool(name).unwrap().declaration().editable;
    assert_eq!(["pay", "mail"].map(is_editable), [false, true]);
}
