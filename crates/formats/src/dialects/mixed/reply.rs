//! A provider's reply.

use leeway_core::money;

use crate::dialects::chat;
use crate::json::{Object, as_text};
use crate::logs::{Node, usage_in};
use crate::{ProviderReply, ReplySummary};

pub(crate) fn read_reply(reply: &Object<'_>, summary: &mut ReplySummary) -> ProviderReply {
    summarise(reply, summary);
    for choice in Object::list(reply.json("choices")).flatten() {
        chat::reply::summarise_choice(&choice, &choice.object("message"), summary);
    }
    describe(reply)
}

pub(crate) fn describe(reply: &Object<'_>) -> ProviderReply {
    ProviderReply {
        id: reply.string("id").map(Into::into),
        output: reply.json("output").map(Into::into),
        usage: Usage::of(reply.json("usage")).and_then(|usage| usage.total()),
        summary: ReplySummary::default(),
    }
}

/// Takes a whole reply, a Chat chunk, or a response at its end.
pub(crate) fn summarise(reply: &Object<'_>, summary: &mut ReplySummary) {
    summary.has_failed |= reply.json("error").is_some();
    summary.has_ended |= reply.json("stop_reason").is_some()
        || matches!(reply.string("status").as_deref(), Some("completed" | "incomplete"));
    if summary.calls().is_empty() {
        for block in Object::list(reply.first(&["output", "content"])).flatten() {
            summarise_block(&block, summary);
        }
    }
}

/// Takes a block of a message, or an item of a response.
pub(crate) fn summarise_block(block: &Object<'_>, summary: &mut ReplySummary) {
    summary.is_in_call = false;
    match block.string("type").as_deref() {
        Some("thinking") => summary.reasoning(block.json("thinking").unwrap_or_default()),
        Some("redacted_thinking" | "reasoning") => {}
        Some("text" | "output_text") => summary.text(&as_text(block.json("text"))),
        Some("message") => {
            for part in Object::list(block.json("content")).flatten() {
                summary.text(&as_text(part.first(&["text", "refusal"])));
            }
        }
        kind if kind == Some("tool_use") || block.json("call_id").is_some() => {
            summary.call(block.first(&["call_id", "id"]), block.json("name"));
            // In a stream, this stands for arguments that are still to come.
            summary.arguments(block.first(&["arguments", "input"]).filter(|json| *json != "{}"));
        }
        _ => summary.answers = true,
    }
}

pub(crate) fn is_error(event: &Object<'_>) -> bool {
    event.json("error").is_some() || event.string("type").is_some_and(|kind| kind == "error")
}

/// A reply's token counts so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    counted: Option<money::Usage>,
    compactions: Option<money::Usage>,
}

fn sum(one: money::Usage, other: money::Usage) -> money::Usage {
    money::Usage {
        input: one.input.saturating_add(other.input),
        cached: one.cached.saturating_add(other.cached),
        cache_write: one.cache_write.saturating_add(other.cache_write),
        cache_write_1h: one.cache_write_1h.saturating_add(other.cache_write_1h),
        output: one.output.saturating_add(other.output),
    }
}

impl Usage {
    pub fn of(json: Option<&str>) -> Option<Self> {
        let usage = Node::parse(json?);
        // Anthropic leaves what it spent on a compaction out of the totals.
        let iterations = usage.get("iterations").list().into_iter();
        let compactions =
            iterations.filter(|it| it.get("type").is("compaction")).filter_map(usage_in);
        Some(Self { counted: usage_in(usage), compactions: compactions.reduce(sum) })
    }

    pub fn total(&self) -> Option<money::Usage> {
        self.counted.into_iter().chain(self.compactions).reduce(sum)
    }

    /// A stream reports running totals, and may leave out those that have not changed.
    pub fn update(&mut self, later: Option<Self>) {
        self.compactions = later.and_then(|it| it.compactions).or(self.compactions);
        let Some(later) = later.and_then(|it| it.counted) else { return };
        let known = self.counted.get_or_insert_default();
        // Only the first says for how long the cache is kept.
        let is_split = known.cache_write.saturating_add(known.cache_write_1h) == later.cache_write;
        let newer = |later: u64, known: u64| if later > 0 { later } else { known };
        *known = money::Usage {
            input: newer(later.input, known.input),
            cached: newer(later.cached, known.cached),
            cache_write: if is_split {
                known.cache_write
            } else {
                newer(later.cache_write, known.cache_write)
            },
            cache_write_1h: newer(later.cache_write_1h, known.cache_write_1h),
            output: newer(later.output, known.output),
        };
    }
}
