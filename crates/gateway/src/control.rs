//! Holds requests to people's orders.
//!
//! Usually the orders are known, and a request only looks at them. Whatever needs the store is done
//! on another thread, and never fails a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use leeway::control::{Halt, Heard, InForce, Place};
use leeway::relay::Orders;
use leeway::{Labels, RunId, Supervisor};
use leeway_formats::{Dialect, Places};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::error::GatewayError;
use crate::sender::RunName;
use crate::{Gateway, STORE_PATIENCE};

/// How often a request that is held looks whether it may go on.
const POLL: Duration = Duration::from_millis(100);

pub(crate) struct Control {
    orders: Arc<Orders>,
    is_closing: AtomicBool,
}

/// A request that may have to carry people's messages.
pub(crate) struct Listener {
    pub run: RunId,
    pub labels: Labels,
    pub dialect: &'static Dialect,
    /// With Leeway's other edits.
    pub body: Bytes,
    /// See [`Places::read`].
    pub held: usize,
    /// Whether a message that waits may go into it.
    pub takes_news: bool,
}

impl Control {
    pub fn new(supervisor: &Supervisor) -> Self {
        Self { orders: Arc::new(Orders::new(supervisor)), is_closing: AtomicBool::new(false) }
    }

    /// Turns away the requests that are held, so that their clients try another replica.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    pub async fn in_force(&self) -> Arc<InForce> {
        if let Some(in_force) = self.orders.in_force_at_once() {
            return in_force;
        }
        let orders = Arc::clone(&self.orders);
        spawn_blocking(move || orders.in_force()).await.unwrap_or_default()
    }

    /// See [`Orders::messages_at_once`].
    pub fn messages_at_once(
        &self,
        run: &RunId,
        labels: &Labels,
        in_force: &InForce,
    ) -> Option<Vec<Heard>> {
        self.orders.messages_at_once(run, labels, in_force)
    }

    /// The request's body with these `notes`, and its run's messages, which are fetched unless they are
    /// `known`.
    pub async fn add_messages(
        &self,
        request: Listener,
        known: Option<Vec<Heard>>,
        mut notes: Vec<(Place, String)>,
    ) -> Option<Bytes> {
        let heard = match known {
            Some(heard) => heard,
            None => self.fetch_messages(&request).await,
        };
        notes.extend(heard.into_iter().filter_map(|it| Some((it.place?, it.order.message()?))));
        if notes.is_empty() {
            return None;
        }
        let Listener { dialect, body, held, .. } = request;
        let edited = spawn_blocking(move || Places::read(dialect, &body, held).with(notes));
        edited.await.ok()?.map(Bytes::from)
    }

    async fn fetch_messages(&self, request: &Listener) -> Vec<Heard> {
        let orders = Arc::clone(&self.orders);
        let &Listener { dialect, held, takes_news, .. } = request;
        let run = request.run.clone();
        let labels = request.labels.clone();
        let body = request.body.clone();
        let fetched = spawn_blocking(move || {
            let place = || takes_news.then(|| Places::read(dialect, &body, held).next())?;
            orders.messages(&run, &labels, place)
        });
        match timeout(STORE_PATIENCE, fetched).await {
            Ok(Ok(heard)) => heard,
            _ => self.orders.last_known_messages_at_once(&request.run),
        }
    }
}

impl Gateway {
    /// Holds a request while it is paused, and returns the stop that it must be answered with, if
    /// there is one. A request that could not be read may have no `run`.
    pub(crate) async fn wait_out_pause(
        &self,
        run: Option<&RunName>,
        labels: &Labels,
    ) -> Result<Option<Halt>, GatewayError> {
        let mut held = None;
        loop {
            let in_force = self.control.in_force().await;
            if in_force.is_empty() {
                return Ok(None);
            }
            let id = run.unwrap_or(&RunName::unknown()).id();
            let Some(halt) = in_force.halt(&id, labels) else { return Ok(None) };
            if held.is_none() || !halt.is_pause() {
                tracing::warn!(run = %id, "{}: {}", halt.code(), halt.order);
                if run.is_some() {
                    self.recorder.remark(id, labels.clone(), Some(halt.order.clone()));
                }
            }
            if !halt.is_pause() {
                return Ok(Some(halt));
            }
            let since = *held.get_or_insert_with(Instant::now);
            if self.control.is_closing() || since.elapsed() >= self.idle_timeout {
                return Err(GatewayError::Halted(halt.into()));
            }
            sleep(POLL).await;
        }
    }

    /// The same for a request that is passed on unread, whose stop can only be an error.
    pub(crate) async fn admit_unread(
        &self,
        run: Option<RunName>,
        labels: &Labels,
    ) -> Result<(), GatewayError> {
        let stop = self.wait_out_pause(run.as_ref(), labels).await?;
        stop.map_or(Ok(()), |halt| Err(GatewayError::Halted(halt.into())))
    }
}
