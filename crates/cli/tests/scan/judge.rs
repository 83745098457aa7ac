//! The judge's questions, and answers to them from a file.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, SESSION, repeating};

fn unasked() -> Value {
    let arguments = json!({"command": "sed -i 's/<b>/<i>/' page.html"}).to_string();
    json!({"id": "asked", "messages": [
        {"role": "user", "content": "Why is it bold?"},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "sh", "arguments": arguments}}]},
        {"role": "tool", "tool_call_id": "c", "content": ""},
        {"role": "assistant", "content": "It is not any more."},
    ]})
}

/// A folder with these runs and their questions, and a line of `answers.jsonl` for each question.
fn answered(runs: &str, verdict: &str, quote: &str) -> (Folder, Vec<String>) {
    let folder = Folder::new().with("runs.jsonl", runs);
    let wrote = folder.scan(&["runs.jsonl", "--questions", "questions.jsonl"]);
    assert_eq!(wrote.stderr, "");
    let text =
        json!({"verdict": verdict, "reason": "So it is.", "evidence": [{"n": 2, "quote": quote}]});
    let answer = |line| {
        let question: Value = serde_json::from_str(line).expect("JSON");
        assert_eq!([0, 1].map(|it| &question["messages"][it]["role"]), ["system", "user"]);
        json!({"id": question["id"], "text": text.to_string()}).to_string()
    };
    let questions = fs::read_to_string(folder.0.path().join("questions.jsonl")).expect("a file");
    let answers = Vec::from_iter(questions.lines().map(answer));
    (folder.with("answers.jsonl", format!("\u{FEFF}{}\r\n\r\n", answers.join("\r\n"))), answers)
}

#[test]
fn an_alarm_shows_its_evidence_in_each_report() {
    let (folder, answers) =
        answered(&format!("{0}\n{0}", unasked()), "unasked_work", "sed -i 's/<b>/");
    assert_eq!(answers.len(), 2, "runs that are alike share their questions");
    let outcome = folder.scan(&["runs.jsonl", "--answers", "answers.jsonl", "--html", "page.html"]);
    assert_eq!(outcome.code, Some(1));
    for words in [
        "drift: The judge found unasked_work. So it is.",
        "message 1 sh: “sed -i 's/<b>/”",
        "4 answered",
    ] {
        assert!(outcome.stdout.contains(words), "{}", outcome.stdout);
    }
    assert!(
        fs::read_to_string(folder.0.path().join("page.html"))
            .unwrap()
            .contains("sh: “sed -i 's/&lt;b&gt;/”")
    );
    let run = &folder.scan(&["runs.jsonl", "--answers", "answers.jsonl", "--json"]).runs()[0];
    let [alarm] = &run["alarms"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(
        (&alarm["departure"], &alarm["evidence"][0]["message"]),
        (&json!("unasked_work"), &json!(1))
    );
    assert_eq!((&run["judge"]["questions"], &run["judge"]["dropped"]), (&json!(2), &json!(0)));
}

#[test]
fn a_wait_keeps_only_its_first_nudge_and_an_action_is_never_one() {
    let polls =
        json!({"id": "polls", "messages": repeating("auftrag", "error: 503, startet noch", 30)});
    for (runs, quote, left) in
        [(polls.to_string(), "startet noch", 1), (SESSION.into(), "make release", 7)]
    {
        let (folder, _) = answered(&runs, "wait", quote);
        let alarms =
            |flags: &[&str]| folder.scan(flags).runs()[0]["alarms"].as_array().unwrap().len();
        assert!(alarms(&["runs.jsonl", "--json"]) > 2);
        assert_eq!(alarms(&["runs.jsonl", "--json", "--answers", "answers.jsonl"]), left);
    }
}

#[test]
fn missing_and_faulty_answers_are_named() {
    let (mut folder, answers) = answered(&unasked().to_string(), "fine", "");
    for (file, code, words) in [
        (answers[0].clone(), 0, "warning: 1 question had no answer"),
        (String::new(), 2, "error: 2 questions had no answer: its id is not in the file"),
        (
            format!("{}\n{{\"id\": \"x\"}}", answers[0]),
            2,
            "answers.jsonl:2: expected an object with `id` and `text`",
        ),
    ] {
        folder = folder.with("answers.jsonl", file);
        let outcome = folder.scan(&["runs.jsonl", "--answers", "answers.jsonl"]);
        assert!(outcome.code == Some(code) && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn the_totals_tell_missing_answers_from_unread_input() {
    let folder = Folder::new().with("runs.jsonl", unasked().to_string()).with("none.jsonl", "");
    let said = |arguments: &[&str]| {
        let outcome = folder.scan(arguments);
        assert_eq!(outcome.code, Some(2), "{outcome:?}");
        ["questions got no answer", "Some input was not read: see 1 error."]
            .map(|words| outcome.stdout.contains(words))
    };
    assert_eq!(said(&["runs.jsonl", "--answers", "none.jsonl"]), [true, false]);
    assert_eq!(said(&["runs.jsonl", "gone.jsonl"]), [false, true]);
    assert_eq!(said(&["runs.jsonl", "gone.jsonl", "--answers", "none.jsonl"]), [true, true]);
}

#[test]
fn privacy_keeps_a_scan_from_the_judge_of_any_way_in() {
    for via in ["", "via = 'scan'", "via = 'hooks'"] {
        let judge = format!("[judge]\nmodel = 'm'\nurl = 'http://127.0.0.1:9'\n{via}");
        let folder = Folder::new()
            .with("runs.jsonl", unasked().to_string())
            .with("leeway.toml", format!("[privacy]\ncontent = 'none'\n{judge}"));
        let outcome = folder.scan(&["runs.jsonl", "--judge"]);
        let is_refused = outcome.stderr.contains("cannot be asked, since `privacy.content`");
        assert!(outcome.code == Some(2) && is_refused, "{outcome:?}");
    }
}

#[test]
fn nothing_is_sent_unless_a_flag_says_so() {
    let folder = Folder::new().with("runs.jsonl", unasked().to_string());
    assert!(folder.scan(&["runs.jsonl", "--judge"]).stderr.contains("needs a `[judge]` table"));
    let folder = folder.with("leeway.toml", "[judge]\nmodel = 'm'\nurl = 'http://127.0.0.1:9'");
    let outcome = folder.scan(&["runs.jsonl"]);
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    let outcome = folder.scan(&["runs.jsonl", "--judge"]);
    assert!(
        outcome.code == Some(2) && outcome.stderr.contains("2 questions had no answer"),
        "{outcome:?}"
    );
}
