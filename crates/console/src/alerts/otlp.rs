//! OpenTelemetry, as OTLP's JSON over HTTP: alarms and reviews are log events, and the gateway's
//! turns are spans. All of one run share a trace.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use leeway::RunId;
use leeway::config::ConsoleConfig;
use leeway::ledger::{Event, Timestamp};
use leeway::relay::RelayedTurn;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::subject::{Change, Subject};
use super::{Alert, AlertEndpoint, Recipient};
use crate::SetupError;
use crate::access::sha256;
use crate::metrics::Metrics;

const SPANS_AT_ONCE: usize = 256;
const BATCHES_QUEUED: usize = 16;
const SEVERITY_INFO: u8 = 9;
const SEVERITY_WARN: u8 = 13;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) struct Collector {
    logs: AlertEndpoint,
    traces: AlertEndpoint,
    headers: Vec<(String, String)>,
}

/// Sends spans from a thread of its own, and drops those that the collector is too slow for.
pub(crate) struct Spans {
    batches: SyncSender<Vec<Value>>,
    metrics: Arc<Metrics>,
}

impl Collector {
    pub fn new(config: &ConsoleConfig) -> Result<Option<Self>, SetupError> {
        let Some(base) = &config.otlp_endpoint else { return Ok(None) };
        let base = base.trim().trim_end_matches('/');
        let endpoint =
            |signal| AlertEndpoint::new(&format!("{base}/v1/{signal}"), "`otlp_endpoint`");
        let headers = std::env::var("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let headers =
            headers.split(',').filter_map(|it| it.split_once('=')).map(|(name, value)| {
                (name.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into())
            });
        Ok(Some(Self {
            logs: endpoint("logs")?,
            traces: endpoint("traces")?,
            headers: headers.collect(),
        }))
    }
}

impl Recipient for Collector {
    fn wants(&self, _: &Event) -> bool {
        true
    }

    fn send(&self, alert: &Alert) -> Result<(), String> {
        let mut attributes =
            vec![text("leeway.run", &alert.run), text("log.record.uid", &alert.id)];
        let subject = &alert.subject;
        if let Subject::Alarm(alarm) = subject {
            attributes.push(text("leeway.alarm.kind", alarm.kind));
            attributes.push(text("leeway.alarm.level", alarm.level));
            attributes.extend(alarm.observed.then(|| text("leeway.alarm.observed", true)));
            attributes.extend(alarm.tool.as_ref().map(|tool| text("gen_ai.tool.name", tool)));
        }
        attributes.extend(subject.review_id().map(|id| text("leeway.review", id)));
        let is_decided = matches!(subject, Subject::Change(_, Change::Decided(_)));
        let record = json!({
            "timeUnixNano": nanos(alert.at),
            "eventName": format!("leeway.{}", subject.name()),
            "severityNumber": if is_decided { SEVERITY_INFO } else { SEVERITY_WARN },
            "body": {"stringValue": subject.headline()},
            "attributes": attributes,
            "traceId": trace(&alert.run),
        });
        let scopes = json!([{"scope": scope(), "logRecords": [record]}]);
        let body = json!({"resourceLogs": [{"resource": resource(), "scopeLogs": scopes}]});
        self.logs.post(&self.headers, &body)
    }
}

impl Spans {
    pub fn start(
        config: &ConsoleConfig,
        metrics: &Arc<Metrics>,
    ) -> Result<Option<Self>, SetupError> {
        let Some(Collector { traces, headers, .. }) = Collector::new(config)? else {
            return Ok(None);
        };
        let (batches, queued) = sync_channel::<Vec<Value>>(BATCHES_QUEUED);
        let dropped = metrics.spans_dropped.clone();
        crate::spawn("spans", move || {
            for spans in queued {
                let scopes = json!([{"scope": scope(), "spans": spans}]);
                let body =
                    json!({"resourceSpans": [{"resource": resource(), "scopeSpans": scopes}]});
                if traces.post(&headers, &body).is_err() {
                    dropped.inc_by(spans.len() as u64);
                }
            }
        })?;
        Ok(Some(Self { batches, metrics: Arc::clone(metrics) }))
    }

    pub fn export(&self, turns: &[RelayedTurn]) {
        for batch in turns.chunks(SPANS_AT_ONCE) {
            if self.batches.try_send(batch.iter().map(span).collect()).is_err() {
                self.metrics.spans_dropped.inc_by(batch.len() as u64);
            }
        }
    }
}

fn span(RelayedTurn { run, at, turn, alarms }: &RelayedTurn) -> Value {
    let number = |key, value: u64| json!({"key": key, "value": {"intValue": value.to_string()}});
    let mut attributes = vec![
        text("gen_ai.operation.name", "chat"),
        text("gen_ai.request.model", &turn.model),
        text("gen_ai.conversation.id", run),
        number("leeway.alarms", alarms.len() as u64),
    ];
    attributes
        .extend(turn.tokens.filter(|_| !turn.estimated).map(|it| number("leeway.tokens", it)));
    let id = getrandom::u64().expect("the system has a source of randomness");
    json!({
        "traceId": trace(run),
        "spanId": format!("{id:016x}"),
        "name": format!("chat {}", turn.model),
        "kind": KIND_CLIENT,
        "startTimeUnixNano": nanos(Timestamp(at.0.saturating_sub(turn.millis))),
        "endTimeUnixNano": nanos(*at),
        "attributes": attributes,
        "status": {"code": if turn.tokens.is_some() { 0 } else { STATUS_ERROR }},
    })
}

fn trace(run: &RunId) -> String {
    hex::encode(&sha256(run.as_str().as_bytes()).0[..16])
}

fn nanos(at: Timestamp) -> String {
    at.0.saturating_mul(1_000_000).to_string()
}

fn text(key: &str, value: impl ToString) -> Value {
    json!({"key": key, "value": {"stringValue": value.to_string()}})
}

fn resource() -> Value {
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "leeway".into());
    json!({"attributes": [text("service.name", name)]})
}

fn scope() -> Value {
    json!({"name": "leeway", "version": env!("CARGO_PKG_VERSION")})
}
