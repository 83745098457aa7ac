//! What a hook answers when it can have no ledger.

use std::path::PathBuf;

use leeway::config::Config;
use leeway::{Call, Supervisor};
use leeway_shell::Command;

use crate::input::{HookEvent, HookInput};
use crate::output::{HookOutput, Permission};
use crate::{orders, tools};

/// Programs that show a file, and change nothing unless they are seen to write.
const VIEWERS: [&str; 8] = ["cat", "head", "tail", "nl", "sed", "grep", "ls", "wc"];

/// With a store that fails, `rules` still say which calls need none.
pub(crate) fn without_a_ledger(
    input: &HookInput,
    rules: Option<&Supervisor>,
    why: &str,
) -> HookOutput {
    // A run that cannot be opened is no less halted.
    let halt = rules.and_then(|it| it.halt_of(&input.run.parse().ok()?, &input.labels).ok()?);
    if let Some(halt) = halt {
        return orders::enforce(&input.event, &halt, HookOutput::default());
    }
    if let HookEvent::Before(call) = &input.event
        && rules.is_none_or(|rules| tools::is_guarded(input, rules, call).unwrap_or(true))
    {
        let why = format!("Leeway has failed, so it cannot let this call run: {why}.");
        return HookOutput::deny(format!("{why} Tell the user."));
    }
    HookOutput::default().warn(format!("Leeway is not recording this session: {why}"))
}

/// Nobody knows what settings with a fault would guard. So the agent may only read their `files`, and
/// mend them with its user's leave.
pub(crate) fn without_settings(input: &HookInput, files: &[PathBuf], why: &str) -> HookOutput {
    let HookEvent::Before(call) = &input.event else { return without_a_ledger(input, None, why) };
    let is_theirs = |path: &str| {
        let path = input.folders.current.join(path).canonicalize();
        path.is_ok_and(|path| files.iter().flat_map(|it| it.canonicalize()).any(|it| it == path))
    };
    let script = Config::default().read_commands(call).script;
    let commands = &script.commands;
    let shows_them = |command: &Command| {
        let operands = command.operands.iter().map(|it| it.text.as_str());
        let has_a_pattern = ["sed", "grep"].contains(&command.program.as_str());
        let files = Vec::from_iter(
            operands.skip(has_a_pattern.into()).filter(|it| it.parse::<u32>().is_err()),
        );
        let is_a_viewer = VIEWERS.contains(&command.program.as_str());
        let is_the_doctor = command.program == "leeway" && files == ["doctor"];
        command.writes.is_empty()
            && (is_the_doctor
                || (is_a_viewer && !files.is_empty() && files.into_iter().all(is_theirs)))
    };
    let only_looks =
        !script.is_cut_short && !commands.is_empty() && commands.iter().all(shows_them);
    let reads_them = input.agent.read_only_tools().contains(&call.tool.as_str())
        && path_in(call).is_some_and(|it| is_theirs(&it));
    if only_looks || reads_them {
        return HookOutput::default().warn(format!("Leeway's settings have a fault: {why}"));
    }
    let mends_them = matches!(&commands[..], [edit] if edit.program.is_empty())
        && path_in(call).is_some_and(|it| is_theirs(&it));
    if mends_them && input.can_ask {
        let question = format!("Leeway: this edits its settings, which have a fault: {why}");
        return HookOutput { permission: Some(Permission::Ask(question)), ..HookOutput::default() };
    }
    let mut denial = without_a_ledger(input, None, why);
    denial.add_for_the_model("You may read that file, and run `leeway doctor`.");
    denial
}

fn path_in(call: &Call) -> Option<String> {
    let mut names = ["file_path", "filePath", "path"].into_iter();
    names.find_map(|name| call.arguments.json().member(name)?.parse().ok())
}
