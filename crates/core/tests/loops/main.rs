//! The loop detector, through its public interface.

mod agent;
mod healthy;
mod levels;
mod looping;
mod properties;
mod settings;
mod talk;
