//! One attempt at a run: its effects, its loop checks, its goals and the judge's part, fed from one
//! stream of events.
//!
//! They know nothing of each other. What passes between them is set here.

pub mod escalation;
mod questions;
mod recall;
mod snapshot;
mod watch;

use std::sync::Arc;

use self::recall::{Bookmark, Recall};
pub use self::snapshot::Snapshot;
pub use self::watch::{Finished, LoopWatch};
use crate::control::Heard;
use crate::drift::{NewGoal, NodeId, Tree};
use crate::effects::{
    Call, CallError, EffectGuard, Journal, Judgement, Opening, Proposal, Refusal, Task, Toolset,
    Work,
};
use crate::judge::SecondOpinion;
use crate::ledger::{Chain, Entry, Event, Outcome, RunId, Timestamp};
use crate::loops::{Alarm, Detector};
use crate::raised::RaisedAlarms;
use crate::reviews::Ask;

/// Reads a run's ledger, and judges the calls of the next attempt at it.
///
/// The loop checks may need an embedder, which is the user's code. So a call that has ended comes
/// back as a [`Finished`], for the caller to show to [`loops`](Self::loops) and [raise](Self::raise)
/// what that gives.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// Its effects and reviews.
    pub effects: EffectGuard,
    /// Its loop checks.
    pub loops: LoopWatch,
    goals: Tree,
    alarms: RaisedAlarms,
    heard: Vec<Heard>,
    judge: SecondOpinion,
    /// Whether the caller says when a person speaks, by the message's id.
    is_told_of_messages: bool,
    unstored: Vec<Entry>,
}

impl Attempt {
    /// Prepares an attempt. [Apply](Self::apply) the run's events so far, then [open](Self::open) it.
    pub fn new(run: RunId, tools: Arc<Toolset>, mut detector: Detector) -> Self {
        tools.declare_to(&mut detector);
        Self {
            effects: EffectGuard::new(run, tools),
            loops: LoopWatch::new(detector),
            goals: Tree::default(),
            alarms: RaisedAlarms::default(),
            heard: Vec::new(),
            judge: SecondOpinion::default(),
            is_told_of_messages: false,
            unstored: Vec::new(),
        }
    }

    /// The run so far, with the events that are not yet stored.
    pub fn journal(&self) -> &Journal {
        self.effects.journal()
    }

    /// The run's goals, and the checks against them in every attempt.
    pub fn goals(&mut self) -> &Tree {
        self.collect_events();
        &self.goals
    }

    /// People's orders that have reached the run in any attempt, oldest first.
    pub fn heard(&self) -> &[Heard] {
        &self.heard
    }

    /// Changes the tools in mid-attempt.
    pub fn retool(&mut self, tools: &Arc<Toolset>) {
        if self.effects.retool(tools) {
            tools.declare_to(&mut self.loops.detector);
        }
    }

    /// Reads a run from its snapshot and the `tail` of events after it, each with the chain before
    /// it. Returns a later snapshot, if one is due. The attempt must then be [joined](Self::join).
    ///
    /// The loop checks are shown the latest calls again, which may call an embedder.
    pub fn restore(&mut self, snapshot: Snapshot, tail: Vec<(Chain, Entry)>) -> Option<Snapshot> {
        let omitted = snapshot.omitted();
        self.effects.omit(
            omitted.effects.clone(),
            omitted.calls,
            omitted.alarms,
            omitted.rule_matches,
        );
        let mut recall = Recall::default();
        // The snapshot has what the judge's part made of the events that it keeps.
        let mut judge = std::mem::take(&mut self.judge);
        for entry in snapshot.kept() {
            self.apply(entry);
            recall.note(entry, self.journal());
        }
        self.alarms.clone_from(&omitted.raised);
        judge.restore(&omitted.judge);
        self.judge.clone_from(&judge);
        for (read, (_, entry)) in (1..).zip(&tail) {
            self.apply(entry);
            recall.note(entry, self.journal());
            if let Some(bookmark) = snapshot.bookmark_after(read) {
                recall.resume(bookmark.clone());
            }
        }
        if self.journal().can_be_joined() {
            recall.show(&mut self.loops);
        }
        snapshot.advance(tail, self.journal(), Bookmark::of(&self.loops), judge)
    }

    /// Fills in what a snapshot left out from `whole`, which has every event that was taken from this.
    pub fn complete(&mut self, mut whole: EffectGuard) {
        self.collect_events();
        self.unstored.iter().for_each(|entry| whole.apply(entry));
        self.effects.complete(whole);
    }

    /// Starts the attempt.
    pub fn open(&mut self, opening: Opening, now: Timestamp) {
        self.effects.open(opening, now);
        self.collect_events();
    }

