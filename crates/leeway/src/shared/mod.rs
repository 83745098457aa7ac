//! Ledgers that all runs share, and the keys and limits that are kept in them.

mod keys;
mod ledger;
mod limits;

use leeway_core::shared::{Holds, KeyEvent, LimitEvent};
use leeway_store::StoreError;

pub(crate) use self::keys::{KeyLedger, look_at};
pub(crate) use self::ledger::SharedLedger;
pub(crate) use self::limits::{Tallies, Total, ledger_of};
use crate::archive::Archive;

/// Gives back what a try holds that came to nothing. Doing so twice does no harm.
///
/// The keys come last, so that a claim which is marked as freed has nothing left to give back.
pub(crate) fn give_back(archive: &Archive, holds: &Holds) -> Result<(), StoreError> {
    let returned = LimitEvent::Returned { hold: holds.id };
    holds.limits.iter().try_for_each(|ledger| limits::amend(archive, ledger, &returned))?;
    holds
        .keys
        .iter()
        .try_for_each(|ledger| KeyLedger::read(archive, ledger)?.free(archive, holds.id))
}

/// Takes again what was given back on a person's mistaken word that the try did not happen.
pub(crate) fn take_back(archive: &Archive, holds: &Holds) -> Result<(), StoreError> {
    let restored = LimitEvent::Restored { hold: holds.id };
    holds.limits.iter().try_for_each(|ledger| limits::amend(archive, ledger, &restored))?;
    for ledger in &holds.keys {
        let mut key = KeyLedger::read(archive, ledger)?;
        while !key.append(archive, KeyEvent::Restored { hold: holds.id })? {}
    }
    Ok(())
}
