//! Counts and records a gateway's traffic, off the path of its requests.
//!
//! A request only adds to a queue that is bounded in bytes. When the store cannot keep up, new
//! turns are dropped and counted.

mod writer;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use leeway::RunId;
use leeway::config::{ConsoleConfig, Recording};
use leeway::ledger::{Relayed, Timestamp};
use leeway::loops::Alarm;

use self::writer::Writer;
use crate::SetupError;
use crate::alerts::Spans;
use crate::ledgers::{Ledgers, now};
use crate::metrics::Metrics;

const QUEUE_BYTES: u64 = 32 << 20;
/// How long turns gather before they are written together.
const INTERVAL: Duration = Duration::from_millis(250);
/// Each try hashes all that waits, so a store that is down is tried less often.
const RETRY: Duration = Duration::from_secs(2);
/// How long the last turns get to reach the store.
const LAST_WRITE: Duration = Duration::from_secs(3);

/// Takes a gateway's reports. No method but [`flush`](Self::flush) ever waits for the store.
pub struct Recorder {
    queue: Arc<Mutex<Vec<Sighting>>>,
    metrics: Arc<Metrics>,
    stores: bool,
    /// Asks for a write now, and for word when it is over.
    hurry: Sender<Sender<()>>,
}

/// A request, as the gateway saw it.
pub(crate) struct Sighting {
    pub run: RunId,
    /// When its reply ended.
    pub at: Timestamp,
    pub turn: Relayed,
    pub alarms: Vec<Alarm>,
}

impl Recorder {
    pub(crate) fn start(
        config: &ConsoleConfig,
        ledgers: Arc<Ledgers>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, SetupError> {
        let stores = config.record != Recording::Off;
        let ((hurry, hurried), queue) = (channel(), Arc::<Mutex<Vec<_>>>::default());
        if stores {
            let spans = Spans::start(config, &metrics)?;
            let (writer, queue) = (Writer::new(ledgers, Arc::clone(&metrics)), Arc::clone(&queue));
            crate::spawn("recorder", move || drain(&queue, writer, spans.as_ref(), &hurried))?;
        }
        Ok(Self { queue, metrics, stores, hurry })
    }

    /// Takes a request whose reply has ended, and the alarms that it raised.
    pub fn turn(&self, run: RunId, turn: Relayed, mut alarms: Vec<Alarm>) {
        alarms.retain(|alarm| !alarm.ongoing);
        let metrics = &self.metrics;
        metrics.tokens.inc_by(turn.tokens.unwrap_or(0));
        for Alarm { kind, level, .. } in &alarms {
            let labels = [("kind", kind.to_string()), ("level", level.to_string())];
            metrics.alarms.get_or_create(&labels).inc();
        }
        if self.stores {
            let sighting = Sighting { run, at: now(), turn, alarms };
            let (weight, mut queue) = (sighting.weight(), lock(&self.queue));
            if metrics.queued_bytes.get() + weight > QUEUE_BYTES {
                metrics.dropped.inc();
            } else {
                metrics.queued_bytes.inc_by(weight);
                queue.push(sighting);
            }
        }
    }

    /// Counts a response, whose headers took `wait`.
    pub fn response(&self, status: u16, wait: Duration) {
        self.metrics.responses.get_or_create(&[("status", status)]).inc();
        self.metrics.seconds.observe(wait.as_secs_f64());
    }

    /// Counts a request that was forwarded unread.
    pub fn unreadable(&self) {
        self.metrics.unreadable.inc();
    }

    /// Writes what is queued, and waits a few seconds at most for that.
    pub fn flush(&self) {
        let (done, is_done) = channel();
        if self.hurry.send(done).is_ok() {
            let _ = is_done.recv_timeout(LAST_WRITE);
        }
        if self.metrics.queued_bytes.get() > 0 {
            tracing::warn!("the last turns could not be recorded");
        }
    }
}

impl Sighting {
    /// Roughly how much memory it takes.
    fn weight(&self) -> u64 {
        let calls = self.turn.calls.iter().map(|call| {
            let texts = [Some(&call.tool), call.arguments.as_ref(), call.result.as_ref()];
            128 + texts.into_iter().flatten().map(String::len).sum::<usize>()
        });
        (512 + calls.sum::<usize>() + 2048 * self.alarms.len()) as u64
    }
}

fn drain(
    queue: &Mutex<Vec<Sighting>>,
    mut writer: Writer,
    spans: Option<&Spans>,
    hurried: &Receiver<Sender<()>>,
) {
    loop {
        let waiter = match hurried.recv_timeout(if writer.is_failing { RETRY } else { INTERVAL }) {
            Err(std::sync::mpsc::RecvTimeoutError::Disconnected) => return,
            waiter => waiter.ok(),
        };
        let sightings = std::mem::take(&mut *lock(queue));
        spans.inspect(|spans| spans.export(&sightings));
        writer.write(sightings);
        drop(waiter);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
