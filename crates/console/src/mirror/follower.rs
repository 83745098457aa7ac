//! Keeps one view in step with the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use leeway::ledger::Timestamp;
use leeway::store::{Listing, RunInfo};
use leeway::{Error, RunId};

use super::{Kept, Scope, Source, View};

const PAGE: u32 = 2_000;
/// A view that nobody has read for this long gives its memory back.
const UNREAD_FOR: Duration = Duration::from_hours(1);

/// A ledger's length, and the time of its last event.
type Version = (u64, Timestamp);

pub(crate) struct Mirror<V> {
    source: Arc<Source>,
    state: Mutex<State<V>>,
}

/// A view that is up to date. Others wait for it until this is dropped.
pub(crate) struct Current<'a, V>(MutexGuard<'a, State<V>>);

#[derive(Default)]
struct State<V> {
    view: V,
    cursor: Option<String>,
    /// The ledgers that the view has a use for, and when each is to be looked at again.
    known: HashMap<RunId, (Version, Option<Timestamp>)>,
    due: BTreeSet<(Timestamp, RunId)>,
    /// Why some ledgers are missing. One that is damaged must not hide the others.
    faults: BTreeMap<RunId, String>,
    read_at: Option<Instant>,
}

impl<V: View> Mirror<V> {
    pub fn new(source: &Arc<Source>) -> Self {
        Self { source: Arc::clone(source), state: Mutex::default() }
    }

    pub fn read(&self) -> Result<Current<'_, V>, Error> {
        let mut state = self.lock();
        state.read_at = Some(Instant::now());
        state.catch_up(&self.source)?;
        Ok(Current(state))
    }

    /// Has it look again at each ledger that is gone, or that is not as it knows it.
    pub(super) fn sweep(&self) -> Result<(), Error> {
        let mut state = self.lock();
        if state.read_at.is_none_or(|at| at.elapsed() > UNREAD_FOR) {
            *state = State::default();
            return Ok(());
        }
        drop(state);
        let mut stored = HashMap::new();
        each_ledger(&V::SCOPE, &self.source, |ledger| {
            stored.insert(ledger.id.clone(), version(&ledger));
            Ok(())
        })?;
        let mut state = self.lock();
        let is_stale = |(id, (known, _)): &(&RunId, &(Version, _))| stored.get(id) != Some(known);
        let stale = Vec::from_iter(state.known.iter().filter(is_stale).map(|(id, _)| id.clone()));
        state.due.extend(stale.into_iter().map(|id| (Timestamp(0), id)));
        Ok(())
    }

    /// A panic may have left the view half changed, so it is then made anew.
    fn lock(&self) -> MutexGuard<'_, State<V>> {
        self.state.lock().unwrap_or_else(|poisoned| {
            self.state.clear_poison();
            let mut state = poisoned.into_inner();
            *state = State::default();
            state
        })
    }
}

impl<V: View> State<V> {
    fn catch_up(&mut self, source: &Source) -> Result<(), Error> {
        let store = source.supervisor.store()?;
        let changes = store.changes(self.cursor.as_deref())?;
        match changes.ledgers {
            Some(changed) => {
                let mut changed = changed.iter().filter(|it| V::SCOPE.covers(&it.id));
                changed.try_for_each(|ledger| self.take(ledger, source))?;
            }
            None => self.take_all(source)?,
        }
        self.cursor = changes.cursor;
        for (at, id) in
            Vec::from_iter(self.due.iter().take_while(|it| it.0 <= leeway::now()).cloned())
        {
            let stored = store.run(&id)?;
            self.due.remove(&(at, id.clone()));
            match stored {
                Some(ledger) => self.take(&ledger, source)?,
                None => self.forget(&id),
            }
        }
        Ok(())
    }

    fn take_all(&mut self, source: &Source) -> Result<(), Error> {
        let mut unlisted: HashMap<_, _> =
            self.known.iter().map(|(id, it)| (id.clone(), it.0)).collect();
        each_ledger(&V::SCOPE, source, |ledger| match unlisted.remove(&ledger.id) {
            Some(known) if known == version(&ledger) => Ok(()),
            _ => self.take(&ledger, source),
        })?;
        unlisted.keys().for_each(|id| self.forget(id));
        Ok(())
    }

    fn take(&mut self, ledger: &RunInfo, source: &Source) -> Result<(), Error> {
        let id = &ledger.id;
        let due = match self.view.take(ledger, source) {
            Ok(Kept::Until(due)) => {
                self.faults.remove(id);
                due
            }
            Ok(Kept::No) => {
                self.forget(id);
                return Ok(());
            }
            Err(error) if error.is_an_outage() => {
                self.due.insert((Timestamp(0), id.clone()));
                return Err(error);
            }
            Err(error) => {
                self.view.remove(id);
                self.faults.insert(id.clone(), error.to_string());
                None
            }
        };
        if let Some((_, Some(earlier))) = self.known.insert(id.clone(), (version(ledger), due)) {
            self.due.remove(&(earlier, id.clone()));
        }
        self.due.extend(due.map(|at| (at, id.clone())));
        Ok(())
    }

    fn forget(&mut self, id: &RunId) {
        let Some((_, due)) = self.known.remove(id) else { return };
        if let Some(at) = due {
            self.due.remove(&(at, id.clone()));
        }
        self.faults.remove(id);
        self.view.remove(id);
    }
}

impl<V> Current<'_, V> {
    /// Why some ledgers are missing from it.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = &String> {
        self.0.faults.values()
    }
}

impl<V> Deref for Current<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.0.view
    }
}

impl<V> DerefMut for Current<'_, V> {
    fn deref_mut(&mut self) -> &mut V {
        &mut self.0.view
    }
}

impl Scope {
    fn covers(&self, id: &RunId) -> bool {
        match self {
            Self::Runs | Self::UnsettledRuns => !id.is_shared(),
            Self::Shared(prefix) => id.as_str().starts_with(prefix),
        }
    }
}

fn version(ledger: &RunInfo) -> Version {
    (ledger.length, ledger.summary.updated_at)
}

fn each_ledger(
    scope: &Scope,
    source: &Source,
    mut take: impl FnMut(RunInfo) -> Result<(), Error>,
) -> Result<(), Error> {
    let store = source.supervisor.store()?;
    if let Scope::Shared(prefix) = scope {
        return store.shared(prefix)?.into_iter().try_for_each(take);
    }
    let unsettled = matches!(scope, Scope::UnsettledRuns);
    let mut listing = Listing { unsettled, limit: PAGE, ..Listing::default() };
    loop {
        let page = store.runs(&listing)?;
        let is_last = page.len() < PAGE as usize;
        listing.after = page.last().map(|run| run.id.clone());
        page.into_iter().filter(|run| scope.covers(&run.id)).try_for_each(&mut take)?;
        if is_last {
            return Ok(());
        }
    }
}
