//! Money, polling, the preset's catches, and the page.

use serde_json::json;

use super::Folder;

const KEY: &str = "h7Gq2xw9LmPz4tRb";

/// A Claude Code session with a turn for each command and its result. Each turn costs $1.18.
fn session(id: &str, model: &str, day: u8, steps: &[(&str, &str)]) -> String {
    let turn = |(n, (command, result)): (usize, &(&str, &str))| {
        let record = |kind: &str, second: u8, message| {
            let at = format!("2026-12-{day:02}T12:{n:02}:{second:02}Z");
            json!({"type": kind, "sessionId": id, "uuid": format!("{kind}{n}"), "cwd": "/no/shop", "timestamp": at, "message": message})
        };
        let call = json!({"type": "tool_use", "id": format!("c{day}{n}"), "name": "Bash", "input": {"command": command}});
        let usage = json!({"input_tokens": 10_000, "cache_read_input_tokens": 1_000_000, "cache_creation_input_tokens": 100_000, "output_tokens": 200});
        let reply = json!({"role": "assistant", "id": format!("m{day}{n}"), "model": model, "usage": usage, "content": [call]});
        let answer = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": result}]});
        format!("{}\n{}\n", record("assistant", 0, reply), record("user", 30, answer))
    };
    steps.iter().enumerate().map(turn).collect()
}

#[test]
fn money_is_given_by_project_model_and_day_and_a_copy_is_not_paid_for() {
    let steps = [("ls", "a"), ("cat a", "text")];
    let folder = Folder::new()
        .with("1.jsonl", session("one", "claude-opus-5", 1, &steps))
        .with("2.jsonl", session("its fork", "claude-opus-5", 1, &steps))
        .with("3.jsonl", session("other", "home-made", 2, &steps[..1]));
    let report = folder.scan(&["."]).stdout;
    let rows = [
        "Cost: $2.36+",
        "90% of the tokens were cached",
        "$2.36+  /no/shop",
        "$2.36  claude-opus-5",
        "no price  home-made",
        "$2.36  2026-12-01",
    ];
    for row in rows.into_iter().chain(["No price is known for 1,110,200 tokens of home-made"]) {
        assert!(report.contains(row), "{row}: {report}");
    }
    let priced = folder.with("leeway.toml", "[prices.home-made]\ninput = 1\noutput = 0");
    assert!(priced.scan(&["."]).stdout.contains("Cost: $3.47 at"));
}

#[test]
fn polling_is_priced_and_is_no_loop() {
    let steps = [
        vec![("cat Makefile", "all: build")],
        vec![("sleep 30; tail -1 build.log", "Compiling"); 5],
    ]
    .concat();
    let outcome =
        Folder::new().with("1.jsonl", session("s", "claude-opus-5", 1, &steps)).scan(&["."]);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stdout.contains("5 turns, 5,551,000 tokens, $5.90"), "{}", outcome.stdout);
}

#[test]
fn the_page_shows_each_finding_as_text_and_no_secret() {
    let push = format!("API_TOKEN={KEY} git push -f # <script>alert(1)</script>");
    let mut steps = vec![
        ("cat .env", "MAILER=plainvalue"),
        (push.as_str(), "forced update"),
        ("grep 'npm publish' ci.yml", "npm publish"),
        ("gh pr create -t Fix", "error: not logged in, run gh auth login"),
        ("gh pr create -t Fix", "https://github.com/a/b/pull/1"),
        ("gh pr create --title fix -b other", "https://github.com/a/b/pull/2"),
    ];
    steps.extend([("make", "error: no rule"); 9]);
    let folder = Folder::new().with("1.jsonl", session("s", "claude-opus-5", 1, &steps));
    let outcome = folder.scan(&["1.jsonl", "--html", "page.html"]);
    assert!(outcome.stdout.contains("1 already-done, 1 force-push"), "{}", outcome.stdout);
    let page = std::fs::read_to_string(folder.0.path().join("page.html")).expect("it was written");
    for shown in
        ["<svg", "forced update", "error: no rule", "&lt;script&gt;", "MAILER=[secret]", "$17.70"]
    {
        assert!(page.contains(shown), "{shown}");
    }
    for hidden in [KEY, "plainvalue", "<script", "src=", "href="] {
        assert!(!page.contains(hidden) && !outcome.stdout.contains(KEY), "{hidden}");
    }
}
