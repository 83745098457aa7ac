//! What an agent is at.

use std::time::Duration;

use leeway_core::activity::Phase;
use leeway_core::ledger::Timestamp;
use leeway_core::money::Spent;
use leeway_core::reviews::{Review, ReviewId};
use leeway_core::story::Story;
use leeway_store::RunInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RunState, Supervisor, host};

/// An agent that holds no lease and has no hooks counts as at work for this long after its last event.
const QUIET_AFTER: Duration = Duration::from_mins(5);
/// No event tells of a death, so whoever may die is looked at this often.
const PULSE: Duration = Duration::from_secs(2);
const ARGUMENT_BYTES: usize = 512;

/// What an agent is at, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It makes calls, or waits for its model.
    Working,
    /// It waits for a person's answer.
    Waiting,
    /// It goes in circles, has hung, or gets no reply from its provider.
    Stuck,
    /// Its process has died, or its worker has fallen silent.
    Dead,
    /// Its turn is over, or it has let go of its run.
    Idle,
    /// Its run was closed in good order.
    Finished,
}

/// An agent's status, and the reason for it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Situation {
    /// In one word.
    pub status: Status,
    /// In a few more, such as whom it waits for.
    pub detail: String,
    /// The oldest review that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewId>,
    /// When it may change although the run has no event.
    #[serde(skip)]
    pub good_until: Option<Timestamp>,
}

/// The little of a run's story that says what its agent is at.
#[derive(Clone, Debug, Default)]
pub struct Glance {
    /// The tool of its latest call, and the start of that call's arguments.
    pub last_call: Option<(String, String)>,
    /// What its model has cost, if its way in can tell.
    pub spent: Option<Spent>,
    /// Each open review, whom it needs, and when it expires.
    reviews: Vec<(ReviewId, String, Option<Timestamp>)>,
    /// The evidence of the loop that it is in.
    looping: Option<String>,
    /// Why its latest request to the model failed.
    failure: Option<String>,
    has_handed_back: bool,
    is_joined: bool,
}

impl Glance {
    /// As the story stands.
    pub fn of(story: &Story) -> Self {
        let last_call = story.last_call().map(|call| {
            let arguments = call.arguments.as_ref().map_or("", |it| it.text());
            (call.tool.clone(), arguments[..arguments.floor_char_boundary(ARGUMENT_BYTES)].into())
        });
        let awaited = |review: &Review| {
            let people = review.progress().unwrap_or_else(|| "needs 1 person".into());
            (review.id.clone(), people, review.approval().and_then(|it| it.expires_at))
        };
        Self {
            last_call,
            spent: story.spent(),
            reviews: story.journal().open_reviews().map(awaited).collect(),
            looping: story.ongoing_loop().map(|it| it.why.clone()),
            failure: story.last_turn().and_then(|turn| turn.failure.clone()),
            has_handed_back: story.last_turn().is_some_and(|turn| turn.hands_back),
            is_joined: story.journal().can_be_joined(),
        }
    }
}

impl Supervisor {
    /// What the agent of `run` is at, as far as this machine can tell.
    #[doc(hidden)]
    pub fn situation_of(&self, run: &RunInfo, glance: &Glance) -> Situation {
        let now = host::now();
        let waiting = glance.reviews.iter().find(|(_, _, expiry)| expiry.is_none_or(|at| now < at));
        let (status, detail) = self.status_of(run, glance, waiting.map(|(_, people, _)| &**people));
        let agent = run.summary.activity.as_ref().and_then(|it| it.process.as_ref());
        let may_die = !matches!(status, Status::Dead | Status::Finished)
            && (run.lease.is_some() || agent.is_some());
        let quiet_after = [QUIET_AFTER, self.config().silence.call_secs.0];
        let changes = (quiet_after.map(|it| run.summary.updated_at.after(it)).into_iter())
            .chain(waiting.and_then(|(_, _, expiry)| *expiry))
            .chain(may_die.then(|| now.after(PULSE)));
        Situation {
            status,
            detail: detail.into(),
            review: waiting.map(|(id, ..)| id.clone()),
            good_until: changes.filter(|&at| now < at).min(),
        }
    }

    fn status_of<'a>(
        &self,
        run: &RunInfo,
        glance: &'a Glance,
        people: Option<&'a str>,
    ) -> (Status, &'a str) {
        let summary = &run.summary;
        let state = self.state_of(run);
        let phase = summary.activity.as_ref().map(|it| it.phase);
        let agent = summary.activity.as_ref().and_then(|it| it.process.as_ref());
        let has_exited = agent.is_some_and(host::has_died_here);
        let is_quiet_for = |time| summary.updated_at.after(time) <= host::now();
        let is_held = state == RunState::Running;
        if !summary.closed && state == RunState::Interrupted && !glance.is_joined {
            (Status::Dead, "its worker died, or fell silent")
        } else if !summary.closed && has_exited && phase != Some(Phase::Idle) {
            (Status::Dead, "its process died in the middle of its turn")
        } else if let Some(people) = people {
            (Status::Waiting, people)
        } else if summary.closed || has_exited {
            (Status::Finished, "")
        } else if phase == Some(Phase::Asking) {
            (Status::Waiting, "needs its user, at a permission prompt")
        } else if phase == Some(Phase::Silent) {
            (Status::Stuck, "it has fallen silent in the middle of its turn")
        } else if let Some(why) = glance.looping.as_ref().filter(|_| !glance.has_handed_back) {
            (Status::Stuck, why)
        } else if let Some(why) = &glance.failure {
            (Status::Stuck, why)
        } else if phase == Some(Phase::Idle) || glance.has_handed_back {
            (Status::Idle, "its turn is over")
        } else if summary.in_flight > 0 && is_quiet_for(self.config().silence.call_secs.0) {
            (Status::Stuck, "it has been in one call for long, and may have hung")
        } else if summary.in_flight > 0 {
            (Status::Working, "in a call")
        } else if is_held || phase.is_some() || (glance.is_joined && !is_quiet_for(QUIET_AFTER)) {
            (Status::Working, "")
        } else if glance.is_joined {
            (Status::Idle, "nothing has been heard of it lately")
        } else {
            (Status::Idle, "it has let go of its run")
        }
    }
}
