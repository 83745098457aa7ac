//! Records the turns that a gateway relays, off the path of its requests.
//!
//! A request only adds to a queue that is bounded in bytes. When the store cannot keep up, new
//! turns are dropped and counted.

mod guard;
mod ledger;
mod ledgers;
mod opinions;
mod orders;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway_core::control::Order;
use leeway_core::ledger::{Event, Labels, Relayed, RunId, Timestamp};
use leeway_core::loops::Alarm;

pub use self::guard::{CallGuard, HeldTurn, Hooks, RUN_PREFIX, Scene};
use self::ledgers::Ledgers;
pub use self::opinions::RelayedJudge;
pub use self::orders::Orders;
use crate::Supervisor;
use crate::config::Recording;
use crate::host::{lock, now};
use crate::privacy::TurnMask;

const QUEUE_BYTES: u64 = 32 << 20;
/// How long turns gather before they are written together.
const INTERVAL: Duration = Duration::from_millis(250);
/// Each try hashes all that waits, so a store that is down is tried less often.
const RETRY: Duration = Duration::from_secs(2);
/// How long the last turns get to reach the store.
const LAST_WRITE: Duration = Duration::from_secs(3);

/// A request whose reply has ended.
pub struct RelayedTurn {
    /// Its run.
    pub run: RunId,
    /// When its reply ended.
    pub at: Timestamp,
    /// What the ledger keeps of it.
    pub turn: Relayed,
    /// The new alarms that it raised.
    pub alarms: Vec<Alarm>,
}

/// What a request shows of its run, apart from its turn. The run's ledger gets only what is new.
struct Remark {
    run: RunId,
    at: Timestamp,
    labels: Labels,
    /// A pause or a stop that it met, or an alarm that its reply raised.
    event: Option<Event>,
}

