//! What the pages need of the whole store, kept in memory so that no page's cost grows with the store.
//!
//! Before a view is read, it takes in what has changed since it was last read. So a page is never
//! behind the store. A view is made when it is first needed, and dropped when nobody looks at it.

mod agents;
mod catalogue;
mod follower;
mod history;
mod holds;
mod inbox;
mod overview;
mod runs;

use std::sync::Arc;
use std::time::Duration;

use leeway::ledger::Timestamp;
use leeway::oversight::{Stories, Story};
use leeway::store::RunInfo;
use leeway::{Error, RunId, Supervisor};

pub(crate) use self::agents::{Agent, Agents};
pub(crate) use self::catalogue::{Filter, Found, Tag};
pub(crate) use self::follower::{Current, Mirror};
pub(crate) use self::history::{History, MAX_DAYS, Verdict};
pub(crate) use self::holds::{Keys, Limits};
pub(crate) use self::inbox::{Inbox, Pending, ReviewKind};
pub(crate) use self::overview::{Overview, Period};
pub(crate) use self::runs::Runs;

/// No event tells of a deletion, so the views are held against the store this often.
const SWEEP_EVERY: Duration = Duration::from_mins(1);

/// What some of the store's ledgers add up to.
pub(crate) trait View: Default {
    const SCOPE: Scope;

    /// Takes in a ledger as it is now, in place of what it had of that.
    fn take(&mut self, ledger: &RunInfo, source: &Source) -> Result<Kept, Error>;

    fn remove(&mut self, ledger: &RunId);
}

/// The ledgers that a view starts from.
pub(crate) enum Scope {
    Runs,
    /// Any other run is still shown to it when that changes.
    UnsettledRuns,
    /// Those whose ids begin with this.
    Shared(&'static str),
}

/// Whether a view has a use for a ledger.
pub(crate) enum Kept {
    No,
    /// With a time, it is to be shown the ledger again then.
    Until(Option<Timestamp>),
}

pub(crate) struct Source {
    pub supervisor: Supervisor,
    pub stories: Stories,
}

/// The views that the pages and the API read.
pub(crate) struct Views {
    pub source: Arc<Source>,
    pub inbox: Mirror<Inbox>,
    pub agents: Mirror<Agents>,
    pub runs: Mirror<Runs>,
    pub history: Mirror<History>,
    pub limits: Mirror<Limits>,
    pub keys: Mirror<Keys>,
}

impl Source {
    pub fn new(supervisor: &Supervisor) -> Arc<Self> {
        Arc::new(Self { supervisor: supervisor.clone(), stories: Stories::new(supervisor.clone()) })
    }

    /// That of a run as it is stored now.
    pub fn story(&self, run: &RunId) -> Result<Arc<Story>, Error> {
        self.stories.of(&self.supervisor.run_info(run)?)
    }
}

impl Views {
    pub fn start(supervisor: &Supervisor) -> std::io::Result<Arc<Self>> {
        let source = Source::new(supervisor);
        let views = Arc::new(Self {
            inbox: Mirror::new(&source),
            agents: Mirror::new(&source),
            runs: Mirror::new(&source),
            history: Mirror::new(&source),
            limits: Mirror::new(&source),
            keys: Mirror::new(&source),
            source,
        });
        let swept = Arc::clone(&views);
        crate::spawn("views", move || {
            loop {
                std::thread::sleep(SWEEP_EVERY);
                swept.sweep();
            }
        })?;
        Ok(views)
    }

    /// A failure is left for the next page to meet and report.
    fn sweep(&self) {
        let Self { inbox, agents, runs, history, limits, keys, .. } = self;
        let _ = [
            inbox.sweep(),
            agents.sweep(),
            runs.sweep(),
            history.sweep(),
            limits.sweep(),
            keys.sweep(),
        ];
    }
}
