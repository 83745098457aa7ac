//! Takes a press on a button, once Slack's signature shows that it is Slack that says so.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode};
use leeway::{Decision, ReviewId};
use ring::hmac;
use serde::Deserialize;

use super::{Slack, Task};
use crate::extract::read_body;
use crate::problem::Problem;
use crate::routes::Site;

/// A payload quotes its whole message.
const MAX_BODY_BYTES: usize = 256 << 10;
/// An older request may be one that somebody has recorded.
const OLDEST: Duration = Duration::from_mins(5);

/// A request whose signature is yet to be checked.
pub(crate) struct Signed(HeaderMap, Bytes);

#[derive(Deserialize)]
struct Form {
    payload: String,
}

/// Of the type `block_actions`. Any other has no `actions`.
#[derive(Deserialize)]
struct Payload {
    user: Named,
    channel: Option<Named>,
    #[serde(default)]
    actions: Vec<Action>,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

#[derive(Deserialize)]
struct Action {
    action_id: String,
    #[serde(default)]
    value: String,
}

impl<S: Sync> FromRequest<S> for Signed {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self(request.headers().clone(), read_body(request, MAX_BODY_BYTES).await?))
    }
}

/// Slack wants its answer within three seconds, so all that is sent to it is left to another thread.
pub(crate) fn take_action(site: &Site, Signed(headers, body): Signed) -> Result<(), Problem> {
    let absent =
        || Problem::new(StatusCode::NOT_FOUND, "not_found", "`slack` is not set in [console]");
    let slack = site.slack.as_ref().ok_or_else(absent)?;
    if !is_signed(&slack.signing_key, &headers, &body) {
        return Err(Problem::unauthorized("this is not Slack's signature, or it is too old"));
    }
    let Form { payload } = serde_urlencoded::from_bytes(&body).map_err(Problem::invalid)?;
    let Payload { user, channel, actions } =
        serde_json::from_str(&payload).map_err(Problem::invalid)?;
    for (review, revision, decision) in actions.iter().filter_map(Action::read) {
        match slack.decide(&review, revision, decision, &user.id) {
            Ok(()) => _ = site.metrics.decisions.inc(),
            Err(why) => {
                let channel = channel.as_ref().map_or(&slack.channel, |it| &it.id).clone();
                slack.ask(Task::Refuse { channel, user: user.id.clone(), why });
            }
        }
        slack.ask(Task::Refresh(review));
    }
    Ok(())
}

impl Slack {
    fn decide(
        &self,
        id: &ReviewId,
        revision: u64,
        decision: Decision,
        user: &str,
    ) -> Result<(), String> {
        let unknown =
            || format!("Leeway does not know you. Add {user} to `people` in [console.slack].");
        let by = self.people.get(user).ok_or_else(unknown)?;
        let ruling = decision.by(by).because(format!("In Slack, as {user}")).on_revision(revision);
        let decided = self.supervisor.decide(id, ruling);
        decided.map_err(|error| format!("Your answer was not taken: {error}."))?;
        tracing::info!(review = %id, by, "a review was answered");
        Ok(())
    }
}

impl Action {
    fn read(&self) -> Option<(ReviewId, u64, Decision)> {
        let decision = match self.action_id.as_str() {
            "approve" => Decision::Approve,
            "reject" => Decision::Reject { message: None },
            _ => return None,
        };
        let (revision, review) = self.value.split_once(' ')?;
        Some((review.parse().ok()?, revision.parse().ok()?, decision))
    }
}

fn is_signed(key: &hmac::Key, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let sent_at = header("x-slack-request-timestamp");
    let now = leeway::now().0 / 1000;
    let is_recent = sent_at.parse().is_ok_and(|at: u64| at.abs_diff(now) <= OLDEST.as_secs());
    let tag = header("x-slack-signature").strip_prefix("v0=").and_then(|it| hex::decode(it).ok());
    let signed = [b"v0:", sent_at.as_bytes(), b":", body].concat();
    is_recent && tag.is_some_and(|tag| hmac::verify(key, &signed, &tag).is_ok())
}
