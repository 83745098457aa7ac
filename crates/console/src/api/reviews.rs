//! Looking at reviews.

use std::sync::Arc;

use axum::Json;
use leeway::{Review, ReviewId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, MAX_LIMIT};
use crate::extract::{Id, Params, in_range};
use crate::mirror::{Filter, Found, Inbox, Pending, ReviewKind, Tag};
use crate::problem::Problem;
use crate::routes::Site;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ReviewsQuery {
    /// Words that are each in the id, the goal, the labels, the question or the arguments, in any
    /// letter case.
    pub search: String,
    /// Only reviews of this kind.
    pub kind: Option<ReviewKind>,
    /// Only those that still need somebody in this role.
    pub role: Option<String>,
    /// Only those of runs with this label, as `NAME=VALUE`.
    pub label: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// How many at most. With none, all are given.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    limit: Option<u32>,
}

/// A page of reviews, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct ReviewPage {
    reviews: Vec<Arc<Review>>,
    /// The `after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

impl ReviewsQuery {
    /// `state` is `Tag::Open` or `Tag::Unmade`.
    pub fn find(&self, inbox: &Inbox, state: Tag, limit: usize) -> Result<Found<Pending>, Problem> {
        let tags = [Some(state), self.kind.map(Tag::Kind), self.role.clone().map(Tag::Role)];
        let filter = Filter::new(&self.search, tags, self.label.as_deref(), self.after.as_deref())?;
        inbox.reviews.find(&filter, limit)
    }

    fn page(&self, site: &Site, state: Tag) -> Answer<ReviewPage> {
        let limit = self.limit.map(|it| in_range("limit", it, MAX_LIMIT)).transpose()?;
        let limit = limit.map_or(usize::MAX, |it| it as usize);
        let Found { items, next } = self.find(&*site.views.inbox.read()?, state, limit)?;
        Ok(Json(ReviewPage { reviews: items.into_iter().map(|it| it.review).collect(), next }))
    }
}

pub(super) fn list(site: &Site, Params(query): Params<ReviewsQuery>) -> Answer<ReviewPage> {
    query.page(site, Tag::Open)
}

pub(super) fn list_unmade_calls(
    site: &Site,
    Params(query): Params<ReviewsQuery>,
) -> Answer<ReviewPage> {
    query.page(site, Tag::Unmade)
}

pub(super) fn get(site: &Site, Id(id): Id<ReviewId>) -> Answer<Review> {
    Ok(Json(site.supervisor.review(&id)?))
}
