//! A run, in the hands of its one writer.

mod approvals;
mod backlog;
mod begin;
mod call;
mod commands;
mod control;
mod drift;
#[doc(hidden)]
pub mod driver;
mod embedder;
mod holding;
mod judging;
mod keys;
mod knowledge;
mod lease;
mod open;
mod open_run;
mod opinions;
mod permit;
mod reading;
mod relayed;
mod renewer;
#[doc(hidden)]
pub mod ticket;
mod worker;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use begin::{Begin, Begun, Reply, Wait};
pub use call::Rollback;
use leeway_core::attempt::{Attempt, Finished, LoopWatch};
use leeway_core::effects::{Call, Effect, EffectState};
use leeway_core::judge::Voice;
use leeway_core::ledger::{Entry, Labels, RunId};
use leeway_core::loops::Alarm;
use leeway_core::reviews::Review;
pub use open::{RunOptions, check_labels};
pub use permit::{Context, Permit};
pub(crate) use renewer::Renewer;
pub(crate) use worker::OrphanedLeases;

use self::embedder::{DeferredEmbedder, Vectors};
use self::open_run::{Locked, OpenRun};
use crate::emulation::RepeatCounts;
use crate::privacy::Memory;
use crate::supervisor::waiting_reviews;
use crate::{Error, Supervisor, host};

/// One attempt at a task. Clones share it, and may call from many threads at once.
///
/// Dropping the last clone closes it. Call [`close`](Self::close) to learn whether that worked.
#[derive(Clone)]
pub struct Run {
    open: Arc<OpenRun>,
    /// How long [`call`](Self::call) waits for a person.
    review_wait: Duration,
    embedder: Option<Arc<DeferredEmbedder>>,
    counts: Arc<Mutex<Counts>>,
    memory: Arc<Mutex<Memory>>,
    /// Whether its way in takes people's messages itself, since not all of its notes reach the model.
    defers_messages: bool,
    /// Whether the credentials in its writes are masked, unless the settings say.
    pub(crate) masks_writes: bool,
    /// None in the clone that a tool gets, so that a tool which hangs does not keep the run open.
    _owner: Option<Arc<Owner>>,
}

/// What is counted for one attempt, and never stored.
#[derive(Default)]
struct Counts {
    /// The calls that each call limit has seen.
    limits: HashMap<u64, u64>,
    emulated: RepeatCounts,
    keys: keys::KeyMemory,
}

struct Owner {
    open: Arc<OpenRun>,
    /// Whether the agent lives elsewhere, so that its attempt goes on.
    is_a_guest: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.open.end(|attempt| {
            if !self.is_a_guest {
                attempt.effects.close(host::now());
            }
        });
    }
}

