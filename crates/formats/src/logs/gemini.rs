//! Gemini CLI's sessions: one document, or a header and then records that amend it.
//!
//! A `$patch` only masks or drops what the model has already seen, so it is not applied.

use std::collections::{HashMap, HashSet};

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;
use leeway_core::speakers;

use super::Log;
use super::bills::count;
use super::node::{Lines, Node};
use super::run::{LogCall, LogEntry, LogResult, LogRun, LogTurn};
use crate::json::Object;

#[derive(Default)]
pub(super) struct Gemini {
    session: String,
    messages: Vec<GeminiMessage>,
    position_by_id: HashMap<String, usize>,
    /// The ids under which earlier messages were written again.
    copies: HashSet<String>,
    has_original_reply: bool,
}

struct GeminiMessage {
    id: String,
    is_reply: bool,
    /// Whether it is a reply that was recorded as it came from the model.
    is_original: bool,
    content: LogTurn,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    (record.has("sessionId") && record.has("projectHash")) || record.get("type").is("gemini")
}

impl Log for Gemini {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        let line = lines.first;
        let replacement = record.get("$set").get("messages");
        if let Some(target) = record.get("$rewindTo").string() {
            let first = self.position_by_id.get(&*target).copied().unwrap_or(0);
            let undone = self.messages.split_off(first);
            for message in &undone {
                self.position_by_id.remove(&message.id);
            }
            ended.push(into_run(format!("{}/rewound", self.session), undone));
        } else if replacement.is_list() {
            let list = replacement.list().into_iter();
            let list: Vec<_> =
                list.filter_map(|new| GeminiMessage::read(&new.object(), line)).collect();
            match self.has_original_reply && !list.iter().any(|new| new.is_original) {
                true => self.drop_copies(list),
                false => ended.push(self.replace(list)),
            }
        } else if record.has("projectHash") {
            if !record.get("sessionId").is(&self.session) {
                self.finish(ended);
                self.session = record.get("sessionId").text();
            }
            for message in record.get("messages").list() {
                self.put(&message.object(), lines.of(message));
            }
        } else {
            self.put(record, line);
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        let Self { session, messages, .. } = std::mem::take(self);
        ended.push(into_run(session, messages));
    }
}

impl Gemini {
    /// A message is written again, whole, each time that it gains calls, results or counts.
    fn put(&mut self, record: &Object<'_>, line: usize) {
        if let Some(message) = GeminiMessage::read(record, line) {
            self.insert(message);
        }
    }

    fn insert(&mut self, message: GeminiMessage) {
        if self.copies.contains(&message.id) {
            return;
        }
        self.has_original_reply |= message.is_original;
        match self.position_by_id.get(&message.id).filter(|_| !message.id.is_empty()) {
            Some(&position) => self.messages[position] = message,
            None => {
                self.position_by_id.insert(message.id.clone(), self.messages.len());
                self.messages.push(message);
            }
        }
    }

    /// To compress its history, Gemini CLI writes a summary and the latest turns again under new
    /// ids, and then sets the list to those. The run goes on without them.
    fn drop_copies(&mut self, copies: Vec<GeminiMessage>) {
        self.copies.extend(copies.into_iter().map(|copy| copy.id));
        while let Some(copy) = self.messages.pop_if(|last| self.copies.contains(&last.id)) {
            self.position_by_id.remove(&copy.id);
        }
    }

    /// Returns the messages that the new list leaves out.
    fn replace(&mut self, list: Vec<GeminiMessage>) -> LogRun {
        let positions = std::mem::take(&mut self.position_by_id);
        let mut old: Vec<_> = self.messages.drain(..).map(Some).collect();
        for new in list {
            // The first version has the results as the model saw them, before any masking.
            let first = positions.get(&new.id).and_then(|&position| old[position].take());
            let is_whole =
                |old: &GeminiMessage| old.content.outcomes.len() >= new.content.outcomes.len();
            self.insert(first.filter(is_whole).unwrap_or(new));
        }
        into_run(format!("{}/replaced", self.session), old.into_iter().flatten().collect())
    }
}

