//! The loop detector, through its public interface.

mod agent;
mod batches;
mod cues;
mod healthy;
mod levels;
mod looping;
mod noise;
mod properties;
mod settings;
mod speakers;
mod talk;
mod waiting;
