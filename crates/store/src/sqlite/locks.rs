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

/// The start of the index, which every commit changes.
pub(super) struct Head(Option<[u8; 48]>);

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

    pub(super) fn head(&self) -> Head {
        let mut bytes = [0; 48];
        Head(self.index.read_exact_at(&mut bytes, 0).ok().map(|()| bytes))
    }

    /// Joins the write lock that SQLite has just taken, unless that was dropped and another writer
    /// may have got in. `before` is the head from before SQLite took it.
    pub(super) fn take_over_writing(&self, canary: &Canary, before: &Head) -> Option<Held<'_>> {
        // Two locks cannot overlap unless both are shared, which keeps writers out just as well.
        set_for_process(&self.index, F_RDLCK, &WRITING).ok()?;
        let held = self.hold_off_writers()?;
        let is_undisturbed = || {
            set_for_process(&self.index, F_UNLCK, &WRITING).is_ok()
                && holder(&self.index, &WRITING) == Ok(None)
                && before.0.is_some()
                && before.0 == self.head().0
        };
        (!canary.has_died(self) || is_undisturbed()).then_some(held)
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
}

impl Head {
    /// How long the log should be, if it holds anything.
    pub(super) fn log_length(&self) -> Option<u64> {
        let [a, b, frames @ ..] = *self.0?[14..].first_chunk::<6>()?;
        let page = u16::from_ne_bytes([a, b]);
        let frames = u32::from_ne_bytes(frames);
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
        let _ = set_for_process(&locks.index, F_RDLCK, &self.byte);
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

fn set_for_process(file: &File, kind: c_int, bytes: &Bytes) -> nix::Result<()> {
    fcntl(file, FcntlArg::F_SETLK(&request(kind, bytes))).map(drop)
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
