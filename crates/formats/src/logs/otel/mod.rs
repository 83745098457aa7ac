//! OpenTelemetry GenAI spans in OTLP JSON.
//!
//! Spans come in any order, children mostly before their parents, so a file's are gathered first.

mod attributes;
mod span;
mod thread;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use self::span::{Span, SpanKind};
use self::thread::RunBuilder;
use super::Log;
use super::node::{Lines, Node};
use super::run::LogRun;
use crate::MAX_NESTING;
use crate::json::Object;

/// A trace's id and a span's.
type SpanId = (String, String);

#[derive(Default)]
pub(super) struct Otel {
    parents: HashMap<SpanId, String>,
    spans: HashMap<SpanId, Span>,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    batches(record).is_list()
}

/// Grafana Tempo exports them under the older name, or inside `trace`.
fn batches<'a>(record: &Object<'a>) -> Node<'a> {
    let name = "resourceSpans";
    record.get(name).or(record.get("batches")).or(record.get("trace").get(name))
}

impl Log for Otel {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, _: &mut Vec<LogRun>) {
        let scopes = batches(record).list().into_iter().map(Node::object).flat_map(|batch| {
            batch.get("scopeSpans").or(batch.get("instrumentationLibrarySpans")).list()
        });
        for span in scopes.flat_map(|scope| scope.get("spans").list()) {
            let line = lines.of(span);
            let span = span.object();
            let id = (span.get("traceId").text(), span.get("spanId").text());
            self.parents.insert(id.clone(), span.get("parentSpanId").text());
            self.spans.extend(Span::read(&span, line).map(|span| (id, span)));
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        let duplicates = self.duplicate_requests();
        let ids = self.spans.iter().filter(|(id, _)| !duplicates.contains(id));
        let mut order: Vec<_> =
            ids.map(|(id, span)| (span.start, id.clone(), self.owner(id, span))).collect();
        order.sort();
        let owners = order.iter().map(|(.., (owner, _))| owner);
        let subagents: HashSet<_> =
            owners.filter(|owner| self.ancestors(owner).next().is_some()).cloned().collect();
        let mut threads = Vec::new();
        let mut positions = HashMap::new();
        for (start, id, (owner, name)) in order {
            let position = *positions.entry(owner).or_insert_with_key(|owner| {
                let mut thread = RunBuilder::new(name);
                thread.run.family = subagents.contains(owner).then(|| id.0.clone());
                thread.run.began = Some(Duration::from_nanos(start));
                threads.push(thread);
                threads.len() - 1
            });
            if let Some(span) = self.spans.remove(&id) {
                threads[position].add(span);
            }
        }
        ended.extend(threads.into_iter().map(|thread| thread.run));
    }
}

impl Otel {
    /// The GenAI spans above one, nearest first.
    fn ancestors(&self, id: &SpanId) -> impl Iterator<Item = (&SpanId, &Span)> {
        let parent = |id: &SpanId| Some((id.0.clone(), self.parents.get(id)?.clone()));
        let ids = std::iter::successors(parent(id), parent).take(MAX_NESTING);
        ids.filter_map(|id| self.spans.get_key_value(&id))
    }

    /// What tells a span's run from the others, and the run's id.
    fn owner(&self, id: &SpanId, span: &Span) -> (SpanId, String) {
        let agent = self.ancestors(id).find_map(|(id, span)| match &span.kind {
            SpanKind::Agent(name) => Some((id.clone(), format!("{}/{name}", id.0))),
            SpanKind::Request(_) | SpanKind::Tool { .. } => None,
        });
        let name = span.conversation.as_ref().unwrap_or(&id.0);
        agent.unwrap_or_else(|| ((name.clone(), String::new()), name.clone()))
    }

    /// A framework and a provider's SDK may each record one request, one span inside the other.
    fn duplicate_requests(&self) -> HashSet<&SpanId> {
        let duplicates = self.spans.iter().filter_map(|(id, span)| {
            let SpanKind::Request(inner) = &span.kind else { return None };
            let (outer_id, outer) = self.ancestors(id).next()?;
            let SpanKind::Request(outer) = &outer.kind else { return None };
            Some(if outer.has_reply && !inner.has_reply { id } else { outer_id })
        });
        duplicates.collect()
    }
}
