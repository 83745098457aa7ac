//! What `leeway show` remembers of a run's effects: each one's tool, and those not yet settled.
//!
//! A whole journal would hold every argument and result. So each unsettled effect has a journal to
//! itself, and the rules stay the journal's.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use leeway::RunId;
use leeway::effects::{EffectId, Journal};
use leeway::ledger::{Entry, Event};
use leeway::reviews::{Question, ReviewNumber};

pub struct Effects {
    run: RunId,
    /// By effect, from the first.
    tools: Vec<Rc<str>>,
    names: HashSet<Rc<str>>,
    unsettled: HashMap<EffectId, Journal>,
    /// For each open review of an outcome: its effect, and its number in that effect's journal.
    reviews: HashMap<ReviewNumber, (EffectId, ReviewNumber)>,
}

impl Effects {
    pub fn new(run: RunId) -> Self {
        Self {
            run,
            tools: Vec::new(),
            names: HashSet::new(),
            unsettled: HashMap::new(),
            reviews: HashMap::new(),
        }
    }

    pub fn tool(&self, id: EffectId) -> &str {
        self.tools.get(place(id)).map_or("", |tool| tool)
    }

    pub fn is_unknown(&self, id: EffectId) -> bool {
        self.unsettled.get(&id).is_some_and(|journal| journal.summary().unknown > 0)
    }

    pub fn apply(&mut self, entry: &Entry) {
        let renumbered = |event| Entry { at: entry.at, event };
        match &entry.event {
            Event::EffectStarted(intent) => {
                self.name(intent.effect, &intent.tool);
                let journal = || Journal::new(self.run.clone());
                self.unsettled.entry(intent.effect).or_insert_with(journal).apply(entry);
            }
            Event::EffectEnded { effect, .. }
            | Event::EffectReconciled { effect, .. }
            | Event::CompensationStarted { effect }
            | Event::CompensationEnded { effect, .. }
            | Event::LateResult { effect, .. } => self.change(*effect, entry),
            Event::ReviewOpened {
                review,
                question: question @ Question::UnknownOutcome { effect, .. },
            } => {
                let Some(journal) = self.unsettled.get_mut(effect) else { return };
                let own = ReviewNumber(journal.reviews().len() as u64 + 1);
                let question = question.clone();
                journal.apply(&renumbered(Event::ReviewOpened { review: own, question }));
                self.reviews.insert(*review, (*effect, own));
            }
            Event::ReviewDecided { review, ruling } => {
                let Some((effect, review)) = self.reviews.remove(review) else { return };
                let ruling = ruling.clone();
                self.change(effect, &renumbered(Event::ReviewDecided { review, ruling }));
            }
            _ => {}
        }
    }

    fn change(&mut self, id: EffectId, entry: &Entry) {
        let Some(journal) = self.unsettled.get_mut(&id) else { return };
        journal.apply(entry);
        if journal.summary().in_flight + journal.summary().unknown == 0 {
            self.unsettled.remove(&id);
        }
    }

    fn name(&mut self, id: EffectId, tool: &str) {
        let tool = self.names.get(tool).cloned().unwrap_or_else(|| tool.into());
        self.names.insert(Rc::clone(&tool));
        match self.tools.get_mut(place(id)) {
            Some(known) => *known = tool,
            None => self.tools.push(tool),
        }
    }
}

fn place(id: EffectId) -> usize {
    usize::try_from(id.0).unwrap_or(0).wrapping_sub(1)
}
