//! The calls in agents' logs and in transcripts.

use std::path::PathBuf;
use std::sync::Arc;

use leeway::Call;
use leeway::ledger::Timestamp;
use leeway::loops::Detector;
use leeway::policy::PastCall;
use leeway_core::effects::Folders;
use leeway_formats::{Scanned, Scanner};
use leeway_hooks::Agent;

use super::replay::{CallPlace, Replay};
use crate::scan::{self, Reader, RunPlace, Seen, Sink};

struct LogCalls<'a> {
    replay: &'a mut Replay,
    seen: Seen,
}

pub fn read(paths: &[PathBuf], replay: &mut Replay) -> anyhow::Result<()> {
    let inputs = scan::find(paths)?;
    let detector = Detector::default();
    let mut calls = LogCalls { replay, seen: Seen::default() };
    let reader = Reader::new(&mut calls, &inputs, false)?;
    Ok(reader.read(inputs, || Scanner::new(&detector).keeping_calls())?)
}

impl Sink for LogCalls<'_> {
    fn take(&mut self, mut run: Scanned, place: RunPlace) -> anyhow::Result<Option<String>> {
        let replay = &mut *self.replay;
        replay.read.runs += 1;
        let agent: Option<Agent> = run.format.parse().ok();
        let mut labels = replay.labels.clone();
        if let Some(agent) = agent {
            labels.insert("agent".into(), agent.to_string());
            labels.extend(run.id.clone().map(|id| ("session".into(), id)));
        }
        let folders = run
            .folder
            .as_ref()
            .map(|it| Arc::new(Folders { project: it.into(), current: it.into() }));
        for logged in std::mem::take(&mut run.kept_calls) {
            if self.seen.is_a_copy(&logged.id, logged.at) {
                continue;
            }
            let Some(arguments) = replay.arguments(&logged.tool, Some(&logged.arguments)) else {
                continue;
            };
            let kind = agent.and_then(|agent| super::kind_for(agent, &logged.tool));
            replay.rehearsal.learn(&logged.tool, kind, None)?;
            let at = Timestamp::default().after(logged.at.unwrap_or_default());
            let mut call = Call::new(logged.tool, arguments);
            call.folders.clone_from(&folders);
            let past = PastCall { call, at, came_to_nothing: false };
            let place = CallPlace {
                run: run.id.clone().unwrap_or_else(|| place.file.clone()),
                file: Some(place.file.clone()),
                line: place.has_lines.then(|| run.line_of(logged.message).unwrap_or(run.line)),
            };
            replay.add(past, &labels, place)?;
        }
        Ok(None)
    }

    fn note_problem(&mut self) {
        self.replay.read.problems += 1;
    }
}
