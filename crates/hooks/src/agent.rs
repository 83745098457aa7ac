//! The agents, and what sets each apart.

use std::path::{Path, PathBuf};

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = UnknownAgent, parse_err_fn = unknown_agent)]
#[non_exhaustive]
pub enum Agent {
    /// Claude Code, and the Claude Agent SDK.
    ClaudeCode,
    /// Codex CLI.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// opencode, through a plugin that passes its events on in Claude Code's shape.
    Opencode,
}

/// The name is not an [`Agent`]'s.
#[derive(Debug, thiserror::Error)]
#[error("the agent must be claude-code, codex, gemini or opencode")]
pub struct UnknownAgent;

fn unknown_agent(_: &str) -> UnknownAgent {
    UnknownAgent
}

/// What a hook event is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EventKind {
    Start,
    Prompt,
    Before,
    After,
    Failure,
    Batch,
    Compaction,
    /// The agent asks its user for permission, or has something else to tell them.
    Notice,
    TurnEnd,
    End,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Opencode];

    /// The program that starts it.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    pub(crate) fn event_before_a_call(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    /// The events that Leeway answers, by this agent's names for them.
    pub(crate) fn event_kinds(self) -> impl Iterator<Item = (&'static str, EventKind)> {
        // Claude Code and Codex share their names.
        let named = |usual, gemini| if self == Self::Gemini { gemini } else { Some(usual) };
        let reports_failures = matches!(self, Self::ClaudeCode | Self::Opencode);
        let notifies = matches!(self, Self::ClaudeCode | Self::Gemini);
        let events = [
            (Some("SessionStart"), EventKind::Start),
            (named("UserPromptSubmit", Some("BeforeAgent")), EventKind::Prompt),
            (Some(self.event_before_a_call()), EventKind::Before),
            (named("PostToolUse", Some("AfterTool")), EventKind::After),
            (reports_failures.then_some("PostToolUseFailure"), EventKind::Failure),
            ((self == Self::ClaudeCode).then_some("PostToolBatch"), EventKind::Batch),
            // Gemini CLI's `PreCompress` comes before every turn, whether or not it compresses.
            (named("PreCompact", None), EventKind::Compaction),
            (Some(if notifies { "Notification" } else { "PermissionRequest" }), EventKind::Notice),
            (named("Stop", Some("AfterAgent")), EventKind::TurnEnd),
            ((self == Self::Codex).then_some("Interrupt"), EventKind::TurnEnd),
            (named("SubagentStop", None), EventKind::End),
            (Some("SessionEnd"), EventKind::End),
        ];
        events.into_iter().filter_map(|(name, kind)| Some((name?, kind)))
    }

    /// The names of the events that Leeway's hook must be given.
    pub fn events(self) -> impl Iterator<Item = &'static str> {
        self.event_kinds().map(|(name, _)| name)
    }

    /// The file that holds its hooks: the user's own, or else those of `project`.
    pub fn settings_file(self, project: Option<&Path>) -> Option<PathBuf> {
        let (folder, own, shared) = match self {
            // The hook's command has a path of this machine, so it is kept out of version control.
            Self::ClaudeCode => (".claude", "settings.json", "settings.local.json"),
            Self::Codex => (".codex", "hooks.json", "hooks.json"),
            Self::Gemini => (".gemini", "settings.json", "settings.json"),
            Self::Opencode => (".opencode", "plugins/leeway.js", "plugins/leeway.js"),
        };
        let moved = match self {
            Self::ClaudeCode => path_in("CLAUDE_CONFIG_DIR"),
            Self::Codex => path_in("CODEX_HOME"),
            Self::Gemini => path_in("GEMINI_CLI_HOME").map(|home| home.join(folder)),
            Self::Opencode => {
                let usual = || Some(std::env::home_dir()?.join(".config"));
                Some(path_in("XDG_CONFIG_HOME").or_else(usual)?.join("opencode"))
            }
        };
        Some(match project {
            Some(project) => project.join(folder).join(shared),
            None => moved.or_else(|| Some(std::env::home_dir()?.join(folder)))?.join(own),
        })
    }

    /// Each file from which it takes hooks when it is started in `folder`, the user's own first.
    pub fn settings_files(self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        // Codex and opencode look as far up as the repository's root.
        let depth = folder.ancestors().position(|it| it.join(".git").exists()).unwrap_or(0);
        let looks_up = matches!(self, Self::Codex | Self::Opencode);
        let projects = folder.ancestors().take(if looks_up { depth + 1 } else { 1 });
        let shared = (self == Self::ClaudeCode).then(|| folder.join(".claude/settings.json"));
        self.settings_file(None)
            .into_iter()
            .chain(shared)
            .chain(projects.filter_map(move |it| self.settings_file(Some(it))))
    }

    /// In a hook, the folder that the agent was started in, if it can have left that since.
    pub fn project_folder(self) -> Option<PathBuf> {
        match self {
            Self::ClaudeCode => path_in("CLAUDE_PROJECT_DIR"),
            // Its input has the folder of the call, and the hook itself runs in the session's.
            Self::Codex => std::env::current_dir().ok(),
            Self::Gemini | Self::Opencode => None,
        }
    }

    /// Its built-in tools that start a subagent.
    pub(crate) fn subagent_tools(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["Agent", "Task"],
            Self::Codex => &["spawn_agent"],
            // Its hooks do not say which subagent makes a call.
            Self::Gemini => &[],
            Self::Opencode => &["task"],
        }
    }

    /// Its tool that runs commands.
    pub fn shell(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Codex => "Bash",
            Self::Gemini => "run_shell_command",
            Self::Opencode => "bash",
        }
    }

    /// The best known of its built-in tools.
    pub(crate) fn tools(self) -> impl Iterator<Item = &'static str> {
        let editors: &[&str] = match self {
            Self::ClaudeCode => &["Edit", "NotebookEdit", "Write"],
            Self::Codex => &["apply_patch"],
            Self::Gemini => &["replace", "write_file"],
            Self::Opencode => &["apply_patch", "edit", "write"],
        };
        let others = editors.iter().chain(self.subagent_tools()).chain(self.read_only_tools());
        [self.shell()].into_iter().chain(others.copied())
    }

    /// Its built-in tools that change nothing.
    pub fn read_only_tools(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => {
                &["Glob", "Grep", "LSP", "Read", "ToolSearch", "WebFetch", "WebSearch"]
            }
            Self::Codex => &["view_image"],
            Self::Opencode => &["glob", "grep", "list", "read", "webfetch", "websearch"],
            Self::Gemini => &[
                "glob",
                "google_web_search",
                "grep_search",
                "list_background_processes",
                "list_directory",
                "read_background_output",
                "read_file",
                "read_many_files",
                "web_fetch",
            ],
        }
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
