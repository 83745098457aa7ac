//! `leeway rules try` and `leeway rules replay`.

use leeway::config::Config;
use leeway::policy::Rule;
use leeway::{Arguments, Begin, Call, EffectKind, Outcome, Run, Supervisor, Tool};
use serde_json::{Value, json};

use crate::agents::transcript;
use crate::folder::Folder;

const PAGE: &str = include_str!("../../../../docs/concepts/rules.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```").filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
}

/// A folder with the settings that the page opens with.
fn shop() -> Folder {
    let mut folder = Folder::with(blocks("toml").next().unwrap());
    folder.variables.push(("TZ".into(), "UTC".into()));
    folder
}

/// A session of Claude Code, with a call for each time, tool and arguments.
fn session(id: &str, calls: &[(&str, &str, Value)]) -> String {
    let record = |(time, tool, arguments): &(&str, &str, Value)| {
        let call = json!({"type": "tool_use", "id": time, "name": tool, "input": arguments});
        let message = json!({"id": time, "role": "assistant", "content": [call]});
        let at = format!("2026-03-{time}:00:00Z");
        let record = json!({"type": "assistant", "sessionId": id, "uuid": time, "timestamp": at, "message": message});
        format!("{record}\n")
    };
    calls.iter().map(record).collect()
}

fn refund(time: &str, amount: u32) -> (&str, &str, Value) {
    (time, "refund", json!({"amount": amount, "customer": "c7"}))
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(text)).collect()
}

/// The amount and the verdict of each call with a match.
fn verdicts(text: &str) -> Value {
    json_lines(text).iter().map(|it| json!([it["arguments"]["amount"], it["verdict"]])).collect()
}

#[test]
fn the_pages_commands_print_what_it_shows_and_its_conditions_load() {
    let folder = shop();
    let calls = [refund("02T09", 9000), refund("02T15", 1500), refund("03T10", 1500)];
    folder.write("session.jsonl", &session("s", &calls));
    let examples = Vec::from_iter(blocks("console").flat_map(|it| it.split("$ leeway ").skip(1)));
    assert_eq!(examples.len(), 4);
    for example in examples {
        let (line, shown) = example.split_once('\n').unwrap();
        let mut parts = line.split('\'');
        let mut command = folder.command(parts.next().unwrap());
        command.args(parts.next()).args(parts.flat_map(str::split_whitespace));
        assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap(), shown);
    }
    let table = PAGE.lines().skip_while(|it| !it.starts_with("| Condition")).skip(2);
    let conditions = Vec::from_iter(table.map_while(|row| row.split('`').nth(1)));
    assert_eq!(conditions.len(), 6);
    for condition in conditions {
        Rule::deny("r", "t").unwrap().when(condition).expect(condition);
    }
}

#[test]
fn a_try_gives_json_and_makes_no_store() {
    let mut folder = shop();
    folder.variables.push(("LEEWAY_STORE".into(), "sqlite:///a.db".into()));
    let line = r#"rules try --json --tool refund --args {"customer":7,"amount":10000.01}"#;
    let [trial] = &json_lines(&folder.run(line, ""))[..] else { panic!() };
    assert_eq!(trial["verdict"], "deny");
    assert_eq!(trial["matches"][0]["rule"], "large-refunds");
    assert_eq!(trial["matches"][1]["rule"], "daily-refunds");
    let spend = json!({"limit": "daily-refunds", "per": "7", "amount": "10000.01", "max": "10000"});
    assert_eq!(trial["spends"], json!([spend]));
    assert!(!folder.path("a.db").exists());
}

#[test]
fn a_try_takes_the_tables_of_the_way_in_that_is_named() {
    let folder = Folder::with(
        "rules = [{ name = 'r', tool = 'effect:write', then = 'deny', via = 'hooks' }]",
    );
    for (flags, verdict) in [
        ("--tool Edit", "deny"),
        ("--tool Edit --via hooks", "deny"),
        ("--tool Read --via hooks", "allow: no rule or limit is for a tool called `Read`"),
        ("--tool Edit --via sdk", "allow"),
    ] {
        let said = folder.run(&format!("rules try {flags}"), "");
        assert!(said.starts_with(verdict), "{flags}: {said}");
    }
    let gateway =
        Folder::with("rules = [{ name = 'r', tool = 'pay', then = 'deny', via = 'gateway' }]");
    assert!(gateway.run("rules try --tool pay", "").starts_with("deny"));
}

