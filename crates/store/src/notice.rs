//! The events that somebody may have to be told of: alarms, and reviews as they open.
//!
//! Stores index these as they are appended, so that a console finds those of every worker without
//! reading any ledger.

use std::time::Duration;

use leeway_core::ledger::{Record, RunId, Summary, Timestamp};

/// An alarm, or the opening of a review.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// Its run.
    pub run: RunId,
    /// Its position in the run.
    pub seq: u64,
    /// The event.
    pub record: Record,
    /// The run at a glance, as it is now.
    pub summary: Summary,
    /// How often it has been claimed for this recipient, this time included.
    pub tries: u32,
}

/// A request for notices to deliver.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Whom they are for. Each recipient gets each notice.
    pub recipient: String,
    /// Older ones are left alone.
    pub since: Timestamp,
    /// How long no other claim gets them.
    pub term: Duration,
    /// How many at most.
    pub limit: u32,
}

/// What the index keeps of a notice.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) seq: i64,
    pub(crate) at: i64,
    pub(crate) is_alarm: bool,
}

/// The notices among `records`, the first of which is at `position`.
pub(crate) fn marks(position: u64, records: &[Record]) -> impl Iterator<Item = Mark> {
    (crate::row::position(position)..i64::MAX).zip(records).filter_map(|(seq, record)| {
        // The time and the event's name lead the body, so a result of megabytes is never parsed.
        let (_, rest) = record.body.split_once(r#","at":"#)?;
        let (at, rest) = rest.split_once(r#","event":{""#)?;
        let is_alarm = match rest.split_once('"')?.0 {
            "alarm_raised" => true,
            "review_opened" => false,
            _ => return None,
        };
        Some(Mark { seq, at: at.parse().ok()?, is_alarm })
    })
}
