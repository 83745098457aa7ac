//! Checks keys and limits in every order that two workers' requests can reach a real store in.
//!
//! A *deviation* is a switch to the other worker, or a fault. `LEEWAY_SCHEDULE_DEVIATIONS` sets how
//! many one schedule may have.

#![cfg(test)]

mod schedule;
mod story;
mod wire;
mod world;

use std::sync::Arc;

use leeway::EffectKind;
use leeway::store::{Location, Store};
use leeway_harness::{Kind, Site};

use self::schedule::Trail;
use self::story::{Setting, Sort};

const SORTS: [Sort; 4] = [
    Sort { kind: EffectKind::Irreversible, reconciles: false },
    Sort { kind: EffectKind::Irreversible, reconciles: true },
    Sort { kind: EffectKind::Compensatable, reconciles: false },
    Sort { kind: EffectKind::Idempotent, reconciles: false },
];

/// Plays every schedule within the bound, and gives the first broken promise with its schedule.
fn explore(setting: &Setting, deviations: usize) -> Result<(), String> {
    let bound = std::env::var("LEEWAY_SCHEDULE_DEVIATIONS");
    let bound = bound.map_or(deviations, |text| text.parse().expect("a bound is a number"));
    let mut trail = Some(Trail::default());
    let mut played = 0;
    while let Some(planned) = trail {
        let (taken, verdict) = setting.play(planned);
        verdict.map_err(|promise| format!("{:?} breaks \"{promise}\" by {taken}", setting.sort))?;
        played += 1;
        trail = taken.next(bound);
    }
    println!("{:?}: {played} schedules", setting.sort);
    Ok(())
}

fn open(url: &str) -> Arc<dyn Store> {
    url.parse::<Location>().unwrap().open().unwrap()
}

fn check(store: &Arc<dyn Store>, sorts: &[Sort], deviations: usize) {
    for &sort in sorts {
        let setting = Setting { store: Arc::clone(store), sort, lacks: None };
        explore(&setting, deviations).unwrap_or_else(|broken| panic!("{broken}"));
    }
}

#[test]
fn promises_hold_in_memory() {
    let store = open("memory:");
    check(&store, &SORTS[..1], 2);
    check(&store, &SORTS[1..], 1);
}

#[test]
fn promises_hold_on_sqlite() {
    check(&open(&Site::start(Kind::Sqlite).new_store()), &SORTS, 1);
}

#[test]
fn promises_hold_on_postgres() {
    check(&open(&Site::start(Kind::Postgres).new_store()), &SORTS, 1);
}

/// S3 and Restate share all of its rules, and would take minutes.
#[test]
#[cfg(feature = "rocksdb")]
fn promises_hold_on_rocksdb() {
    check(&open(&Site::start(Kind::Rocksdb).new_store()), &SORTS, 1);
}

#[test]
fn it_finds_a_broken_promise_if_a_guard_is_taken_away() {
    for (guard, promise) in [(story::Guard::Scope, world::TWICE), (story::Guard::Limit, world::CAP)]
    {
        let setting = Setting { store: open("memory:"), sort: SORTS[0], lacks: Some(guard) };
        assert!(explore(&setting, 1).unwrap_err().contains(promise));
    }
}
