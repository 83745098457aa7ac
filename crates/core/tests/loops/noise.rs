//! What the detector learns from a run to be noise.

use leeway_core::loops::{Kind, Level};
use serde_json::json;

use crate::agent::{Agent, source, word};

#[test]
fn an_argument_that_varies_while_the_result_does_not_is_a_caption() {
    for (name, kind, within) in
        [("description", Kind::IdenticalCall, 4), ("Beschriftung", Kind::RewordedCall, 6)]
    {
        let mut agent = Agent::default();
        for n in 0..8 {
            let call = json!({"command": "go vet ./shop/...", name: format!("Try {}", word(n))});
            agent.call("shell", call, "example.test/shop (cached)");
        }
        agent.assert_caught(kind, within);
    }
}

#[test]
fn a_failing_call_is_refused_under_a_new_caption() {
    let call = |n| json!({"command": "make shop", "description": format!("Try {}", word(n))});
    let mut agent = Agent::default();
    (0..7).for_each(|n| agent.flagged().call("shell", call(n), "Nein."));
    let refusal = agent.detector.check("shell", &call(7).to_string());
    assert_eq!(refusal.map(|alarm| alarm.level), Some(Level::Block));
}

#[test]
fn the_description_of_a_write_is_no_caption() {
    let mut agent = Agent::default();
    for n in 0..30 {
        let ticket = json!({"project": "web shop", "description": format!("Mend {}", word(n))});
        agent.call("create_ticket", ticket, "Done.");
    }
    agent.assert_left_alone();
}

#[test]
fn a_footer_that_moves_on_every_result_is_no_news() {
    let footers: [fn(&str, usize) -> String; 4] = [
        |text, n| format!("{text}\nVerbraucht: {} von 200000", 913 * (n + 1)),
        |text, n| format!("Noch {} Schritte\n{text}", 90 - n),
        |text, n| format!("{} [Schritt {n}/90]", text.trim_end()),
        |text, n| json!({"text": text, "zug": n}).to_string(),
    ];
    for footer in footers {
        let mut agent = Agent::default();
        for n in 0..10 {
            let file = n.min(3);
            agent.call("read", json!({"path": word(file)}), &footer(&source(file), n));
        }
        agent.assert_caught(Kind::IdenticalCall, 7);
    }
}

#[test]
fn a_number_that_moves_for_one_call_alone_is_news() {
    let results: [fn(usize) -> String; 4] = [
        |n| format!("{n} von 90"),
        |n| format!("Building {n}/374"),
        |n| format!("{n}"),
        |n| format!("Updated {} rows so far", 40 * n),
    ];
    for result in results {
        let mut agent = Agent::default();
        agent.call("read", json!({"path": "a.py"}), &source(0));
        (1..80).for_each(|n| agent.shell("import status", &result(n)));
        agent.assert_left_alone();
    }
}

#[test]
fn the_rising_number_on_the_receipts_of_one_write_is_no_news() {
    let receipts: [fn(usize) -> String; 4] = [
        |n| format!("https://git.example/shop/issues/{}", 310 + n),
        |n| format!("Vorgang #{}", 310 + 3 * n),
        |n| format!("Vorgang {} angelegt", 310 + n),
        |n| format!(r#"{{"number": {}, "state": "open"}}"#, 310 + n),
    ];
    for receipt in receipts {
        let mut agent = Agent::default();
        (0..12)
            .for_each(|n| agent.call("create", json!({"title": "The link is dead"}), &receipt(n)));
        agent.assert_caught(Kind::RepeatedWrite, 5);
        agent.assert_stopped();
    }
}

#[test]
fn arguments_past_those_that_are_read_still_tell_calls_apart() {
    let mut agent = Agent::default();
    for n in 0..6 {
        let rows: Vec<_> =
            (0..3_000).map(|row| json!({"x": if row == 2_999 { n } else { 0 }})).collect();
        agent.call("load", json!({ "rows": rows }), "ok");
    }
    agent.assert_left_alone();
}
