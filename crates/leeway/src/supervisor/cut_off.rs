//! Asks a person about the calls of a worker that is gone, when no other has taken its place.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use leeway_core::effects::{EffectGuard, Fate};
use leeway_core::ledger::{RunId, Worker};
use leeway_store::{Epoch, RunInfo};

use super::{RunState, Supervisor};
use crate::writer::Writer;
use crate::{Error, host};

/// How long a bystander may hold a run. A worker that wants the run waits that out.
pub(crate) const BYSTANDERS_TERM: Duration = Duration::from_secs(5);
/// A process that is restarted at once settles its own calls, and so need trouble nobody.
const TIME_TO_RESTART: Duration = Duration::from_secs(2);

/// The runs that have been seen with their workers gone: how long each was then, and since when.
/// One that has been dealt with has no time.
#[derive(Default)]
pub struct CutOffRuns(HashMap<RunId, (u64, Option<Instant>)>);

impl Supervisor {
    /// Opens a review for each effect that a worker has left in doubt, once it has stayed away.
    ///
    /// A worker that may be alive gets another term of its lease, counted from when `seen` first had
    /// it. After an outage of the store every lease has lapsed, and healthy workers must keep theirs.
    #[doc(hidden)]
    pub fn ask_about_cut_off_calls(&self, seen: &mut CutOffRuns) -> Result<(), Error> {
        let mut earlier = std::mem::take(&mut seen.0);
        for run in self.pending_runs()? {
            let Some(fate) = self.fate_of_the_absent(&run) else { continue };
            let known = earlier.remove(&run.id).filter(|(length, _)| *length == run.length);
            let mut since = known.map_or_else(|| Some(Instant::now()), |(_, since)| since);
            let grace = if fate == Fate::Dead { TIME_TO_RESTART } else { self.lease() };
            if since.is_some_and(|since| since.elapsed() >= grace) {
                match self.take_stock(&run, fate) {
                    Err(error) if error.is_an_outage() => return Err(error),
                    // One ledger that is damaged, or too new, must not hold up the others.
                    Err(_) | Ok(()) => since = None,
                }
            }
            seen.0.insert(run.id, (run.length, since));
        }
        Ok(())
    }

    /// What has become of whoever has left effects of `run` in doubt. Nothing if they may be at work.
    fn fate_of_the_absent(&self, run: &RunInfo) -> Option<Fate> {
        let summary = &run.summary;
        if summary.in_flight + summary.unknown == 0 {
            return None;
        }
        if let Some(agent) = &summary.activity {
            let has_died = agent.process.as_ref().is_some_and(host::has_died_here);
            return (has_died && summary.in_flight > 0).then_some(Fate::Dead);
        }
        let holder = &run.lease.as_ref()?.holder;
        let is_gone = !holder.is_a_bystander() && self.state_of(run) == RunState::Interrupted;
        is_gone.then(|| host::fate(holder, &host::worker(self.archive().is_remote())))
    }

    fn take_stock(&self, run: &RunInfo, fate: Fate) -> Result<(), Error> {
        let mut guard = EffectGuard::new(run.id.clone(), Arc::default());
        let chain = self.archive().replay(&run.id, |_, entry| guard.apply(&entry))?;
        let is_joined = guard.journal().can_be_joined();
        // A gateway or a hook that died with the lease says nothing of the agent that runs the tools.
        if chain.length() != run.length || (is_joined && run.summary.activity.is_none()) {
            return Ok(());
        }
        let bystander = Worker::bystander(host::random());
        let mut writer = Writer::new(run.id.clone(), chain);
        writer.unstored = guard.take_stock(bystander.clone(), fate, host::now()).into();
        if writer.unstored.is_empty() {
            return Ok(());
        }
        let store = self.store()?;
        let over = dead_lease(run, fate).filter(|_| !is_joined);
        let Some(epoch) = store.acquire(&run.id, &bystander, BYSTANDERS_TERM, over)? else {
            return Ok(());
        };
        // If anybody has written meanwhile, this stores nothing, and the run is looked at anew.
        store.append(writer.seal(Some(epoch), guard.journal().summary().clone()))?;
        if is_joined {
            store.release(&run.id, epoch)?;
        } else {
            // A lease that has lapsed goes on showing that the run was interrupted.
            store.renew(&run.id, epoch, Duration::ZERO)?;
        }
        Ok(())
    }
}

fn dead_lease(run: &RunInfo, fate: Fate) -> Option<Epoch> {
    run.lease.as_ref().filter(|_| fate == Fate::Dead).map(|lease| lease.epoch)
}
