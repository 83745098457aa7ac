//! The agents, and what sets each apart.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use leeway::{EffectKind, Inference, Tool};

/// A coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Agent {
    /// Claude Code, and the Claude Agent SDK.
    ClaudeCode,
    /// Codex CLI.
    Codex,
    /// Gemini CLI.
    Gemini,
}

/// The name is not an [`Agent`]'s.
#[derive(Debug, thiserror::Error)]
#[error("the agent must be claude-code, codex or gemini")]
pub struct UnknownAgent;

/// What a hook event is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Prompt,
    Before,
    After,
    Failure,
    Batch,
    Compaction,
    End,
}

impl Agent {
    /// The events that Leeway answers, by this agent's names for them.
    pub(crate) fn occasions(self) -> &'static [(&'static str, Occasion)] {
        use Occasion::{After, Batch, Before, Compaction, End, Failure, Prompt};
        match self {
            Self::ClaudeCode => &[
                ("UserPromptSubmit", Prompt),
                ("PreToolUse", Before),
                ("PostToolUse", After),
                ("PostToolUseFailure", Failure),
                ("PostToolBatch", Batch),
                ("PreCompact", Compaction),
                ("SubagentStop", End),
                ("SessionEnd", End),
            ],
            Self::Codex => &[
                ("UserPromptSubmit", Prompt),
                ("PreToolUse", Before),
                ("PostToolUse", After),
                ("PreCompact", Compaction),
                ("SubagentStop", End),
                ("SessionEnd", End),
            ],
            // Its `PreCompress` comes before every turn, whether or not anything is compressed.
            Self::Gemini => &[
                ("BeforeAgent", Prompt),
                ("BeforeTool", Before),
                ("AfterTool", After),
                ("SessionEnd", End),
            ],
        }
    }

    /// The names of the events that Leeway's hook must be given.
    pub fn events(self) -> impl Iterator<Item = &'static str> {
        self.occasions().iter().map(|(name, _)| *name)
    }

    /// The file that holds its hooks: the user's own, or else those of `project`.
    pub fn settings_file(self, project: Option<&Path>) -> Option<PathBuf> {
        let (folder, own, shared) = match self {
            // The hook's command has a path of this machine, so it is kept out of version control.
            Self::ClaudeCode => (".claude", "settings.json", "settings.local.json"),
            Self::Codex => (".codex", "hooks.json", "hooks.json"),
            Self::Gemini => (".gemini", "settings.json", "settings.json"),
        };
        let moved = match self {
            Self::ClaudeCode => path_in("CLAUDE_CONFIG_DIR"),
            Self::Codex => path_in("CODEX_HOME"),
            Self::Gemini => path_in("GEMINI_CLI_HOME").map(|home| home.join(folder)),
        };
        Some(match project {
            Some(project) => project.join(folder).join(shared),
            None => moved.or_else(|| Some(std::env::home_dir()?.join(folder)))?.join(own),
        })
    }

    /// In a hook, the folder that the agent was started in, if it can have left that since.
    pub fn project_folder(self) -> Option<PathBuf> {
        match self {
            Self::ClaudeCode => path_in("CLAUDE_PROJECT_DIR"),
            Self::Codex | Self::Gemini => None,
        }
    }

    fn shell(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Codex => "Bash",
            Self::Gemini => "run_shell_command",
        }
    }

    /// The arguments of `tool` that say nothing of what it does, and that a model sets anew each
    /// time: a caption for the user, and an order among parallel calls.
    pub(crate) fn asides(self, tool: &str) -> impl Iterator<Item = &'static str> {
        let caption = (tool == self.shell()).then_some("description");
        caption.into_iter().chain((self == Self::Gemini).then_some("wait_for_previous"))
    }

    /// Its built-in tools that start a subagent.
    pub(crate) fn spawners(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["Agent", "Task"],
            Self::Codex => &["spawn_agent"],
            // Its hooks do not say which subagent makes a call.
            Self::Gemini => &[],
        }
    }

    /// Its built-in tools that change nothing.
    pub(crate) fn readers(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => {
                &["Glob", "Grep", "LSP", "Read", "ToolSearch", "WebFetch", "WebSearch"]
            }
            Self::Codex => &["view_image"],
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

    /// One of its tools, with what is known of it.
    pub(crate) fn tool(self, name: &str) -> Tool {
        if !self.readers().contains(&name) {
            return Tool::new(name);
        }
        Tool::new(name)
            .inferred(Inference::new(EffectKind::ReadOnly, "its agent only reads with it"))
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        })
    }
}

impl FromStr for Agent {
    type Err = UnknownAgent;

    fn from_str(name: &str) -> Result<Self, UnknownAgent> {
        let mut agents = [Self::ClaudeCode, Self::Codex, Self::Gemini].into_iter();
        agents.find(|agent| agent.to_string().eq_ignore_ascii_case(name)).ok_or(UnknownAgent)
    }
}
