//! The results of a recorded run.

use std::collections::HashMap;

use leeway_core::effects::Journal;
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::{Event, Outcome, RunId};

use super::Request;
use crate::Error;
use crate::archive::Archive;

/// By tool, oldest first.
pub(super) struct RecordedRun(HashMap<String, Vec<(Arguments, Json)>>);

impl RecordedRun {
    pub(super) fn load(archive: &Archive, run: &RunId) -> Result<Self, Error> {
        let mut journal = Journal::new(run.clone());
        let mut calls = Vec::new();
        archive.replay(run, |_, entry| {
            journal.apply(&entry);
            if let Event::StepTaken(step) = entry.event
                && let Outcome::Done(result) = step.outcome
            {
                calls.push((step.tool, step.arguments, result));
            }
        })?;
        calls.extend(journal.effects().iter().cloned().filter_map(|effect| {
            Some((effect.intent.tool, effect.intent.arguments, effect.result?))
        }));
        let mut by_tool: HashMap<_, Vec<_>> = HashMap::new();
        for (tool, arguments, result) in calls {
            by_tool.entry(tool).or_default().push((arguments, result));
        }
        Ok(Self(by_tool))
    }

    /// A call that is made more often than it was recorded keeps getting its last result.
    pub(super) fn result(&self, request: &Request) -> Option<Json> {
        let tool = &request.tool;
        let terms = tool.terms(&request.arguments);
        let same =
            self.0.get(&tool.name)?.iter().filter(|(arguments, _)| tool.terms(arguments) == terms);
        same.take(request.repeats + 1).last().map(|(_, result)| result.clone())
    }
}
