//! One contract, held against every store, and what is particular to each.

#![cfg(test)]

mod contract;
mod oversight;
mod paths;
mod postgres;
mod process;
mod sharing;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use leeway_core::ledger::{Digest, Record, RunId, Summary, Worker};
use leeway_harness::Postgres;
use leeway_store::{Batch, Epoch, Location, Store, StoreError};

mod clauses {
    pub use super::contract::*;
    pub use super::oversight::*;
}

const LONG: Duration = Duration::from_secs(600);

/// Gives another worker's handle on one and the same store.
type Connect<'a> = &'a (dyn Fn() -> Arc<dyn Store> + Sync);

macro_rules! on_every_store {
    ($($clause:ident),* $(,)?) => {$(
        mod $clause {
            use super::*;

            #[test]
            fn memory() {
                let store = open("memory:").unwrap();
                clauses::$clause(&|| Arc::clone(&store));
            }

            #[test]
            fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                clauses::$clause(&|| sqlite::open(&folder.path().join("store.db")).unwrap());
            }

            #[test]
            fn postgres() {
                let (url, _) = Postgres::shared().new_schema();
                clauses::$clause(&|| open(&url).unwrap());
            }
        }
    )*};
}

on_every_store!(
    records_come_back_byte_for_byte_and_in_pages,
    a_run_that_was_never_acquired_does_not_exist,
    an_append_at_another_position_stores_nothing,
    a_running_lease_is_taken_only_over_its_own_epoch,
    a_lapsed_lease_is_renewed_or_taken_by_whoever_comes_first,
    a_released_lease_is_worth_nothing,
    of_ten_workers_that_start_at_once_one_gets_the_run,
    racing_appends_leave_no_gap_and_no_half_batch,
    listings_page_from_the_newest_and_can_keep_to_the_unsettled,
    an_id_is_only_text,
    a_snapshot_is_replaced_and_belongs_to_one_run,
    many_batches_create_their_runs_and_each_stands_alone,
    listings_search_ids_and_goals_and_can_keep_to_the_alarmed,
    alarms_of_all_runs_come_latest_first,
    each_recipient_is_owed_each_notice_until_it_is_settled,
    racing_claims_share_no_notice,
    only_old_settled_runs_that_nobody_holds_are_forgotten,
);

fn open(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    url.parse::<Location>()?.open()
}

fn id(text: &str) -> RunId {
    text.parse().unwrap()
}

fn worker(name: &str) -> Worker {
    Worker { name: name.into(), token: [7; 16], process: None }
}

fn take(store: &dyn Store, run: &str) -> Epoch {
    store.acquire(&id(run), &worker("first"), LONG, None).unwrap().unwrap()
}

fn batch(run: &str, position: u64, epoch: Option<Epoch>, bodies: &[&str]) -> Batch {
    let record =
        |body: &&str| Record { hash: Digest([body.len() as u8; 32]), body: (*body).into() };
    let records = bodies.iter().map(record).collect();
    Batch { run: id(run), position, epoch, records, summary: Summary::default() }
}

fn bodies(store: &dyn Store, run: &str) -> Vec<String> {
    store.read(&id(run), 0, u32::MAX).unwrap().into_iter().map(|record| record.body).collect()
}
