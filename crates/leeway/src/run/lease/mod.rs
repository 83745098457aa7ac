//! Where an open run stands with its lease. This is a machine with no I/O, lock or clock.

use std::time::{Duration, Instant};

use leeway_core::ledger::RunId;
use leeway_store::{Epoch, StoreError};

use crate::Error;

/// A lease that the store has granted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grant {
    pub(super) epoch: Epoch,
    /// When it was asked for, or last asked to be renewed. Its term began no earlier.
    pub(super) since: Instant,
}

#[derive(Clone, Debug)]
pub(super) enum Lease {
    Held(Grant),
    /// The last events are being stored, and no call may begin.
    Leaving(Grant),
    /// It was given up, and may be taken again.
    Resting,
    Closed,
    /// Another worker has taken it.
    Lost,
    /// The store could not be asked for it. The run takes calls, and stores nothing.
    Unreachable(StoreError),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Leave,
    /// The last events could not be stored.
    Stay,
    Rest,
    Wake(Grant),
    Renew(Grant),
    Lose,
    Close,
}

impl Lease {
    /// Makes the change if it can follow from this state, and says whether it could.
    pub(super) fn change(&mut self, change: Change) -> bool {
        *self = match (&*self, change) {
            (Self::Held(grant), Change::Leave) => Self::Leaving(*grant),
            (Self::Leaving(grant), Change::Stay) => Self::Held(*grant),
            (Self::Leaving(_), Change::Rest) => Self::Resting,
            (Self::Resting, Change::Wake(grant)) => Self::Held(grant),
            (Self::Held(old), Change::Renew(new)) if old.epoch == new.epoch => Self::Held(new),
            (Self::Held(_) | Self::Leaving(_) | Self::Resting, Change::Lose) => Self::Lost,
            (_, Change::Close) => Self::Closed,
            _ => return false,
        };
        true
    }

    /// Fails unless a call may begin.
    pub(super) fn check_open(&self, run: &RunId) -> Result<(), Error> {
        match self {
            Self::Held(_) | Self::Unreachable(_) => Ok(()),
            Self::Leaving(_) | Self::Resting | Self::Closed => Err(Error::RunClosed(run.clone())),
            Self::Lost => Err(Error::LeaseLost(run.clone())),
        }
    }

    /// The epoch under which events may be stored.
    pub(super) fn epoch(&self, run: &RunId) -> Result<Epoch, Error> {
        match self {
            Self::Held(grant) | Self::Leaving(grant) => Ok(grant.epoch),
            Self::Resting | Self::Closed => Err(Error::RunClosed(run.clone())),
            Self::Lost => Err(Error::LeaseLost(run.clone())),
            Self::Unreachable(error) => Err(error.clone().into()),
        }
    }

    pub(super) fn holds(&self, epoch: Epoch) -> bool {
        matches!(self, Self::Held(grant) | Self::Leaving(grant) if grant.epoch == epoch)
    }

    /// A third of the term leaves time for two more tries.
    pub(super) fn needs_renewal(&self, term: Duration, now: Instant) -> bool {
        matches!(self, Self::Held(grant) if now.duration_since(grant.since) >= term / 3)
    }
}

#[cfg(test)]
mod tests;
