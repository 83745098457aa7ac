//! Prometheus metrics. No label comes from a client, so their number is bounded.

use std::sync::atomic::AtomicU64;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use leeway::relay::{RelayedTurn, Traffic};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::alerts::Spans;
use crate::problem::Problem;
use crate::routes::Site;

type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

pub(crate) struct Metrics {
    pub responses: Family<[(&'static str, u16); 1], Counter>,
    pub seconds: Histogram,
    pub unreadable: Counter,
    pub unscreened: Counter,
    pub tokens: Counter,
    pub alarms: Counters<2>,
    pub recorded: Counter,
    pub dropped: Counter,
    pub queued_bytes: Gauge<u64, AtomicU64>,
    pub decisions: Counter,
    pub deliveries: Counters<2>,
    pub spans_dropped: Counter,
    registry: Registry,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("leeway");
        let all = &mut registry;
        let seconds = Histogram::new(exponential_buckets(0.001, 4.0, 10));
        all.register("gateway_response_seconds", "Time to a response's headers", seconds.clone());
        Self {
            responses: add(all, "gateway_responses", "Responses, by status"),
            seconds,
            unreadable: add(all, "gateway_unreadable", "Requests that were forwarded unread"),
            unscreened: add(
                all,
                "gateway_unscreened",
                "Requests to a model on a route that is not screened",
            ),
            tokens: add(all, "gateway_tokens", "Tokens read and written, reported or estimated"),
            alarms: add(all, "gateway_alarms", "Alarms, by kind and level"),
            recorded: add(all, "recorder_stored", "Turns that were stored"),
            dropped: add(all, "recorder_dropped", "Turns that were not stored"),
            queued_bytes: add(all, "recorder_queued_bytes", "The size of the turns that wait"),
            decisions: add(all, "console_decisions", "Reviews that were decided here"),
            deliveries: add(all, "alert_deliveries", "Tries to deliver an alert, by outcome"),
            spans_dropped: add(all, "spans_dropped", "Spans that were not exported"),
            registry,
        }
    }
}

impl Metrics {
    pub fn count(&self, traffic: Traffic<'_>, spans: Option<&Spans>) {
        match traffic {
            Traffic::Response(status, wait) => {
                self.responses.get_or_create(&[("status", status)]).inc();
                self.seconds.observe(wait.as_secs_f64());
            }
            Traffic::Turn(RelayedTurn { turn, alarms, .. }) => {
                self.tokens.inc_by(turn.tokens.unwrap_or(0));
                for alarm in alarms {
                    let labels =
                        [("kind", alarm.kind.to_string()), ("level", alarm.level.to_string())];
                    self.alarms.get_or_create(&labels).inc();
                }
            }
            Traffic::Gathered(turns) => {
                if let Some(spans) = spans {
                    spans.export(turns);
                }
            }
            Traffic::Unreadable => _ = self.unreadable.inc(),
            Traffic::Unscreened => _ = self.unscreened.inc(),
            Traffic::Stored(turns) => _ = self.recorded.inc_by(turns),
            Traffic::Dropped(turns) => _ = self.dropped.inc_by(turns),
            Traffic::Queued(bytes) => _ = self.queued_bytes.set(bytes),
        }
    }
}

/// This process's counts, and what waits in the whole store.
pub(crate) fn scrape(site: &Site, (): ()) -> Result<Response, Problem> {
    let mut store = Registry::with_prefix("leeway");
    let mut gauge =
        |name, help, value: u64| store.register(name, help, ConstGauge::new(value as i64));
    let runs = site.supervisor.unsettled_runs();
    let runs = runs.inspect_err(|error| tracing::warn!("cannot count open reviews: {error}"));
    gauge("store_up", "Whether the store answered", runs.is_ok().into());
    if let Ok(runs) = runs {
        let summaries = || runs.iter().map(|run| &run.summary);
        gauge("open_reviews", "Open reviews", summaries().map(|it| it.open_reviews).sum());
        gauge("unknown_outcomes", "Effects in doubt", summaries().map(|it| it.unknown).sum());
    }
    let mut text = String::new();
    encode_registry(&mut text, &site.metrics.registry)
        .and_then(|()| encode(&mut text, &store))
        .expect("a string takes any text");
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, media_type)], text).into_response())
}
