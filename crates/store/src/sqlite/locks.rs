//! SQLite's locks, held a second time by descriptors of our own.
//!
//! SQLite's locks belong to the process, which loses them when any of its code closes any
//! descriptor of the file, as a tool does that searches the folder. A lock that belongs to a
//! descriptor lasts, and every other SQLite takes it for one of its own kind. The bytes are those of
//! <https://sqlite.org/walformat.html>, which all versions share.

use std::cell::Cell;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock, off_t};

type Bytes = Range<off_t>;

/// In the database. Whoever closes it deletes the log, unless another holds these.
const OPEN: Bytes = 0x4000_0002..0x4000_0200;
/// In the index. Whoever opens it empties it, unless another holds this.
const MAPPED: Bytes = 128..129;
/// In the index. A writer needs this to itself.
const WRITING: Bytes = 120..121;
/// In the index. A checkpoint needs this to itself, to change the database.
const CHECKPOINTING: Bytes = 123..124;
/// SQLite locks nothing in the index from here on.
const FIRST_CANARY: off_t = 1 << 30;

pub(super) struct Locks {
    main: File,
    index: File,
}

/// A lock in the index, until this is dropped.
pub(super) struct Held<'a>(&'a File, Bytes);

/// A lock of the process, on a byte of its own. It is dropped whenever SQLite's are.
pub(super) struct Canary {
    byte: Bytes,
    has_ever_died: Cell<bool>,
}

impl Locks {
    /// SQLite must have the store open. Before that, these would hide from it that an index is stale.
    pub(super) fn take(main: &Path, index: &Path) -> io::Result<Self> {
        let locks = Self { main: File::open(main)?, index: File::open(index)? };
        set_for_descriptor(&locks.main, F_RDLCK, &OPEN)?;
        set_for_descriptor(&locks.index, F_RDLCK, &MAPPED)?;
        Ok(locks)
    }

    /// Lets SQLite see whether it is the last to close the store.
    pub(super) fn release(&self) {
        let _ = set_for_descriptor(&self.main, F_UNLCK, &OPEN);
        let _ = set_for_descriptor(&self.index, F_UNLCK, &MAPPED);
    }

    /// Joins the write lock that SQLite has just taken. Its lock is made a shared one to allow
    /// that, which keeps other writers out just as well.
    pub(super) fn take_over_writing(&self) -> Option<Held<'_>> {
        share_for_process(&self.index, &WRITING).ok()?;
        self.hold_off_writers()
    }

    pub(super) fn hold_off_writers(&self) -> Option<Held<'_>> {
        self.hold(WRITING)
    }

    pub(super) fn hold_off_checkpoints(&self) -> Option<Held<'_>> {
        self.hold(CHECKPOINTING)
    }

    fn hold(&self, bytes: Bytes) -> Option<Held<'_>> {
        set_for_descriptor(&self.index, F_RDLCK, &bytes).ok().map(|()| Held(&self.index, bytes))
    }

    pub(super) fn canary(&self) -> Canary {
        let start = FIRST_CANARY + (RandomState::new().hash_one(()) >> 35) as off_t;
        let canary = Canary { byte: start..start + 1, has_ever_died: false.into() };
        canary.revive(self);
        canary
    }

    /// The process that is writing, if the system names it.
    pub(super) fn writer(&self) -> Option<i32> {
        holder(&self.index, &WRITING).ok()?.filter(|&id| id > 0)
    }

    /// How long the index says that the log is, if it holds anything.
    pub(super) fn log_length(&self) -> Option<u64> {
        let mut fields = [0; 6];
        self.index.read_exact_at(&mut fields, 14).ok()?;
        let [a, b, frames @ ..] = fields;
        let (page, frames) = (u16::from_ne_bytes([a, b]), u32::from_ne_bytes(frames));
        (frames > 0).then(|| 32 + u64::from(frames) * (24 + u64::from(page)))
    }
}

impl Canary {
    /// Whether SQLite's locks were dropped since this was last asked.
    pub(super) fn has_died(&self, locks: &Locks) -> bool {
        let has_died = holder(&locks.index, &self.byte) == Ok(None);
        if has_died {
            self.has_ever_died.set(true);
            self.revive(locks);
        }
        has_died
    }

    pub(super) fn has_ever_died(&self, locks: &Locks) -> bool {
        self.has_died(locks) || self.has_ever_died.get()
    }

    fn revive(&self, locks: &Locks) {
        // If this fails, it counts as dead.
        let _ = share_for_process(&locks.index, &self.byte);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let _ = set_for_descriptor(self.0, F_UNLCK, &self.1);
    }
}

fn set_for_descriptor(file: &File, kind: c_int, bytes: &Bytes) -> nix::Result<()> {
    match fcntl(file, FcntlArg::F_OFD_SETLK(&request(kind, bytes))) {
        // Some sandboxes have no such locks. SQLite's own are then all that there is.
        Ok(_) | Err(Errno::EINVAL) => Ok(()),
        Err(error) => Err(error),
    }
}

fn share_for_process(file: &File, bytes: &Bytes) -> nix::Result<()> {
    fcntl(file, FcntlArg::F_SETLK(&request(F_RDLCK, bytes))).map(drop)
}

/// Who holds a lock there. Asked for a descriptor, the system also tells of this process's locks.
fn holder(file: &File, bytes: &Bytes) -> nix::Result<Option<i32>> {
    let mut lock = request(F_WRLCK, bytes);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock))?;
    Ok((c_int::from(lock.l_type) != F_UNLCK).then_some(lock.l_pid))
}

fn request(kind: c_int, bytes: &Bytes) -> flock {
    flock {
        l_type: kind as _,
        l_whence: SEEK_SET as _,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    }
}
