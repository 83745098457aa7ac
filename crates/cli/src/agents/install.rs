//! `leeway hook install` and `leeway hook uninstall`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use leeway::config::{Config, WayIn};
use leeway_hooks::{Agent, Change, unmatchable};
use similar::{ChangeTag, TextDiff};

use super::preset;
use crate::ConfigFlags;
use crate::terminal::{self, BAD, BOLD, GOOD, plain};

#[derive(clap::Args)]
pub struct Args {
    /// claude-code, codex, gemini or opencode
    agent: Agent,
    /// Edit the settings of the project in this folder, and not your own
    #[arg(long)]
    project: bool,
    /// Show the change, and do not make it
    #[arg(long)]
    dry_run: bool,
}

/// The hook is tied to the file and the store that `flags` name.
pub fn install(
    args: &Args,
    labels: &[(String, String)],
    wants_the_preset: bool,
    flags: &ConfigFlags,
    launcher: &[OsString],
) -> anyhow::Result<ExitCode> {
    let config = flags.load_all(Path::new("."))?;
    for warning in
        config.unenforced(WayIn::Hooks)?.into_iter().chain(unmatchable(&config, &[args.agent]))
    {
        writeln!(anstream::stderr(), "{}", terminal::warning(&warning))?;
    }
    let mut command = launcher.iter().map(|word| text(word)).collect::<Result<Vec<_>, _>>()?;
    if let Some(file) = flags.file() {
        command.extend(["--config".into(), absolute(file)?]);
    }
    if let Some(store) = config.store.as_ref().filter(|_| flags.store().is_some()) {
        store.check()?;
        let why = "only a SQLite store is written into an agent's settings; name any other in leeway.toml";
        command.extend([
            "--store".into(),
            format!("sqlite:///{}", absolute(store.file().context(why)?)?),
        ]);
    }
    command.extend(["hook".into(), args.agent.to_string()]);
    command.extend(labels.iter().map(|(name, value)| format!("--label={name}={value}")));
    let is_made = args.make(&Change::install(args.agent, &args.file()?, &command)?)?;
    if is_made && args.agent == Agent::Codex {
        writeln!(
            anstream::stdout(),
            "Codex skips these hooks until you trust them: start it, and open /hooks."
        )?;
    }
    let own = if args.project { Some("leeway.toml".into()) } else { Config::user_file() };
    preset::offer(&config, flags.file().map(Into::into).or(own), wants_the_preset, args.dry_run)?;
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(args: &Args) -> anyhow::Result<ExitCode> {
    args.make(&Change::uninstall(args.agent, &args.file()?)?)?;
    Ok(ExitCode::SUCCESS)
}

fn absolute(path: &Path) -> anyhow::Result<String> {
    text(path::absolute(path)?.as_os_str())
}

fn text(word: &OsStr) -> anyhow::Result<String> {
    Ok(word.to_str().with_context(|| format!("{} is not Unicode", word.display()))?.into())
}

impl Args {
    fn file(&self) -> anyhow::Result<PathBuf> {
        let project = self.project.then(std::env::current_dir).transpose()?;
        self.agent.settings_file(project.as_deref()).context("this user has no home folder")
    }

    /// Says whether the file was written.
    fn make(&self, change: &Change) -> anyhow::Result<bool> {
        let mut out = anstream::stdout();
        let file = plain(&change.file.display().to_string());
        if change.before == change.after {
            writeln!(out, "{file} needs no change.")?;
            return Ok(false);
        }
        if !self.dry_run {
            change.apply()?;
        }
        if self.agent == Agent::Opencode {
            let verbs = if change.after.is_empty() {
                ["Removed", "Would remove"]
            } else {
                ["Wrote", "Would write"]
            };
            writeln!(out, "{} the plugin {file}.", verbs[usize::from(self.dry_run)])?;
            return Ok(!self.dry_run);
        }
        writeln!(
            out,
            "{BOLD}{} {file}:{BOLD:#}",
            if self.dry_run { "Would change" } else { "Changed" }
        )?;
        // No line is shown for context, since the file may hold keys.
        for line in TextDiff::from_lines(&change.before, &change.after).iter_all_changes() {
            let text = plain(&line.value().trim_end().replace('\t', "  "));
            match line.tag() {
                ChangeTag::Insert => writeln!(out, "{GOOD}+ {text}{GOOD:#}")?,
                ChangeTag::Delete => writeln!(out, "{BAD}- {text}{BAD:#}")?,
                ChangeTag::Equal => {}
            }
        }
        Ok(!self.dry_run)
    }
}
