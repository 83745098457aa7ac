//! Where each object lies. These names are part of the stored format.
//!
//! A folder is listed in the order of its names, so a number that is to come highest first is inverted.

use std::fmt;

use leeway_core::ledger::{Digest, RunId, SHARED_PREFIX};

use crate::outbox::NoticeKey;

/// How much of a digest names a ledger.
const DIGEST_BYTES: usize = 20;
const MAX_KIND_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Folder {
    /// The head of each ledger.
    Heads,
    /// One ledger's older records, its snapshot and its deliveries.
    Parts(Ledger),
    /// A marker for each run.
    Created,
    /// A marker for each run that may be unsettled.
    Unsettled,
    /// A marker for each notice.
    Notices,
    /// A marker for each generation that is replaced or deleted, until nothing of it is left.
    Leftovers,
    /// A marker for each format version that the store has had.
    Format,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) folder: Folder,
    pub(crate) name: String,
}

impl Folder {
    pub(super) fn key(self, name: impl fmt::Display) -> Key {
        Key { folder: self, name: name.to_string() }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parts(ledger) => return write!(f, "parts/{ledger}"),
            Self::Heads => "heads",
            Self::Created => "created",
            Self::Unsettled => "unsettled",
            Self::Notices => "notices",
            Self::Leftovers => "leftovers",
            Self::Format => "format",
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.folder, self.name)
    }
}

/// A ledger's name among objects: its family, and a digest of its id, which may be any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Ledger(pub(super) String);

impl Ledger {
    const RUNS: &str = "run.";

    pub(super) fn of(id: &RunId) -> Self {
        let digest = Digest::of_fields([id.as_str()]);
        let family =
            if id.is_shared() { Self::shared_family(id.as_str()) } else { Self::RUNS.into() };
        Self(family + &hex::encode(&digest.0[..DIGEST_BYTES]))
    }

    /// What the name of each shared ledger begins with whose id begins with `prefix`.
    pub(super) fn shared_family(prefix: &str) -> String {
        let rest = prefix.strip_prefix(SHARED_PREFIX).unwrap_or_default();
        let is_plain = |kind: &str| {
            kind.len() <= MAX_KIND_BYTES && kind.bytes().all(|it| it.is_ascii_lowercase())
        };
        match rest.split_once('/').filter(|(kind, _)| is_plain(kind)) {
            Some((kind, _)) => format!("shared.{kind}."),
            None => "shared.".into(),
        }
    }

    pub(super) fn is_a_run(&self) -> bool {
        self.0.starts_with(Self::RUNS)
    }

    pub(super) fn head(&self) -> Key {
        Folder::Heads.key(self)
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A ledger, and its place in the order of creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) number: u64,
    pub(super) ledger: Ledger,
}

impl Place {
    pub(super) fn created(&self) -> Key {
        Folder::Created.key(self)
    }

    /// `version` is that of the head which the marker's writer is about to replace.
    pub(super) fn unsettled(&self, version: u64) -> Key {
        Folder::Unsettled.key(format_args!("{self}-{version:016x}"))
    }

    /// Reads the start of a marker's name, and gives the rest too.
    pub(super) fn parse(name: &str) -> Option<(Self, &str)> {
        let (number, rest) = take_number(name)?;
        let (ledger, rest) = rest.split_once('-').unwrap_or((rest, ""));
        Some((Self { number: !number, ledger: Ledger(ledger.into()) }, rest))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", !self.number, self.ledger)
    }
}

/// A ledger's records from its creation, or from its last replacement. No two share a name, so
/// nothing that a slow worker writes for one is ever taken for another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Generation {
    pub(super) place: Place,
    pub(super) name: u64,
}

impl Generation {
    pub(super) fn folder(&self) -> Folder {
        Folder::Parts(self.place.ledger.clone())
    }

    /// What the names of its parts of one `kind` begin with. The empty kind stands for all.
    pub(super) fn prefix(&self, kind: &str) -> String {
        format!("{:016x}-{kind}", self.name)
    }

    /// The segment whose last record is the one before `end`.
    pub(super) fn segment(&self, end: u64) -> Key {
        self.folder().key(format_args!("{}-{end:016x}", self.prefix(SEGMENT)))
    }

    pub(super) fn snapshot(&self) -> Key {
        self.folder().key(self.prefix("snapshot"))
    }

    pub(super) fn delivery(&self, seq: u64, recipient: &str) -> Key {
        let recipient = hex::encode(&Digest::of_fields([recipient]).0[..DIGEST_BYTES]);
        self.folder().key(format_args!("{}-{seq:016x}-{recipient}", self.prefix(DELIVERY)))
    }

    pub(super) fn leftovers(&self) -> Key {
        Folder::Leftovers.key(self)
    }

    pub(super) fn parse(name: &str) -> Option<(Self, &str)> {
        let (place, rest) = Place::parse(name)?;
        take_number(rest).map(|(name, rest)| (Self { place, name }, rest))
    }
}

pub(super) const SEGMENT: &str = "records";
pub(super) const DELIVERY: &str = "delivery";

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.place, self.name)
    }
}

/// Says that a record is a notice. It is written first, so the record may never have been stored.
#[derive(Clone)]
pub(super) struct NoticeMarker {
    pub(super) generation: Generation,
    pub(super) notice: NoticeKey,
}

impl NoticeMarker {
    pub(super) fn key(&self) -> Key {
        let NoticeKey { seq, at, is_alarm } = self.notice;
        let (at, seq, kind) =
            (!(at as u64), !(seq as u64), if is_alarm { "alarm" } else { "review" });
        Folder::Notices.key(format_args!("{at:016x}-{}-{seq:016x}-{kind}", self.generation))
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let (at, rest) = take_number(name)?;
        let (generation, rest) = Generation::parse(rest)?;
        let (seq, kind) = take_number(rest)?;
        let (seq, at) = ((!seq).try_into().ok()?, (!at).try_into().ok()?);
        Some(Self { generation, notice: NoticeKey { seq, at, is_alarm: kind == "alarm" } })
    }
}

/// The number at the start of `name`, and what follows its dash.
pub(super) fn take_number(name: &str) -> Option<(u64, &str)> {
    let (number, rest) = name.split_once('-').unwrap_or((name, ""));
    Some((u64::from_str_radix(number, 16).ok()?, rest))
}
