//! Follows a task down a chain of subagents, whose logs are separate runs in any order.

use std::collections::BTreeMap;
use std::time::Duration;

use leeway_core::delegation::{Brief, Family, Handoff, task_in};
use leeway_core::loops::{Settings, Speaker};

use super::run::{LogEntry, LogRun};
use crate::Scanned;

/// How a subagent began.
#[derive(Clone, Debug)]
pub(crate) struct SubagentStart {
    family: String,
    began: Duration,
    prompt: String,
    /// Its first reply's position, time and text, if that gave the same task to a tool.
    passed: Option<(usize, Duration, String)>,
}

/// Holds back each subagent that seems to hand its task on, until all runs have been read. Beside
/// each it keeps a `T`, such as the name of its file.
pub struct SubagentChains<T> {
    families: BTreeMap<(&'static str, String), Vec<Subagent>>,
    held: Vec<(Scanned, T)>,
}

struct Subagent {
    start: SubagentStart,
    /// Its place among the runs that are held.
    held: Option<usize>,
}

impl SubagentStart {
    pub(super) fn of(run: &LogRun, settings: &Settings) -> Option<Self> {
        let family = run.family.clone()?;
        let mut prompt = "";
        for (position, entry) in run.entries.iter().enumerate() {
            let turn = match entry {
                LogEntry::Input { speaker: Speaker::Runtime, .. } => continue,
                LogEntry::Input { text, .. } => {
                    prompt = text;
                    continue;
                }
                LogEntry::Turn(turn) => turn,
            };
            let own = Handoff::first(prompt)?;
            let passed = turn.calls.iter().find_map(|call| {
                let task = task_in(&call.tool, &call.arguments, settings);
                let is_same = own.next(&task, turn.calls.len()).is_some()
                    || Brief::of(&task).is_some_and(|brief| brief.is_set_by(prompt));
                is_same.then(|| (position, call.at.unwrap_or_default(), task.into_owned()))
            });
            let replied = turn.calls.first().and_then(|call| call.at);
            let began = run.began.or(replied).unwrap_or_default();
            return Some(Self { family, began, prompt: prompt.into(), passed });
        }
        None
    }
}

impl<T> Default for SubagentChains<T> {
    fn default() -> Self {
        Self { families: BTreeMap::new(), held: Vec::new() }
    }
}

impl<T> SubagentChains<T> {
    /// Gives the run straight back, unless it may be part of a chain.
    pub fn sift(&mut self, mut run: Scanned, beside: T) -> Option<(Scanned, T)> {
        let Some(start) = run.start.take() else { return Some((run, beside)) };
        let held = start.passed.is_some().then_some(self.held.len());
        let members = self.families.entry((run.format, start.family.clone())).or_default();
        members.push(Subagent { start: *start, held });
        if held.is_none() {
            return Some((run, beside));
        }
        self.held.push((run, beside));
        None
    }

    /// The runs that were held back, each with an alarm if it made a chain too long.
    pub fn finish(mut self, settings: &Settings) -> Vec<(Scanned, T)> {
        for mut members in self.families.into_values() {
            members.sort_by_key(|member| member.start.began);
            let mut family = Family::<(usize, usize)>::default();
            for Subagent { start: SubagentStart { began, prompt, passed, .. }, held } in members {
                let given = family.take(began, |handoff| handoff.brief.is_set_by(&prompt));
                // Only a subagent that begins shows that a call handed the task on, and did not do it.
                if let Some((handoff, (caller, position))) = &given {
                    self.held[*caller].0.alarms.splice(..0, handoff.alarm(*position, settings));
                }
                let Some(((position, made, task), run)) = passed.zip(held) else { continue };
                let own = given.map(|(handoff, _)| handoff).or_else(|| Handoff::first(&prompt));
                let next = own.and_then(|own| own.next(&task, 1)).or_else(|| Handoff::first(&task));
                if let Some(next) = next {
                    family.add(made, next, (run, position));
                }
            }
        }
        self.held
    }
}
