//! The agents that wait for a person, hold their runs, or were heard from lately.

use std::sync::Arc;
use std::time::Duration;

use leeway::oversight::{Glance, Situation, Status};
use leeway::store::RunInfo;
use leeway::{Error, RunId, RunState};

use super::catalogue::Catalogue;
use super::{Kept, Scope, Source, Tag, View, runs};

const LATELY: Duration = Duration::from_hours(24);

/// The most recently started first, so that a row stays where it is while its agent works.
#[derive(Default)]
pub(crate) struct Agents(pub Catalogue<Arc<Agent>>);

pub(crate) struct Agent {
    pub run: RunInfo,
    pub glance: Glance,
    pub situation: Situation,
}

impl Agents {
    /// That of any run.
    pub fn status_of(&self, run: &RunInfo) -> Status {
        match self.0.get(run.id.as_str()) {
            Some(agent) => agent.situation.status,
            None if run.summary.closed => Status::Finished,
            None if run.lease.is_some() => Status::Dead,
            None => Status::Idle,
        }
    }
}

impl View for Agents {
    const SCOPE: Scope = Scope::Runs;

    fn take(&mut self, run: &RunInfo, source: &Source) -> Result<Kept, Error> {
        let (summary, supervisor) = (&run.summary, &source.supervisor);
        let fades_at = Some(summary.updated_at.after(LATELY)).filter(|&at| leeway::now() < at);
        let is_about = || fades_at.is_some() || supervisor.state_of(run) == RunState::Running;
        if !(summary.needs_a_person() || (!summary.closed && is_about())) {
            return Ok(Kept::No);
        }
        let known = self.0.get(run.id.as_str());
        let glance =
            match known.filter(|it| (it.run.length, &it.run.summary) == (run.length, summary)) {
                Some(known) => known.glance.clone(),
                None => Glance::of(&*source.stories.of(run)?),
            };
        let situation = supervisor.situation_of(run, &glance);
        let due = situation.good_until.into_iter().chain(fades_at).min();
        let tags = Tag::of_labels(&summary.labels).chain([Tag::Status(situation.status)]).collect();
        let agent = Agent { run: run.clone(), glance, situation };
        let rank = u64::MAX - summary.started_at.0;
        self.0.put(run.id.as_str(), rank, &runs::words(run), tags, agent.into());
        Ok(Kept::Until(due))
    }

    fn remove(&mut self, run: &RunId) {
        self.0.remove(run.as_str());
    }
}
