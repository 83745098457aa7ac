//! The calls in a store's ledgers.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::rc::Rc;

use leeway::effects::EffectId;
use leeway::ledger::{Entry, Event, Timestamp};
use leeway::policy::PastCall;
use leeway::{Call, EffectKind, Json, Labels, Outcome, RunId, Supervisor};

use super::replay::{CallPlace, Replay};
use crate::{records, terminal};

/// What the ledgers show of each tool.
#[derive(Default)]
struct KnownTools {
    kinds: HashMap<String, Option<EffectKind>>,
    schemas: HashMap<String, Json>,
}

/// One run's calls, each with the labels that the run had then.
struct RunCalls<'a> {
    replay: &'a mut Replay,
    tools: &'a mut KnownTools,
    labels: Rc<Labels>,
    calls: Vec<(PastCall, Rc<Labels>)>,
    /// Where each effect is among the calls.
    effects: BTreeMap<EffectId, usize>,
}

pub fn read(supervisor: &Supervisor, replay: &mut Replay) -> anyhow::Result<()> {
    let runs = records::all_runs(supervisor)?;
    let mut tools = KnownTools::default();
    for run in runs.iter().rev() {
        let labels = Rc::new(replay.labels.clone());
        let mut found = RunCalls {
            replay,
            tools: &mut tools,
            labels,
            calls: Vec::new(),
            effects: BTreeMap::new(),
        };
        match supervisor.each_entry(run, |entry| found.take(entry)) {
            Ok(()) => found.finish(run)?,
            Err(error) => {
                replay.read.problems += 1;
                writeln!(anstream::stderr(), "{}", terminal::error(&error.to_string()))?;
            }
        }
    }
    Ok(())
}

impl RunCalls<'_> {
    fn take(&mut self, Entry { at, event }: Entry) {
        match event {
            Event::LabelsSet { labels } => Rc::make_mut(&mut self.labels).extend(labels),
            Event::ToolsOffered { tools } => {
                let schemas = tools.into_iter().filter_map(|it| Some((it.name, it.args_schema?)));
                self.tools.schemas.extend(schemas);
            }
            // An effect that is tried again is still one call.
            Event::EffectStarted(intent) if self.effects.contains_key(&intent.effect) => {
                self.settle(intent.effect, false);
            }
            Event::EffectStarted(intent) => {
                self.tools.kinds.insert(intent.tool.clone(), intent.kind);
                self.effects.insert(intent.effect, self.calls.len());
                self.add(intent.call(), at, false);
            }
            Event::EffectEnded { effect, outcome }
            | Event::EffectReconciled { effect, outcome } => {
                self.settle(effect, matches!(outcome, Outcome::NotApplied(_)));
            }
            Event::StepTaken(step) => {
                if !step.emulated {
                    self.tools.kinds.entry(step.tool.clone()).or_insert(Some(EffectKind::ReadOnly));
                }
                let came_to_nothing =
                    step.emulated || matches!(step.outcome, Outcome::NotApplied(_));
                self.add(Call::new(step.tool, step.arguments), at, came_to_nothing);
            }
            // Any other refusal comes before the rules, whatever those are.
            Event::CallRefused { tool, arguments, code, .. }
                if code == "denied" || code == "rejected" =>
            {
                self.add(Call::new(tool, arguments), at, code == "rejected");
            }
            Event::TurnRelayed(turn) => {
                for call in turn.calls {
                    if let Some(arguments) =
                        self.replay.arguments(&call.tool, call.arguments.as_deref())
                    {
                        self.add(Call::new(call.tool, arguments), at, false);
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, call: Call, at: Timestamp, came_to_nothing: bool) {
        self.calls.push((PastCall { call, at, came_to_nothing }, Rc::clone(&self.labels)));
    }

    fn settle(&mut self, effect: EffectId, came_to_nothing: bool) {
        if let Some(&place) = self.effects.get(&effect) {
            self.calls[place].0.came_to_nothing = came_to_nothing;
        }
    }

    fn finish(self, run: &RunId) -> anyhow::Result<()> {
        let Self { replay, tools, calls, .. } = self;
        replay.read.runs += 1;
        for (past, labels) in calls {
            let tool = &past.call.tool;
            let kind = tools.kinds.get(tool).copied().flatten();
            replay.rehearsal.learn(tool, kind, tools.schemas.get(tool))?;
            replay.add(
                past,
                &labels,
                CallPlace { run: run.to_string(), file: None, line: None },
            )?;
        }
        Ok(())
    }
}
