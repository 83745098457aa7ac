//! Every run, the most recently updated first.

use std::sync::Arc;

use leeway::store::RunInfo;
use leeway::{Error, RunId};

use super::catalogue::Catalogue;
use super::{Kept, Scope, Source, Tag, View};

#[derive(Default)]
pub(crate) struct Runs(pub Catalogue<Arc<RunInfo>>);

impl View for Runs {
    const SCOPE: Scope = Scope::Runs;

    fn take(&mut self, run: &RunInfo, _: &Source) -> Result<Kept, Error> {
        let summary = &run.summary;
        let tags = [
            summary.needs_a_person().then_some(Tag::Unsettled),
            (summary.alarms > 0).then_some(Tag::Alarmed),
            (summary.drifts > 0).then_some(Tag::Drifted),
        ];
        let tags = tags.into_iter().flatten().chain(Tag::of_labels(&summary.labels)).collect();
        let rank = u64::MAX - summary.updated_at.0;
        self.0.put(run.id.as_str(), rank, &words(run), tags, run.clone().into());
        Ok(Kept::Until(None))
    }

    fn remove(&mut self, run: &RunId) {
        self.0.remove(run.as_str());
    }
}

/// What a search for a run looks through.
pub(super) fn words(run: &RunInfo) -> String {
    let values = run.summary.goal.iter().chain(run.summary.labels.values());
    values.fold(run.id.to_string(), |words, more| words + "\n" + more)
}
