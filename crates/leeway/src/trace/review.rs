//! The span of a review.
//!
//! A review may stay open for days, and outlive every process that meets it. So each meeting has a
//! span, which says where the review stood when that ended.

use leeway_core::reviews::{Review, ReviewId, ReviewStatus};
use tracing::field::Empty;

use super::span::{Record, Span, variant_of};
use super::{
    APPROVED_BY, DECIDED_AFTER, DECIDED_BY, DECISION, REVIEW, REVIEW_KIND, REVIEW_STATUS, RULE,
    RUN, TOOL,
};
use crate::{Run, Wait, host};

/// The span of a review that was just opened or answered, outside any call.
pub fn review_span(review: &Review) -> Record {
    let mut meeting = Meeting::new(review, &tracing::Span::none());
    meeting.span.end();
    meeting.span.record()
}

/// The review that was waited for, as it is now. A store that fails costs the span only this.
pub fn review_after(run: &Run, wait: &Wait) -> Option<Review> {
    let Wait::Review(review) = wait else { return None };
    run.supervisor().review(&review.id).ok()
}

pub(super) struct Meeting {
    pub(super) review: ReviewId,
    pub(super) span: Span,
}

impl Meeting {
    pub(super) fn new(review: &Review, call: &tracing::Span) -> Self {
        let tool = review.question.tool();
        let name = format!("review {tool}").trim_end().to_owned();
        let mut span = Span::new(name.clone());
        if !call.is_disabled() {
            span.show_as(tracing::info_span!(
                target: "leeway",
                parent: call,
                "review",
                "otel.name" = name,
                { RUN } = Empty,
                { TOOL } = Empty,
                { RULE } = Empty,
                { REVIEW } = Empty,
                { REVIEW_KIND } = Empty,
                { REVIEW_STATUS } = Empty,
                { APPROVED_BY } = Empty,
                { DECISION } = Empty,
                { DECIDED_BY } = Empty,
                { DECIDED_AFTER } = Empty,
            ));
        }
        span.set(RUN, review.id.run.as_str());
        span.set(REVIEW_KIND, &variant_of(&review.question));
        if !tool.is_empty() {
            span.set(TOOL, tool);
        }
        let mut meeting = Self { review: review.id.clone(), span };
        meeting.update(review);
        meeting
    }

    pub(super) fn update(&mut self, review: &Review) {
        name_review(&mut self.span, review);
        let status = &review.clone().as_of(host::now()).status;
        self.span.set(REVIEW_STATUS, &variant_of(status));
        if let ReviewStatus::Decided { at, .. } = status {
            let millis = at.0.saturating_sub(review.opened_at.0);
            self.span.set_seconds(DECIDED_AFTER, millis as f64 / 1000.0);
        }
    }
}

/// What the spans of a review and of its call both say.
pub(super) fn name_review(span: &mut Span, review: &Review) {
    span.set(REVIEW, &review.id.to_string());
    set_list(span, RULE, review.requirements().iter().filter_map(|it| it.rule.as_deref()));
    set_list(span, APPROVED_BY, review.approved_by.iter().map(|it| it.by.as_str()));
    match review.ruling() {
        Some(ruling) => {
            span.set(DECISION, &variant_of(&ruling.decision));
            span.set(DECIDED_BY, &ruling.by);
        }
        None => [DECISION, DECIDED_BY].into_iter().for_each(|key| span.unset(key)),
    }
}

/// As one text, since `tracing` has no lists.
fn set_list<'a>(span: &mut Span, key: &'static str, names: impl Iterator<Item = &'a str>) {
    match Vec::from_iter(names).join(", ").as_str() {
        "" => span.unset(key),
        text => span.set(key, text),
    }
}
