//! Runs that a framework comes back to, with no place to open or close them.
//!
//! Such a run is held only while a call is being made, so that the next may come to any worker. In
//! between it rests, and keeps its attempt and its loop detector.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use leeway::store::Fault;
use leeway::store::fork::PerProcess;
use leeway::{Error, Supervisor};

use crate::conversation::Turn;
use crate::lock;
use crate::run::RunObject;

/// How many resting runs are kept. One that is forgotten starts a new attempt when it is next used.
const RESTING: usize = 512;

/// When a thread was last used, and the thread.
type Entry = (Instant, Arc<Mutex<Thread>>);

#[derive(Default)]
pub(crate) struct Threads(PerProcess<Mutex<HashMap<String, Entry>>>);

#[derive(Default)]
pub(crate) struct Thread {
    run: Option<RunObject>,
    holders: usize,
    /// Lets read-only calls go on while the store is down.
    stand_in: Option<RunObject>,
}

impl Threads {
    /// Opens or wakes the run. Each hold ends with a [`Thread::release`].
    pub(crate) fn hold(
        &self,
        supervisor: &Supervisor,
        id: String,
        turn: Option<&Turn>,
    ) -> Result<RunObject, Error> {
        let shared = self.thread(&id);
        let mut thread = lock(&shared);
        let run = match thread.resume(supervisor, &id, turn) {
            Ok(run) => run,
            Err(Error::Store(error))
                if matches!(error.fault, Fault::Unavailable | Fault::Locked | Fault::Full) =>
            {
                let stand_in = match thread.stand_in.take() {
                    Some(stand_in) => stand_in,
                    None => RunObject::new(supervisor.run(id).stand_in(error)?),
                };
                return Ok(thread.stand_in.insert(stand_in).clone());
            }
            Err(error) => return Err(error),
        };
        (thread.run, thread.stand_in) = (Some(run.clone()), None);
        thread.holders += 1;
        Ok(RunObject { thread: Some(Arc::clone(&shared)), ..run })
    }

    /// Ends the attempt of a run that rests.
    pub(crate) fn close(&self, id: &str) -> Result<(), Error> {
        let shared = self.thread(id);
        let mut thread = lock(&shared);
        let is_resting = thread.holders == 0;
        thread.run.take_if(|_| is_resting).map_or(Ok(()), |resting| resting.run.close())
    }

    fn thread(&self, id: &str) -> Arc<Mutex<Thread>> {
        let Ok(threads) = self.0.get(|| Ok::<_, Infallible>(Mutex::default()));
        let mut threads = lock(&threads);
        let (used, thread) =
            threads.entry(id.into()).or_insert_with(|| (Instant::now(), Arc::default()));
        *used = Instant::now();
        let thread = Arc::clone(thread);
        if threads.len() > RESTING {
            let idle = threads.iter().filter(|(_, (_, thread))| Arc::strong_count(thread) == 1);
            let oldest = idle.min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone());
            oldest.and_then(|id| threads.remove(&id));
        }
        thread
    }
}

impl Thread {
    fn resume(
        &mut self,
        supervisor: &Supervisor,
        id: &str,
        turn: Option<&Turn>,
    ) -> Result<RunObject, Error> {
        if let (0, Some(resting)) = (self.holders, &self.run) {
            let is_rewound = turn.is_some_and(|turn| lock(&resting.follower).is_rewound(turn));
            if is_rewound || !resting.run.wake()? {
                self.run = None;
            }
        }
        if let Some(run) = &self.run {
            return Ok(run.clone());
        }
        let goal = turn.and_then(Turn::request).into_iter();
        Ok(RunObject::new(goal.fold(supervisor.run(id), |it, goal| it.goal(goal)).open()?))
    }

    /// The last to let go rests the run.
    pub(crate) fn release(&mut self) -> Result<(), Error> {
        self.holders = self.holders.saturating_sub(1);
        if let Some(held) = self.run.take_if(|_| self.holders == 0) {
            match held.run.rest() {
                Ok(_) => self.run = Some(held),
                // Each write is durable already, so its caller must not lose the result for this.
                Err(Error::Store(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
