//! The tokens that a model's replies were charged for.

use std::time::Duration;

use leeway_core::money::Usage;

use super::node::Node;
use super::{codex, gemini};
use crate::json::Object;

/// What was charged for one reply, or for all of a run's replies from one model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Bill {
    /// The reply's id, which may be empty.
    pub id: String,
    /// The model, which is empty if the log does not say.
    pub model: String,
    /// The tokens.
    pub usage: Usage,
    /// When, from the Unix epoch, if the log says.
    pub at: Option<Duration>,
    /// The position of the reply. None if it is for a whole run.
    pub message: Option<usize>,
}

impl Bill {
    /// Those in any whole lines from the log of Claude Code, Codex or Gemini CLI. One reply may have
    /// several, each with its count so far.
    pub fn in_lines(lines: &str) -> Vec<Self> {
        let mut model = String::new();
        let read = |line| {
            let record = Node::parse(line).object();
            let message = record.get("message").object();
            let payload = record.get("payload").object();
            let (id, usage) = if record.has("forkedFrom") {
                return None;
            } else if record.get("type").is("assistant") {
                model = message.get("model").text();
                (message.get("id").text(), usage_in(message.get("usage"))?)
            } else if record.get("type").is("gemini") {
                model = record.get("model").text();
                (record.get("id").text(), gemini::usage_in(&record)?)
            } else {
                codex::note_model(&payload, &mut model);
                let info = payload.get("info").object();
                let total =
                    usage_in(info.get("total_token_usage")).map(|it| it.total().to_string());
                (total.unwrap_or_default(), usage_in(info.get("last_token_usage"))?)
            };
            Some(Self {
                id,
                model: model.clone(),
                usage,
                at: record.get("timestamp").time(),
                message: None,
            })
        };
        let may_have_one = |line: &&str| {
            ["usage\"", "\"tokens\"", "\"turn_context\""].iter().any(|it| line.contains(it))
        };
        lines
            .lines()
            .filter(may_have_one)
            .filter_map(read)
            .filter(|it| it.usage.total() > 0)
            .collect()
    }

    /// That of a message of opencode's, by its `info` in JSON.
    pub fn of_opencode(info: &str) -> Option<Self> {
        let info = Node::parse(info).object();
        let tokens = info.get("tokens").object();
        let cache = tokens.get("cache").object();
        let mut usage = Usage {
            input: tokens.get("input").number()?,
            cached: count(&cache, &["read"]),
            cache_write: count(&cache, &["write"]),
            ..Usage::default()
        };
        // Some versions count the reasoning in the output too.
        let of_total =
            tokens.get("total").number().and_then(|total| total.checked_sub(usage.total()));
        usage.output = of_total.or(tokens.sum(&["output", "reasoning"])).unwrap_or(0);
        let at = info.get("time").get("created").millis();
        Some(Self {
            id: info.get("id").text(),
            model: info.get("modelID").text(),
            usage,
            at,
            message: None,
        })
    }
}

/// Reads the `usage` of a Chat, Responses or Messages reply, or what a log has made of one.
pub(crate) fn usage_in(usage: Node<'_>) -> Option<Usage> {
    let usage = usage.object();
    let anthropic = ["cache_read_input_tokens", "cache_creation_input_tokens"];
    let all =
        [&["prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"][..], &anthropic];
    usage.sum(&all.concat())?;
    let output = count(&usage, &["completion_tokens", "output_tokens"]);
    let cached = count(&usage, &anthropic[..1]);
    let written = count(&usage, &anthropic[1..]);
    // Only Anthropic's own `input_tokens` leaves out what was cached.
    let has_others_names = ["prompt_tokens", "input_tokens_details"].iter().any(|it| usage.has(it));
    if !has_others_names && usage.sum(&anthropic).is_some() {
        let cache_write_1h =
            count(&usage.get("cache_creation").object(), &["ephemeral_1h_input_tokens"])
                .min(written);
        let input = count(&usage, &["input_tokens"]);
        return Some(Usage {
            input,
            cached,
            cache_write: written - cache_write_1h,
            cache_write_1h,
            output,
        });
    }
    let details = usage.get("prompt_tokens_details").or(usage.get("input_tokens_details")).object();
    let most = |names: &[&str], least| count(&usage, names).max(count(&details, names)).max(least);
    Some(Usage::within(
        count(&usage, &["prompt_tokens", "input_tokens"]),
        most(&["cached_tokens", "cached_input_tokens"], cached),
        most(&["cache_write_tokens", "cache_write_input_tokens"], written),
        output,
    ))
}

/// The first of the named counts that it has, or zero.
pub(super) fn count(fields: &Object<'_>, names: &[&str]) -> u64 {
    names.iter().find_map(|name| fields.get(name).number()).unwrap_or(0)
}
