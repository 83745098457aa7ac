//! Keeps the stories that were last read, so that following a run reads only what is new.

use std::sync::{Arc, Mutex};

use leeway_core::ledger::{Chain, RunId};
use leeway_core::story::Story;
use leeway_store::RunInfo;
use lru::LruCache;

use crate::archive::Archive;
use crate::host::lock;
use crate::writer::Writer;
use crate::{Error, Supervisor};

/// How many bytes of records the stories that are kept may stand for. The latest is always kept.
const CAPACITY: usize = 32 << 20;

/// The stories of one store's runs.
pub struct Stories {
    supervisor: Supervisor,
    /// With the sum of their weights.
    kept: Mutex<(LruCache<RunId, Followed>, usize)>,
}

struct Followed {
    story: Arc<Story>,
    chain: Chain,
    weight: usize,
}

impl Stories {
    /// None is read yet.
    pub fn new(supervisor: Supervisor) -> Self {
        Self { supervisor, kept: Mutex::new((LruCache::unbounded(), 0)) }
    }

    /// The story of `run`, at least as far as that has come. Its chain is checked as it is read.
    pub fn of(&self, run: &RunInfo) -> Result<Arc<Story>, Error> {
        let archive = self.supervisor.archive();
        let mut followed = match self.take(&run.id) {
            Some(kept) if !Writer::new(run.id.clone(), kept.chain).is_deleted(archive)? => kept,
            _ => Followed::new(&run.id),
        };
        if followed.chain.length() < run.length {
            followed.read_on(archive, &run.id)?;
        }
        if followed.chain.length() < run.length {
            return Err(archive.events_missing(&run.id).into());
        }
        let story = Arc::clone(&followed.story);
        self.keep(run.id.clone(), followed);
        Ok(story)
    }

    fn take(&self, run: &RunId) -> Option<Followed> {
        let (stories, weight) = &mut *lock(&self.kept);
        stories.pop(run).inspect(|taken| *weight -= taken.weight)
    }

    fn keep(&self, run: RunId, followed: Followed) {
        let (stories, weight) = &mut *lock(&self.kept);
        *weight += followed.weight;
        *weight -= stories.put(run, followed).map_or(0, |replaced| replaced.weight);
        while *weight > CAPACITY && stories.len() > 1 {
            *weight -= stories.pop_lru().map_or(0, |(_, oldest)| oldest.weight);
        }
    }
}

impl Followed {
    fn new(run: &RunId) -> Self {
        Self { story: Story::new(run.clone()).into(), chain: Chain::new(run), weight: 1024 }
    }

    fn read_on(&mut self, archive: &Archive, run: &RunId) -> Result<(), Error> {
        let story = Arc::make_mut(&mut self.story);
        Ok(archive.records(run, self.chain.length(), |record| {
            story.apply(self.chain.open(&record)?);
            self.weight += record.body.len();
            Ok(())
        })?)
    }
}
