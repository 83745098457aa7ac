//! What coding agents give a hook, and the settings that `leeway hook install` edits.

use std::fs;

use leeway::Supervisor;
use leeway_hooks::{Agent, Change, respond};

use crate::is_json;

/// Each line is tried as an event, and the whole as a settings file.
pub(crate) fn events_and_settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let agent = [Agent::ClaudeCode, Agent::Codex, Agent::Gemini][input.len() % 3];
    events(agent, &text) | settings(agent, &text)
}

fn events(agent: Agent, lines: &str) -> bool {
    let builder = Supervisor::builder().store("memory:").interrupt_on("pay", true);
    let supervisor = builder.accept_any_tool().build().expect("sound settings");
    let outputs = lines.lines().filter_map(|line| respond(agent, &supervisor, line).ok());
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
