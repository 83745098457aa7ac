//! A store's URL.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::path::FilePath;
use crate::{Fault, SCHEMES, Store, StoreError, copy, sqlite};

/// A kind of URL.
pub(crate) struct Scheme {
    /// In lower case.
    pub(crate) names: &'static [&'static str],
    /// How its URLs are written, for an error.
    pub(crate) example: &'static str,
    /// Reads what follows the colon. It gives nothing if that does not look like the example.
    /// The text may hold a password anywhere, so no error quotes it.
    pub(crate) parse: fn(&str) -> Result<Option<Location>, String>,
}

/// What a scheme makes of a URL.
pub(crate) trait Address: Send + Sync + RefUnwindSafe {
    fn open(&self) -> Result<Arc<dyn Store>, StoreError>;

    /// With no credentials.
    fn url(&self) -> String;

    fn is_remote(&self) -> bool {
        false
    }

    fn path(&self) -> Option<&FilePath> {
        None
    }

    /// Nothing if it has no path that could be relative.
    fn within(&self, _folder: &Path) -> Option<Location> {
        None
    }
}

/// Where a store is. It prints without credentials.
#[derive(Clone)]
pub struct Location(pub(crate) Arc<dyn Address>);

impl Location {
    /// `leeway/leeway.db` in the user's data folder.
    pub fn shared() -> Result<Self, StoreError> {
        let why = "this user has no data folder; name a store";
        let folder = dirs::data_local_dir();
        let folder = folder.ok_or_else(|| StoreError::new(Fault::Unavailable, "file", why))?;
        let file = folder.join("leeway").join("leeway.db");
        Ok(Self(Arc::new(FilePath::exact(sqlite::ENGINE, file))))
    }

    /// The same store, with a relative path taken to start from `folder`.
    #[must_use]
    pub fn within(self, folder: &Path) -> Self {
        self.0.within(folder).unwrap_or(self)
    }

    /// The file, if it is a SQLite store.
    pub fn file(&self) -> Option<&Path> {
        self.0.path().filter(|it| it.engine.scheme == sqlite::ENGINE.scheme).map(FilePath::file)
    }

    /// The file or the folder, if it lies on this machine's disk.
    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.0.path().map(FilePath::file)
    }

    /// Whether workers on other machines can use it.
    pub fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    /// Refuses a path that may not be the one that was meant, as [`open`](Self::open) does.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), StoreError> {
        self.0.path().map_or(Ok(()), FilePath::check)
    }

    /// Opens the store, and sets it up if it is new. It refuses one that is only half a copy.
    pub fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        let store = self.open_as_it_is()?;
        copy::check_finished(&*store, self)?;
        Ok(store)
    }

    pub(crate) fn open_as_it_is(&self) -> Result<Arc<dyn Store>, StoreError> {
        self.check()?;
        self.0.open()
    }
}

impl FromStr for Location {
    type Err = StoreError;

    fn from_str(url: &str) -> Result<Self, StoreError> {
        let invalid = |why: String| StoreError::new(Fault::Url, "URL", why);
        if let Some((name, rest)) = url.trim().split_once(':')
            && let Some(scheme) =
                SCHEMES.iter().find(|it| it.names.contains(&&*name.to_ascii_lowercase()))
            && let Some(location) = (scheme.parse)(rest).map_err(invalid)?
        {
            return Ok(location);
        }
        let examples: Vec<_> = SCHEMES.iter().map(|scheme| scheme.example).collect();
        Err(invalid(format!("write {}", examples.join(" or "))))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.url())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.url())
    }
}
