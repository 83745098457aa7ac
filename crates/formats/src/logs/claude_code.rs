//! Claude Code's session logs: a record for each block of a reply, linked by `parentUuid`.

use std::collections::{BTreeMap, HashMap, HashSet};

use leeway_core::loops::Speaker;
use leeway_core::speakers;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Log;
use super::bills::usage_in;
use super::embedded::{Embedded, content_text};
use super::node::Lines;
use super::run::{LogEntry, LogRun, LogTurn};
use crate::json::Object;
use crate::message::Role;

#[derive(Default)]
pub(super) struct ClaudeCode {
    session: String,
    /// The main agent's run and each subagent's.
    threads: Vec<LogRun>,
    thread_by_agent: HashMap<String, usize>,
    /// The subagents whose records lie inside `progress` records, as they did in early 2026.
    quoted: BTreeMap<String, LogRun>,
    places: HashMap<String, ThreadPosition>,
    /// Hashes of the messages so far, since resuming a session may write them again.
    seen: HashSet<u64>,
}

/// A record's thread, and how many entries that had after it.
#[derive(Clone, Copy)]
struct ThreadPosition {
    thread: usize,
    entries: usize,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    record.has("type")
        && !record.has("messages")
        && (["sessionId", "leafUuid", "isSnapshotUpdate"].iter().any(|name| record.has(name))
            || (record.has("uuid") && (record.has("session_id") || record.has("message"))))
}

impl Log for ClaudeCode {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        let line = lines.first;
        let uuid = record.get("uuid").text();
        let message = record.get("message");
        // A fork begins with a copy of another session, which has its own file.
        if record.has("forkedFrom") || (uuid.is_empty() && !message.exists()) {
            return;
        }
        let session = record.get("sessionId").or(record.get("session_id")).text();
        let is_another = !session.is_empty() && session != self.session;
        if is_another && (message.exists() || self.session.is_empty()) {
            self.finish(ended);
            self.session = session;
        }
        let progress = record.get("data").object();
        if progress.get("type").is("agent_progress") {
            self.quote(progress.get("agentId").text(), &progress.get("message").object(), line);
        }
        let hash = xxh3_64_with_seed(message.json().as_bytes(), xxh3_64(uuid.as_bytes()));
        if message.exists() && !uuid.is_empty() && !self.seen.insert(hash) {
            return;
        }
        let parent_id = record.get("parentUuid").or(record.get("logicalParentUuid")).string();
        let parent = parent_id.as_ref().and_then(|id| self.places.get(id.as_ref()).copied());
        let thread = self.thread(record, parent);
        let run = &mut self.threads[thread];
        if run.folder.is_none() {
            run.folder = record.get("cwd").string().map(Into::into);
        }
        match record.get("type").string().as_deref() {
            Some("assistant") => reply(run, record, line),
            Some("user") => {
                let mut is_root = false;
                record.for_each(|name, _| is_root |= name == "parentUuid" && parent_id.is_none());
                let fork =
                    parent.filter(|parent| parent.thread == thread).map(|parent| parent.entries);
                ended.extend(user(run, record, line, fork.or(is_root.then_some(0))));
            }
            Some("attachment") => queued_prompt(run, &record.get("attachment").object(), line),
            _ => {}
        }
        self.places.insert(uuid, ThreadPosition { thread, entries: run.entries.len() });
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        let Self { threads, thread_by_agent, quoted, .. } = std::mem::take(self);
        ended.extend(threads);
        ended.extend(
            quoted.into_iter().filter(|it| !thread_by_agent.contains_key(&it.0)).map(|it| it.1),
        );
    }
}

impl ClaudeCode {
    fn quote(&mut self, agent: String, record: &Object<'_>, line: usize) {
        let run = self.quoted.entry(agent).or_insert_with_key(|agent| {
            let mut run = LogRun::new(format!("{}/{agent}", self.session));
            run.family = Some(self.session.clone());
            run.folder = self.threads.first().and_then(|main| main.folder.clone());
            run.began = record.get("timestamp").time();
            run.is_quoted = true;
            run
        });
        match record.get("type").string().as_deref() {
            Some("assistant") => reply(run, record, line),
            Some("user") => drop(user(run, record, line, None)),
            _ => {}
        }
    }

    fn thread(&mut self, record: &Object<'_>, parent: Option<ThreadPosition>) -> usize {
        let is_sidechain = record.get("isSidechain").is_true();
        let named = if is_sidechain { "agentId" } else { "parent_tool_use_id" };
        let agent = match (record.get(named).string(), parent) {
            (Some(agent), _) => agent.into_owned(),
            (None, _) if !is_sidechain => String::new(),
            // Older versions name no subagent: each is a chain of its own in the session's file.
            (None, Some(parent)) if self.thread_by_agent.get("") != Some(&parent.thread) => {
                return parent.thread;
            }
            (None, _) => record.get("uuid").text(),
        };
        *self.thread_by_agent.entry(agent).or_insert_with_key(|agent| {
            let separator = if agent.is_empty() { "" } else { "/" };
            let mut run = LogRun::new(format!("{}{separator}{agent}", self.session));
            run.family = (!agent.is_empty()).then(|| self.session.clone());
            run.began = record.get("timestamp").time();
            self.threads.push(run);
            self.threads.len() - 1
        })
    }
}

fn reply(run: &mut LogRun, record: &Object<'_>, line: usize) {
    let message = record.get("message");
    let fields = message.object();
    // Claude Code writes its own error notices in the model's role.
    if fields.get("model").is("<synthetic>") || record.get("isApiErrorMessage").is_true() {
        return;
    }
    if let Some(Embedded { role: Role::Model, content }) = Embedded::read(message, line) {
        let id = fields.get("id").text();
        let usage = usage_in(fields.get("usage"));
        let model = fields.get("model").text();
        run.reply(LogTurn { id, usage, model, ..content }.at(record.get("timestamp").time()));
    }
}

/// Returns the branch that the record abandons, if it is a prompt that takes another's place.
fn user(run: &mut LogRun, record: &Object<'_>, line: usize, fork: Option<usize>) -> Option<LogRun> {
    let message = Embedded::read(record.get("message"), line)?;
    let text = message.text();
    let has_results = !message.content.outcomes.is_empty();
    let at = record.get("timestamp").time();
    message.content.outcomes.into_iter().for_each(|outcome| run.answer(outcome.at(at)));
    if has_results && text.is_empty() {
        return None;
    }
    let is_runtime =
        ["isMeta", "isCompactSummary", "isSynthetic"].iter().any(|flag| record.get(flag).is_true());
    let speaker = match claimed(record) {
        Speaker::Person | Speaker::Unknown if is_runtime => Speaker::Runtime,
        claimed => claimed,
    };
    let input = LogEntry::Input { line, speaker, text };
    let replaces = |&first: &usize| run.entries.get(first).is_some_and(LogEntry::is_prompt);
    let abandoned = fork.filter(|first| input.is_prompt() && !has_results && replaces(first));
    let abandoned = abandoned.map(|first| run.rewind(first));
    run.push(input);
    abandoned
}

/// What a person types while the agent works is attached to the next result.
fn queued_prompt(run: &mut LogRun, attachment: &Object<'_>, line: usize) {
    if attachment.get("type").is("queued_command") && attachment.get("commandMode").is("prompt") {
        run.hear(line, claimed(attachment), content_text(attachment.get("prompt")));
    }
}

fn claimed(record: &Object<'_>) -> Speaker {
    speakers::origin(&record.get("origin").get("kind").text())
}
