//! Asks the judge for a hook, in a process that outlives it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;
use leeway::config::{Config, WayIn};
use leeway::{RunId, Supervisor};
use leeway_core::judge::Question;
use leeway_hooks::Agent;

use crate::ConfigFlags;

/// What a hook hands over: its questions, and whether its flags say that alarms are only observed.
type Handed = (Vec<(RunId, Question)>, bool);

/// Starts the process, if the hook has questions. It has none of the hook's output, which the agent reads to its end.
pub fn hand_over(
    supervisor: &Supervisor,
    agent: Agent,
    flags: &ConfigFlags,
    launcher: &[OsString],
) -> anyhow::Result<()> {
    let handed: Handed =
        (supervisor.take_deferred_questions(), supervisor.config().loops.observe_only);
    if handed.0.is_empty() {
        return Ok(());
    }
    let (program, opening) = launcher.split_first().context("Leeway cannot start itself")?;
    let mut command = Command::new(program);
    command.args(opening).args(["hook", &agent.to_string(), "--ask-judge"]);
    command.envs(flags.file().map(|file| ("LEEWAY_CONFIG", file)));
    command.envs(flags.store().map(|store| ("LEEWAY_STORE", store)));
    // An agent may end the group of a hook that it has no more use for.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut input = child.stdin.take().context("it has no input")?;
    Ok(input.write_all(&serde_json::to_vec(&handed)?)?)
}

/// The process itself.
pub fn run(mut config: Config) -> anyhow::Result<ExitCode> {
    let (questions, only_observes): Handed =
        serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    config.loops.observe_only = only_observes;
    let supervisor = Supervisor::builder().config(config).via(WayIn::Hooks).build()?;
    questions.into_iter().for_each(|(run, question)| supervisor.consult_judge(&run, question));
    Ok(ExitCode::SUCCESS)
}
