//! One database, shared by many machines.
//!
//! Each operation is one statement, so a worker that stalls never holds a lock. Leases run on the
//! database's clock, so the workers' clocks need not agree.

macro_rules! parameters {
    ($($value:expr),*) => { vec![$($crate::postgres::parameter::Typed::into_parameter($value)),*] };
}

mod address;
mod append;
mod batches;
mod eraser;
mod index;
mod keywords;
mod outbox;
mod parameter;
pub(crate) mod passfile;
mod pool;
mod tls;
mod verifier;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use leeway_core::ledger::{Record, RunId, Worker};
use tokio_postgres::Row;

pub(crate) use self::address::SCHEME;
use self::address::Server;
use self::parameter::Parameter;
use self::pool::Pool;
use crate::error::Cause;
use crate::fork::PerProcess;
use crate::row;
use crate::{Appended, Batch, Epoch, Eraser, Fault, Index, Log, Outbox, RunInfo, StoreError};

const SELECT_RUNS: &str = "
    SELECT id, length, summary, epoch, holder,
        ceil(1000 * extract(epoch FROM held_until - clock_timestamp()))::bigint
    FROM leeway_runs";

struct Postgres {
    address: Server,
    pool: PerProcess<Pool>,
    /// Whether it has tried to make the table of runs note its changes.
    has_asked_for_changes: AtomicBool,
}

impl Postgres {
    fn open(address: Server) -> Result<Self, StoreError> {
        let store =
            Self { address, pool: PerProcess::default(), has_asked_for_changes: false.into() };
        store.pool()?.set_up().map_err(|error| store.address.explain(error))?;
        Ok(store)
    }

    fn pool(&self) -> Result<Arc<Pool>, StoreError> {
        self.pool.get(|| Pool::new(&self.address))
    }

    fn query<T>(
        &self,
        sql: impl Into<String>,
        parameters: Vec<Parameter>,
        decode: impl Fn(&Row) -> Result<T, Cause>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = self.pool()?.query(sql.into(), parameters)?;
        let decoded = rows.iter().map(decode).collect::<Result<_, _>>();
        decoded.map_err(|cause| StoreError::new(Fault::Corrupt, &self.address, cause))
    }
}

impl Log for Postgres {
    fn acquire(
        &self,
        run: &RunId,
        worker: &Worker,
        term: Duration,
        over: Option<Epoch>,
    ) -> Result<Option<Epoch>, StoreError> {
        let number = append::new_number(run);
        let sql = format!(
            "INSERT INTO leeway_runs AS run (number, id, holder, held_until) OVERRIDING SYSTEM VALUE
            VALUES ({number}, $1, $2, clock_timestamp() + $3::bigint * interval '1 ms')
            ON CONFLICT (id) DO UPDATE
            SET epoch = run.epoch + 1, holder = $2, held_until = excluded.held_until
            WHERE run.holder IS NULL OR run.held_until <= clock_timestamp() OR run.epoch = $4
            RETURNING epoch"
        );
        let over = over.map(|epoch| epoch.0);
        let parameters = parameters![run.to_string(), row::json(worker), row::millis(term), over];
        Ok(self.query(sql, parameters, |row| Ok(Epoch(row.try_get(0)?)))?.pop())
    }

    fn renew(&self, run: &RunId, epoch: Epoch, term: Duration) -> Result<bool, StoreError> {
        const SQL: &str = "
            UPDATE leeway_runs SET held_until = clock_timestamp() + $3::bigint * interval '1 ms'
            WHERE id = $1 AND epoch = $2 AND holder IS NOT NULL RETURNING epoch";
        let parameters = parameters![run.to_string(), epoch.0, row::millis(term)];
        Ok(!self.query(SQL, parameters, |_| Ok(()))?.is_empty())
    }

    fn release(&self, run: &RunId, epoch: Epoch) -> Result<(), StoreError> {
        const SQL: &str = "UPDATE leeway_runs SET holder = NULL WHERE id = $1 AND epoch = $2";
        self.query(SQL, parameters![run.to_string(), epoch.0], |_| Ok(())).map(drop)
    }

    fn append(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.append_to_existing(batch)
    }

    fn append_many(&self, batches: Vec<Batch>) -> Result<Vec<Appended>, StoreError> {
        self.append_batches(batches)
    }

    fn append_ahead(&self, batch: Batch) -> Result<Appended, StoreError> {
        self.create_and_append(batch)
    }

    fn read(&self, run: &RunId, from: u64, limit: u32) -> Result<Vec<Record>, StoreError> {
        const SQL: &str = "
            SELECT hash, body FROM leeway_events
            WHERE run = (SELECT number FROM leeway_runs WHERE id = $1) AND seq >= $2
            ORDER BY seq LIMIT $3";
        let parameters = parameters![run.to_string(), row::position(from), i64::from(limit)];
        self.query(SQL, parameters, row::record)
    }

    fn run(&self, run: &RunId) -> Result<Option<RunInfo>, StoreError> {
        let sql = format!("{SELECT_RUNS} WHERE id = $1");
        Ok(self.query(sql, parameters![run.to_string()], |row| row::run(row, 0))?.pop())
    }

    fn snapshot(&self, run: &RunId) -> Result<Option<String>, StoreError> {
        const SQL: &str =
            "SELECT body FROM leeway_snapshots JOIN leeway_runs ON run = number WHERE id = $1";
        Ok(self.query(SQL, parameters![run.to_string()], |row| Ok(row.try_get(0)?))?.pop())
    }

    fn keep_snapshot(&self, run: &RunId, text: String) -> Result<(), StoreError> {
        const SQL: &str = "
            INSERT INTO leeway_snapshots
            SELECT number, $2 FROM leeway_runs WHERE id = $1 AND strpos(summary, $3) = 0 FOR SHARE
            ON CONFLICT (run) DO UPDATE SET body = excluded.body";
        self.query(SQL, parameters![run.to_string(), text, row::ERASED], |_| Ok(())).map(drop)
    }

    fn index(&self) -> Option<&dyn Index> {
        Some(self)
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }

    fn eraser(&self) -> Option<&dyn Eraser> {
        Some(self)
    }
}
