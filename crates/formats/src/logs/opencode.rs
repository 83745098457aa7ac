//! opencode's exports: a session's `info`, and messages that each have `parts`.

use leeway_core::loops::Speaker;

use super::Bill;
use super::node::{Lines, Node};
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;

pub(super) fn recognises(record: &Object<'_>) -> bool {
    record.get("info").get("id").exists()
        && record.get("messages").is_list()
        && record.get("messages").list().first().is_none_or(|first| first.get("parts").is_list())
}

pub(super) fn read(record: &Object<'_>, lines: &Lines<'_>) -> Vec<LogRun> {
    let session = record.get("info").object();
    let mut run = LogRun::new(session.get("id").text());
    run.folder = session.get("directory").string().map(Into::into);
    run.family = session.get("parentID").exists().then(String::new);
    run.began = session.get("time").get("created").millis();
    for message in record.get("messages").list() {
        let line = lines.of(message);
        let fields = message.object();
        let parts = fields.get("parts").list();
        if fields.get("info").get("role").is("assistant") {
            run.reply(reply(fields.get("info"), &parts, lines, line));
            continue;
        }
        let texts =
            parts.iter().map(|part| part.object()).filter(|part| part.get("type").is("text"));
        let (synthetic, typed): (Vec<_>, Vec<_>) =
            texts.partition(|part| part.get("synthetic").is_true());
        let (speaker, said) = if typed.is_empty() {
            (Speaker::Runtime, synthetic)
        } else {
            (Speaker::Unknown, typed)
        };
        run.hear(
            line,
            speaker,
            Vec::from_iter(said.iter().map(|part| part.get("text").text())).join("\n"),
        );
    }
    vec![run]
}

fn reply(info: Node<'_>, parts: &[Node<'_>], lines: &Lines<'_>, line: usize) -> LogTurn {
    let mut turn = LogTurn { line, ..LogTurn::default() };
    if let Some(Bill { id, model, usage, at, .. }) = Bill::of_opencode(info.json()) {
        turn = LogTurn { id, model, usage: Some(usage), at, ..turn };
    }
    for &part in parts {
        let fields = part.object();
        if !fields.get("type").is("tool") {
            turn.think(fields.get("text").text());
            continue;
        }
        let id = fields.get("callID").text();
        let state = fields.get("state").object();
        let time = |name| state.get("time").get(name).millis();
        let call = LogCall::new(id.clone(), fields.get("tool").text(), state.get("input").text());
        turn.calls.push(LogCall { at: time("start"), ..call });
        let result = state.get("error").or(state.get("output"));
        if result.exists() {
            let exit = state.get("metadata").get("exit").number();
            let failed = state.get("status").is("error") || exit.is_some_and(|code| code != 0);
            turn.outcomes
                .push(LogResult::new(lines.of(part), id, result.text(), failed).at(time("end")));
        }
    }
    turn
}
