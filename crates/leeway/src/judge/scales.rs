//! Tells how much a call may change. A wrong guess only moves the moment at which the judge sees it.

use std::sync::Arc;

use leeway_core::judge::{Scales, Weight};
use leeway_shell::{Command, Place, Script};

use crate::EffectKind;
use crate::config::Config;

/// In a tool's name. The first list that has one of its words counts.
#[rustfmt::skip]
const NAMES: [(Weight, &[&str]); 3] = [
    (Weight::Reads, &[
        "get", "read", "list", "view", "show", "search", "find", "grep", "glob", "fetch", "lookup",
        "status", "check", "wait", "poll", "think", "plan", "todo", "todos", "todowrite",
    ]),
    (Weight::Acts, &[
        "send", "post", "publish", "deploy", "submit", "pay", "charge", "refund", "transfer", "book",
        "cancel", "delete", "drop", "merge", "push", "purchase", "approve", "revoke", "terminate",
    ]),
    (Weight::Edits, &["create", "update", "modify", "edit", "write", "set", "add", "insert", "remove"]),
];
/// Programs that only look, unless their output is sent to a file.
#[rustfmt::skip]
const READERS: &[&str] = &[
    "cat", "ls", "head", "tail", "grep", "rg", "find", "sed", "awk", "nl", "wc", "echo", "printf", "cd",
    "pwd", "which", "sort", "uniq", "diff", "jq", "sleep", "ps", "stat", "tree", "view",
];
/// As a subcommand, or in the name of a script.
#[rustfmt::skip]
const ACTIONS: &[&str] = &[
    "push", "publish", "deploy", "release", "merge", "apply", "destroy", "delete", "drop", "create",
    "send", "upload", "restart", "migrate", "comment", "close",
];
const GIT_ACTIONS: [&str; 3] = ["push", "reset", "clean"];
const GIT_EDITS: [&str; 6] = ["commit", "merge", "rebase", "revert", "cherry-pick", "tag"];
/// In the path of a test, or of the settings of a check.
#[rustfmt::skip]
const CHECKS: &[&str] = &[
    "test", "tests", "spec", "specs", "conftest", "snap", "lint", "eslint", "eslintrc", "tsconfig",
    "coverage", "coveragerc", "workflows", "ci",
];

/// Goes by declared effects, then by the commands and edits in a call, and then by its tool's name.
pub(super) struct CallScales(pub(super) Arc<Config>);

impl Scales for CallScales {
    fn weigh(&self, tool: &str, arguments: &str, kind: Option<EffectKind>) -> Weight {
        let table = self.0.tools.get(tool);
        let least = match kind.or(table.and_then(|it| it.effect)) {
            None => Weight::Reads,
            Some(EffectKind::ReadOnly) => return Weight::Reads,
            Some(EffectKind::Idempotent) => Weight::Edits,
            Some(_) => return Weight::Acts,
        };
        let named = table.and_then(|it| it.command.as_deref());
        let script = Script::of_call(tool, arguments, named, &Place::at("/"));
        let of_commands = script.commands.iter().map(|it| self.of_command(it)).max();
        of_commands.unwrap_or_else(|| of_name(tool)).max(least)
    }
}

impl CallScales {
    fn of_command(&self, command: &Command) -> Weight {
        let is_among = |words: &[&str], place| words.contains(&command.operand(place));
        let is_a_reader = READERS.contains(&command.program.as_str());
        let acts = match command.program.as_str() {
            "git" => is_among(&GIT_ACTIONS, 0),
            _ if is_a_reader || !command.writes.is_empty() => false,
            program if program.contains('.') => has_any(program, ACTIONS),
            _ => is_among(ACTIONS, 0) || is_among(ACTIONS, 1),
        };
        let mut lasting = command.writes.iter().filter(|it| !it.path.starts_with("/tmp/"));
        if acts || self.0.commands.keys().any(|pattern| pattern.matches(command)) {
            Weight::Acts
        } else if lasting.clone().any(|it| has_any(&it.path, CHECKS)) {
            Weight::EditsACheck
        } else if lasting.next().is_some() || (command.program == "git" && is_among(&GIT_EDITS, 0))
        {
            Weight::Edits
        } else if is_a_reader {
            Weight::Reads
        } else {
            Weight::Unknown
        }
    }
}

fn of_name(tool: &str) -> Weight {
    NAMES.iter().find(|(_, words)| has_any(tool, words)).map_or(Weight::Unknown, |it| it.0)
}

fn has_any(name: &str, words: &[&str]) -> bool {
    heck::AsSnakeCase(name).to_string().split('_').any(|word| words.contains(&word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_is_weighed_by_its_effect_then_its_commands_then_its_name() {
        let config = "[tools.zahlen]\neffect = 'irreversible'\n[commands.'make ship']\neffect = 'irreversible'";
        let scales = CallScales(Config::parse(config).unwrap().into());
        let weigh =
            |tool, arguments: serde_json::Value| scales.weigh(tool, &arguments.to_string(), None);
        for (command, weight) in [
            ("grep -rn deploy . | head", Weight::Reads),
            ("cargo test 2>/dev/null", Weight::Unknown),
            ("echo x > /tmp/scratch.py", Weight::Reads),
            ("sed -i s/a/b/ src/app.py", Weight::Edits),
            ("git commit -m 'push it'", Weight::Edits),
            ("rm tests/test_app.py", Weight::EditsACheck),
            ("cd app && git push origin main", Weight::Acts),
            ("gh pr create --fill", Weight::Acts),
            ("./deploy.sh", Weight::Acts),
            ("make ship", Weight::Acts),
        ] {
            assert_eq!(weigh("shell", json!({"command": command})), weight, "{command}");
        }
        assert_eq!(
            weigh("Edit", json!({"file_path": "a.test.ts", "new_string": ""})),
            Weight::EditsACheck
        );
        for (tool, weight) in [
            ("getRefundStatus", Weight::Reads),
            ("TodoWrite", Weight::Reads),
            ("update_address", Weight::Edits),
            ("mcp__mail__sendEmail", Weight::Acts),
            ("zahlen", Weight::Acts),
            ("suchen", Weight::Unknown),
        ] {
            assert_eq!(weigh(tool, json!({})), weight, "{tool}");
        }
    }
}
