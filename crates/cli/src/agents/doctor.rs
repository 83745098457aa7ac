//! `leeway doctor`: what is guarded in this folder, and what only seems to be.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use leeway::Supervisor;
use leeway::config::{Config, WayIn};
use leeway_hooks::{Agent, Installed, unmatchable};

use crate::ConfigFlags;
use crate::terminal::{BAD, BOLD, DIM, GOOD, count, plain};

/// The agents whose hooks read the same settings.
struct Group {
    flags: ConfigFlags,
    agents: Vec<Agent>,
}

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    problems: Vec<String>,
}

pub fn run(flags: &ConfigFlags) -> anyhow::Result<ExitCode> {
    let folder = std::env::current_dir()?;
    let mut report = Report::default();
    let mut groups = Vec::<Group>::new();
    report.heading("Agents");
    for agent in Agent::ALL {
        let Some(hook) = report.agent(agent, &folder) else { continue };
        let flags = flags_of(&hook, flags);
        match groups.iter_mut().find(|group| group.flags == flags) {
            Some(group) => group.agents.push(agent),
            None => groups.push(Group { flags, agents: vec![agent] }),
        }
    }
    if groups.is_empty() {
        report.problems.push("No agent is guarded here. Run `leeway hook install AGENT`.".into());
        groups.push(Group { flags: flags.clone(), agents: Vec::new() });
    }
    for group in &groups {
        if let Err(error) = report.settings(group, &folder) {
            report
                .problems
                .push(format!("Guarded calls are denied until this is mended: {error:#}"));
        }
    }

    let mut out = anstream::stdout().lock();
    writeln!(out, "{}\n", report.lines.join("\n").trim_start())?;
    if report.problems.is_empty() {
        writeln!(out, "{GOOD}No problem found.{GOOD:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(out, "{BAD}{}{BAD:#}", count(report.problems.len(), "problem"))?;
    report.problems.iter().try_for_each(|problem| writeln!(out, "  {}", plain(problem)))?;
    Ok(ExitCode::FAILURE)
}

impl Report {
    fn heading(&mut self, text: &str) {
        self.lines.push(format!("\n{BOLD}{text}{BOLD:#}"));
    }

    fn row(&mut self, name: &str, text: &str) {
        self.lines.push(format!("  {:<16} {}", plain(name), plain(text)));
    }

    /// Gives the hook that guards `agent` here, if one does.
    fn agent(&mut self, agent: Agent, folder: &Path) -> Option<Installed> {
        let mut files = Vec::from_iter(agent.settings_files(folder));
        files.dedup();
        let mut hooks = Vec::new();
        for file in &files {
            match Installed::find(agent, file) {
                Ok(hook) => hooks.extend(hook.map(|hook| (file, hook))),
                Err(error) => self.problems.push(format!("{error}")),
            }
        }
        let name = agent.to_string();
        let Some((file, hook)) = hooks.pop() else {
            let is_there = find_program(agent.program()).is_some();
            self.row(
                &name,
                if is_there { "not guarded" } else { "not guarded, and not on the PATH" },
            );
            return None;
        };
        let again = format!("Run `leeway hook install {agent}` again.");
        let program = hook.command.first().map_or("", String::as_str);
        let is_off = |file: &&PathBuf| Installed::is_switched_off_by(file);
        let (state, problem) = if let Some(file) = files.iter().find(is_off) {
            (
                "not guarded, despite",
                Some(format!("{} switches every hook of {agent} off.", file.display())),
            )
        } else if find_program(program).is_none() {
            (
                "blocked by",
                Some(format!("The hook of {agent} runs {program}, which is gone. {again}")),
            )
        } else if agent == Agent::Codex && !is_trusted(file) {
            (
                "not guarded, despite",
                Some("Codex skips its hooks until you trust them in /hooks.".into()),
            )
        } else {
            (
                "guarded by",
                hook.is_out_of_date
                    .then(|| format!("The hooks of {agent} are out of date. {again}")),
            )
        };
        self.row(&name, &format!("{state} {}", file.display()));
        self.problems.extend(problem);
        Some(hook)
    }

    fn settings(&mut self, Group { flags, agents }: &Group, folder: &Path) -> anyhow::Result<()> {
        let names = Vec::from_iter(agents.iter().map(ToString::to_string)).join(", ");
        self.heading(&if agents.is_empty() {
            "Settings".into()
        } else {
            format!("Settings of {names}")
        });
        let files = Config::files_for(flags.file(), folder);
        if files.is_empty() {
            self.lines
                .push(format!("  {DIM}There is no leeway.toml, so only loops are stopped.{DIM:#}"));
        }
        for file in files {
            self.lines.push(format!("\n  {}", plain(&file.display().to_string())));
            for (name, what) in Config::load(Some(&file))?.guards_in_words(WayIn::Hooks) {
                self.lines.push(format!("    {:<16} {}", plain(&name), plain(&what)));
            }
        }
        let config = flags.load_all(folder)?;
        self.problems.extend(config.unenforced(WayIn::Hooks)?);
        self.problems
            .extend(unmatchable(&config, if agents.is_empty() { &Agent::ALL } else { agents }));
        let supervisor = Supervisor::builder().config(config).via(WayIn::Hooks).build()?;
        self.heading("Store");
        self.lines.extend(supervisor.location().map(|it| format!("  {}", plain(&it.to_string()))));
        Ok(())
    }
}

/// What the hook's command names beats this command's own flags and variables.
fn flags_of(hook: &Installed, own: &ConfigFlags) -> ConfigFlags {
    let value = |flag: &str| hook.command.iter().skip_while(|word| *word != flag).nth(1).cloned();
    ConfigFlags {
        config: value("--config").map(Into::into).or(own.config.clone()),
        store: value("--store").or(own.store.clone()),
    }
}

/// Whether Codex has recorded its user's trust in a hook from `file`.
fn is_trusted(file: &Path) -> bool {
    let settings = Agent::Codex.settings_file(None).map(|it| it.with_file_name("config.toml"));
    let settings = settings.and_then(|it| std::fs::read_to_string(it).ok()).unwrap_or_default();
    let file = file.display().to_string();
    settings.contains("trusted_hash")
        && (settings.contains(&file) || settings.contains(&file.replace('\\', "\\\\")))
}

fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).ok()
}
