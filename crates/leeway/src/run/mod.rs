//! A run, in the hands of its one writer.

mod abridged;
mod begin;
mod call;
mod drift;
mod keeper;
mod knowledge;
mod lease;
mod open;
mod permit;
mod session;
mod shown;
#[doc(hidden)]
pub mod ticket;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use begin::{Begin, Reply, Wait};
pub use call::Rollback;
pub(crate) use keeper::Keeper;
pub(crate) use lease::Strays;
use leeway_core::effects::{Call, Effect, EffectState};
use leeway_core::ledger::{Entry, RunId};
use leeway_core::loops::Alarm;
use leeway_core::reviews::Review;
pub use open::RunOptions;
pub use permit::{Context, Permit};

use self::session::Session;
use crate::supervisor::waiting_reviews;
use crate::{Error, Supervisor, host};

/// One attempt at a task. Clones share it, and may call from many threads at once.
///
/// Dropping the last clone closes it. Call [`close`](Self::close) to learn whether that worked.
#[derive(Clone)]
pub struct Run {
    session: Arc<Session>,
    /// None in the clone that a tool gets, so that a tool which hangs does not keep the run open.
    _owner: Option<Arc<Owner>>,
}

struct Owner {
    session: Arc<Session>,
    has_joined: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.session.end(|attempt| {
            if !self.has_joined {
                attempt.close(host::now());
            }
        });
    }
}

impl Run {
    fn owning(session: Arc<Session>, has_joined: bool) -> Self {
        let owner = Owner { session: Arc::clone(&session), has_joined };
        Self { session, _owner: Some(Arc::new(owner)) }
    }

    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.session.run
    }

    /// The supervisor that opened it.
    pub fn supervisor(&self) -> &Supervisor {
        &self.session.supervisor
    }

    /// Notes a reply of the model, before its calls are made. They then count as one turn, however
    /// many there are, and `thought` is checked for loops as well. This is optional.
    pub fn start_turn(&self, thought: &str, calls: &[Call]) -> Result<Option<Alarm>, Error> {
        let alarm = self.session.state()?.attempt.start_turn(thought, calls, host::now());
        Ok(self.supervisor().pass_on(alarm))
    }

    /// Records an alarm that only its way in can see. It comes back, unless alarms are only observed.
    #[doc(hidden)]
    pub fn raise(&self, alarm: Alarm) -> Result<Option<Alarm>, Error> {
        let alarm = self.session.state()?.attempt.raise(Some(alarm), host::now());
        Ok(self.supervisor().pass_on(alarm))
    }

    /// The alarm that says to hand back to a person, until there is progress or one speaks.
    pub fn stopped(&self) -> Result<Option<Alarm>, Error> {
        Ok(self.session.view()?.attempt.stopped().cloned())
    }

    /// Every effect of every attempt, oldest first.
    pub fn effects(&self) -> Result<Vec<Effect>, Error> {
        Ok(self.session.whole()?.attempt.journal().effects().to_vec())
    }

    /// Every review of every attempt, open or not, oldest first, with the latest decisions.
    pub fn reviews(&self) -> Result<Vec<Review>, Error> {
        Ok(self.current_state()?.attempt.journal().reviews().to_vec())
    }

    /// The reviews that wait for a person, oldest first.
    pub fn open_reviews(&self) -> Result<Vec<Review>, Error> {
        Ok(waiting_reviews(self.current_state()?.attempt.journal()))
    }

    /// The calls whose effects have started and not ended, oldest first.
    pub fn calls_in_flight(&self) -> Result<Vec<Call>, Error> {
        let state = self.session.view()?;
        let effects = state.attempt.journal().effects().iter();
        let running = effects.filter(|effect| effect.state == EffectState::Running);
        Ok(running.map(|effect| effect.intent.call()).collect())
    }

    /// Every event of every attempt, oldest first.
    pub fn history(&self) -> Result<Vec<Entry>, Error> {
        if self.session.state().is_ok() {
            self.session.flush()?;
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
        self.session.end(|attempt| attempt.close(host::now()))
    }

    /// Lets go of the run without ending the attempt, for another process to [join](RunOptions::join).
    pub fn detach(&self) -> Result<(), Error> {
        self.session.end(|_| {})
    }

    /// Lets go of the run for a while, and keeps the attempt in memory for [`wake`](Self::wake).
    ///
    /// Unknown outcomes are treated as by [`close`](Self::close). Until it is woken, calls give
    /// [`Error::RunClosed`], and dropping it touches no store. It returns false, and keeps the
    /// run, if an effect is still in flight.
    pub fn rest(&self) -> Result<bool, Error> {
        // Whatever stops this also stops the next line, which reports it.
        let _ = self.reconcile_all();
        self.session.rest()
    }

    /// Carries on the same attempt after a [`rest`](Self::rest), and reads only what is new.
    ///
    /// It returns false if the attempt is over, since another worker has made one meanwhile or this
    /// one was closed: open the run again. After an error, such as [`Error::RunBusy`], it still rests.
    pub fn wake(&self) -> Result<bool, Error> {
        self.session.wake()
    }

    /// Counts a call against the limit `id`, unless `most` were made already.
    pub(crate) fn tally(&self, id: u64, most: u64) -> Result<bool, Error> {
        let mut state = self.session.state()?;
        let made = state.tallies.entry(id).or_default();
        *made += 1;
        Ok(*made <= most)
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
#[doc = include_str!("../../../../docs/rust.md")]
struct Manual;
