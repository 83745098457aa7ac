//! The commands for agents whose code cannot be changed.

pub mod hook;
mod install;
pub mod mcp;
