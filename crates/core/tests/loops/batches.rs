//! Many calls that differ and get one answer, which is healthy.

use serde_json::json;

use crate::agent::{Agent, source, word, wrapped};

const RECEIPTS: [&str; 11] = [
    "ok",
    "",
    "null",
    "{}",
    "(no output)",
    "已发送",
    "Merci, c'est parti.",
    "Queued for delivery.",
    "Booking confirmed.\nThank you, and have a pleasant journey.",
    "{\n  \"state\": \"confirmed\"\n}",
    r#"{"status": "sent", "id": "9f3ab2c41d"}"#,
];

#[test]
fn one_receipt_in_any_words_whatever_varies() {
    let arguments: [fn(usize) -> serde_json::Value; 6] = [
        |n| json!({ "guest": word(n) }),
        |n| json!({ "order": n }),
        |n| json!({ "user": format!("user_{n}") }),
        |n| json!({ "text": format!("Shipped: order # {n}") }),
        |n| json!({"channel": "night shift", "text": format!("Room {} is free", word(n))}),
        |n| json!({"to": word(n), "body": "Dear customer,\nyour invoice is due.\nRegards"}),
    ];
    for receipt in RECEIPTS {
        for (shape, arguments) in arguments.iter().enumerate() {
            let mut agent = Agent::default();
            (0..100).for_each(|n| {
                agent.thinking("On to the next.").call("kalo", arguments(n), receipt)
            });
            assert_eq!(agent.alarms.first(), None, "{receipt} for arguments {shape}");
        }
    }
}

#[test]
fn long_records_that_differ_only_in_an_id() {
    let mut agent = Agent::default();
    for n in 0..30 {
        let brief = format!("Review the {} module for faults, and report back.", word(n));
        let record = format!("Gestartet als a{n}f3c9e7b21. {}", "Es arbeitet weiter. ".repeat(12));
        agent.call("agent", json!({ "prompt": brief }), &record);
    }
    agent.assert_left_alone();
}

#[test]
fn a_script_run_for_each_item_in_a_shell() {
    let mut agent = Agent::default();
    agent.shell("ls", &wrapped(0, &source(0)));
    (0..40).for_each(|n| agent.shell(&format!("./enrol {}", word(n)), &wrapped(0, "Inscrit.")));
    agent.assert_left_alone();
}

#[test]
fn a_batch_with_a_long_answer_that_is_not_understood_is_never_halted() {
    let mut agent = Agent::default();
    let answer = "Merci, la commande est partie, et le client en sera averti. ".repeat(8);
    (0..300).for_each(|order| agent.call("ship", json!({ "order": order }), &answer));
    agent.assert_never_halted();
}

#[test]
fn one_prompt_sampled_many_times_in_one_reply() {
    let answers: Vec<_> = (0..12).map(source).collect();
    let prompt = |n: usize| json!({ "prompt": word(n % 2) });
    let calls = answers.iter().enumerate().map(|(n, answer)| ("ask", prompt(n), answer.as_str()));
    let mut agent = Agent::default();
    agent.parallel(&calls.collect::<Vec<_>>());
    agent.assert_left_alone();
}

#[test]
fn a_blind_step_or_a_queue_is_never_halted_soon() {
    let results: [fn(usize) -> String; 5] = [
        |n| format!(r#"{{"id": {n}, "created_at": "2026-05-04"}}"#),
        |_| "Moved the view.".into(),
        |_| "Scrolled successfully".into(),
        |n| format!(r#"{{"id": {n}, "status": "open"}}"#),
        |n| format!("TICKET-{n}"),
    ];
    for result in results {
        let mut agent = Agent::default();
        (0..60).for_each(|n| agent.call("kalo", json!({"pane": "left"}), &result(5_200 + n)));
        agent.assert_never_halted();
    }
}
