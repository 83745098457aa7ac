//! Asking the judge about an attempt, and acting on its answers.

use super::Attempt;
use crate::effects::Call;
use crate::judge::{Heeded, Lookout, Opinions, Question};
use crate::ledger::{Event, Timestamp};
use crate::loops::Alarm;
use crate::privacy::Values;

impl Attempt {
    /// Has `lookout` follow the run. Do this before any event is applied.
    pub fn watch_with(&mut self, lookout: Lookout) {
        self.judge.lookout = Some(lookout.into());
    }

    /// What follows the run for the judge, if anything does.
    pub fn lookout(&mut self) -> Option<&Lookout> {
        self.collect_events();
        self.judge.lookout.as_deref()
    }

    /// What the judge's answers in every attempt add up to.
    pub fn opinions(&mut self) -> &Opinions {
        self.collect_events();
        &self.judge.opinions
    }

    /// Records and gives the question that is due, if one is. It has no echo of the redacted `values`.
    pub fn question(&mut self, values: &Values, now: Timestamp) -> Option<Question> {
        self.collect_events();
        let question = self.judge.lookout.as_mut()?.question(values)?;
        Some(self.asking(question, now))
    }

    /// The same about an action that is to wait for the answer, if it would run on no person's word.
    pub fn question_before(
        &mut self,
        call: &Call,
        values: &Values,
        now: Timestamp,
    ) -> Option<Question> {
        let proposal = self.propose(call, now).ok()?;
        let is_doubted = self.opinions().ask().is_some();
        let lookout = self.lookout().filter(|_| proposal.needs_checks() && !is_doubted)?;
        let question = lookout.question_before(&call.tool, call.arguments.json().text(), values)?;
        Some(self.asking(question, now))
    }

    /// Makes a question due about all that the judge has yet to see, since the attempt ends.
    pub fn note_end(&mut self) {
        self.collect_events();
        self.judge.lookout.iter_mut().for_each(|lookout| lookout.end());
    }

    /// The judge's alarm that the agent has yet to hear. It counts as heard from now on.
    pub fn take_nudge(&mut self, now: Timestamp) -> Option<Alarm> {
        let alarm = self.opinions().nudge()?.clone();
        self.record(Event::JudgeHeeded(Heeded::default()), now);
        Some(alarm)
    }

    /// An alarm of the loop checks, unless the judge has taken its loop for a wait.
    pub fn unless_lifted(&mut self, alarm: Alarm) -> Option<Alarm> {
        self.collect_events();
        self.judge.lookout.iter_mut().for_each(|lookout| lookout.note_alarm(&alarm));
        (!self.judge.opinions.lifts(&alarm)).then_some(alarm)
    }

    /// The alarm that has stopped the run, until there is progress or a person speaks.
    pub fn stopped(&self) -> Option<&Alarm> {
        self.loops.stopped().filter(|alarm| !self.judge.opinions.lifts(alarm))
    }

    fn asking(&mut self, mut question: Question, now: Timestamp) -> Question {
        question.reported = self.judge.opinions.reported();
        self.record(Event::JudgeAsked(question.asked.clone()), now);
        question
    }
}
