//! `leeway review`.

use serde_json::Value;

use crate::{Desk, sum};

#[test]
fn each_decision_reaches_the_agent_and_the_ledger_says_who_and_why() {
    let desk = Desk::new();
    let run = desk.open("r");
    let pay = || {
        [501, 502, 503, 504]
            .map(|it| run.call("pay", sum(it)).map_or_else(|it| it.to_string(), |it| it.text()))
    };
    pay();
    let listed = [
        "r:1  `pay` needs approval",
        r#"pay {"sum":501}"#,
        "Pay 501?",
        "approve|edit|reject|respond r:1",
        "4 open reviews",
    ];
    desk.expect("review list", 0, &listed);
    desk.expect("review approve r:1 --why due", 0, &["r:1: approved"]);
    desk.expect(r#"review edit r:2 --args {"sum":"two"}"#, 2, &["is not of type \"number\""]);
    desk.expect(r#"review edit r:2 --args {"sum":2}"#, 0, &[]);
    desk.expect("review reject r:3 -m overdrawn --by bob", 0, &[]);
    desk.expect("review approve r:3", 2, &["already decided by bob"]);
    let last: Value =
        serde_json::from_str(&desk.expect("review list --json --run r", 0, &[])).unwrap();
    assert_eq!(last["id"], "r:4");
    desk.expect("review respond r:4 -m cash", 0, &[]);

    for (said, ending) in pay().iter().zip([r#"{"sum":501}"#, r#"{"sum":2}"#, "overdrawn", "cash"])
    {
        assert!(said.ends_with(ending), "{said}");
    }
    desk.expect("show r", 0, &["review 1, by ann: approved (due)", "review 3, by bob: rejected"]);
}

#[test]
fn unknown_and_diverged_calls_are_resolved_and_the_run_goes_on() {
    let desk = Desk::new();
    let first = desk.open("r");
    first.call("pay", sum(13)).unwrap_err();
    desk.expect("review list", 0, &["is unknown (reset)", "key", "resolve r:1 --happened"]);
    desk.expect("review resolve r:1 --new", 2, &["whether an effect happened"]);
    desk.expect("review resolve r:1 --did-not-happen", 0, &[]);
    assert_eq!(first.call("pay", sum(13)).unwrap_err().code(), "tool_failed");
    desk.expect("review resolve r:2 --happened paid", 2, &["not JSON"]);
    desk.expect(r#"review resolve r:2 --happened "paid""#, 0, &[]);
    drop(first);

    let run = desk.open("r");
    let pay = || [14, 15].map(|it| run.call("pay", sum(it)).ok().map(|it| it.text()));
    assert_eq!(pay(), [None, None]);
    desk.expect("review list", 0, &[r#"pay {"sum":14}"#, r#"pay {"sum":13} is effect 1"#]);
    desk.expect("review resolve r:3 --same 1", 0, &[]);
    desk.expect("review resolve r:4 --new", 0, &[]);
    assert_eq!(pay(), [Some("paid".into()), Some(sum(15).to_string())]);
    desk.expect("review approve r:9", 2, &["there is no review r:9"]);
    desk.expect("review approve r", 2, &["RUN:NUMBER"]);
}

#[test]
fn an_id_in_a_command_to_paste_is_quoted() {
    let desk = Desk::new();
    desk.open("it's $(x)").call("pay", sum(13)).unwrap_err();
    desk.expect("review list", 0, &[r"resolve 'it'\''s $(x):1' --happened"]);
}
