//! Erasing a run's content.
//!
//! The run's ledger is replaced by one event that says so. Its id is never opened again: the run no
//! longer knows its effects, so a job that came back under that id would make them all once more.

use leeway_core::control::Target;
use leeway_core::effects::Journal;
use leeway_core::ledger::{Chain, Entry, Event, Labels, RunId, Summary, Timestamp};
use leeway_core::privacy::Erasure;
use leeway_store::{Appended, Epoch, Listing, RunInfo};

use super::{MAX_TEXT_BYTES, RunState, Supervisor, is_signed};
use crate::writer::Writer;
use crate::{Error, check_labels, host};

/// What became of each run that has a label.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Erasures {
    /// The runs that were erased.
    pub erased: Vec<(RunId, Erasure)>,
    /// The runs that were left as they are, each with the reason.
    pub refused: Vec<(RunId, Error)>,
}

/// Who erases, and why.
#[derive(Clone, Copy)]
struct Signature<'a> {
    by: &'a str,
    why: Option<&'a str>,
}

impl Supervisor {
    /// Removes a run's content for good, on the word of the person `by`, and leaves a record of that.
    /// Its keys across runs still hold, and opening it gives [`Error::RunErased`] from now on.
    ///
    /// It gives [`Error::RunBusy`] while a worker holds the run, and [`Error::RunUnsettled`] while the
    /// outcome of an effect is not known. After any other error, call it again: for a run that is
    /// erased already, it finishes clearing the store and returns the first record.
    ///
    /// It rewrites a SQLite store, whose writers wait meanwhile.
    pub fn erase(&self, run: &RunId, by: &str, why: Option<&str>) -> Result<Erasure, Error> {
        let signature = Signature::new(by, why)?;
        if run.is_shared() {
            return Err(Error::RunNotFound(run.clone()));
        }
        let erasure = self.erase_ledger(&self.run_info(run)?, signature)?;
        self.finish_erasing(&[Target::Run(run.clone())], signature)?;
        Ok(erasure)
    }

    /// The same for each run whose label `name` has this `value`. One that cannot be erased now does
    /// not keep the others from it, so look at [`Erasures::refused`].
    pub fn erase_by_label(
        &self,
        name: &str,
        value: &str,
        by: &str,
        why: Option<&str>,
    ) -> Result<Erasures, Error> {
        let signature = Signature::new(by, why)?;
        let labels = Labels::from([(name.to_owned(), value.to_owned())]);
        check_labels(&labels)?;
        let all = Listing { limit: u32::MAX, ..Listing::default() };
        let mut erasures = Erasures::default();
        for run in self.runs_with_labels(&all, &labels)? {
            // Once a run is erased it has no label, so a second try would not find its messages.
            let erased = self.check_erasable(&run).and_then(|()| {
                self.erase_messages(&[Target::Run(run.id.clone())], signature)?;
                self.erase_ledger(&run, signature)
            });
            match erased {
                Ok(erasure) => erasures.erased.push((run.id, erasure)),
                Err(Error::RunNotFound(_)) => {}
                Err(error) => erasures.refused.push((run.id, error)),
            }
        }
        let label = Target::Label { name: name.to_owned(), value: value.to_owned() };
        self.finish_erasing(&[label], signature)?;
        Ok(erasures)
    }

    fn finish_erasing(&self, targets: &[Target], signature: Signature<'_>) -> Result<(), Error> {
        self.erase_messages(targets, signature)?;
        Ok(self.store()?.purge()?)
    }

    /// What people told runs lies in ledgers of its own as well.
    fn erase_messages(&self, targets: &[Target], signature: Signature<'_>) -> Result<(), Error> {
        for ledger in self.withdraw_messages(targets, signature.by)? {
            if let Some(info) = self.store()?.run(&ledger)? {
                self.replace(&info.id, None, signature)?;
            }
        }
        Ok(())
    }

    fn check_erasable(&self, run: &RunInfo) -> Result<(), Error> {
        match &run.lease {
            Some(lease) if self.state_of(run) == RunState::Running => {
                Err(Error::RunBusy { run: run.id.clone(), holder: lease.holder.name.clone() })
            }
            _ => check_settled(&run.id, &run.summary),
        }
    }

    /// It takes the run's lease, so that a worker which has only fallen silent can write no more.
    fn erase_ledger(&self, run: &RunInfo, signature: Signature<'_>) -> Result<Erasure, Error> {
        if run.summary.erased {
            return self.replace(&run.id, None, signature);
        }
        self.check_erasable(run)?;
        let eraser = host::worker(self.archive().is_remote());
        // A lease that is still running is a dead worker's. One that had lapsed may be renewed by now.
        let over = run.lease.as_ref().filter(|it| !it.remaining.is_zero()).map(|it| it.epoch);
        let Some(epoch) = self.store()?.acquire(&run.id, &eraser, self.lease(), over)? else {
            return Err(Error::RunBusy { run: run.id.clone(), holder: "another worker".into() });
        };
        let erased = self.replace(&run.id, Some(epoch), signature);
        let released = self.store()?.release(&run.id, epoch);
        erased.and_then(|erasure| Ok(released.map(|()| erasure)?))
    }

    /// Puts the record of its erasure in the place of a ledger, unless it has that already.
    fn replace(
        &self,
        run: &RunId,
        epoch: Option<Epoch>,
        Signature { by, why }: Signature<'_>,
    ) -> Result<Erasure, Error> {
        loop {
            let mut journal = Journal::new(run.clone());
            let mut earlier = None;
            let chain = self.archive().replay(run, |_, entry| {
                journal.apply(&entry);
                if let Event::RunErased(erasure) = entry.event {
                    earlier = Some(erasure);
                }
            })?;
            if let Some(erasure) = earlier {
                return Ok(erasure);
            }
            check_settled(run, journal.summary())?;
            self.give_back_unused(&journal)?;

            // A worker that rests on the run tells by this time that it is no longer the same.
            let at = host::now().max(Timestamp(journal.summary().started_at.0.saturating_add(1)));
            let erasure = Erasure::of(&chain, by, why, at);
            let entry = Entry { at, event: Event::RunErased(erasure.clone()) };
            let mut erased = Journal::new(run.clone());
            erased.apply(&entry);
            let mut writer = Writer::new(run.clone(), Chain::new(run));
            writer.unstored.push_back(entry);
            let mut batch = writer.seal(epoch, erased.summary().clone());
            batch.position = chain.length();
            match self.store()?.replace(batch)? {
                Appended::Stored => return Ok(erasure),
                // A person's decision, a late result or a gateway's turn got in first.
                Appended::Moved => {}
                Appended::Fenced => return Err(Error::LeaseLost(run.clone())),
            }
        }
    }
}

impl<'a> Signature<'a> {
    fn new(by: &'a str, why: Option<&'a str>) -> Result<Self, Error> {
        if !is_signed(by, why) {
            return Err(Error::Invalid(format!(
                "nothing was erased: say who erases, and why, in up to {MAX_TEXT_BYTES} bytes each"
            )));
        }
        Ok(Self { by, why })
    }
}

/// Without its content, nobody could ever find out what became of an effect.
fn check_settled(run: &RunId, summary: &Summary) -> Result<(), Error> {
    match summary.in_flight + summary.unknown {
        0 => Ok(()),
        _ => Err(Error::RunUnsettled(run.clone())),
    }
}
