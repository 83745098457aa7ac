//! The commands for agents whose code cannot be changed.

pub mod doctor;
pub mod hook;
mod install;
mod judge;
pub mod mcp;
mod preset;
pub mod watch;
