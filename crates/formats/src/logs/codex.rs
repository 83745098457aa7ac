//! Codex's rollouts: Responses items among events that mostly repeat them.

use std::time::Duration;

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;
use leeway_core::speakers::Speakers;

use super::Log;
use super::bills::usage_in;
use super::embedded::{Embedded, content_text};
use super::node::{Lines, Node};
use super::run::{LogEntry, LogResult, LogRun, LogTurn};
use crate::json::Object;
use crate::message::Role;

#[derive(Default)]
pub(super) struct Codex {
    run: LogRun,
    /// Where the person's prompts are among the run's entries.
    prompts: Vec<usize>,
    /// A subagent's rollout begins with a copy of its parent's, up to this ordinal.
    first_own: u64,
    /// The session's running total, by which a count that is merely sent again is known.
    total_tokens: Option<u64>,
    /// Tokens that were counted before the items of their reply were written.
    early_tokens: Option<Usage>,
    model: String,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    record.has("payload") && kinds.iter().any(|kind| record.get("type").is(kind))
}

impl Log for Codex {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        let line = lines.first;
        let payload = record.get("payload");
        let is_copy = record.get("ordinal").number().is_some_and(|n| n < self.first_own);
        match record.get("type").string().as_deref() {
            Some("session_meta") => self.session(&payload.object(), ended),
            Some("turn_context") => note_model(&payload.object(), &mut self.model),
            _ if is_copy => {}
            Some("response_item") => self.item(payload, line, record.get("timestamp").time()),
            Some("event_msg") => self.event(&payload.object(), ended),
            _ => {}
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        ended.push(std::mem::take(self).run);
    }
}

impl Codex {
    /// A fork's own header is followed by its parent's, so of several in a row the first holds.
    fn session(&mut self, header: &Object<'_>, ended: &mut Vec<LogRun>) {
        let id = header.get("id").text();
        if self.run.id.is_empty() || (id != self.run.id && !self.run.entries.is_empty()) {
            self.finish(ended);
            self.run.id = id;
            self.run.folder = header.get("cwd").string().map(Into::into);
            // A rollout names only its parent, so all subagents are taken as one family.
            self.run.family = header.get("source").get("subagent").exists().then(String::new);
            self.run.began = header.get("timestamp").time();
            self.first_own = header.get("subagent_history_start_ordinal").number().unwrap_or(0);
        }
    }

    fn item(&mut self, item: Node<'_>, line: usize, at: Option<Duration>) {
        let fields = item.object();
        let kind = fields.get("type").text();
        if kind == "agent_message" {
            return self.run.hear(line, Speaker::Agent, content_text(fields.get("content")));
        }
        let is_known = matches!(kind.as_str(), "message" | "reasoning") || fields.has("call_id");
        let Some(item) = is_known.then(|| Embedded::read(item, line)).flatten() else { return };
        match item.role {
            Role::Model => self.reply(item.content.at(at)),
            Role::Tool => item
                .content
                .outcomes
                .into_iter()
                .for_each(|result| self.run.answer(without_wrapper(result.at(at)))),
            Role::User => {
                let text = item.text();
                if Speakers::between_turns().who(Speaker::Unknown, &text) == Speaker::Person {
                    self.prompts.push(self.run.entries.len());
                }
                self.run.hear(line, Speaker::Unknown, text);
            }
            Role::System => self.run.hear(line, Speaker::Runtime, item.text()),
        }
    }

    /// Items belong to one reply until a result or an input comes between them.
    fn reply(&mut self, piece: LogTurn) {
        let id = match self.run.entries.last() {
            Some(LogEntry::Turn(turn)) if turn.outcomes.is_empty() => turn.id.clone(),
            _ => piece.line.to_string(),
        };
        self.run.reply(LogTurn {
            id,
            usage: self.early_tokens.take(),
            model: self.model.clone(),
            ..piece
        });
    }

    fn event(&mut self, event: &Object<'_>, ended: &mut Vec<LogRun>) {
        match event.get("type").string().as_deref() {
            Some("token_count") => self.count(&event.get("info").object()),
            Some("thread_rolled_back") => {
                let undone = event.get("num_turns").number().unwrap_or(0) as usize;
                let undone = self.prompts.split_off(self.prompts.len().saturating_sub(undone));
                ended.extend(undone.first().map(|&first| self.run.rewind(first)));
            }
            _ => {}
        }
    }

    fn count(&mut self, info: &Object<'_>) {
        let Some(latest) = usage_in(info.get("last_token_usage")) else { return };
        let total = usage_in(info.get("total_token_usage")).map(|it| it.total());
        if total.is_none() || std::mem::replace(&mut self.total_tokens, total) != total {
            let tokens = self.run.latest_turn().map_or(&mut self.early_tokens, |t| &mut t.usage);
            *tokens.get_or_insert_default() += latest;
        }
    }
}

/// Takes the model from a record that names one, as that of each turn's context does.
pub(super) fn note_model(payload: &Object<'_>, model: &mut String) {
    if let Some(named) = payload.get("model").string() {
        *model = named.into();
    }
}

/// Some tools' output comes inside JSON, beside its exit code and duration.
fn without_wrapper(outcome: LogResult) -> LogResult {
    let wrapper = Node::parse(&outcome.text).object();
    let metadata = wrapper.get("metadata").object();
    match (wrapper.get("output").string(), metadata.get("exit_code").json()) {
        (None, _) | (_, "") => outcome,
        (Some(text), code) => {
            let took = metadata.get("duration_seconds").seconds();
            LogResult { text: text.into_owned(), failed: code != "0", took, ..outcome }
        }
    }
}
