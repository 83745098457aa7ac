//! Follows the open reviews, since no notice tells of an endorsement, a late result or a withdrawal.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use leeway::store::RunInfo;
use leeway::{Error, ReviewId, RunId};
use serde_json::json;

use super::api::Failure;
use super::{Channel, Task, blocks};
use crate::mirror::{Kept, Mirror, Scope, Source, View};

const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct OpenReviews {
    by_run: HashMap<RunId, Vec<ReviewId>>,
    /// Those whose runs have changed.
    changed: HashSet<ReviewId>,
}

impl View for OpenReviews {
    const SCOPE: Scope = Scope::UnsettledRuns;

    fn take(&mut self, run: &RunInfo, source: &Source) -> Result<Kept, Error> {
        if run.summary.open_reviews == 0 {
            return Ok(Kept::No);
        }
        let open = Vec::from_iter(
            source.stories.of(run)?.journal().open_reviews().map(|it| it.id.clone()),
        );
        self.remove(&run.id);
        self.changed.extend(open.iter().cloned());
        self.by_run.insert(run.id.clone(), open);
        Ok(Kept::Until(None))
    }

    fn remove(&mut self, run: &RunId) {
        self.changed.extend(self.by_run.remove(run).into_iter().flatten());
    }
}

pub(super) fn run(channel: &Channel, tasks: &Receiver<Task>) {
    let mirror = Mirror::<OpenReviews>::new(&Source::new(&channel.slack.supervisor));
    let mut stale = HashSet::new();
    let mut was_failing = false;
    loop {
        for task in tasks.recv_timeout(POLL).into_iter().chain(tasks.try_iter()) {
            match task {
                Task::Refresh(review) => _ = stale.insert(review),
                Task::Refuse { channel: id, user, why } => refuse(channel, &id, &user, &why),
            }
        }
        let round = mirror.read().map(|mut open| stale.extend(open.changed.drain()));
        let round = round.map_err(Failure::from).and_then(|()| refresh_all(channel, &mut stale));
        if let Err(why) = &round
            && !was_failing
        {
            tracing::warn!("cannot update messages in Slack for now: {why}");
        }
        was_failing = round.is_err();
    }
}

/// One that was behind is looked at once more, since another console may have updated it too.
fn refresh_all(channel: &Channel, stale: &mut HashSet<ReviewId>) -> Result<(), Failure> {
    for review in Vec::from_iter(stale.iter().cloned()) {
        match channel.refresh(&review) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(Failure::Lasting(why)) => {
                tracing::warn!(%review, "cannot update its message: {why}")
            }
            Err(passing) => return Err(passing),
        }
        stale.remove(&review);
    }
    Ok(())
}

fn refuse(channel: &Channel, id: &str, user: &str, why: &str) {
    let text = "Your answer was not taken";
    let message =
        json!({"channel": id, "user": user, "text": text, "blocks": [blocks::brief(why)]});
    if let Err(why) = channel.slack.whisper.call(&message) {
        tracing::warn!("cannot tell {user:?} that their answer was not taken: {why}");
    }
}
