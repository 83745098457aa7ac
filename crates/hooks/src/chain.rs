//! Follows a task down a chain of subagents, through the ledgers of their session.

use std::collections::HashSet;
use std::time::Duration;

use leeway::loops::{Alarm, Kind, Settings};
use leeway::store::Listing;
use leeway::{Call, Error, Run};
use leeway_core::delegation::{Family, Handoff, OPEN_CALLS, task_in};
use leeway_core::ledger::{Entry, Event, Outcome};

use crate::Agent;
use crate::input::HookInput;

/// What an agent's ledger shows of its part in a chain.
#[derive(Default)]
struct ChainLink {
    began: Duration,
    /// When it gave which task to a subagent.
    tasks: Vec<(Duration, String)>,
    /// Whether it made any other call before the first of those.
    has_worked: bool,
}

/// Raises an alarm if `call` is a subagent's first, and hands its task down too long a chain.
pub(crate) fn raise_alarm(
    input: &HookInput,
    run: &Run,
    call: &Call,
) -> Result<Option<Alarm>, Error> {
    let &HookInput { agent, ref session, .. } = input;
    if run.id().as_str() == session || !agent.subagent_tools().contains(&call.tool.as_str()) {
        return Ok(None);
    }
    let supervisor = run.supervisor();
    let detector = supervisor.detector();
    let settings = detector.settings();
    if !settings.watches(Kind::Delegation) {
        return Ok(None);
    }
    let mut own = ChainLink::read(agent, &run.history()?, settings);
    if own.has_worked || !own.tasks.is_empty() {
        return Ok(None);
    }
    let now = Duration::from_millis(leeway::now().0);
    own.tasks.push((now, task_in(&call.tool, call.arguments.json().text(), settings).into()));

    let prefix = format!("{session}/");
    let listing =
        Listing { search: prefix.clone(), limit: OPEN_CALLS as u32, ..Listing::default() };
    let subagents = supervisor.runs(&listing)?.into_iter().map(|it| it.id).rev();
    let subagents = subagents.filter(|id| id.as_str().starts_with(&prefix) && id != run.id());
    let mut links = Vec::new();
    for id in [session.parse()?].into_iter().chain(subagents) {
        match supervisor.history(&id) {
            Err(Error::RunNotFound(_)) => {}
            history => links.push(ChainLink::read(agent, &history?, settings)),
        }
    }
    links.retain(|link| link.began <= own.began);
    links.sort_by_key(|link| link.began);
    let mut family = Family::default();
    for link in &links {
        link.join(&mut family);
    }
    let alarm = own.join(&mut family).and_then(|handoff| handoff.alarm(0, settings));
    alarm.map_or(Ok(None), |alarm| run.raise(alarm))
}

impl ChainLink {
    fn read(agent: Agent, history: &[Entry], settings: &Settings) -> Self {
        let time = |entry: &Entry| Duration::from_millis(entry.at.0);
        let ends = history.iter().filter_map(|entry| match &entry.event {
            Event::EffectEnded { effect, outcome: Outcome::NotApplied(_) } => Some(*effect),
            _ => None,
        });
        let denied: HashSet<_> = ends.collect();
        let mut link =
            Self { began: history.first().map(time).unwrap_or_default(), ..Self::default() };
        for entry in history {
            let (tool, arguments) = match &entry.event {
                Event::EffectStarted(it) if !denied.contains(&it.effect) => {
                    (&it.tool, &it.arguments)
                }
                Event::StepTaken(it) if !matches!(it.outcome, Outcome::NotApplied(_)) => {
                    (&it.tool, &it.arguments)
                }
                _ => continue,
            };
            if agent.subagent_tools().contains(&tool.as_str()) {
                let task = task_in(tool, arguments.json().text(), settings);
                link.tasks.push((time(entry), task.into()));
            } else {
                link.has_worked |= link.tasks.is_empty();
            }
        }
        link
    }

    /// Takes the call that started it, and adds its own. It gives the one that carries on a chain.
    ///
    /// No hook is sure to see a subagent's prompt. One that hands nothing on may have been started
    /// by any call.
    fn join(&self, family: &mut Family<()>) -> Option<Handoff> {
        let passed = self.tasks.first().filter(|_| !self.has_worked);
        let next = |given: &Handoff| given.next(&passed?.1, 1);
        let given = family.take(self.began, |given| passed.is_none() || next(given).is_some());
        let carried = given.and_then(|(given, ())| next(&given));
        let mut first = carried.clone();
        for (made, task) in &self.tasks {
            if let Some(handoff) = first.take().or_else(|| Handoff::first(task)) {
                family.add(*made, handoff, ());
            }
        }
        carried
    }
}
