//! How much of a limit is used, and who holds a key, from their shared ledgers alone.

use std::time::Duration;

use leeway_core::effects::KeyName;
use leeway_core::ledger::{Event, RunId, Timestamp};
use leeway_core::shared::{Amount, HoldId, LimitEvent, LimitTerms};
use leeway_store::RunInfo;

use crate::shared::{KeyLedger, Total};
use crate::{Error, Supervisor, host};

/// What the ids of the ledgers of limits' totals begin with.
pub const LIMITS: &str = "leeway://limit/";
/// What those of keys do.
pub const KEYS: &str = "leeway://key/";

/// How many of a total's latest events are looked through for a reservation.
const LATEST: u32 = 64;

/// One total of a limit.
#[derive(Clone, Debug)]
pub struct LimitTotal {
    /// The limit, as the latest call to spend of it knew it.
    pub terms: LimitTerms,
    /// How much counts now.
    pub used: Amount,
    /// When that next falls by itself.
    pub next_fall: Option<Timestamp>,
    /// The run of that call. Whose total it is may be personal, so only the call says that.
    pub run: RunId,
    /// Its try.
    pub hold: HoldId,
}

/// A key that a run has claimed.
#[derive(Clone, Debug)]
pub struct HeldKey {
    /// As `leeway keys release` takes it.
    pub id: String,
    /// The run.
    pub run: RunId,
    /// Its try.
    pub hold: HoldId,
    /// When the key was last claimed, or given back.
    pub changed_at: Timestamp,
    /// When the key is free again, if the call is done.
    pub expires_at: Option<Timestamp>,
}

impl Supervisor {
    /// The total in `ledger`, if a call has said of which limit it is.
    #[doc(hidden)]
    pub fn total_in(&self, ledger: &RunInfo) -> Result<Option<LimitTotal>, Error> {
        let from = ledger.length.saturating_sub(LATEST.into());
        let records = self.store()?.read(&ledger.id, from, LATEST)?;
        let latest = records.iter().enumerate().rev().find_map(|(place, record)| {
            match record.entry(from + place as u64).ok()?.event {
                Event::Limit(LimitEvent::Reserved { hold, run, terms, .. }) => {
                    Some((hold, run, terms?))
                }
                _ => None,
            }
        });
        let Some((hold, run, terms)) = latest else { return Ok(None) };
        let window = terms.window_millis.map(Duration::from_millis);
        let mut total = Total::read(self.archive(), ledger.id.clone(), window)?;
        let next_fall = total.next_fall();
        Ok(Some(LimitTotal { terms, used: total.used().clone(), next_fall, run, hold }))
    }

    /// The claim on the key in `ledger`. A key that is spelled in two ways is given for the first.
    #[doc(hidden)]
    pub fn key_in(&self, ledger: &RunId) -> Result<Option<HeldKey>, Error> {
        let read = KeyLedger::read(self.archive(), ledger)?;
        let claim = read.key.holder(host::now()).filter(|it| it.holds.keys.first() == Some(ledger));
        Ok(claim.map(|claim| HeldKey {
            id: KeyName::id_of(ledger).into(),
            run: claim.run.clone(),
            hold: claim.holds.id,
            changed_at: read.changed_at(),
            expires_at: claim.expires_at,
        }))
    }
}
