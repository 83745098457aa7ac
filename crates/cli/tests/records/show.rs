//! `leeway show`, on ledgers that are written event by event.

use leeway::RunId;
use leeway::ledger::{Chain, Entry, Summary, Timestamp};
use leeway::store::{Batch, Location};
use serde_json::{Value, json};

use crate::Desk;

fn write(desk: &Desk, events: impl IntoIterator<Item = Value>) {
    let run: RunId = "r".parse().unwrap();
    let mut chain = Chain::new(&run);
    let entry = |event: Value| {
        let event = serde_json::from_str(&event.to_string()).unwrap();
        Entry { at: Timestamp(0), event }
    };
    let records = events.into_iter().map(|event| chain.seal(&entry(event))).collect();
    let batch = Batch { run, position: 0, epoch: None, records, summary: Summary::default() };
    desk.store().parse::<Location>().unwrap().open().unwrap().append_many(vec![batch]).unwrap();
}

fn started(effect: u32, tool: &str) -> Value {
    json!({"effect_started": {
        "effect": effect, "tool": tool, "kind": "irreversible", "arguments": {}, "idempotency_key": "k",
    }})
}

fn ended(effect: u32, outcome: &str, text: &str) -> Value {
    json!({"effect_ended": {"effect": effect, "outcome": {outcome: text}}})
}

#[test]
fn an_outcome_is_told_by_what_was_known_of_its_effect() {
    let desk = Desk::new();
    let asked = |review, effect| {
        let question = json!({"unknown_outcome": {
            "effect": effect, "tool": "pay", "arguments": {}, "idempotency_key": "k", "why": "lost",
        }});
        json!({"review_opened": {"review": review, "question": question}})
    };
    let ruling = json!({"decision": leeway::Decision::DidNotHappen, "by": "ann"});
    write(
        &desk,
        [
            [started(1, "mail"), ended(1, "done", "sent")],
            [started(2, "pay"), ended(2, "cut_off", "lost")],
            [started(3, "pay"), ended(3, "cut_off", "lost")],
            [asked(1, 2), asked(2, 3)],
            [json!({"review_decided": {"review": 2, "ruling": ruling}}), started(3, "pay")],
            [started(2, "pay"), ended(2, "not_applied", "busy")],
            [ended(3, "not_applied", "busy"), json!({"compensation_started": {"effect": 1}})],
        ]
        .concat(),
    );
    let story = [
        "unknown     effect 2, pay changed nothing",
        "failed      effect 3, pay changed nothing",
        "effect 1, mail is being undone",
    ];
    desk.expect("show r", 0, &story);
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_is_shown_in_less_memory_than_it_takes() {
    let desk = Desk::new();
    let result = "x".repeat(8 << 10);
    write(&desk, (1..=2500).flat_map(|n| [started(n, "pay"), ended(n, "done", &result)]));
    // The results take 20 MiB.
    let limited = format!("ulimit -d {} && exec \"$0\" \"$@\"", 16 << 10);
    for (more, last) in [(None, "effect 2500, pay returned"), (Some("--json"), r#""effect":2500"#)]
    {
        let output = std::process::Command::new("sh")
            .args(["-c", &limited, env!("CARGO_BIN_EXE_leeway"), "--store", &desk.store()])
            .args(["show", "r"].into_iter().chain(more))
            .current_dir(&desk.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(String::from_utf8(output.stdout).unwrap().contains(last));
    }
}