impl Run {
    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.open.id
    }

    /// Its labels, from this attempt and earlier ones.
    pub fn labels(&self) -> Result<Labels, Error> {
        Ok(self.open.last_state()?.attempt.journal().summary().labels.clone())
    }

    /// The supervisor that opened it.
    pub fn supervisor(&self) -> &Supervisor {
        &self.open.supervisor
    }

    /// Notes a reply of the model, before its calls are made. They then count as one turn, however
    /// many there are, and `thought` is checked for loops as well. This is optional.
    ///
    /// It is refused while a person has [halted](Self::halted) the run.
    pub fn start_turn(&self, thought: &str, calls: &[Call]) -> Result<Option<Alarm>, Error> {
        self.check_not_halted()?;
        let (thought, calls) = self.masked_turn(thought, calls);
        let alarm =
            self.check_loops(self.open.state()?, |loops| loops.start_turn(&thought, &calls));
        if calls.is_empty() {
            self.overhear(Voice::Agent, &thought)?;
        }
        Ok(alarm.inspect(|alarm| self.supervisor().notify(alarm, self)))
    }

    /// Records an alarm that only its way in can see. It comes back, unless alarms are only observed.
    #[doc(hidden)]
    pub fn raise(&self, alarm: Alarm) -> Result<Option<Alarm>, Error> {
        let alarm = self.open.state()?.attempt.raise(alarm, host::now());
        Ok(self
            .supervisor()
            .pass_on(Some(alarm))
            .inspect(|alarm| self.supervisor().notify(alarm, self)))
    }

    /// The alarm that says to hand back to a person, until there is progress or one speaks.
    pub fn stopped(&self) -> Result<Option<Alarm>, Error> {
        Ok(self.open.last_state()?.attempt.stopped().cloned())
    }

    /// Every effect of every attempt, oldest first.
    pub fn effects(&self) -> Result<Vec<Effect>, Error> {
        self.open.read_whole()?;
        Ok(self.open.last_state()?.attempt.journal().effects().to_vec())
    }

    /// Every review of every attempt, open or not, oldest first, with the latest decisions.
    pub fn reviews(&self) -> Result<Vec<Review>, Error> {
        Ok(self.open.current_state()?.attempt.journal().reviews().to_vec())
    }

    /// The reviews that wait for a person, oldest first.
    pub fn open_reviews(&self) -> Result<Vec<Review>, Error> {
        Ok(waiting_reviews(self.open.current_state()?.attempt.journal()))
    }

    /// The calls whose effects have started and not ended, oldest first.
    pub fn calls_in_flight(&self) -> Result<Vec<Call>, Error> {
        let state = self.open.last_state()?;
        let effects = state.attempt.journal().effects().iter();
        let running = effects.filter(|effect| effect.state == EffectState::Running);
        Ok(running.map(|effect| effect.intent.call()).collect())
    }

    /// Every event of every attempt, oldest first.
    pub fn history(&self) -> Result<Vec<Entry>, Error> {
        if self.open.state().is_ok() {
            self.open.flush()?;
        }
        self.supervisor().history(self.id())
    }

    /// Ends the attempt, and lets another worker have the run. Each effect whose outcome is still
    /// unknown is reconciled, or gets a review. Closing twice does nothing.
    pub fn close(&self) -> Result<(), Error> {
        match self.wake() {
            Ok(_) | Err(Error::RunBusy { .. }) => {}
            Err(error) => return Err(error),
        }
        // Whatever stops this also stops the next line, which reports it.
        let _ = self.reconcile_all();
        let _ = self.write(Attempt::note_end);
        self.ask_judge();
        self.open.end(|attempt| attempt.effects.close(host::now()))
    }

    /// Lets go of the run without ending the attempt, for another process to [join](RunOptions::join).
    pub fn detach(&self) -> Result<(), Error> {
        self.open.end(|_| {})
    }

    /// Lets go of the run for a while, and keeps the attempt in memory for [`wake`](Self::wake).
    ///
    /// Unknown outcomes are treated as by [`close`](Self::close). Until it is woken, calls give
    /// [`Error::RunClosed`], and dropping it touches no store. It returns false, and keeps the
    /// run, if an effect is still in flight.
    pub fn rest(&self) -> Result<bool, Error> {
        // Whatever stops this also stops the next line, which reports it.
        let _ = self.reconcile_all();
        self.open.rest(false)
    }

    /// Carries on the same attempt after a [`rest`](Self::rest), and reads only what is new.
    ///
    /// It returns false if the attempt is over, since another worker has made one meanwhile or this
    /// one was closed: open the run again. After an error, such as [`Error::RunBusy`], it still rests.
    pub fn wake(&self) -> Result<bool, Error> {
        if self.open.last_state().is_err() {
            return Ok(false);
        }
        let renewer = self.supervisor().renewer()?;
        if let Some(epoch) = self.open.wake()? {
            renewer.watch(Arc::downgrade(&self.open), epoch);
        }
        Ok(self.open.state().is_ok())
    }

    /// The redacted values that this attempt has seen.
    pub(crate) fn memory(&self) -> &Mutex<Memory> {
        &self.memory
    }

    /// Counts a call against the limit `id`, unless `most` were made already.
    pub(crate) fn tally(&self, id: u64, most: u64) -> Result<bool, Error> {
        drop(self.open.state()?);
        let mut counts = host::lock(&self.counts);
        let made = counts.limits.entry(id).or_default();
        *made += 1;
        Ok(*made <= most)
    }

    /// Takes a step of the loop checks, and records its alarm. That comes back, unless alarms are
    /// only observed. The run is unlocked while an embedder is at work.
    fn check_loops<'a>(
        &'a self,
        mut state: Locked<'a>,
        step: impl FnOnce(&mut LoopWatch) -> Option<Alarm> + Clone,
    ) -> Option<Alarm> {
        let mut vectors = Vectors::new();
        let alarm = loop {
            let Some(embedder) = &self.embedder else { break step(&mut state.attempt.loops) };
            let mut loops = state.attempt.loops.clone();
            match embedder.try_with(&vectors, || step.clone()(&mut loops)) {
                Ok(alarm) => {
                    state.attempt.loops = loops;
                    break alarm;
                }
                Err(text) => {
                    drop(state);
                    let vector = embedder.fetch(&text);
                    vectors.insert(text, vector);
                    state = self.open.state().ok()?;
                }
            }
        };
        let alarm = state.attempt.unless_lifted(alarm?)?;
        self.supervisor().pass_on(Some(state.attempt.raise(alarm, host::now())))
    }

    /// The same for a call that has ended, with the user's own advice for its tool.
    fn check_finished<'a>(
        &'a self,
        state: Locked<'a>,
        finished: Option<Finished>,
        call: &Call,
    ) -> Option<Alarm> {
        let alarm = self.check_loops(state, |loops| loops.record(finished?));
        self.ask_judge();
        let mut alarm = alarm?;
        self.supervisor().advise(&mut alarm, call);
        self.supervisor().notify(&alarm, self);
        Some(alarm)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(self.id()).finish()
    }
}

/// How long to sleep before asking the store again: short waits end promptly, long ones cost little.
fn poll_interval(waited: Duration) -> Duration {
    (waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(500))
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/guides/rust.md")]
struct Manual;
