//! The gateway: an HTTP proxy that is invisible until an agent needs stopping.
//!
//! With nothing to change, the upstream gets the client's bytes and the client gets the upstream's.
//! A request that cannot be read is forwarded and counted.

mod alarms;
mod bounded;
mod budgets;
mod chains;
mod checkpoints;
mod control;
mod decoding;
mod error;
mod exchange;
mod guard;
mod headers;
mod histories;
mod in_flight;
mod intake;
mod items;
mod providers;
mod reading;
mod relay;
mod remedies;
mod report;
mod resends;
mod route;
mod sender;
mod server;
mod total;
mod upstream;
mod warnings;

use std::hash::RandomState;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use leeway::Supervisor;
use leeway::config::Recording;
use leeway::loops::Detector;
use leeway::relay::{Observer, Recorder, RelayedJudge};

use crate::alarms::Alarms;
use crate::budgets::Budgets;
use crate::chains::Chains;
use crate::checkpoints::Checkpoints;
use crate::control::Control;
use crate::guard::Guard;
use crate::histories::Histories;
use crate::intake::Intake;
use crate::items::StoredItems;
use crate::providers::Providers;
use crate::remedies::Remedies;
use crate::resends::ResendCounts;
use crate::warnings::Warnings;

/// How long a request waits for the store, where it can go on without.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

/// A gateway that is ready to [`serve`](Self::serve).
pub struct Gateway {
    /// The detector that every conversation starts from.
    detector: Detector,
    max_tokens: Option<NonZeroU64>,
    idle_timeout: Duration,
    drain: Duration,
    providers: Providers,
    intake: Intake,
    checkpoints: Checkpoints,
    histories: Histories,
    items: StoredItems,
    resends: ResendCounts,
    chains: Chains,
    budgets: Budgets,
    alarms: Alarms,
    control: Control,
    judge: Option<Arc<RelayedJudge>>,
    remedies: Remedies,
    warnings: Warnings,
    /// Set if tool calls are held back until they are judged.
    guard: Option<Arc<Guard>>,
    stop_text: Option<String>,
    stop_as_error: bool,
    /// Keys the hashes that stand in for credentials, so that they mean nothing elsewhere.
    secret: RandomState,
    stops: AtomicU64,
    unreadable: AtomicU64,
    recorder: Arc<Recorder>,
    recording: Recording,
}

/// Why a gateway could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The system has no thread to spare.
    #[error("cannot start the thread that records turns")]
    Thread(#[source] std::io::Error),
    /// An upstream's URL cannot be used. The message does not quote it, as it may hold a password.
    #[error("the upstream URL {0}")]
    Upstream(&'static str),
    /// A time is not a positive number of seconds.
    #[error("`{0}` must be a positive number of seconds, and less than a year")]
    Seconds(&'static str),
    /// No request of the largest size could be taken in.
    #[error("`max_in_flight_mb` must be at least `max_body_mb`")]
    InFlight,
    /// A client would take a stop for no reply, and ask again.
    #[error("`stop_text` must not be blank")]
    StopText,
    /// The address is malformed, taken, or not this machine's.
    #[error("cannot listen on {address}; choose another address with --listen")]
    Listen {
        /// The address.
        address: String,
        /// The cause.
        source: std::io::Error,
    },
    /// TLS could not be set up.
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
}

impl Gateway {
    /// Checks the configuration. Nothing is connected to yet.
    pub fn new(supervisor: &Supervisor, observer: Observer) -> Result<Arc<Self>, SetupError> {
        let config = supervisor.config();
        let gateway = &config.gateway;
        let idle_timeout = seconds("idle_timeout_secs", gateway.idle_timeout_secs)?;
        let approval_wait = seconds("approval_wait_secs", gateway.approval_wait_secs)?;
        if gateway.stop_text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(SetupError::StopText);
        }
        let mut detector = supervisor.detector();
        if let Some(judge) = supervisor.judge() {
            detector = detector.with_lookout(judge.lookout_for_transcripts());
        }
        Ok(Arc::new(Self {
            detector,
            max_tokens: gateway.max_tokens,
            idle_timeout,
            drain: seconds("drain_secs", gateway.drain_secs)?,
            providers: Providers::new(gateway)?,
            intake: Intake::new(gateway, idle_timeout)?,
            checkpoints: Checkpoints::default(),
            histories: Histories::default(),
            items: StoredItems::default(),
            resends: ResendCounts::default(),
            chains: Chains::default(),
            budgets: Budgets::new(supervisor),
            alarms: Alarms::new(),
            control: Control::new(supervisor),
            judge: RelayedJudge::new(supervisor),
            remedies: Remedies::new(),
            warnings: Warnings::default(),
            guard: gateway.guard_calls.then(|| Guard::new(supervisor, approval_wait).into()),
            stop_text: gateway.stop_text.clone(),
            stop_as_error: gateway.stop_as_error,
            secret: RandomState::new(),
            stops: AtomicU64::new(0),
            unreadable: AtomicU64::new(0),
            recorder: Arc::new(Recorder::start(supervisor, observer).map_err(SetupError::Thread)?),
            recording: config.console.record,
        }))
    }

    /// Stores the turns that are queued, and waits a few seconds at most for that.
    pub fn flush(&self) {
        self.recorder.flush();
    }
}

fn seconds(name: &'static str, value: f64) -> Result<Duration, SetupError> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let usable = value > 0.0 && value < YEAR;
    usable.then(|| Duration::from_secs_f64(value)).ok_or(SetupError::Seconds(name))
}
