//! The SDK, as a user drives it: real stores, and processes that are really killed.

#![cfg(test)]

mod approvals;
mod cut_short;
mod embedders;
mod emulation;
mod identities;
mod joining;
mod keys;
mod limits;
mod middleware;
mod outages;
mod prior_art;
mod probe;
mod resting;
mod rewording;
mod rules;
mod settings;
mod upkeep;
mod world;
