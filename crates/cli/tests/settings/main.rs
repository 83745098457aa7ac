//! `leeway.toml`, its schema, and the flags and variables that beat it.

#![cfg(test)]

mod folder;
mod schema;