impl GeminiMessage {
    fn read(record: &Object<'_>, line: usize) -> Option<Self> {
        let is_reply = record.get("type").is("gemini");
        if !is_reply && !record.get("type").is("user") {
            return None;
        }
        let model = record.get("model").text();
        let mut content = LogTurn { line, usage: usage_in(record), model, ..LogTurn::default() };
        for thought in record.get("thoughts").list() {
            content.think(thought.get("description").text());
        }
        let calls = record.get("toolCalls").list();
        for part in parts(record.get("content")) {
            let fields = part.object();
            content.think(part.string().map_or_else(|| fields.get("text").text(), Into::into));
            if !is_reply && (fields.has("inlineData") || fields.has("fileData")) {
                content.think(speakers::attachment(part.json().as_bytes()));
            }
            if calls.is_empty() && fields.has("functionCall") {
                content.calls.push(call(&fields.get("functionCall").object()));
            }
            if fields.has("functionResponse") {
                let id = fields.get("functionResponse").get("id").text();
                content.outcomes.push(outcome(id, part, line));
            }
        }
        let at = record.get("timestamp").time();
        content = content.at(at);
        for fields in calls.into_iter().map(Node::object) {
            content.calls.push(LogCall { at, ..call(&fields) });
            let result = fields.get("result").or(fields.get("resultDisplay"));
            if result.exists() {
                let mut outcome = outcome(fields.get("id").text(), result, line);
                outcome.failed |= fields.get("status").is("error");
                // A call is recorded when it ends.
                content.outcomes.push(outcome.at(fields.get("timestamp").time()));
            }
        }
        let is_original =
            is_reply && ["model", "tokens", "toolCalls"].iter().any(|f| record.has(f));
        Some(Self { id: record.get("id").text(), is_reply, is_original, content })
    }
}

/// A reply's `total` includes its thoughts, and its `input` what was cached.
pub(super) fn usage_in(reply: &Object<'_>) -> Option<Usage> {
    let tokens = reply.get("tokens").object();
    let total = tokens.sum(&["total"]).or(tokens.sum(&["input", "output", "thoughts"]))?;
    let output = tokens.sum(&["output", "thoughts"]).unwrap_or(0).min(total);
    Some(Usage::within(total - output, count(&tokens, &["cached"]), 0, output))
}

fn parts(content: Node<'_>) -> Vec<Node<'_>> {
    if content.is_list() { content.list() } else { vec![content] }
}

fn call(fields: &Object<'_>) -> LogCall {
    let [id, tool, arguments] = ["id", "name", "args"].map(|name| fields.get(name).text());
    LogCall::new(id, tool, arguments)
}

fn outcome(id: String, result: Node<'_>, line: usize) -> LogResult {
    let mut failed = false;
    let text = |part: Node<'_>| {
        let response = part.get("functionResponse").get("response");
        let fields = response.object();
        failed |= fields.has("error");
        fields
            .get("error")
            .or(fields.get("output"))
            .or(response)
            .or(part.get("text"))
            .or(part)
            .text()
    };
    let text = parts(result).into_iter().map(text).collect::<Vec<_>>().join("\n");
    LogResult::new(line, id, text, failed)
}

fn into_run(id: String, messages: Vec<GeminiMessage>) -> LogRun {
    let mut run = LogRun::new(id);
    for GeminiMessage { is_reply, content, .. } in messages {
        if is_reply {
            run.push(LogEntry::Turn(content));
        } else if content.outcomes.is_empty() {
            run.hear(content.line, Speaker::Unknown, content.thoughts.join("\n"));
        } else if run.latest_turn().is_some_and(|turn| turn.outcomes.is_empty()) {
            // Newer versions also log the message that hands the results back to the model.
            content.outcomes.into_iter().for_each(|outcome| run.answer(outcome));
        }
    }
    run
}