/// What a gateway's [`Observer`] is told.
pub enum Traffic<'a> {
    /// A response's headers, with this status, were ready after this wait.
    Response(u16, Duration),
    /// A request was forwarded unread.
    Unreadable,
    /// A request reached a model on a route that is not screened.
    Unscreened,
    /// A request is over.
    Turn(&'a RelayedTurn),
    /// These turns are about to be stored. This is told off the path of requests.
    Gathered(&'a [RelayedTurn]),
    /// This many turns were stored.
    Stored(u64),
    /// This many turns will not be.
    Dropped(u64),
    /// The turns that wait take this many bytes now.
    Queued(u64),
}

/// Counts a gateway's traffic. It is called on the path of requests, so it must never wait.
pub type Observer = Box<dyn Fn(Traffic<'_>) + Send + Sync>;

/// Takes a gateway's reports. No method but [`flush`](Self::flush) ever waits for the store.
pub struct Recorder {
    queue: Arc<Queue>,
    /// Asks for a write now, and for word when it is over. None if nothing is to be stored.
    hurry: Option<Sender<Sender<()>>>,
    mask: TurnMask,
    only_observes: bool,
}

struct Queue {
    turns: Mutex<Vec<RelayedTurn>>,
    remarks: Mutex<Vec<Remark>>,
    /// Of those turns and remarks, and of the ones that were taken from there and are not yet stored.
    bytes: AtomicU64,
    observer: Observer,
}

impl Recorder {
    /// Starts to record in the supervisor's store, unless its settings say not to.
    pub fn start(supervisor: &Supervisor, observer: Observer) -> std::io::Result<Self> {
        let queue = Arc::new(Queue {
            turns: Mutex::default(),
            remarks: Mutex::default(),
            bytes: AtomicU64::new(0),
            observer,
        });
        let mask = TurnMask::new(supervisor);
        let only_observes = supervisor.config().loops.observe_only;
        if supervisor.config().console.record == Recording::Off {
            return Ok(Self { queue, hurry: None, mask, only_observes });
        }
        let (hurry, hurried) = channel();
        let ledgers = Ledgers::new(supervisor.clone(), Arc::clone(&queue));
        let shared = Arc::clone(&queue);
        let thread = std::thread::Builder::new().name("leeway-recorder".into());
        thread.spawn(move || drain(&shared, ledgers, &hurried))?;
        Ok(Self { queue, hurry: Some(hurry), mask, only_observes })
    }

    /// Passes on what is only counted.
    pub fn count(&self, traffic: Traffic<'_>) {
        (self.queue.observer)(traffic);
    }

    /// Takes a request whose reply has ended, and the alarms that it raised.
    pub fn record(&self, run: RunId, mut turn: Relayed, alarms: Vec<Alarm>) {
        let alarms = self.storable(&mut turn, alarms);
        let turn = RelayedTurn { run, at: now(), turn, alarms };
        self.count(Traffic::Turn(&turn));
        if self.hurry.is_none() {
            return;
        }
        let mut turns = lock(&self.queue.turns);
        if self.queue.make_room(turn.weight()) {
            turns.push(turn);
        } else {
            self.count(Traffic::Dropped(1));
        }
    }

    /// Takes the labels that a request gave its run, and the pause or the stop that it met.
    pub fn remark(&self, run: RunId, labels: Labels, halt: Option<Order>) {
        let event = halt.map(|order| Event::OrderHeard(order.into()));
        self.queue_remark(Remark { run, at: now(), labels, event });
    }

    /// Takes an alarm that was raised after its request's turn was over.
    pub fn raise(&self, run: RunId, alarm: Alarm) {
        if let Some(alarm) = self.storable(&mut Relayed::default(), vec![alarm]).pop() {
            let event = Some(Event::AlarmRaised(alarm));
            self.queue_remark(Remark { run, at: now(), labels: Labels::new(), event });
        }
    }

    /// Masks `turn`, and gives those of its alarms that are new, as they are stored.
    fn storable(&self, turn: &mut Relayed, mut alarms: Vec<Alarm>) -> Vec<Alarm> {
        alarms.retain(|alarm| !alarm.ongoing);
        alarms.iter_mut().for_each(|alarm| alarm.observed = self.only_observes);
        self.mask.apply(turn, &mut alarms);
        alarms
    }

    fn queue_remark(&self, remark: Remark) {
        let mut remarks = lock(&self.queue.remarks);
        if self.hurry.is_some() && self.queue.make_room(remark.weight()) {
            remarks.push(remark);
        }
    }

    /// Writes what is queued, and waits a few seconds at most for that.
    pub fn flush(&self) {
        let (done, is_done) = channel();
        if self.hurry.as_ref().is_some_and(|hurry| hurry.send(done).is_ok()) {
            let _ = is_done.recv_timeout(LAST_WRITE);
        }
        if self.queue.bytes.load(Ordering::Relaxed) > 0 {
            tracing::warn!("the last turns could not be recorded");
        }
    }
}

impl Queue {
    /// Counts in something of this weight, unless the queue is full.
    fn make_room(&self, weight: u64) -> bool {
        let has_room = self.bytes.load(Ordering::Relaxed) + weight <= QUEUE_BYTES;
        if has_room {
            let bytes = self.bytes.fetch_add(weight, Ordering::Relaxed) + weight;
            (self.observer)(Traffic::Queued(bytes));
        }
        has_room
    }

    /// Makes room again for turns of this weight, which ended as `fate` says.
    fn free(&self, weight: u64, fate: Traffic<'_>) {
        (self.observer)(fate);
        (self.observer)(Traffic::Queued(self.bytes.fetch_sub(weight, Ordering::Relaxed) - weight));
    }
}

impl RelayedTurn {
    /// Roughly how much memory it takes.
    fn weight(&self) -> u64 {
        let calls = self.turn.calls.iter().map(|call| {
            let texts = [Some(&call.tool), call.arguments.as_ref(), call.result.as_ref()];
            128 + texts.into_iter().flatten().map(String::len).sum::<usize>()
        });
        (512 + calls.sum::<usize>() + 2048 * self.alarms.len()) as u64
    }
}

impl Remark {
    fn weight(&self) -> u64 {
        let labels = self.labels.iter().map(|(name, value)| 64 + name.len() + value.len());
        (512 + labels.sum::<usize>() + 2048 * usize::from(self.event.is_some())) as u64
    }
}

fn drain(queue: &Queue, mut ledgers: Ledgers, hurried: &Receiver<Sender<()>>) {
    let mut was_failing = false;
    loop {
        let waiter = match hurried.recv_timeout(if was_failing { RETRY } else { INTERVAL }) {
            Err(RecvTimeoutError::Disconnected) => return,
            waiter => waiter.ok(),
        };
        let turns = std::mem::take(&mut *lock(&queue.turns));
        let remarks = std::mem::take(&mut *lock(&queue.remarks));
        remarks.into_iter().for_each(|remark| ledgers.add_remark(remark));
        (queue.observer)(Traffic::Gathered(&turns));
        turns.into_iter().for_each(|turn| ledgers.add(turn));
        let stored = ledgers.store_all();
        match (&stored, was_failing) {
            (Err(error), false) => tracing::warn!("cannot record, so turns are queued: {error}"),
            (Ok(()), true) => tracing::info!("recording again"),
            _ => {}
        }
        was_failing = stored.is_err();
        drop(waiter);
    }
}
