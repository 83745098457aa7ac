//! Keeping a second process out of the folder.
//!
//! RocksDB has a lock of its own, but a process loses that when any of its code opens and closes the
//! file, as a tool does that searches the folder. This one lasts.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::threads::lock;

const NAME: &str = "leeway.lock";

pub(super) struct FolderLock {
    /// None in a forked child.
    file: Mutex<Option<File>>,
    identity: fs::Metadata,
    path: PathBuf,
}

impl FolderLock {
    /// Makes the folder for its owner alone, if it is new. One that has other files in it is refused.
    pub(super) fn prepare(folder: &Path) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        // A volume's root has this folder from the start.
        let mut others =
            fs::read_dir(folder)?.flatten().filter(|it| it.file_name() != "lost+found");
        if others.next().is_some() && !folder.join(NAME).exists() {
            return Err(io::Error::other(
                "the folder has other files in it; name an empty or a new one",
            ));
        }
        Ok(())
    }

    /// Nothing if another process has it.
    pub(super) fn try_take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(NAME);
        let mut file = File::options().create(true).append(true).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            taken => taken?,
        }
        file.set_len(0)?;
        write!(file, "{}", std::process::id())?;
        Ok(Some(Self { identity: file.metadata()?, file: Mutex::new(Some(file)), path }))
    }

    /// In a forked child, this leaves the lock to the parent alone.
    pub(super) fn close(&self) {
        *lock(&self.file) = None;
    }

    /// The id of the process that last took it.
    pub(super) fn holder(folder: &Path) -> Option<u32> {
        fs::read_to_string(folder.join(NAME)).ok()?.parse().ok()
    }

    /// Fails if the folder was deleted or replaced, since what is written to it then is lost.
    pub(super) fn check(&self) -> io::Result<()> {
        match fs::metadata(&self.path) {
            Ok(named) if is_same(&named, &self.identity) => Ok(()),
            _ => Err(io::Error::other("its folder was deleted or replaced while it was open")),
        }
    }
}

#[cfg(unix)]
fn is_same(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

#[cfg(not(unix))]
fn is_same(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    one.created().ok() == other.created().ok()
}
