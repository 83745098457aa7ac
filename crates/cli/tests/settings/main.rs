//! `leeway.toml`, its schema, and the flags and variables that beat it.

#![cfg(test)]
#![cfg(unix)]

mod agents;
mod folder;
mod found;
mod precedence;
mod presets;
mod rehearsals;
mod rules;
mod schema;
mod ways_in;
