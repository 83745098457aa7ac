//! A hook's command, as text for the shell in which its agent runs it.

use crate::Agent;

/// On Windows, Claude Code has Git Bash, and the others PowerShell. Both take `/` in a path.
pub(super) fn join(agent: Agent, words: &[String], is_for_windows: bool) -> Result<String, String> {
    let has_a_drive = |word: &str| word.get(1..3) == Some(":\\") || word.starts_with("sqlite:///");
    let with_slashes = |word: &String| match is_for_windows && has_a_drive(word) {
        true => word.replace('\\', "/"),
        false => word.clone(),
    };
    let words = Vec::from_iter(words.iter().map(with_slashes));
    if !is_for_windows || agent == Agent::ClaudeCode {
        return shlex::try_join(words.iter().map(String::as_str)).map_err(|it| it.to_string());
    }
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "/:_-=.".contains(c));
    let quoted = |word: &String| match is_plain(word) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', "''")),
    };
    // Without the call operator, PowerShell takes a program in quotes for a string.
    let call = if words.first().is_some_and(|it| !is_plain(it)) { "& " } else { "" };
    Ok(format!("{call}{}", Vec::from_iter(words.iter().map(quoted)).join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_on_windows_gets_its_own_shells_quotes() {
        let on_windows =
            |agent, program: &str| join(agent, &[program.into(), "hook".into()], true).unwrap();
        assert_eq!(on_windows(Agent::Codex, r"C:\bin\leeway.exe"), "C:/bin/leeway.exe hook");
        let spaced = r"C:\Program Files\leeway.exe";
        assert_eq!(on_windows(Agent::Gemini, spaced), "& 'C:/Program Files/leeway.exe' hook");
        assert_eq!(on_windows(Agent::ClaudeCode, spaced), "'C:/Program Files/leeway.exe' hook");
        assert_eq!(on_windows(Agent::Codex, r"C:\O'Neil\leeway"), "& 'C:/O''Neil/leeway' hook");
    }
}
