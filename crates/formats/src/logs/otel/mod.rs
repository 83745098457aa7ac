//! OpenTelemetry GenAI spans in OTLP JSON.
//!
//! Spans come in any order, children mostly before their parents, so a file's are gathered first.

mod attributes;
mod span;
mod thread;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use self::span::{Kind, Span};
use self::thread::Thread;
use super::Log;
use super::node::{Lines, Node, Object};
use super::run::Run;
use crate::MAX_NESTING;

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
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, _: &mut Vec<Run>) {
        let scopes = batches(record).list().into_iter().map(Node::object).flat_map(|batch| {
            batch.get("scopeSpans").or(batch.get("instrumentationLibrarySpans")).list()
        });
        for span in scopes.flat_map(|scope| scope.get("spans").list()) {
            let (line, span) = (lines.of(span), span.object());
            let id = (span.get("traceId").text(), span.get("spanId").text());
            self.parents.insert(id.clone(), span.get("parentSpanId").text());
            self.spans.extend(Span::read(&span, line).map(|span| (id, span)));
        }
    }

    fn finish(&mut self, ended: &mut Vec<Run>) {
        let duplicates = self.duplicate_requests();
        let ids = self.spans.iter().filter(|(id, _)| !duplicates.contains(id));
        let mut order: Vec<_> =
            ids.map(|(id, span)| (span.start, id.clone(), self.owner(id, span))).collect();
        order.sort();
        let owners = order.iter().map(|(.., (owner, _))| owner);
        let subagents: HashSet<_> =
            owners.filter(|owner| self.ancestors(owner).next().is_some()).cloned().collect();
        let (mut threads, mut positions) = (Vec::new(), HashMap::new());
        for (start, id, (owner, name)) in order {
            let position = *positions.entry(owner).or_insert_with_key(|owner| {
                let mut thread = Thread::new(name);
                thread.run.family = subagents.contains(owner).then(|| id.0.clone());
                thread.run.began = Some(Duration::from_nanos(start));
                threads.push(thread);
                threads.len() - 1
            });
            self.spans.remove(&id).into_iter().for_each(|span| threads[position].add(span));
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
            Kind::Agent(name) => Some((id.clone(), format!("{}/{name}", id.0))),
            Kind::Request(_) | Kind::Tool { .. } => None,
        });
        let name = span.conversation.as_ref().unwrap_or(&id.0);
        agent.unwrap_or_else(|| ((name.clone(), String::new()), name.clone()))
    }

    /// A framework and a provider's SDK may each record one request, one span inside the other.
    fn duplicate_requests(&self) -> HashSet<&SpanId> {
        let duplicates = self.spans.iter().filter_map(|(id, span)| {
            let Kind::Request(inner) = &span.kind else { return None };
            let (outer_id, outer) = self.ancestors(id).next()?;
            let Kind::Request(outer) = &outer.kind else { return None };
            Some(if outer.has_reply && !inner.has_reply { id } else { outer_id })
        });
        duplicates.collect()
    }
}
