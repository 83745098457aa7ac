//! Rules, limits and roles, as a program uses them.

#![cfg(test)]

mod calls;
mod commands;
mod conditions;
mod limits;
mod loading;
mod reloading;
mod shop;
