//! Judges past calls by some settings, with no store.

use std::collections::{HashMap, HashSet};

use leeway_core::effects::{Call, Inference};
use leeway_core::json::Json;
use leeway_core::ledger::{Labels, Outcome, RunId, Timestamp};
use leeway_core::rules::Charge;
use leeway_core::shared::{HoldId, LimitEvent, Tally};

use super::{Assessment, Operation, Trial, TrialVerdict};
use crate::config::{Config, WayIn};
use crate::supervisor::ToolRules;
use crate::{EffectKind, Error, Tool};

/// Takes calls in any order, each with a note of where it was found.
pub struct Rehearsal<Place> {
    rules: ToolRules,
    /// Only those on which a rule or a limit bears.
    calls: Vec<(PastCall, Assessment, Place)>,
    /// The commands that happen once, and have.
    done: HashSet<String>,
}

/// A call that was once made.
pub struct PastCall {
    /// The call.
    pub call: Call,
    /// When.
    pub at: Timestamp,
    /// Whether it is known to have changed nothing, and so would have given back what it spent.
    pub came_to_nothing: bool,
}

impl<Place> Rehearsal<Place> {
    /// It takes the tables for `way_in`, or with none, for every way in.
    pub fn new(config: Config, way_in: Option<WayIn>) -> Result<Self, Error> {
        let every = vec![WayIn::Sdk, WayIn::Hooks, WayIn::Mcp, WayIn::Gateway];
        let ways_in = way_in.map_or(every, |way| vec![way]);
        let rules = ToolRules::new(config.into(), ways_in)?;
        Ok(Self { rules, calls: Vec::new(), done: HashSet::new() })
    }

    /// Judges one call by itself. Its tool must have been learnt.
    pub fn try_call(&self, call: &Call, labels: &Labels) -> Result<Trial, Error> {
        self.rules.try_call(call, labels)
    }

    /// The commands and the edits in `call`.
    pub fn read_commands(&self, call: &Call) -> super::Reading {
        self.rules.config.read_commands(call)
    }

    /// The entries of `[commands]` that let a part of `call` happen once.
    pub fn declared_commands(&self, call: &Call, labels: &Labels) -> Result<Vec<String>, Error> {
        self.rules.declared_commands(call, labels)
    }

    /// Takes a past call that ended so, and says whether a command in it had been done by one taken before.
    pub fn is_a_repeat(&mut self, call: &Call, outcome: &Outcome) -> Result<bool, Error> {
        let ToolRules { config, toolset, .. } = &self.rules;
        let reading = super::Reading { is_past: true, ..config.read_commands(call) };
        let operations = config.operations(call, &reading, toolset, &Labels::new())?;
        let name = |it: &Operation| {
            format!("{} {:?}", it.call.tool, it.call.arguments.json().member("key"))
        };
        let is_a_repeat = operations.iter().any(|it| self.done.contains(&name(it)));
        let is_done = |it: &&Operation| {
            config.outcome_of(&it.call.tool, &operations, outcome).error().is_none()
        };
        self.done.extend(operations.iter().filter(is_done).map(name));
        Ok(is_a_repeat)
    }

    /// The names of the rules and limits that it judges by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.config.clauses().map(|(_, clause)| clause.name.as_str())
    }

    /// Whether a rule, a limit or `interrupt_on` picks a tool that it has learnt.
    pub fn guards(&self, tool: &str) -> bool {
        self.rules.guards(tool)
    }

    /// Takes in what a record shows of a tool. What `[tools]` says of it wins.
    pub fn learn(
        &mut self,
        name: &str,
        kind: Option<EffectKind>,
        schema: Option<&Json>,
    ) -> Result<(), Error> {
        let inferred = kind.map(|kind| Inference::new(kind, "a record says so"));
        let known = self.rules.toolset.get(name);
        let types = schema.or(known.and_then(|it| it.types.as_ref()));
        if known.is_some_and(|it| it.inferred == inferred && it.types.as_ref() == types) {
            return Ok(());
        }
        let mut tool = Tool::new(name);
        tool.declaration.inferred = inferred;
        // Not as its `schema`, since an argument in today's settings may be missing from an old one.
        tool.declaration.types = types.cloned();
        self.rules = self.rules.with(vec![tool])?;
        Ok(())
    }

    /// Judges a call by all but the totals of limits. Its tool must have been learnt.
    pub fn add(&mut self, past: PastCall, labels: &Labels, place: Place) -> Result<(), Error> {
        let assessment = self.rules.assess(&past.call, &past.call, labels)?;
        if !assessment.matches.is_empty() || !assessment.charges.is_empty() {
            self.calls.push((past, assessment, place));
        }
        Ok(())
    }

    /// What would have become of each call on which a rule or a limit bears, in the order of time.
    /// A call that would have waited for approval is taken to have got it.
    pub fn finish(mut self) -> impl Iterator<Item = (PastCall, Trial, Place)> {
        self.calls.sort_by_key(|(past, ..)| past.at);
        let mut tallies = HashMap::<(String, String), Tally>::new();
        let total_of = |charge: &Charge| (charge.limit.clone(), charge.per.clone());
        let run = RunId::shared("rehearsal", "");
        self.calls.into_iter().zip(0_u64..).map(move |((past, assessment, place), number)| {
            let trial = Trial::of(&past.call.tool, &assessment, |charge| {
                tallies.entry(total_of(charge)).or_default().used(charge.window, past.at).clone()
            });
            if trial.verdict != TrialVerdict::Deny && !past.came_to_nothing {
                let mut hold = HoldId([0; 12]);
                hold.0[..8].copy_from_slice(&number.to_be_bytes());
                for charge in assessment.charges {
                    let tally = tallies.entry(total_of(&charge)).or_default();
                    let amount = charge.amount;
                    tally.apply(
                        past.at,
                        &LimitEvent::Reserved { hold, run: run.clone(), amount, terms: None },
                    );
                }
            }
            (past, trial, place)
        })
    }
}