#[test]
fn bad_input_is_named_and_exits_with_2() {
    let unsound = Folder::with("rules = [{ name = 'r', tool = 'a', then = 'ask', role = 'ops' }]");
    for (folder, line, complaint) in [
        (
            &shop(),
            "rules try --tool refund --args [1]",
            "in --args: arguments must be a JSON object",
        ),
        (&shop(), "rules try --tool refund --args {", "not valid JSON"),
        (&shop(), "rules try --tool refund --label plan", "NAME=VALUE"),
        (&shop(), "rules try --tool refund --label plan=", "has no value"),
        (&shop(), "rules replay gone.jsonl", "gone.jsonl"),
        (&shop(), "rules replay --store sqlite:///gone.db", "there is no store"),
        (&unsound, "rules try --tool a", "no role `ops`"),
    ] {
        let output = folder.command(line).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(complaint) && output.status.code() == Some(2), "{line}: {said}");
    }
}

#[test]
fn a_replay_takes_the_calls_of_all_logs_in_the_order_of_time_and_each_once() {
    let folder = shop();
    folder.write("a.jsonl", &session("a", &[refund("02T09", 4000), refund("02T11", 3000)]));
    folder.write("b.jsonl", &session("b", &[refund("02T10", 4500), refund("02T12", 1500)]));
    folder.write("resumed.jsonl", &session("c", &[refund("02T09", 4000), refund("02T13", 1)]));
    let said = folder.run("rules replay --json a.jsonl b.jsonl resumed.jsonl", "");
    assert_eq!(verdicts(&said), json!([[3000, "deny"], [1, "deny"]]));
    let first = &json_lines(&said)[0];
    assert_eq!(json!([first["run"], first["file"], first["line"]]), json!(["a", "a.jsonl", 2]));
}

#[test]
fn a_replay_says_what_it_could_not_know_and_keeps_a_logs_text_plain() {
    let folder =
        Folder::with("limits = [{ name = 'few', tool = '*', max = 1, observe_only = true }]");
    let mut chat = transcript(3, "ok");
    chat["messages"][1]["tool_calls"][0]["function"]["arguments"] = "{\"cut".into();
    chat["messages"][5]["tool_calls"][0]["function"]["arguments"] = "{\"a\": \"\u{9b}2J\"}".into();
    let said = folder.run("rules replay -", &chat.to_string());
    for words in [
        r#"look {"a": "\u{9b}2J"}"#,
        "deny  few (only observed)",
        "Of 2 calls in 1 run, 0 would be denied",
        "Another 1 would",
        "1 call could not be judged",
        "2 calls had no time",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
}

fn make(run: &Run, tool: &str, amount: u32, outcome: Outcome) {
    let arguments = Arguments::of(&json!({"customer": "c7", "amount": amount})).unwrap();
    if let Begin::Run(permit) = run.begin(&Call::new(tool, arguments)).unwrap() {
        permit.finish(outcome).unwrap();
    }
}

#[test]
fn a_replay_of_the_store_judges_what_ran_and_what_was_denied_with_each_runs_labels() {
    let folder = shop();
    let old_rules =
        "rules = [{ name = 'old', tool = 'refund', when = 'args.amount == 6000', then = 'deny' }]";
    let supervisor = Supervisor::builder()
        .config(Config::parse(old_rules).unwrap())
        .store(format!("sqlite:///{}", folder.path("a.db").display()))
        .tool(Tool::new("refund").effect(EffectKind::Irreversible))
        .tool(Tool::new("look").effect(EffectKind::ReadOnly))
        .build()
        .unwrap();
    let done = || Outcome::Done("done".into());
    let paying = supervisor.run("paying").open().unwrap();
    make(&paying, "refund", 5000, Outcome::NotApplied("the bank is shut".into()));
    make(&paying, "refund", 6000, done());
    make(&paying, "look", 1, done());
    make(&paying, "refund", 4000, done());
    make(&paying, "refund", 2, done());
    paying.close().unwrap();
    let trial = supervisor.run("trial").labels([("plan", "trial")]).open().unwrap();
    make(&trial, "refund", 0, done());
    trial.close().unwrap();

    let replay = "rules replay --store sqlite:///a.db";
    let said = folder.run(&format!("{replay} --json"), "");
    assert_eq!(verdicts(&said), json!([[6000, "ask"], [2, "deny"], [0, "deny"]]));
    assert_eq!(json_lines(&said)[2]["matches"][0]["rule"], "no-refunds-on-trial");

    folder.write("leeway.toml", "interrupt_on.'effect:write' = true");
    let said = folder.run(replay, "");
    assert!(said.contains("Of 6 calls in 2 runs, 0 would be denied and 5 would need"), "{said}");
}
