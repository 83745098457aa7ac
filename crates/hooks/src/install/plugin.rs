//! opencode has no hooks in its settings, and loads a plugin from a file.

use std::path::Path;

use super::{Change, SettingsError};

const SOURCE: &str = include_str!("opencode.js");
const COMMAND: &str = "const COMMAND = ";

/// With no `command`, the change removes the plugin.
pub(super) fn change(file: &Path, command: Option<&[String]>) -> Result<Change, SettingsError> {
    let before = Change::read(file)?;
    if !before.is_empty() && command_in(&before).is_none() {
        return Err(SettingsError { file: file.into(), why: "it is not Leeway's plugin".into() });
    }
    Ok(Change { file: file.into(), before, after: command.map(text).unwrap_or_default() })
}

pub(super) fn text(command: &[String]) -> String {
    SOURCE.replacen(&format!("{COMMAND}[]"), &format!("{COMMAND}{}", serde_json::json!(command)), 1)
}

pub(super) fn command_in(plugin: &str) -> Option<Vec<String>> {
    plugin.contains("leeway hook install").then_some(())?;
    let list = plugin.lines().find_map(|line| line.strip_prefix(COMMAND))?;
    serde_json::from_str(list.trim_end_matches(';')).ok()
}
