//! Finds a conversation's run by the id of one of its replies or calls, on any replica.

use std::time::Duration;

use leeway_core::ledger::{Event, RunId};
use leeway_core::links::{Link, Owed};
use leeway_formats::{id_hash, recap};

use super::hearing::instructions;
use super::{CallGuard, Scene};
use crate::shared::SharedLedger;
use crate::{Error, host};

/// How long retention spares one. Providers keep a reply no longer.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// How many of a transcript's latest calls are looked up.
const CALLS_LOOKED_UP: usize = 256;

impl CallGuard {
    /// What is known of the reply or the conversation called `name`, and what its provider is owed.
    pub fn follow(&self, name: &str) -> Result<Option<(Link, Option<Owed>)>, Error> {
        let Some(link) = self.read_link(&ledger_of(["reply", name]))?.1 else { return Ok(None) };
        let mut owed = None;
        if link.is_owed {
            self.supervisor.each_entry(&link.run, |entry| match entry.event {
                Event::InputOwed(it) if it.name == name => owed = Some(it),
                _ => {}
            })?;
        }
        Ok(Some((link, owed)))
    }

    /// Notes that the reply to `body`, or its conversation, is called `name`.
    pub fn link_reply(
        &self,
        scene: &Scene,
        body: &[u8],
        name: &str,
        owed: Option<Owed>,
    ) -> Result<(), Error> {
        let mut link = scene.link.clone().unwrap_or_else(|| link_to(&scene.run));
        let latest = instructions(&recap(scene.dialect, body), scene.link.as_ref()).pop();
        if let Some(latest) = latest {
            (link.instructions, link.instruction) = (latest.number, latest.ids.into());
        }
        link.is_owed = owed.is_some();
        if let Some(owed) = owed {
            // It has words of the run's, which must go when the run is erased.
            self.in_run(&link.run, scene, |run| run.record(Event::InputOwed(owed)))?;
        }
        self.write_link(&ledger_of(["reply", name]), link)
    }

    pub(super) fn link_call(&self, id: &str, run: &RunId) -> Result<(), Error> {
        self.write_link(&ledger_of_call(id_hash(id)), link_to(run))
    }

    /// The run of the latest of these calls that has a link.
    pub(super) fn linked_run(&self, calls: &[u64]) -> Result<Option<RunId>, Error> {
        for &call in calls.iter().rev().take(CALLS_LOOKED_UP) {
            if let (_, Some(link)) = self.read_link(&ledger_of_call(call))? {
                return Ok(Some(link.run));
            }
        }
        Ok(None)
    }

    fn read_link(&self, id: &RunId) -> Result<(SharedLedger, Option<Link>), Error> {
        let (ledger, last) = SharedLedger::read_last(self.supervisor.archive(), id)?;
        Ok((ledger, if let Some(Event::Linked(link)) = last { Some(link) } else { None }))
    }

    fn write_link(&self, id: &RunId, link: Link) -> Result<(), Error> {
        let (mut ledger, known) = self.read_link(id)?;
        let keep_until = Some(host::now().after(KEPT_FOR));
        while known.as_ref() != Some(&link)
            && !ledger.append(
                self.supervisor.archive(),
                Event::Linked(link.clone()),
                keep_until,
                |_| {},
            )?
        {}
        Ok(())
    }
}

fn link_to(run: &RunId) -> Link {
    Link {
        run: run.clone(),
        began: host::now(),
        instructions: 0,
        instruction: Vec::new(),
        is_owed: false,
    }
}

fn ledger_of_call(hash: u64) -> RunId {
    ledger_of(["call", &hash.to_string()])
}

fn ledger_of(name: [&str; 2]) -> RunId {
    SharedLedger::id_of("link", &name)
}
