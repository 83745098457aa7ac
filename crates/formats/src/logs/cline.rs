//! Cline's histories: Anthropic messages, with calls as blocks or as XML, and results as a user's text.

use std::collections::BTreeMap;

use leeway_core::loops::Speaker;
use leeway_core::money::Usage;

use super::Log;
use super::bills::count;
use super::embedded::Embedded;
use super::node::{Lines, Node};
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;
use crate::message::Role;

/// What Cline adds to every message of the user's. Its clock would make each result look new.
const SURROUNDINGS: &str = "<environment_details>";
const FOLDER_HEADING: &str = "# Current Working Directory (";
/// The tags around what a person has typed.
const PERSONS: [&str; 4] = ["task", "feedback", "user_message", "answer"];

#[derive(Default)]
pub(super) struct Cline(LogRun);

pub(super) fn recognises(record: &Object<'_>) -> bool {
    let content = record.get("content").json();
    record.get("role").is("user") && content.contains(SURROUNDINGS) && content.contains("<task>")
}

pub(super) fn recognises_history(record: &Object<'_>) -> bool {
    let messages = record.get("messages");
    // Most records with messages are plain transcripts, which must not be gone through twice.
    let start = &messages.json()[..messages.json().floor_char_boundary(256)];
    start.contains("<task>")
        && messages.list().first().is_some_and(|first| recognises(&first.object()))
}

pub(super) fn read_history(record: &Object<'_>, lines: &Lines<'_>) -> Vec<LogRun> {
    let mut log = Cline(LogRun::new(record.get("id").text()));
    for message in record.get("messages").list() {
        log.read(&message.object(), &lines.within(message), &mut Vec::new());
    }
    vec![log.0]
}

impl Log for Cline {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, _: &mut Vec<LogRun>) {
        let at = record.get("ts").millis();
        let Some(Embedded { role, mut content }) =
            Embedded::read(Node::parse(record.raw), lines.first)
        else {
            return;
        };
        if role != Role::Model {
            return self.hear(content.at(at));
        }
        if content.calls.is_empty() {
            content.calls = content.thoughts.iter_mut().flat_map(take_calls).collect();
        }
        let tokens = record.get("metrics").get("tokens").object();
        let [read, cached, output] =
            ["prompt", "cached", "completion"].map(|it| count(&tokens, &[it]));
        content.usage = tokens.has("prompt").then(|| Usage::within(read, cached, 0, output));
        content.model = record.get("modelInfo").get("modelId").text();
        self.0.reply(content.at(at));
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        ended.push(std::mem::take(&mut self.0));
    }
}

impl Cline {
    fn hear(&mut self, LogTurn { line, thoughts, mut outcomes, at, .. }: LogTurn) {
        let mut said = Vec::new();
        for text in &thoughts {
            let folder =
                text.split_once(FOLDER_HEADING).and_then(|(_, rest)| rest.split_once(") Files"));
            self.0.folder = self.0.folder.take().or(folder.map(|(folder, _)| folder.into()));
            let text = text.split(SURROUNDINGS).next().unwrap_or_default().trim();
            let is_an_aside = text.is_empty() || text.starts_with("# ");
            match (after_heading(text), outcomes.last_mut()) {
                (Some(result), _) => {
                    outcomes.push(LogResult::new(line, String::new(), result.into(), false).at(at))
                }
                // A heading may stand in a block by itself.
                (None, Some(result)) if result.text.is_empty() => result.text = text.into(),
                _ if is_an_aside => {}
                _ => said.push(text.to_owned()),
            }
        }
        let texts =
            said.iter().chain(outcomes.iter().map(|it| &it.text).filter(|it| it.len() < 16 << 10));
        let typed = texts.flat_map(|text| {
            PERSONS.iter().find_map(|tag| Some(element(text, tag)?.1.trim().to_owned()))
        });
        let typed = Vec::from_iter(typed);
        for mut outcome in outcomes {
            outcome.text = after_heading(&outcome.text).unwrap_or(&outcome.text).into();
            outcome.failed |= outcome.text.starts_with("The tool execution failed");
            self.0.answer(outcome);
        }
        if !typed.is_empty() {
            self.0.hear(line, Speaker::Person, typed.join("\n"));
        } else if !said.is_empty() {
            self.0.hear(line, Speaker::Runtime, said.join("\n"));
        }
    }
}

/// What follows a heading such as `[read_file for 'x'] Result:`.
fn after_heading(text: &str) -> Option<&str> {
    Some(text.strip_prefix('[')?.split_once("] Result:")?.1.trim())
}

/// What stands before the first element called `tag`, inside it, and after it.
fn element<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = text.split_once(&format!("<{tag}>"))?;
    let (inside, after) = rest.split_once(&format!("</{tag}>"))?;
    Some((before, inside, after))
}

/// The element with which `text` begins: its name, what is inside it, and what follows.
fn first_element(text: &str) -> Option<(&str, &str, &str)> {
    let name = text.trim_start().strip_prefix('<')?.split_once('>')?.0;
    name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_').then_some(())?;
    element(text, name).map(|(_, inside, after)| (name, inside, after))
}

/// Takes the calls out of a reply's text. A call is an element with an element for each argument.
fn take_calls(text: &mut String) -> Vec<LogCall> {
    /// Each tag that is never closed costs a search of the rest.
    const MOST_TAGS: usize = 256;
    let mut calls = Vec::new();
    let mut kept = String::new();
    let mut rest = text.as_str();
    for _ in 0..MOST_TAGS {
        let Some(start) = rest.find('<') else { break };
        let call = first_element(&rest[start..])
            .filter(|it| it.0 != "thinking" && first_element(it.1).is_some());
        let Some((tool, mut inside, after)) = call else {
            kept.push_str(&rest[..=start]);
            rest = &rest[start + 1..];
            continue;
        };
        let mut arguments = BTreeMap::new();
        while let Some((name, value, more)) = first_element(inside) {
            arguments.insert(name, value.trim());
            inside = more;
        }
        // It is a checklist for the user, and no part of what the call does.
        arguments.remove("task_progress");
        calls.push(LogCall::new(
            String::new(),
            tool.into(),
            serde_json::json!(arguments).to_string(),
        ));
        kept.push_str(&rest[..start]);
        rest = after;
    }
    *text = kept + rest;
    calls
}
