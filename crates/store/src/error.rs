//! What can go wrong with a store.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// A store could not do what was asked. The message names the cause, and never a password.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreError {
    /// What kind of trouble it is.
    pub fault: Fault,
    /// The file, or the server and database.
    pub place: String,
    /// What the database or the system reported.
    pub cause: Arc<dyn Error + Send + Sync>,
}

/// A kind of trouble with a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Its URL cannot be understood.
    Url,
    /// There is no room.
    Full,
    /// Another process has kept it locked.
    Locked,
    /// It is damaged, or is not Leeway's.
    Corrupt,
    /// A newer Leeway wrote it.
    NewerVersion,
    /// It cannot be opened, reached or written.
    Unavailable,
    /// It lacks the index, the outbox or the eraser that the operation needs.
    Unsupported,
}

impl StoreError {
    /// An error of the store at `place`.
    pub fn new(fault: Fault, place: impl fmt::Display, cause: impl Into<Cause>) -> Self {
        Self { fault, place: place.to_string(), cause: cause.into().into() }
    }

    pub(crate) fn newer(place: impl fmt::Display, version: i32) -> Self {
        let known = crate::row::SCHEMA_VERSION;
        let cause = format!("it has version {version}, and this Leeway reads up to {known}");
        Self::new(Fault::NewerVersion, place, cause)
    }

    /// A name for it that is the same in every language and version.
    pub fn code(&self) -> &'static str {
        match self.fault {
            Fault::Url => "store_url",
            Fault::Full => "store_full",
            Fault::Locked => "store_locked",
            Fault::Corrupt => "store_corrupt",
            Fault::NewerVersion => "store_newer_version",
            Fault::Unavailable => "store_unavailable",
            Fault::Unsupported => "store_unsupported",
        }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (state, remedy) = match self.fault {
            Fault::Url => ("cannot be understood", ""),
            Fault::Full => ("is full", "; free some space and try again"),
            Fault::Locked => {
                ("is locked", "; resume or end the process that holds it, and try again")
            }
            Fault::Corrupt => ("cannot be read", "; restore it from a backup, or name another"),
            Fault::NewerVersion => ("is from a newer Leeway", "; upgrade to use it"),
            Fault::Unavailable => ("is unavailable", ""),
            Fault::Unsupported => ("cannot do this", "; use a store that has one"),
        };
        write!(f, "the store {} {state}: {}", self.place, self.cause)?;
        // Bindings show one line, so the whole chain of causes goes into it.
        let mut said = self.cause.to_string();
        for cause in std::iter::successors(self.cause.source(), |&cause| cause.source()) {
            let text = cause.to_string();
            if !said.contains(&text) && !text.contains(&said) {
                write!(f, ": {text}")?;
            }
            said = text;
        }
        f.write_str(remedy)
    }
}

impl Error for StoreError {}
