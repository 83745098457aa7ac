//! Follows a run by its ledger, for the ways in that have no transcript. Positions count its calls.

use super::{Lookout, LookoutState, Opinions, Voice};
use crate::drift::{NewGoal, NodeId};
use crate::effects::EffectKind;
use crate::json::{Arguments, Json};
use crate::ledger::{Event, Outcome};
use crate::privacy::is_a_withheld_goal;

/// The judge's part in an attempt.
#[derive(Clone, Debug, Default)]
pub(crate) struct SecondOpinion {
    /// Set if there is a judge.
    pub lookout: Option<Box<Lookout>>,
    pub opinions: Opinions,
}

impl SecondOpinion {
    pub fn apply(&mut self, event: &Event) {
        self.opinions.apply(event);
        self.lookout.iter_mut().for_each(|lookout| lookout.apply(event));
    }

    /// The same for an event that is not new, whose moment has passed.
    pub fn recall(&mut self, event: &Event) {
        let due = self.lookout.as_ref().and_then(|it| it.due);
        self.apply(event);
        self.lookout.iter_mut().for_each(|lookout| lookout.due = due);
    }

    pub fn save(self) -> (Option<LookoutState>, Opinions) {
        (self.lookout.map(|it| it.state), self.opinions)
    }

    pub fn restore(&mut self, (state, opinions): &(Option<LookoutState>, Opinions)) {
        self.lookout.iter_mut().for_each(|it| it.state = state.clone().unwrap_or_default());
        self.opinions.clone_from(opinions);
    }
}

impl Lookout {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::AttemptStarted { goal: Some(goal), .. }
            | Event::GoalSet(NewGoal { node: NodeId::ROOT, goal: Some(goal) }) => {
                // Each attempt gives the goal again, and that is no new request.
                let goal = self.words(Voice::Person, goal);
                if !self.has_heard(&goal) {
                    self.hear(&goal);
                }
            }
            Event::WordsSaid(words) if !is_a_withheld_goal(&words.text) => self.hear(words),
            Event::OrderHeard(heard) if let Some(message) = heard.order.message() => {
                // A remark in passing does not say what the task is.
                let knew = self.state.knows_the_task;
                self.hear(&self.words(Voice::Person, &message));
                self.state.knows_the_task = knew;
            }
            _ if event.sets_a_task() => self.state.knows_the_task = false,
            Event::ContextCompacted {} => self.compact(),
            Event::JudgeAsked(asked) => self.note_asked(asked),
            Event::StepTaken(step) => {
                let kind = (!step.emulated).then_some(EffectKind::ReadOnly);
                self.begin_step("", &step.tool, &step.arguments, kind);
                self.end_step("", &step.outcome);
            }
            Event::CallRefused { tool, arguments, code } => {
                self.begin_step("", tool, arguments, Some(EffectKind::ReadOnly));
                self.result("", &format!("It did not run: {code}"), true);
            }
            Event::EffectStarted(it) if it.parent.is_none() => {
                self.begin_step(&it.effect.to_string(), &it.tool, &it.arguments, it.kind);
            }
            Event::EffectEnded { effect, outcome } => self.end_step(&effect.to_string(), outcome),
            _ => {}
        }
    }

    fn begin_step(
        &mut self,
        id: &str,
        tool: &str,
        arguments: &Arguments,
        kind: Option<EffectKind>,
    ) {
        self.state.position += 1;
        self.begin_turn();
        self.call(id, tool, arguments.json().text(), kind);
    }

    fn end_step(&mut self, id: &str, outcome: &Outcome) {
        match outcome {
            Outcome::Done(result) => self.result(id, &Json::as_prose(result), false),
            failure => self.result(id, failure.error().unwrap_or_default(), true),
        }
    }
}
