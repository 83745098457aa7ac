//! The contract of each part, held against every store that has it, and what is particular to each.

#![cfg(test)]

mod eraser;
mod index;
mod log;
mod objects;
mod outbox;
mod partial;
mod paths;
mod postgres;
mod process;
#[cfg(feature = "restate-service")]
mod restate;
#[cfg(feature = "rocksdb")]
mod rocksdb;
mod s3;
mod sharing;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use leeway_core::ledger::{Digest, Record, RunId, Summary, Worker};
use leeway_harness::{Kind, Postgres, Site};
use leeway_store::{Batch, Epoch, Location, Store, StoreError};

const LONG: Duration = Duration::from_secs(600);

/// Gives another worker's handle on one and the same store.
type Connect<'a> = &'a (dyn Fn() -> Arc<dyn Store> + Sync);

/// Runs each of a part's clauses on each of the stores that have the part.
macro_rules! conforms {
    ($part:ident on $stores:tt: $($clause:ident),* $(,)?) => {
        $(conforms!($part::$clause on $stores);)*
    };
    ($part:ident::$clause:ident on [$($store:ident),*]) => {
        mod $clause {$(
            if_built!($store, #[test] fn $store() {
                crate::$part::$clause(&crate::stores::$store());
            });
        )*}
    };
}

/// `scripts/cargo` builds with the features that these two need.
macro_rules! if_built {
    (restate, $item:item) => {
        #[cfg(feature = "restate-service")]
        $item
    };
    (rocksdb, $item:item) => {
        #[cfg(feature = "rocksdb")]
        $item
    };
    ($other:ident, $item:item) => {
        $item
    };
}

conforms!(log on [memory, sqlite, postgres, s3, restate, rocksdb, log_only, direct]:
    records_come_back_byte_for_byte_and_in_pages,
    a_run_that_was_never_acquired_does_not_exist,
    an_append_at_another_position_stores_nothing,
    a_running_lease_is_taken_only_over_its_own_epoch,
    a_lapsed_lease_is_renewed_or_taken_by_whoever_comes_first,
    a_released_lease_is_worth_nothing,
    of_ten_workers_that_start_at_once_one_gets_the_run,
    racing_appends_leave_no_gap_and_no_half_batch,
    an_id_is_only_text,
    many_batches_create_their_runs_and_each_stands_alone,
    an_append_ahead_creates_its_ledger_only_at_the_start,
    of_ten_first_appends_ahead_one_is_stored,
);

conforms!(log on [memory, sqlite, postgres, s3, restate, rocksdb]: a_snapshot_is_replaced_and_belongs_to_one_run);

conforms!(index on [memory, sqlite, postgres, s3, restate, rocksdb]:
    listings_page_from_the_newest_and_can_keep_to_the_unsettled,
    listings_search_ids_and_goals_and_can_keep_to_the_alarmed,
    shared_ledgers_are_in_no_listing_and_age_as_runs_do,
    shared_ledgers_are_listed_by_how_their_ids_begin,
    no_new_event_is_missed_by_whoever_follows_the_changes,
    alarms_of_all_runs_come_latest_first,
    only_old_settled_runs_that_nobody_holds_are_forgotten,
);

conforms!(outbox on [memory, sqlite, postgres, s3, restate, rocksdb]:
    each_recipient_is_owed_each_notice_until_it_is_settled,
    racing_claims_share_no_notice,
    a_review_is_a_notice_however_long_its_numbers,
    a_forgotten_run_takes_its_deliveries_with_it,
);

conforms!(outbox on [sqlite, postgres, s3, restate, rocksdb]: the_deliveries_that_are_over_can_be_read_and_set);

conforms!(objects on [s3, restate, rocksdb]: any_stretch_of_a_long_ledger_comes_back);

conforms!(eraser on [memory, sqlite, postgres, s3, restate, rocksdb]:
    a_replaced_run_has_nothing_of_what_it_had,
    a_run_is_replaced_only_at_its_position_and_lease,
);

/// Each makes a new store, and gives the way to connect to it.
mod stores {
    use super::*;

    pub fn memory() -> impl Fn() -> Arc<dyn Store> {
        shared(open("memory:").unwrap())
    }

    pub fn sqlite() -> impl Fn() -> Arc<dyn Store> {
        let folder = tempfile::tempdir().unwrap();
        move || sqlite::open(&folder.path().join("store.db")).unwrap()
    }

    pub fn postgres() -> impl Fn() -> Arc<dyn Store> {
        let (url, _) = Postgres::shared().new_schema();
        move || open(&url).unwrap()
    }

    pub fn s3() -> impl Fn() -> Arc<dyn Store> {
        let url = Site::shared(Kind::S3).new_store();
        move || open(&url).unwrap()
    }

    #[cfg(feature = "restate-service")]
    pub fn restate() -> impl Fn() -> Arc<dyn Store> {
        let url = Site::shared(Kind::Restate).new_store();
        move || open(&url).unwrap()
    }

    #[cfg(feature = "rocksdb")]
    pub fn rocksdb() -> impl Fn() -> Arc<dyn Store> {
        let folder = tempfile::tempdir().unwrap();
        move || open(&format!("rocksdb:///{}", folder.path().display())).unwrap()
    }

    pub fn log_only() -> impl Fn() -> Arc<dyn Store> {
        shared(partial::log_only())
    }

    pub fn direct() -> impl Fn() -> Arc<dyn Store> {
        shared(partial::direct())
    }

    fn shared(store: Arc<dyn Store>) -> impl Fn() -> Arc<dyn Store> {
        move || Arc::clone(&store)
    }
}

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
