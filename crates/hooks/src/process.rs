//! The agent's own process, as far as a hook can tell which that is.

use std::fs;

use crate::Agent;
use crate::input::HookInput;

/// Programs that may stand between an agent and its hook.
const GO_BETWEENS: [&str; 7] = ["sh", "bash", "dash", "zsh", "fish", "env", "uv"];

/// Its id, on Linux: that of the hook's nearest ancestor which is no shell.
pub(crate) fn of_agent(input: &HookInput) -> Option<u32> {
    if input.agent == Agent::ClaudeCode {
        let is_its_own = input.session.strip_prefix("claude-code-")
            == std::env::var("CLAUDE_CODE_SESSION_ID").ok().as_deref();
        return std::env::var("CLAUDE_PID").ok().filter(|_| is_its_own)?.parse().ok();
    }
    let field = |pid: &str, name: &str| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
    };
    let mut ancestors = std::iter::successors(field("self", "PPid:"), |pid| field(pid, "PPid:"));
    ancestors
        .find(|pid| field(pid, "Name:").is_some_and(|it| !GO_BETWEENS.contains(&it.as_str())))?
        .parse()
        .ok()
}

/// The process of a `claude -p` that prints plain text, and so would end a stop as it ends a success.
///
/// With another format it reports the stop itself, and its caller may have more turns for it.
pub(crate) fn of_a_mute_agent(input: &HookInput) -> Option<u32> {
    let pid = of_agent(input).filter(|_| input.is_unattended && input.run == input.session)?;
    let words = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    let has = |wanted: &[&str]| words.split(['\0', '=']).any(|word| wanted.contains(&word));
    (has(&["-p", "--print"]) && !has(&["json", "stream-json"])).then_some(pid)
}
