//! The SDK, as a user drives it: real stores, and processes that are really killed.

#![cfg(test)]

mod approvals;
mod emulation;
mod joining;
mod middleware;
mod outages;
mod prior_art;
mod probe;
mod resting;
mod rules;
mod settings;
mod world;
