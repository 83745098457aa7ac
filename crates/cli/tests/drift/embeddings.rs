//! The one `[embeddings]` setting, with an endpoint.

use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::{KEY, Project};

fn project(url: &str, more: &str) -> Project {
    Project::new(&format!("[embeddings]\nurl = \"{url}\"\nmodel = \"m\"\n{more}"))
}

/// A run on the task "fix the parser", with a thought, a query and its result for each turn.
fn transcript<'a>(turns: impl IntoIterator<Item = [&'a str; 3]>) -> String {
    let messages = turns.into_iter().enumerate().flat_map(|(id, [thought, query, result])| {
        let function = json!({"name": "search", "arguments": json!({"q": query}).to_string()});
        let call = json!({"id": id.to_string(), "function": function});
        [
            json!({"role": "assistant", "content": thought, "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": id.to_string(), "content": result}),
        ]
    });
    let task = json!({"role": "user", "content": "fix the parser"});
    Value::from_iter([task].into_iter().chain(messages)).to_string()
}

fn wandering() -> String {
    let cities = ["Oslo", "Lima", "Pune", "Cork", "Graz", "Nice"];
    let queries = cities.map(|city| format!("holiday {city}"));
    let astray = queries.iter().zip(cities).map(|(query, city)| ["", query, city]);
    transcript([["", "parser", "parser"]].into_iter().chain(astray))
}

#[test]
fn both_apis_tell_a_restatement_from_another_goal() {
    for (base, api, path) in [("/v1/", "openai", "/v1/embeddings"), ("", "ollama", "/api/embed")] {
        let endpoint = Endpoint::start(usize::MAX);
        let project = project(&format!("{}{base}", endpoint.url), &format!("api = \"{api}\""));
        assert_eq!(project.check("build the parser", "construct a decoder").code, Some(0));
        assert_eq!(project.check("build the parser", "build the holiday").code, Some(1));
        for head in endpoint.heads() {
            assert!(head.starts_with(&format!("post {path} ")) && !head.contains("authorization"));
        }
    }
}

#[test]
fn a_key_is_sent_and_never_shown() {
    let endpoint = Endpoint::start(0);
    let refused = project(&endpoint.url, "key_env = \"EMBEDDINGS_KEY\"").check("a", "b");
    assert!(endpoint.heads()[0].contains(&format!("authorization: bearer {KEY}")));
    assert!(refused.stderr.contains("401") && !refused.stderr.contains(KEY), "{refused:?}");
    assert_eq!(refused.code, Some(2));
}

#[test]
fn an_endpoint_that_fails_later_is_left_alone_and_that_is_said() {
    let endpoint = Endpoint::start(1);
    let verdict = project(&endpoint.url, "").check("build the parser", "building parsers").json();
    assert!(verdict["fallback"].is_string() && verdict["drifting"] == false, "{verdict}");

    let endpoint = Endpoint::start(1);
    let project = project(&endpoint.url, "");
    project.write("run.json", &wandering());
    let scan = project.run(&["scan", "--drift", "run.json"]);
    assert!(
        scan.stderr.contains("went without an embedding: no embedding from 127.0.0.1"),
        "{scan:?}"
    );
    assert!(scan.stdout.contains("Some texts got no embedding"), "{scan:?}");
    assert!(!scan.stdout.contains("not read"), "{scan:?}");
    assert_eq!((scan.code, endpoint.heads().len()), (Some(2), 2));
}

#[test]
fn scan_finds_unspelled_drift_only_when_asked() {
    let project = project(&Endpoint::start(usize::MAX).url, "");
    project.write("run.json", &wandering());
    assert_eq!(project.run(&["scan", "run.json"]).code, Some(0));
    let scan = project.run(&["scan", "--drift", "run.json"]);
    assert!(scan.stdout.contains("It left its task at message 3.\n    nudge at message 14, drift"));
    assert!(scan.stdout.contains("no loops.\n1 run left the task."), "{scan:?}");
    assert_eq!(scan.code, Some(1));
}

#[test]
fn scan_compares_thoughts_by_meaning() {
    let thoughts = ["Find a holiday.", "Seek vacation", "Any holidays?", "Vacations, vacations"];
    let queries = ["alpha", "bravo", "charlie", "delta"];
    let run = transcript((0..4).map(|turn| [thoughts[turn], queries[turn], "No results."]));
    let kinds = |project: Project| {
        project.write("run.json", &run);
        project.run(&["scan", "--json", "run.json"]).json()["alarms"][0]["kind"].clone()
    };
    let url = Endpoint::start(usize::MAX).url;
    let streak = "[loops]\nstreak = 3";
    assert_eq!(kinds(project(&url, streak)), "repeated_thought");
    assert_eq!(kinds(Project::new(streak)), Value::Null);
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let fault = |project: Project| project.run(&["scan", "--drift", "leeway.toml"]).stderr;
    assert!(fault(Project::new("")).contains("needs an `[embeddings]` table"));
    assert!(fault(project("localhost:11434", "")).contains("`url` must be an http"));
    assert!(fault(project("http://127.0.0.1", "key_env = \"UNSET\"")).contains("`key_env`"));
    #[cfg(not(feature = "local-embeddings"))]
    assert!(fault(Project::new("[embeddings]")).contains("`local-embeddings`"));
}
