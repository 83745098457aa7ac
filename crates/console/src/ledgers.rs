//! The store, opened when it is first needed, so that a gateway starts even if it is down.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use leeway::config::Config;
use leeway::ledger::Timestamp;
use leeway::store::{Location, Store};
use leeway::{Error, Supervisor};

pub(crate) struct Ledgers {
    location: Option<Location>,
    opened: Mutex<Option<Opened>>,
}

/// One store, with a supervisor that reads it.
#[derive(Clone)]
pub(crate) struct Opened {
    pub store: Arc<dyn Store>,
    pub supervisor: Supervisor,
}

impl Opened {
    pub fn of(store: Arc<dyn Store>) -> Result<Self, Error> {
        let builder = Supervisor::builder().config(Config::default());
        Ok(Self { supervisor: builder.own_store(Arc::clone(&store)).build()?, store })
    }
}

impl Ledgers {
    pub fn new(location: Option<Location>) -> Self {
        Self { location, opened: Mutex::new(None) }
    }

    pub fn open(&self) -> Result<Opened, Error> {
        let slot = || self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = &*slot() {
            return Ok(opened.clone());
        }
        let store = self.location.clone().map_or_else(Location::shared, Ok)?.open()?;
        let opened = Opened::of(store)?;
        Ok(slot().get_or_insert(opened).clone())
    }
}

pub(crate) fn now() -> Timestamp {
    Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64))
}
