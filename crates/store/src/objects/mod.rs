//! A store made of objects, which S3, Restate and RocksDB share. Each of them is only a [`Backend`].
//!
//! A ledger is a *head*, with its lease, its summary and its latest records, and *segments* with the
//! older ones. A *marker* is an object whose name puts a run or a notice in an index.

mod backend;
mod catalogue;
mod client;
mod eraser;
mod head;
mod http;
mod index;
mod key;
mod ledgers;
mod log;
mod outbox;
mod records;

use std::sync::Arc;

pub(crate) use self::backend::{Backend, Listed, Moment, Object, Swap, Tag, Trouble, Tuning};
use self::client::Client;
pub(crate) use self::http::{ServerClock, agent};
pub(crate) use self::key::{Folder, Key};
use self::ledgers::{Ledgers, MARKER};
use crate::fork::PerProcess;
use crate::row::SCHEMA_VERSION;
use crate::{Store, StoreError};

type Connect = Box<dyn Fn() -> Result<Arc<dyn Backend>, Trouble> + Send + Sync>;

struct Objects {
    place: String,
    connect: Connect,
    ledgers: PerProcess<Ledgers>,
}

/// Opens the store at `place`, and sets it up if it is new. A forked child calls `connect` again.
pub(crate) fn open(
    place: String,
    connect: impl Fn() -> Result<Arc<dyn Backend>, Trouble> + Send + Sync + 'static,
) -> Result<Arc<dyn Store>, StoreError> {
    let store = Objects { place, connect: Box::new(connect), ledgers: PerProcess::default() };
    store.check_format()?;
    Ok(Arc::new(store))
}

impl Objects {
    fn ledgers(&self) -> Result<Arc<Ledgers>, StoreError> {
        self.ledgers.get(|| match (self.connect)() {
            Ok(backend) => Ok(Ledgers::new(Client::new(backend, self.place.clone()))),
            Err(trouble) => Err(StoreError::new(trouble.fault, &self.place, trouble.cause)),
        })
    }

    fn check_format(&self) -> Result<(), StoreError> {
        let client = &self.ledgers()?.client;
        match client.names(Folder::Format, "")?.iter().filter_map(|it| it.parse().ok()).max() {
            Some(newer) if newer > SCHEMA_VERSION => Err(StoreError::newer(&self.place, newer)),
            Some(_) => client.check(),
            None => {
                client.check()?;
                client.put(&Folder::Format.key(SCHEMA_VERSION), &MARKER)
            }
        }
    }
}
