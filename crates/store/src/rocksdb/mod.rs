//! One folder, which one process has to itself.

#[cfg(feature = "rocksdb")]
mod backend;
#[cfg(feature = "rocksdb")]
mod database;
#[cfg(feature = "rocksdb")]
mod lock;

use std::path::Path;
use std::sync::Arc;

#[cfg(feature = "rocksdb")]
pub(crate) use self::database::{close_all, close_inherited};
use crate::location::Scheme;
use crate::path::{Engine, FilePath};
use crate::{Location, Store, StoreError};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &[ENGINE.scheme],
    example: "rocksdb:///folder",
    parse: |rest| match rest.strip_prefix("///") {
        None | Some("") => Ok(None),
        Some(path) => Ok(Some(Location(Arc::new(FilePath::parse(ENGINE, path)?)))),
    },
};

const ENGINE: Engine = Engine { scheme: "rocksdb", open };

#[cfg(feature = "rocksdb")]
fn open(folder: &Path) -> Result<Arc<dyn Store>, StoreError> {
    let place = folder.display().to_string();
    // The process may change its working folder, and then fork.
    let folder = std::path::absolute(folder)
        .map_err(|cause| StoreError::new(crate::Fault::Unavailable, &place, cause))?;
    crate::objects::open(place, move || Ok(database::Database::shared(&folder)?))
}

#[cfg(not(feature = "rocksdb"))]
fn open(folder: &Path) -> Result<Arc<dyn Store>, StoreError> {
    let why = "this build of Leeway has no RocksDB; install the library, such as Debian's \
               librocksdb-dev, and build with `--features rocksdb`";
    Err(StoreError::new(crate::Fault::Url, folder.display(), why))
}
