//! Tells webhooks, Slack and an OpenTelemetry collector of alarms and reviews, from any worker.
//!
//! What each recipient is still owed is kept in the store. So consoles share the work, and a
//! restart loses nothing. One that dies in mid-delivery may cause a second.
//!
//! A console settles every notice that it claims, even one that it cannot read. So a recipient has a
//! queue for each format version, and an older console never uses up what only a newer one can send.

mod endpoint;
mod otlp;
mod subject;
mod upkeep;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use leeway::config::ConsoleConfig;
use leeway::ledger::{Entry, Event, FORMAT_VERSION, Timestamp};
use leeway::store::{Claim, Notice};
use leeway::{Error, ReviewId, RunId, Supervisor, now};
use serde::Deserialize;

pub(crate) use self::endpoint::AlertEndpoint;
use self::endpoint::TIMEOUT;
pub(crate) use self::otlp::Spans;
pub(crate) use self::subject::{Change, Subject};
use crate::access::sha256;
use crate::metrics::Metrics;
use crate::slack::Slack;
use crate::{SetupError, pages};

const POLL: Duration = Duration::from_secs(1);
/// How long after an event its delivery is given up.
const WINDOW_MILLIS: u64 = 3_600_000;
const CLAIMED_AT_ONCE: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// An alarm or a review, as it is sent.
pub(crate) struct Alert {
    /// The same each time that it is sent.
    id: String,
    run: RunId,
    at: Timestamp,
    pub subject: Subject,
    link: Option<String>,
}

pub(crate) trait Recipient: Send + 'static {
    fn wants(&self, event: &Event) -> bool;
    /// The error names no URL, since that may be a secret.
    fn send(&self, alert: &Alert) -> Result<(), String>;
}

struct AlertSender {
    name: String,
    console: Option<String>,
    supervisor: Supervisor,
    metrics: Arc<Metrics>,
}

pub(crate) fn start(
    config: &ConsoleConfig,
    console: Option<&str>,
    slack: Option<&Arc<Slack>>,
    supervisor: &Supervisor,
    metrics: &Arc<Metrics>,
) -> Result<(), SetupError> {
    let mut recipients: Vec<(String, Box<dyn Recipient>)> = Vec::new();
    for (name, webhook) in &config.webhooks {
        recipients
            .push((format!("webhook/{name}"), Box::new(webhook::Webhook::new(name, webhook)?)));
    }
    if let Some(collector) = otlp::Collector::new(config)? {
        recipients.push(("otlp".into(), Box::new(collector)));
    }
    if let Some(slack) = slack {
        recipients.push(("slack".into(), Box::new(slack.start(console)?)));
    }
    if console.is_some() || !recipients.is_empty() {
        upkeep::start(supervisor.clone())?;
    }
    for (name, recipient) in recipients {
        let supervisor = supervisor.clone();
        let metrics = Arc::clone(metrics);
        let sender = AlertSender { name, console: console.map(Into::into), supervisor, metrics };
        crate::spawn("alerts", move || sender.run(&*recipient))?;
    }
    Ok(())
}

impl AlertSender {
    fn run(&self, recipient: &dyn Recipient) {
        let mut was_failing = false;
        loop {
            let round: Result<usize, _> =
                (1..=FORMAT_VERSION).map(|version| self.deliver(recipient, version)).sum();
            if let Err(error) = &round
                && !was_failing
            {
                tracing::warn!(recipient = self.name, "cannot look for alerts: {error}");
            }
            was_failing = round.is_err();
            if !matches!(round, Ok(1..)) {
                std::thread::sleep(POLL);
            }
        }
    }

