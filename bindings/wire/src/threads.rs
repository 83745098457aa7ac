//! Runs that a framework comes back to, with no place to open or close them.
//!
//! Such a run is held only while a call is being made, so that the next may come to any worker. In
//! between it rests, and keeps its attempt and its loop detector.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Instant;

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
        if let (0, Some(resting)) = (thread.holders, &thread.run) {
            let is_rewound = turn.is_some_and(|turn| lock(&resting.follower).is_rewound(turn));
            if is_rewound || !resting.run.wake()? {
                thread.run = None;
            }
        }
        let run = match thread.run.take() {
            Some(run) => run,
            None => {
                let goal = turn.and_then(Turn::request).into_iter();
                RunObject::new(goal.fold(supervisor.run(id), |it, goal| it.goal(goal)).open()?)
            }
        };
        (thread.run, thread.holders) = (Some(run.clone()), thread.holders + 1);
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
    /// The last to let go rests the run.
    pub(crate) fn release(&mut self) -> Result<(), Error> {
        self.holders = self.holders.saturating_sub(1);
        if let Some(held) = self.run.take_if(|_| self.holders == 0) {
            held.run.rest()?;
            self.run = Some(held);
        }
        Ok(())
    }
}
