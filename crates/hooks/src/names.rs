//! Names in the settings that no tool of an agent has, so that their guards are never met.

use leeway::config::{Config, WayIn};

use crate::Agent;

/// A sentence for each name that is meant for hooks and that none of `agents` will ever give one.
///
/// A name that is like no agent's tool is let be, since a server or a later version may have it.
pub fn unmatchable(config: &Config, agents: &[Agent]) -> Vec<String> {
    let own = || agents.iter().flat_map(|agent| agent.tools());
    let mut problems = Vec::new();
    for (table, name) in config.tool_names(WayIn::Hooks) {
        let advice = if let Some((tool, inside)) = name.trim_end_matches(')').split_once('(') {
            let inside = inside.trim_end_matches(['*', ':', ' ']);
            match Agent::ALL.iter().any(|it| it.shell().eq_ignore_ascii_case(tool)) {
                true => format!("write a rule with `command = {inside:?}`"),
                false => "write a rule with `writes`, or one with `tool` and `when`".into(),
            }
        } else if name.contains(' ') {
            format!("write a rule with `command = {:?}`", name.trim_end_matches(['*', ':', ' ']))
        } else if own().any(|tool| tool == name) {
            continue;
        } else if let Some(tool) = own().find(|tool| is_a_slip_for(&name, tool)) {
            format!("did you mean `{tool}`?")
        } else if let Some(agent) = agents.first().filter(|_| is_a_shell(&name)) {
            format!("the shell of {agent} is `{}`", agent.shell())
        } else {
            continue;
        };
        problems.push(format!("`{name}` in `{table}` can never match; {advice}"));
    }
    problems
}

fn is_a_slip_for(name: &str, tool: &str) -> bool {
    let slips = usize::from(tool.len() > 4);
    strsim::osa_distance(&name.to_lowercase(), &tool.to_lowercase()) <= slips
}

/// Codex calls its shell otherwise before its model than before its hooks.
fn is_a_shell(name: &str) -> bool {
    let shells = Agent::ALL.iter().map(|agent| agent.shell());
    shells.chain(["shell", "exec_command", "write_stdin"]).any(|it| it.eq_ignore_ascii_case(name))
}
