//! The events that somebody may have to be told of: alarms, and reviews as they open, escalate and end.
//!
//! Stores note these as they are appended, so that a console finds those of every worker without
//! reading any ledger.

use std::time::Duration;

use leeway_core::ledger::{Entry, Event, Record, RunId, Summary, Timestamp};

use crate::{StoreError, row};

/// An event's name lies within this many bytes of its record's start.
const HEAD_BYTES: usize = 128;

const NOTED: [&str; 5] =
    ["alarm_raised", "review_opened", "review_escalated", "review_decided", "review_expired"];

/// Keeps track of what each recipient is still owed. Webhooks and OpenTelemetry's events need it.
pub trait Outbox {
    /// Takes the oldest notices that a recipient is still owed. No two callers get the same one.
    fn claim(&self, claim: &Claim) -> Result<Vec<Notice>, StoreError>;

    /// Ends a claim: the notice is due again after `retry`, or with none, never.
    fn settle(&self, to: &str, notice: &Notice, retry: Option<Duration>) -> Result<(), StoreError>;

    /// The deliveries of a run's notices that are over. Without this, a copy of the store sends its
    /// latest notices once more.
    #[doc(hidden)]
    fn delivered(&self, _run: &RunId) -> Result<Vec<Delivered>, StoreError> {
        Ok(Vec::new())
    }

    /// Notes that these deliveries of a run's notices are over.
    #[doc(hidden)]
    fn mark_delivered(&self, _run: &RunId, _delivered: Vec<Delivered>) -> Result<(), StoreError> {
        Ok(())
    }
}

/// A recipient is no longer owed the notice at `seq`.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivered {
    pub recipient: String,
    pub seq: u64,
}

/// An alarm, or the opening, escalation, decision or expiry of a review.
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

impl Notice {
    /// The event at `seq` in `run`, which has been claimed `tries` times.
    pub fn new(run: RunId, seq: u64, record: Record, summary: Summary, tries: u32) -> Self {
        Self { run, seq, record, summary, tries }
    }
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
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct NoticeKey {
    pub(crate) seq: i64,
    pub(crate) at: i64,
    pub(crate) is_alarm: bool,
}

/// The notices among `records`, the first of which is at `position`.
pub(crate) fn notice_keys(position: u64, records: &[Record]) -> impl Iterator<Item = NoticeKey> {
    (row::position(position)..i64::MAX).zip(records).filter_map(|(seq, record)| {
        // Parsing every record would slow each append, most of all with a result of megabytes.
        let head = &record.body[..record.body.floor_char_boundary(HEAD_BYTES)];
        if !NOTED.iter().any(|name| head.contains(name)) {
            return None;
        }
        let Entry { at, event } = record.entry(seq as u64).ok()?;
        let is_alarm = matches!(event, Event::AlarmRaised(_));
        let is_notice = is_alarm
            || matches!(
                event,
                Event::ReviewOpened { .. }
                    | Event::ReviewEscalated { .. }
                    | Event::ReviewDecided { .. }
                    | Event::ReviewExpired { .. }
            );
        is_notice.then_some(NoticeKey { seq, at: row::time(at), is_alarm })
    })
}