    /// Works on the queue of one format version, and says how many notices it dealt with.
    fn deliver(&self, recipient: &dyn Recipient, version: u32) -> Result<usize, Error> {
        let queue = match version {
            1 => self.name.clone(),
            _ => format!("v{version}/{}", self.name),
        };
        let store = self.supervisor.store()?;
        let notices = store.claim(&Claim {
            recipient: queue.clone(),
            since: Timestamp(now().0.saturating_sub(WINDOW_MILLIS)),
            term: TIMEOUT * (CLAIMED_AT_ONCE + 1),
            limit: CLAIMED_AT_ONCE,
        })?;
        let mut dealt_with = 0;
        for notice in &notices {
            let entry = self.read(notice, version).filter(|it| recipient.wants(&it.event));
            let failure = match entry.map_or(Ok(None), |entry| self.alert(notice, entry)) {
                Ok(alert) => alert.and_then(|alert| self.count(recipient.send(&alert)).err()),
                Err(error) => Some(error.to_string()),
            };
            let pause = Duration::from_secs(2_u64.saturating_pow(notice.tries.saturating_sub(1)));
            store.settle(&queue, notice, failure.is_some().then(|| pause.min(LONGEST_PAUSE)))?;
            match failure {
                Some(why) => {
                    tracing::warn!(recipient = self.name, run = %notice.run, "cannot deliver an alert: {why}");
                }
                None => dealt_with += 1,
            }
        }
        Ok(dealt_with)
    }

    fn count(&self, result: Result<(), String>) -> Result<(), String> {
        let outcome = if result.is_ok() { "delivered" } else { "failed" };
        let labels = [("recipient", self.name.clone()), ("outcome", outcome.into())];
        self.metrics.deliveries.get_or_create(&labels).inc();
        result
    }

    /// Its event, if it is one for the queue of this version.
    fn read(&self, notice: &Notice, version: u32) -> Option<Entry> {
        let entry = notice.record.entry(notice.seq);
        if queue_of(notice, entry.as_ref().ok()) != version {
            return None;
        }
        let warn = |why: &_| {
            tracing::warn!(recipient = self.name, run = %notice.run, "cannot deliver an alert: {why}");
        };
        entry.inspect_err(warn).ok()
    }

    fn alert(&self, notice: &Notice, Entry { at, event }: Entry) -> Result<Option<Alert>, Error> {
        let run = notice.run.clone();
        let id_of = |number| ReviewId { run: run.clone(), number };
        let changed = |number, change: Change| {
            let review = self.supervisor.review(&id_of(number))?;
            Ok::<_, Error>(
                change.took_effect_in(&review).then(|| Subject::Change(review.into(), change)),
            )
        };
        let subject = match event {
            Event::AlarmRaised(alarm) => Some(Subject::Alarm(alarm)),
            Event::ReviewOpened { review, question } => {
                Some(Subject::Review(id_of(review), Box::new(question)))
            }
            Event::ReviewEscalated { review, role, .. } => {
                changed(review, Change::Escalated(role))?
            }
            Event::ReviewDecided { review, ruling } => changed(review, Change::Decided(ruling))?,
            Event::ReviewExpired { review } => changed(review, Change::Expired)?,
            _ => None,
        };
        let Some(subject) = subject else { return Ok(None) };
        let path = subject.review_id().map_or_else(|| pages::run_link(&run), pages::review_link);
        let link = self.console.as_ref().map(|console| format!("{console}{path}"));
        let digest = match &subject {
            // A worker and a console may both record the same deadline.
            Subject::Change(review, _) => sha256(
                format!("{} {} {}", review.id, review.opened_at.0, subject.headline()).as_bytes(),
            ),
            _ => notice.record.hash,
        };
        let id = format!("msg_{}", hex::encode(&digest.0[..16]));
        Ok(Some(Alert { id, run, at, subject, link }))
    }
}

/// The version in whose queue a notice is dealt with. For one that is too new, that is a warning.
fn queue_of(notice: &Notice, entry: Option<&Entry>) -> u32 {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    let version = serde_json::from_str(&notice.record.body).map_or(1, |it: Versioned| it.v);
    // Consoles that read only version 1 know these events, and do not send them.
    let is_an_ending = entry.is_some_and(|it| {
        matches!(it.event, Event::ReviewDecided { .. } | Event::ReviewExpired { .. })
    });
    version.clamp(if is_an_ending { 2 } else { 1 }, FORMAT_VERSION)
}
