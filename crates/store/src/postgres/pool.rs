//! Pooled connections, behind calls that block.
//!
//! The driver is async, so it gets a thread of its own. Callers wait on a plain channel, which works
//! inside another runtime as well as outside of any.

use std::sync::mpsc::sync_channel;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, PoolError};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use super::Server;
use super::parameter::Parameter;
use crate::error::Cause;
use crate::row::SCHEMA_VERSION;
use crate::{Fault, StoreError};

const CONNECTIONS: usize = 8;

/// How long one operation may take, with the wait for a connection.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    runtime: Option<Runtime>,
    place: String,
}

/// A connection that is closed unless its work ends well, since it may be stuck or in mid-transaction.
struct CloseOnDrop(Option<Object>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Pool {
    pub(super) fn new(address: &Server) -> Result<Self, StoreError> {
        let build = || -> Result<Self, Cause> {
            let manager = Manager::new(address.config()?, address.tls.connector()?);
            let connections =
                deadpool_postgres::Pool::builder(manager).max_size(CONNECTIONS).build()?;
            let mut runtime = Builder::new_multi_thread();
            let runtime =
                runtime.worker_threads(1).thread_name("leeway-postgres").enable_all().build()?;
            Ok(Self { connections, runtime: Some(runtime), place: address.to_string() })
        };
        build().map_err(|cause| StoreError::new(Fault::Unavailable, address, cause))
    }

    /// Makes the tables if they are missing, and refuses those of a newer version.
    pub(super) fn set_up(&self) -> Result<(), StoreError> {
        const VERSION: &str = "SELECT max(version) FROM leeway_schema";
        let version = self.block_on(|client| {
            Box::pin(async move {
                match client.query_typed_one(VERSION, &[]).await {
                    Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                        client.batch_execute(include_str!("schema.sql")).await?;
                        client.query_typed_one(VERSION, &[]).await?.try_get(0)
                    }
                    row => row?.try_get(0),
                }
            })
        })?;
        if version > SCHEMA_VERSION { Err(StoreError::newer(&self.place, version)) } else { Ok(()) }
    }

    /// The statement has no name, and is sent with its parameters. A pooler such as PgBouncer gives each
    /// transaction any of its connections, where a name would be unknown, or be another client's.
    pub(super) fn query(
        &self,
        sql: String,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Row>, StoreError> {
        self.block_on(|client| {
            Box::pin(async move {
                let parameters: Vec<_> = parameters
                    .iter()
                    .map(|(it, kind)| (&**it as &(dyn ToSql + Sync), kind.clone()))
                    .collect();
                client.query_typed(&sql, &parameters).await
            })
        })
    }

    fn block_on<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Object) -> Work<'_, T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, answered) = sync_channel(1);
        let connections = self.connections.clone();
        let task = async move {
            let mut connection = CloseOnDrop(None);
            let value = work(connection.0.insert(connections.get().await?)).await?;
            connection.0 = None;
            Ok(value)
        };
        if let Some(runtime) = &self.runtime {
            runtime.spawn(async move { answer.send(tokio::time::timeout(TIMEOUT, task).await) });
        }
        let Ok(Ok(result)) = answered.recv() else {
            let why = format!("it gave no answer in {} seconds", TIMEOUT.as_secs());
            return Err(StoreError::new(Fault::Unavailable, &self.place, why));
        };
        result.map_err(|error| match error {
            PoolError::Backend(cause) => StoreError::new(fault(&cause), &self.place, cause),
            cause => StoreError::new(Fault::Unavailable, &self.place, cause),
        })
    }
}

type Work<'a, T> =
    std::pin::Pin<Box<dyn Future<Output = Result<T, tokio_postgres::Error>> + Send + 'a>>;

impl Drop for Pool {
    fn drop(&mut self) {
        // A plain drop blocks, which panics inside the caller's own runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn fault(error: &tokio_postgres::Error) -> Fault {
    match error.code() {
        Some(&SqlState::DISK_FULL) => Fault::Full,
        Some(&SqlState::LOCK_NOT_AVAILABLE) => Fault::Locked,
        Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Fault::Corrupt,
        _ => Fault::Unavailable,
    }
}
