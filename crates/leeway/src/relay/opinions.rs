//! The judge, for a gateway.
//!
//! Its note must be in every later request of its conversation, on any replica. So before the model
//! gets it, its place is stored in the run's ledger, where the first replica to write wins.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use leeway_core::judge::{Heeded, Opinions, Question};
use leeway_core::ledger::{Event, Labels, RunId};
use leeway_store::StoreError;
use lru::LruCache;

use super::ledger::Ledger;
use crate::Supervisor;
use crate::host::lock;

const RUNS_KNOWN: NonZeroUsize = NonZeroUsize::new(8_192).expect("not zero");

/// What the judge has made of each run. Only a method whose name ends in `at_once` is sure not to wait.
pub struct RelayedJudge {
    supervisor: Supervisor,
    runs: Mutex<LruCache<RunId, Arc<KnownRun>>>,
}

struct KnownRun {
    /// Locked while the store is used, and never while the judge is at work.
    ledger: Mutex<Ledger>,
    last_read: Mutex<Arc<Opinions>>,
    /// Locked while a request reads, so that a store which hangs holds up only one.
    reader: Mutex<()>,
}

impl RelayedJudge {
    /// Nothing if the supervisor has no judge.
    pub fn new(supervisor: &Supervisor) -> Option<Arc<Self>> {
        let runs = Mutex::new(LruCache::new(RUNS_KNOWN));
        supervisor.judge().map(|_| Self { supervisor: supervisor.clone(), runs }.into())
    }

    /// Whether an action waits for the judge's answer.
    pub fn holds_actions_at_once(&self) -> bool {
        self.supervisor.judge().is_some_and(|it| it.holds_actions())
    }

    /// The opinions of `run`, as they were last read.
    pub fn last_known_at_once(&self, run: &RunId) -> Arc<Opinions> {
        lock(&self.known(run).last_read).clone()
    }

    /// The opinions of `run`. Those that are new are heeded as `heeded` says, if it gives a way.
    pub fn heed(&self, run: &RunId, heeded: impl FnOnce() -> Option<Heeded>) -> Arc<Opinions> {
        let known = self.known(run);
        let Ok(_reader) = known.reader.try_lock() else { return self.last_known_at_once(run) };
        let read = self.with_ledger(run, |opinions| {
            Vec::from_iter(opinions.has_news().then(heeded).flatten().map(Event::JudgeHeeded))
        });
        read.unwrap_or_else(|_| self.last_known_at_once(run))
    }

    /// Sends off a question about `run`.
    pub fn ask_at_once(self: &Arc<Self>, run: RunId, question: Question) {
        let own = Arc::clone(self);
        if let Some(judge) = self.supervisor.judge() {
            judge.in_background(move || own.ask(&run, question));
        }
    }

    /// Asks, unless a request that was sent before has had that done, and stores what comes of it.
    pub fn ask(&self, run: &RunId, question: Question) {
        let Some(judge) = self.supervisor.judge() else { return };
        if let Err(error) = self.ask_once(run, question) {
            judge.warn(&format!("The judge cannot be used while the store fails: {error}"));
        }
    }

    fn ask_once(&self, run: &RunId, mut question: Question) -> Result<(), StoreError> {
        let mut is_new = false;
        self.with_ledger(run, |opinions| {
            is_new = !opinions.has_asked(&question.asked.question);
            question.reported = opinions.reported();
            Vec::from_iter(is_new.then(|| Event::JudgeAsked(question.asked.clone())))
        })?;
        if !is_new {
            return Ok(());
        }
        let events = self.supervisor.opinion_on(question);
        for event in &events {
            if let Event::AlarmRaised(alarm) = event {
                tracing::warn!(%run, "{}: {}: {}", alarm.level, alarm.kind, alarm.why);
            }
        }
        self.with_ledger(run, |_| events).map(drop)
    }

    /// Reads what is new, stores the events that `write` makes of that, and gives the opinions then.
    fn with_ledger(
        &self,
        run: &RunId,
        write: impl FnOnce(&Opinions) -> Vec<Event>,
    ) -> Result<Arc<Opinions>, StoreError> {
        let (known, archive) = (self.known(run), self.supervisor.archive());
        let mut ledger = lock(&known.ledger);
        ledger.catch_up(archive)?;
        let events = write(ledger.opinions());
        if !events.is_empty() {
            ledger.store_now(archive, &Labels::new(), events)?;
        }
        let opinions = Arc::new(ledger.opinions().clone());
        lock(&known.last_read).clone_from(&opinions);
        Ok(opinions)
    }

    fn known(&self, run: &RunId) -> Arc<KnownRun> {
        let new = || {
            KnownRun {
                ledger: Ledger::new(run).into(),
                last_read: Mutex::default(),
                reader: Mutex::default(),
            }
            .into()
        };
        Arc::clone(lock(&self.runs).get_or_insert_ref(run, new))
    }
}
