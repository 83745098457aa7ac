//! Leeway's decisions.
//!
//! This crate decides and never acts: it has no I/O, clock, randomness or async. Whatever it needs
//! of those arrives as an argument, so the same input always gives the same verdict.

pub mod activity;
pub mod attempt;
pub mod control;
mod cues;
pub mod delegation;
pub mod drift;
pub mod effects;
pub mod json;
pub mod judge;
pub mod ledger;
pub mod links;
pub mod loops;
pub mod money;
pub mod privacy;
pub mod raised;
pub mod recorded;
pub mod resends;
pub mod reviews;
pub mod rules;
pub mod shared;
pub mod speakers;
pub mod story;
pub mod unseen;
