//! What an alert is about. Nothing here holds a call's arguments or a person's message.

use leeway::loops::{Alarm, excerpt};
use leeway::reviews::{Question, ReviewStatus, Ruling};
use leeway::{Decision, Review, ReviewId};

pub(crate) enum Subject {
    Alarm(Alarm),
    /// A review, as it opens.
    Review(ReviewId, Box<Question>),
    Change(Box<Review>, Change),
}

/// What has become of a review.
pub(crate) enum Change {
    /// To this role.
    Escalated(String),
    Decided(Ruling),
    Expired,
}

impl Change {
    /// A worker may record an expiry before it hears of a decision that came in time.
    pub fn took_effect_in(&self, review: &Review) -> bool {
        match (self, &review.status) {
            (Self::Expired, ReviewStatus::Decided { at, ruling }) => {
                review.has_expired(*at) && matches!(ruling.decision, Decision::Reject { .. })
            }
            _ => true,
        }
    }
}

impl Subject {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Alarm(_) => "alarm.raised",
            Self::Review(..) => "review.opened",
            Self::Change(_, Change::Escalated(_)) => "review.escalated",
            Self::Change(_, Change::Decided(_)) => "review.decided",
            Self::Change(_, Change::Expired) => "review.expired",
        }
    }

    pub fn review_id(&self) -> Option<&ReviewId> {
        match self {
            Self::Alarm(_) => None,
            Self::Review(id, _) => Some(id),
            Self::Change(review, _) => Some(&review.id),
        }
    }

    pub fn headline(&self) -> String {
        // An unknown outcome quotes the tool's error, which may hold anything.
        let brief = |question: &Question| excerpt(&question.to_string());
        match self {
            Self::Alarm(Alarm { level, kind, why, observed, .. }) => {
                let mode = if *observed { " (observed only)" } else { "" };
                format!("{level}{mode}: {kind}: {why}")
            }
            Self::Review(_, question) => brief(question),
            Self::Change(review, change) => {
                let news = match change {
                    Change::Escalated(role) => format!("escalated to `{role}`"),
                    Change::Decided(it) => format!("{}, by {}", name_of(&it.decision), it.by),
                    Change::Expired => "expired".into(),
                };
                format!("{}: {}", excerpt(&news), brief(&review.question))
            }
        }
    }
}

/// As the API's `type` of a decision spells it.
pub(super) fn name_of(decision: &Decision) -> &'static str {
    match decision {
        Decision::Approve => "approve",
        Decision::Edit { .. } => "edit",
        Decision::Reject { .. } => "reject",
        Decision::Respond { .. } => "respond",
        Decision::Happened { .. } => "happened",
        Decision::DidNotHappen => "did_not_happen",
        Decision::Same { .. } => "same",
        Decision::New => "new",
        _ => "other",
    }
}