    /// Carries on for an agent that lives in another process. A run that has a goal keeps it.
    pub fn join(&mut self, opening: Opening, now: Timestamp) {
        let journal = self.journal();
        if journal.can_be_joined() && opening.goal.is_some() && journal.summary().goal.is_none() {
            let goal = NewGoal { node: NodeId::ROOT, goal: opening.goal.clone() };
            self.record(Event::GoalSet(goal), now);
        }
        self.effects.join(opening, now);
        self.collect_events();
    }

    /// What the journal, and people's decisions, make of `call`. Check it for loops, put it to the
    /// rules, and then [carry it out](Self::carry_out).
    pub fn propose(&mut self, call: &Call, now: Timestamp) -> Result<Proposal, CallError> {
        self.effects.propose(call, now)
    }

    /// Refuses a proposal that would only go on with a loop.
    pub fn check_for_loops(&mut self, proposal: &mut Proposal, now: Timestamp) {
        // A person's word about this very call outranks the detector's.
        if proposal.needs_checks()
            && let Some(alarm) = self.loops.check(&proposal.call)
            && let Some(alarm) = self.unless_lifted(alarm)
        {
            proposal.refuse(Refusal::LoopBlocked(Box::new(self.raise(alarm, now))));
        }
    }

    /// Gives the verdict on a proposal, which waits unless people have met its `asks`. A call that
    /// only asks again for a result that the agent has is finished at once.
    pub fn carry_out(
        &mut self,
        proposal: Proposal,
        asks: &[Ask],
        now: Timestamp,
    ) -> (Judgement, Option<Finished>) {
        let repeat = proposal.repeat(self.effects.facts());
        let finished = repeat.map(|outcome| Finished::at(now, proposal.call.clone(), outcome));
        (self.effects.carry_out(proposal, asks, now), finished)
    }

    /// Records how `task` ended. A hook's end is nothing to the loop checks.
    pub fn finish(&mut self, task: Task, outcome: Outcome, now: Timestamp) -> Option<Finished> {
        let is_a_step = matches!(task.work, Work::Read | Work::Emulate | Work::Execute(_));
        let began = task.began.unwrap_or(now);
        let finished = is_a_step.then(|| Finished {
            call: task.call.clone(),
            outcome: outcome.clone(),
            began,
            ended: now,
        });
        self.effects.finish(task, outcome, now);
        finished
    }

    /// Records an alarm, unless it only goes on.
    pub fn raise(&mut self, mut alarm: Alarm, now: Timestamp) -> Alarm {
        self.alarms.admit(&mut alarm);
        alarm.observed = self.loops.detector.settings().observe_only;
        if !alarm.ongoing {
            self.record(Event::AlarmRaised(alarm.clone()), now);
        }
        alarm
    }

    /// Notes new words of a person in the transcript. They allow nothing again if the caller gives
    /// messages' ids, since a transcript cannot show that a message was delivered twice.
    pub fn person_overheard(&mut self, now: Timestamp) {
        if self.is_told_of_messages {
            self.loops.reset();
        } else {
            self.record(Event::PersonSpoke {}, now);
        }
    }

    /// Records an event that needs no verdict. One that sets a task starts the loop checks afresh.
    pub fn record(&mut self, event: Event, now: Timestamp) {
        self.is_told_of_messages |= matches!(event, Event::MessageReceived { .. });
        if event.sets_a_task() {
            self.loops.reset();
        }
        self.effects.record(event, now);
        self.collect_events();
    }

    /// Takes in an event that somebody else has stored.
    pub fn apply(&mut self, entry: &Entry) {
        self.collect_events();
        self.effects.apply(entry);
        self.judge.recall(&entry.event);
        self.follow(&entry.event);
    }

    /// Hands over the events that have yet to be stored, oldest first.
    pub fn take_events(&mut self) -> Vec<Entry> {
        self.collect_events();
        std::mem::take(&mut self.unstored)
    }

    fn collect_events(&mut self) {
        for entry in self.effects.take_events() {
            self.judge.apply(&entry.event);
            self.follow(&entry.event);
            self.unstored.push(entry);
        }
    }

    fn follow(&mut self, event: &Event) {
        self.alarms.apply(event);
        self.goals.apply(event);
        if let Event::OrderHeard(heard) = event {
            self.heard.push(heard.clone());
        }
        let Some(course) = self.loops.detector.course() else { return };
        match event {
            Event::AttemptStarted { .. } | Event::GoalSet(NewGoal { node: NodeId::ROOT, .. }) => {
                course.set_task(self.goals.ground(NodeId::ROOT).ok().flatten().unwrap_or_default());
            }
            // What was asked for is not known, so there is no telling what strays from it.
            Event::PersonSpoke {} | Event::TaskBegan {} => course.set_task(""),
            _ => {}
        }
    }
}
