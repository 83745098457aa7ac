//! The commands for agents whose code cannot be changed.

mod hook;
mod install;
mod mcp;

use std::ffi::OsString;
use std::process::ExitCode;

use leeway::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stand between an MCP client and a server, and supervise the tool calls
    Mcp(mcp::Args),
    /// Supervise Claude Code, Codex or Gemini CLI through its hooks
    Hook(hook::Args),
}

pub fn run(
    command: Command,
    config: anyhow::Result<Config>,
    launcher: &[OsString],
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Mcp(args) => mcp::run(args, config?),
        Command::Hook(args) => hook::run(args, config, launcher),
    }
}
