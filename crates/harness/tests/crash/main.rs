//! Kills agents with SIGKILL, restarts them in another mood, and counts what the world received.
//!
//! `LEEWAY_CRASH_KILLS` sets how many kills each test makes, and `LEEWAY_CRASH_SEED` its seed.

#![cfg(test)]

mod agent;
mod fleet;
mod person;
mod promises;
mod trial;
mod world;

use leeway_harness::Kind;

use self::trial::{Hazard, Tally, Trial};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a setting is a number"))
}

/// Takes runs to their ends until there have been enough kills.
fn campaign(kind: Kind, hazard: Hazard, kills: u64) -> Tally {
    campaign_of(Trial::see_a_run_through, kind, hazard, kills)
}

fn campaign_of(see_through: fn(&mut Trial), kind: Kind, hazard: Hazard, kills: u64) -> Tally {
    let folder = tempfile::tempdir().unwrap();
    let (kills, seed) =
        (setting("LEEWAY_CRASH_KILLS").unwrap_or(kills), setting("LEEWAY_CRASH_SEED"));
    let mut trial = Trial::new(kind, folder.path(), hazard, seed.unwrap_or(1));
    while trial.tally.kills < kills {
        see_through(&mut trial);
    }
    println!("{}: {:?}", std::thread::current().name().unwrap(), trial.tally);
    trial.tally
}

#[test]
fn kills_on_sqlite() {
    agent::take_orders();
    assert!(campaign(Kind::Sqlite, Hazard::Kills, 100).reviews > 0);
}

#[test]
fn kills_on_postgres() {
    agent::take_orders();
    assert!(campaign(Kind::Postgres, Hazard::Kills, 20).reviews > 0);
}

#[test]
fn races_on_sqlite() {
    agent::take_orders();
    assert!(campaign(Kind::Sqlite, Hazard::Races, 20).pauses > 0);
}

#[test]
fn races_on_a_postgres_that_keeps_crashing() {
    agent::take_orders();
    let tally = campaign(Kind::Postgres, Hazard::Races, 15);
    assert!(tally.pauses > 0 && tally.server_crashes > 0);
}

/// The same, for three conversations at a time that share their operations and a cap.
fn fleet_campaign(kind: Kind, hazard: Hazard, kills: u64) -> Tally {
    campaign_of(Trial::see_a_fleet_through, kind, hazard, kills)
}

#[test]
fn a_fleet_is_killed_on_sqlite() {
    agent::take_orders();
    assert!(fleet_campaign(Kind::Sqlite, Hazard::Kills, 60).reviews > 0);
}

#[test]
fn a_fleet_is_killed_on_postgres() {
    agent::take_orders();
    assert!(fleet_campaign(Kind::Postgres, Hazard::Kills, 30).reviews > 0);
}

#[test]
fn a_fleet_races_on_sqlite() {
    agent::take_orders();
    assert!(fleet_campaign(Kind::Sqlite, Hazard::Races, 10).pauses > 0);
}

#[test]
fn a_fleet_races_on_a_postgres_that_keeps_crashing() {
    agent::take_orders();
    let tally = fleet_campaign(Kind::Postgres, Hazard::Races, 10);
    assert!(tally.pauses > 0 && tally.server_crashes > 0);
}

/// Every hazard at once, first for one run at a time and then for a fleet.
macro_rules! storms {
    ($($(#[$feature:meta])? $store:ident: $kind:ident),* $(,)?) => {$(
        $(#[$feature])?
        mod $store {
            use super::*;

            #[test]
            fn a_storm() {
                agent::take_orders();
                check_was_a_storm(&campaign(Kind::$kind, Hazard::Storm, 5), Kind::$kind);
            }

            #[test]
            fn a_fleet_in_a_storm() {
                agent::take_orders();
                check_was_a_storm(&fleet_campaign(Kind::$kind, Hazard::Storm, 5), Kind::$kind);
            }
        }
    )*};
}

storms! {
    sqlite: Sqlite,
    postgres: Postgres,
    s3: S3,
    #[cfg(feature = "restate-service")]
    restate: Restate,
    #[cfg(feature = "rocksdb")]
    rocksdb: Rocksdb,
}

fn check_was_a_storm(tally: &Tally, kind: Kind) {
    let is_local = matches!(kind, Kind::Sqlite | Kind::Rocksdb);
    assert!(is_local || (tally.server_crashes > 0 && tally.lost_replies > 0));
}

#[test]
#[should_panic = "more than"]
fn the_harness_catches_a_fleet_that_shares_no_store() {
    agent::take_orders();
    fleet_campaign(Kind::Sqlite, Hazard::Amnesia, 100);
}

#[test]
#[should_panic = "happened more than once"]
fn the_harness_catches_an_agent_that_has_no_ledger() {
    agent::take_orders();
    campaign(Kind::Sqlite, Hazard::Amnesia, 100);
}
