//! People's decisions, as a host gives them and waits for them.

use std::collections::HashSet;
use std::time::Duration;

use leeway::reviews::{Awaited, Channel, Ruling};
use leeway::{Decision, ReviewId, RunId, Supervisor};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Fault;
use crate::records::{Review, all};

/// What one look for decisions has found.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Decisions {
    reviews: Vec<Review>,
    /// Whether they are all that was waited for.
    are_enough: bool,
    /// A person may take days, and a database may be restarted meanwhile. So this ends no wait.
    outage: Option<Fault>,
}

impl Decisions {
    pub(crate) fn look(
        supervisor: &Supervisor,
        ids: Option<Vec<String>>,
        run: Option<RunId>,
    ) -> Result<Self, Fault> {
        let (awaited, enough) = match (ids, run) {
            (Some(ids), None) => {
                let mut seen = HashSet::new();
                let mut ids = review_ids(&ids)?;
                ids.retain(|id| seen.insert(id.clone()));
                (Awaited::Reviews(ids), seen.len())
            }
            (None, Some(run)) => (Awaited::Run(run), 1),
            (None, None) => (Awaited::AnyRun, 1),
            (Some(_), Some(_)) => {
                return Err(Fault::invalid("give `reviews` or a `run`, and not both"));
            }
        };
        let (reviews, outage) = match supervisor.wait_for_decisions(&awaited, Duration::ZERO) {
            Err(error) if error.is_an_outage() => (Vec::new(), Some(error.into())),
            reviews => (reviews?, None),
        };
        Ok(Self { are_enough: reviews.len() >= enough, reviews: all(reviews), outage })
    }
}

pub(crate) fn review_ids(ids: &[String]) -> Result<Vec<ReviewId>, Fault> {
    Ok(ids.iter().map(|id| id.parse()).collect::<Result<_, _>>()?)
}

pub(crate) fn ruling(
    decision: Decision,
    by: &str,
    why: Option<&str>,
    channel: Option<Channel>,
) -> Ruling {
    let mut ruling = decision.by(by);
    if let Some(why) = why {
        ruling = ruling.because(why);
    }
    if let Some(channel) = channel {
        ruling = ruling.via(channel);
    }
    ruling
}
