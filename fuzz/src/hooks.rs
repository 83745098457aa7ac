//! What coding agents give a hook, and the settings that `leeway hook install` edits.

use std::collections::BTreeMap;
use std::fs;

use leeway::config::Config;
use leeway::{Json, Supervisor};
use leeway_hooks::{Agent, Change, respond};

use crate::{is_json, project};

const SETTINGS: &str = r#"
    budget.session_usd = 1
    interrupt_on.pay = true
    tools.mail = { effect = "irreversible", redact = ["to"], redact_result = ["id"] }
"#;

/// The first line names the agent. Each other is tried as an event, and all as a settings file.
pub(crate) fn events_and_settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Some((name, text)) = text.split_once('\n') else { return false };
    name.parse().is_ok_and(|agent| events(agent, text) | settings(agent, text))
}

fn events(agent: Agent, lines: &str) -> bool {
    let config = Config::parse(SETTINGS).expect("sound settings");
    let builder = Supervisor::builder().config(config).store("memory:");
    let supervisor = builder.accept_any_tool().build().expect("sound settings");
    let project = project();
    let outputs = lines.lines().filter_map(|line| {
        // No file that the input names is read.
        let mut event: BTreeMap<String, Json> = serde_json::from_str(line).ok()?;
        event.remove("transcript_path");
        event.insert("cwd".into(), Json::of(project.path()).ok()?);
        respond(agent, &supervisor, Json::of(&event).ok()?.text()).ok()
    });
    outputs.map(|output| assert!(output.is_none_or(|it| is_json(it.as_bytes())))).count() > 0
}

/// Installing twice changes nothing more, and uninstalling leaves none of Leeway's hooks.
fn settings(agent: Agent, text: &str) -> bool {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let command = ["/fuzzed/leeway".into(), "hook".into(), agent.to_string()];
    let write = |text: &str| fs::write(file.path(), text).expect("a writable file");
    write(text);
    let Ok(installed) = Change::install(agent, file.path(), &command) else { return false };
    assert!(!is_json(text.as_bytes()) || is_json(installed.after.as_bytes()));
    write(&installed.after);
    let again = Change::install(agent, file.path(), &command).expect("its own edit is readable");
    assert_eq!(again.after, installed.after);
    let removed = Change::uninstall(agent, file.path()).expect("its own edit is readable");
    assert!(!removed.after.contains(&command[0]) || text.contains(&command[0]));
    true
}
