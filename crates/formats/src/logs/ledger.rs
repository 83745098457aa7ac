//! Leeway's own audit exports: a head, and then the records of one run's ledger.

use std::collections::HashMap;
use std::time::Duration;

use leeway_core::effects::{EffectId, Intent};
use leeway_core::json::Arguments;
use leeway_core::judge::{Voice, Words};
use leeway_core::ledger::{Entry, Event, Outcome, Record, Relayed};
use leeway_core::loops::Speaker;

use super::Log;
use super::node::Lines;
use super::run::{LogCall, LogResult, LogRun, LogTurn};
use crate::json::Object;

#[derive(Default)]
pub(super) struct Ledger {
    run: LogRun,
    records: u64,
    /// The effects that have not ended, each with its start.
    running: HashMap<EffectId, (Intent, Duration)>,
}

pub(super) fn recognises(record: &Object<'_>) -> bool {
    record.has("leeway_audit")
}

impl Log for Ledger {
    fn read(&mut self, record: &Object<'_>, lines: &Lines<'_>, ended: &mut Vec<LogRun>) {
        if recognises(record) {
            self.finish(ended);
            self.run.id = record.get("run").text();
            return;
        }
        let entry = serde_json::from_str::<Record>(record.raw)
            .ok()
            .and_then(|it| it.entry(self.records).ok());
        self.records += 1;
        let Some(Entry { at, event }) = entry else { return };
        let (line, at) = (lines.first, Duration::from_millis(at.0));
        match event {
            Event::AttemptStarted { goal: Some(goal), .. } => {
                self.run.hear(line, Speaker::Person, goal)
            }
            Event::TaskBegan {} => self.run.hear(line, Speaker::Task, String::new()),
            // A ledger keeps what a person said only for a judge.
            event if event.sets_a_task() => self.run.hear(line, Speaker::Person, String::new()),
            Event::WordsSaid(Words { by: Voice::Person, text }) => {
                self.run.hear(line, Speaker::Person, text)
            }
            Event::LabelsSet { mut labels } => {
                self.run.folder = labels.remove("repository").or(self.run.folder.take())
            }
            Event::StepTaken(step) => {
                self.step(line, step.tool, &step.arguments, &step.outcome, [at, at])
            }
            Event::CallRefused { tool, arguments, code } => {
                self.step(line, tool, &arguments, &Outcome::NotApplied(code), [at, at]);
            }
            Event::EffectStarted(intent) if intent.parent.is_none() => {
                drop(self.running.insert(intent.effect, (intent, at)))
            }
            Event::EffectEnded { effect, outcome } => {
                if let Some((intent, began)) = self.running.remove(&effect) {
                    self.step(line, intent.tool, &intent.arguments, &outcome, [began, at]);
                }
            }
            Event::TurnRelayed(turn) => self.relayed(line, turn, at),
            _ => {}
        }
    }

    fn finish(&mut self, ended: &mut Vec<LogRun>) {
        ended.push(std::mem::take(self).run);
    }
}

impl Ledger {
    fn step(
        &mut self,
        line: usize,
        tool: String,
        arguments: &Arguments,
        outcome: &Outcome,
        [began, ended]: [Duration; 2],
    ) {
        let text = match outcome {
            Outcome::Done(result) => result.as_prose().into_owned(),
            failure => failure.error().unwrap_or_default().into(),
        };
        let call = LogCall::new(String::new(), tool, arguments.json().text().into());
        let result =
            LogResult::new(line, String::new(), text, outcome.error().is_some()).at(Some(ended));
        let turn =
            LogTurn { line, calls: vec![call], outcomes: vec![result], ..LogTurn::default() };
        self.run.reply(turn.at(Some(began)));
    }

    /// Where the gateway kept only fingerprints, those stand for the texts.
    fn relayed(&mut self, line: usize, relayed: Relayed, at: Duration) {
        let mut turn = LogTurn { line, ..LogTurn::default() };
        for call in relayed.calls {
            let arguments = call.arguments.unwrap_or_else(|| in_letters(&call.fingerprint));
            let text = call.result.unwrap_or_else(|| in_letters(&call.result_fingerprint));
            turn.calls.push(LogCall::new(String::new(), call.tool, arguments));
            turn.outcomes.push(LogResult::new(line, String::new(), text, call.failed));
        }
        self.run.total_tokens =
            self.run.total_tokens.into_iter().chain(relayed.tokens).reduce(u64::saturating_add);
        self.run.reply(turn.at(Some(at)));
    }
}

/// The detector takes digits for noise.
fn in_letters(fingerprint: &impl std::fmt::Debug) -> String {
    let hash = xxhash_rust::xxh3::xxh3_128(format!("{fingerprint:?}").as_bytes());
    hash.to_le_bytes().into_iter().map(|byte| char::from(b'g' + byte % 20)).collect()
}
