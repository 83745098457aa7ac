//! The memory that request bodies may hold, all together.
//!
//! A body claims the bytes that have arrived, and never those that were only announced. When there
//! is no room, uploads that have stalled give theirs up.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::{Instant, sleep_until, timeout};

use crate::error::GatewayError;

/// Memory is counted in units of this many bytes.
const UNIT: usize = 1 << 10;
/// An upload has stalled once it takes longer than `STALL` to grow by `PROGRESS` bytes.
const STALL: Duration = Duration::from_secs(2);
const PROGRESS: usize = 64 << 10;
/// Stalled uploads end as soon as they are polled. This is a limit, and not a delay.
const EVICTION: Duration = Duration::from_secs(1);

pub(crate) struct BodyMemory {
    units: Semaphore,
    /// Each stalled upload listens to this until it has let go of its memory.
    shortage: watch::Sender<()>,
}

pub(crate) struct MemoryClaim<'a> {
    in_flight: &'a BodyMemory,
    permit: Option<SemaphorePermit<'a>>,
    /// When it last made progress, and its size then.
    progressed_at: Instant,
    progressed_to: usize,
    /// It comes after `permit`, so as to be dropped after it.
    stalled: Option<watch::Receiver<()>>,
}

impl BodyMemory {
    pub fn new(bytes: usize) -> Self {
        Self { units: Semaphore::new(bytes / UNIT), shortage: watch::Sender::new(()) }
    }

    pub fn claim(&self) -> MemoryClaim<'_> {
        MemoryClaim {
            in_flight: self,
            permit: None,
            progressed_at: Instant::now(),
            progressed_to: 0,
            stalled: None,
        }
    }
}

impl MemoryClaim<'_> {
    /// Grows the claim to `bytes`.
    pub async fn cover(&mut self, bytes: usize) -> Result<(), GatewayError> {
        if bytes >= self.progressed_to + PROGRESS {
            self.progressed_at = Instant::now();
            self.progressed_to = bytes;
            self.stalled = None;
        }
        let BodyMemory { units, shortage } = self.in_flight;
        let held = self.permit.as_ref().map_or(0, SemaphorePermit::num_permits);
        let wanted = u32::try_from(bytes.div_ceil(UNIT).saturating_sub(held)).unwrap_or(u32::MAX);
        let mut more = units.try_acquire_many(wanted);
        if more.is_err() {
            // It must not wait for itself.
            self.stalled = None;
            if shortage.send(()).is_ok() {
                let _ = timeout(EVICTION, shortage.closed()).await;
            }
            more = units.try_acquire_many(wanted);
        }
        let more = more.map_err(|_| GatewayError::Busy)?;
        match &mut self.permit {
            Some(permit) => permit.merge(more),
            None => self.permit = Some(more),
        }
        Ok(())
    }

    /// Completes once the upload has stalled, and another request needs the room.
    pub async fn evicted(&mut self) {
        if self.stalled.is_none() {
            sleep_until(self.progressed_at + STALL).await;
        }
        let shortage = &self.in_flight.shortage;
        let _ = self.stalled.get_or_insert_with(|| shortage.subscribe()).changed().await;
    }

    /// The body has arrived, so it keeps its room.
    pub fn settle(&mut self) {
        self.stalled = None;
    }
}
