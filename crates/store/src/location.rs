//! A store's URL.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::memory::Memory;
use crate::postgres::{Address, Postgres};
use crate::sqlite::{FilePath, Sqlite};
use crate::{Fault, Store, StoreError};

const FORMS: &str =
    "write memory:, sqlite:///relative.db, sqlite:////absolute.db or postgres://user@host/database";

/// Where a store is. It prints without credentials.
#[derive(Clone)]
pub struct Location(Place);

#[derive(Clone)]
enum Place {
    Memory,
    Sqlite(FilePath),
    Postgres(Box<Address>),
}

impl Location {
    /// `leeway/leeway.db` in the user's data folder.
    pub fn shared() -> Result<Self, StoreError> {
        let folder = dirs::data_local_dir().ok_or_else(|| {
            StoreError::new(
                Fault::Unavailable,
                "file",
                "this user has no data folder; name a store",
            )
        })?;
        Ok(Self(Place::Sqlite(FilePath::exact(folder.join("leeway").join("leeway.db")))))
    }

    /// The same store, with a relative path taken to start from `folder`.
    #[must_use]
    pub fn within(self, folder: &Path) -> Self {
        match self.0 {
            Place::Sqlite(path) => Self(Place::Sqlite(path.within(folder))),
            Place::Memory | Place::Postgres(_) => self,
        }
    }

    /// The file, if it is a SQLite store.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Place::Sqlite(path) => Some(path.file()),
            Place::Memory | Place::Postgres(_) => None,
        }
    }

    /// Whether workers on other machines can use it.
    pub fn is_remote(&self) -> bool {
        matches!(self.0, Place::Postgres(_))
    }

    /// Refuses a path that may not be the one that was meant, as [`open`](Self::open) does.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), StoreError> {
        match &self.0 {
            Place::Sqlite(path) => path.check(),
            Place::Memory | Place::Postgres(_) => Ok(()),
        }
    }

    /// Opens the store, and sets it up if it is new.
    pub fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        self.check()?;
        Ok(match &self.0 {
            Place::Memory => Arc::new(Memory::default()),
            Place::Sqlite(path) => Arc::new(Sqlite::open(path.file())?),
            Place::Postgres(address) => Arc::new(Postgres::open(Address::clone(address))?),
        })
    }
}

impl FromStr for Location {
    type Err = StoreError;

    fn from_str(url: &str) -> Result<Self, StoreError> {
        // The text may hold a password anywhere, so no error quotes it.
        let invalid = |why: &str| StoreError::new(Fault::Url, "URL", why);
        let (scheme, rest) = url.trim().split_once(':').ok_or_else(|| invalid(FORMS))?;
        Ok(Self(match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("memory", _) if matches!(rest, "" | "//") => Place::Memory,
            ("sqlite", Some("/:memory:")) => Place::Memory,
            ("sqlite", Some(path)) => {
                let path = path.strip_prefix('/').filter(|path| !path.is_empty());
                Place::Sqlite(
                    FilePath::parse(path.ok_or_else(|| invalid(FORMS))?).map_err(invalid)?,
                )
            }
            ("postgres" | "postgresql", Some(rest)) => {
                Place::Postgres(Box::new(Address::parse(rest).map_err(|why| invalid(&why))?))
            }
            _ => return Err(invalid(FORMS)),
        }))
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Place::Memory => f.write_str("memory:"),
            Place::Sqlite(path) => write!(f, "sqlite:///{}", path.file().display()),
            Place::Postgres(address) => address.fmt(f),
        }
    }
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}
