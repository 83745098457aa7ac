//! Copies one store into another, for `leeway store copy`.
//!
//! It keeps no state of its own. What the destination has already is checked and not written again, so
//! running it again resumes it, or brings a backup up to date.

mod ledger;
mod mark;

use leeway_core::ledger::{Chain, RunId, SHARED_PREFIX};

use self::ledger::{Ledger, Need, Obstacle};
pub(crate) use self::mark::check_finished;
use crate::threads::side_by_side;
use crate::{Listing, Location, RunInfo, Store, StoreError};

/// How many ledgers are read at a time, and written together.
const LEDGERS_AT_ONCE: usize = 64;
const THREADS: usize = 8;
/// How many bytes of records one write has, unless a single record has more.
const WRITE_BYTES: usize = 1 << 20;
const LISTING_PAGE: u32 = 10_000;

/// What a copy has done so far.
#[derive(Debug, Default)]
pub struct Copied {
    /// The runs that the destination now has.
    pub runs: u64,
    /// The same for shared ledgers.
    pub shared: u64,
    /// The events that were written.
    pub new_events: u64,
    /// The ledgers that were not copied, each with the reason.
    pub left_out: Vec<(RunId, String)>,
    /// Whether the destination still refuses to open.
    pub is_unfinished: bool,
}

/// Copies every ledger, and tells `progress` how far it is. With `accepts_gaps`, the destination is
/// usable even if ledgers were left out, or the source is itself half a copy.
pub fn copy(
    from: &Location,
    to: &Location,
    accepts_gaps: bool,
    mut progress: impl FnMut(&Copied),
) -> Result<Copied, StoreError> {
    let from = if accepts_gaps { from.open_as_it_is()? } else { from.open()? };
    let to = to.open_as_it_is()?;
    let mut copy =
        Copy { from: &*from, to: &*to, copied: Copied::default(), has_an_erasure: false };
    let runs = runs(copy.from)?;
    mark::begin(copy.to)?;
    let mut copy_all = |ids: &[RunId]| {
        ids.chunks(LEDGERS_AT_ONCE)
            .try_for_each(|ids| copy.some(ids).map(|()| progress(&copy.copied)))
    };
    copy_all(&runs)?;
    // A call claims its key before it stores its intent. So while agents work, the keys must be read
    // after the runs, or the copy could have an effect whose key is free.
    let shared = from.shared(SHARED_PREFIX)?.into_iter().map(|ledger| ledger.id);
    copy_all(&Vec::from_iter(shared.filter(|id| *id != mark::id())))?;

    if copy.has_an_erasure {
        to.purge()?;
    }
    let mut copied = copy.copied;
    copied.is_unfinished =
        !copied.left_out.is_empty() && !accepts_gaps && mark::is_unfinished(&*to)?;
    mark::set(&*to, !copied.is_unfinished)?;
    Ok(copied)
}

/// The oldest first, so that the copy lists them in the same order.
fn runs(store: &dyn Store) -> Result<Vec<RunId>, StoreError> {
    let mut ids: Vec<RunId> = Vec::new();
    loop {
        let listing =
            Listing { after: ids.last().cloned(), limit: LISTING_PAGE, ..Listing::default() };
        let page = store.runs(&listing)?;
        // A page after a run that retention has just deleted is empty, though more are left.
        if let (true, Some(last)) = (page.is_empty(), ids.last())
            && store.run(last)?.is_none()
        {
            ids.pop();
        } else if page.is_empty() {
            return Ok(ids.into_iter().rev().filter(|id| !id.is_shared()).collect());
        }
        ids.extend(page.into_iter().map(|run| run.id));
    }
}

struct Copy<'a> {
    from: &'a dyn Store,
    to: &'a dyn Store,
    copied: Copied,
    /// Whether an erased ledger has come by. An earlier copy may have been stopped before its purge.
    has_an_erasure: bool,
}

/// A ledger on its way.
struct Load {
    ledger: Ledger,
    there: Option<RunInfo>,
    need: Need,
}

impl Load {
    /// The position from which it is appended, unless the destination has it as it is.
    fn start(&self) -> Option<usize> {
        let Need::From(chain) = self.need else { return None };
        let start = chain.length() as usize;
        let is_there = self.there.as_ref().is_some_and(|it| it.summary == self.ledger.info.summary);
        (start < self.ledger.records.len() || !is_there).then_some(start)
    }
}

impl Copy<'_> {
    fn some(&mut self, ids: &[RunId]) -> Result<(), StoreError> {
        let loads = self.each(ids, |id| id, |copy, id| copy.load(id))?;
        let loads = Vec::from_iter(loads.into_iter().flatten());
        self.has_an_erasure |=
            loads.iter().any(|it| it.there.is_some() && it.ledger.info.summary.erased);
        self.write(&loads)?;
        let finished =
            self.each(&loads, |load| &load.ledger.info.id, |copy, load| copy.finish(load))?;
        for (is_shared, new_events) in finished {
            *(if is_shared { &mut self.copied.shared } else { &mut self.copied.runs }) += 1;
            self.copied.new_events += new_events;
        }
        Ok(())
    }

    fn load(&self, id: &RunId) -> Result<Option<Load>, Obstacle> {
        let Some(ledger) = Ledger::read(self.from, id)? else { return Ok(None) };
        let there = self.to.run(id)?;
        let need = ledger.need(self.to, there.as_ref())?;
        Ok(Some(Load { ledger, there, need }))
    }

    /// A batch that is refused shows when its ledger is read back.
    fn write(&self, loads: &[Load]) -> Result<(), StoreError> {
        let (mut together, mut bytes) = (Vec::new(), 0);
        let appends =
            loads.iter().filter_map(|it| Some(it.ledger.batches(it.start()?, WRITE_BYTES)));
        for batch in appends.flatten() {
            bytes += batch.records.iter().map(|record| record.body.len()).sum::<usize>();
            together.push(batch);
            if bytes >= WRITE_BYTES {
                self.to.append_many(std::mem::take(&mut together))?;
                bytes = 0;
            }
        }
        self.to.append_many(together)?;
        for load in loads {
            if let Need::Erasure(length) = load.need {
                load.ledger.erase_in(self.to, length)?;
            }
        }
        Ok(())
    }

    /// Says whether the ledger is a shared one, and how many of its events are new.
    fn finish(&self, Load { ledger, there, need }: &Load) -> Result<(bool, u64), Obstacle> {
        let checked = match need {
            Need::From(chain) => *chain,
            Need::Erasure(_) => Chain::new(&ledger.info.id),
            Need::Nothing => return Ok((ledger.info.id.is_shared(), 0)),
        };
        ledger.finish(self.from, self.to, there.as_ref(), checked)?;
        Ok((ledger.info.id.is_shared(), ledger.info.length - checked.length()))
    }

    /// What `work` makes of each item. One that meets an obstacle of its own is left out.
    fn each<T: Sync, U: Send>(
        &mut self,
        items: &[T],
        id: impl Fn(&T) -> &RunId,
        work: impl Fn(&Self, &T) -> Result<U, Obstacle> + Sync,
    ) -> Result<Vec<U>, StoreError> {
        let results = side_by_side(items, THREADS, |item| match work(self, item) {
            Ok(done) => Ok(Ok(done)),
            Err(Obstacle::Own(why)) => Ok(Err(why)),
            Err(Obstacle::Store(error)) => Err(error),
        })?;
        let note = |(item, result): (&T, Result<U, String>)| {
            result.map_err(|why| self.copied.left_out.push((id(item).clone(), why))).ok()
        };
        Ok(items.iter().zip(results).filter_map(note).collect())
    }
}
