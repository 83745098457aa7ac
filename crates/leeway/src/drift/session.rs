//! Attaches to a runtime that only reports events, from any number of processes.

use std::time::Duration;

use leeway_core::drift::{Check, Coverage, NodeId, Observer, Tree, Verdict};
use leeway_core::effects::Call;
use leeway_core::json::Json;
use leeway_core::ledger::{Entry, Event, Outcome, RunId};
use leeway_core::loops::{self, Detector, Speaker, Step};
use leeway_core::speakers::Speakers;

use super::runtime_event::RuntimeEvent;
use crate::{Error, Run, Supervisor};

/// How long an event waits for those of other processes.
const TURN_WAIT: Duration = Duration::from_secs(30);
const NUDGE_AFTER: u64 = 8;
/// How many of the latest calls the observer is shown: twice the loop detector's window.
const RECALLED_CALLS: usize = 128;

/// A runtime's session, kept as a run. It holds the run only while it takes an event, and each
/// event is durable when its method returns.
#[derive(Clone, Debug)]
pub struct Session {
    supervisor: Supervisor,
    id: RunId,
    nudge_after: u64,
}

impl Supervisor {
    /// The session called `id`, which may have begun in another process.
    pub fn session(&self, id: &str) -> Result<Session, Error> {
        if !self.stores_goals() {
            let why =
                "a session has only the store to keep its goal in, and `privacy.goals` is \"none\"";
            return Err(Error::Invalid(why.into()));
        }
        Ok(Session { supervisor: self.clone(), id: id.parse()?, nudge_after: NUDGE_AFTER })
    }

    /// A run's goals and the checks against them, with its coverage.
    pub fn tree(&self, run: &RunId) -> Result<Tree, Error> {
        let mut tree = Tree::default();
        self.archive().replay(run, |_, entry| tree.apply(&entry.event))?;
        Ok(tree)
    }
}

impl Session {
    /// Sets after how many unchecked calls the agent is asked for its state: 8 unless set. 0 is never.
    #[must_use]
    pub fn nudge_after(self, calls: u64) -> Self {
        Self { nudge_after: calls, ..self }
    }

    /// Gives the session its goal, unless it has one.
    pub fn start(&self, goal: &str) -> Result<(), Error> {
        self.with_run(|run| ground(run, goal).map(drop))
    }

    /// Takes a person's words. The first are the goal. Later ones, such as "go on", leave it be, and
    /// do not count as a person's if they read as a runtime's own, such as a summary.
    pub fn prompt(&self, text: &str) -> Result<(), Error> {
        let speaker = Speakers::between_turns().who(Speaker::Unknown, text);
        self.with_run(|run| if ground(run, text)? { Ok(()) } else { hear(run, speaker) })
    }

    /// Moves the ground, on a person's word.
    pub fn set_goal(&self, goal: &str) -> Result<(), Error> {
        self.with_run(|run| run.harness().set_goal(goal))
    }

    /// Takes a finished tool call, and checks the state that can be inferred. Gives any [nudge](Self::nudge).
    pub fn tool(&self, call: &Call, outcome: Outcome) -> Result<Option<String>, Error> {
        self.with_run(|run| {
            run.report(call, outcome)?;
            let events = run.history()?;
            if let Some(observer) = self.observe(&events) {
                run.check(&observer.state())?;
            }
            Ok(self.nudge_for(&events))
        })
    }

    /// Judges what the agent says of itself.
    pub fn check(&self, check: &Check) -> Result<Verdict, Error> {
        self.with_run(|run| run.check(check))
    }

    /// Takes a runtime's own event, and gives what the agent is to be told, if anything.
    ///
    /// It reads `prompt`, with `source`; or `tool_name` or `name`, with `tool_input`, `arguments` or `input`, and
    /// `tool_response`, `output` or `error`. A call to `check_state` is a spelled check. Other
    /// events are passed over.
    pub fn feed(&self, event: &Json) -> Result<Option<String>, Error> {
        match RuntimeEvent::read(event)? {
            RuntimeEvent::Prompt(speaker, text) => self.with_run(|run| match speaker {
                Speaker::Person if ground(run, &text)? => Ok(None),
                _ => hear(run, speaker).map(|()| None),
            }),
            RuntimeEvent::Check(check) => {
                self.check(&check).map(|it| it.drifting.then_some(it.advice))
            }
            RuntimeEvent::Tool(call, outcome) => self.tool(&call, outcome),
            RuntimeEvent::Other => Ok(None),
        }
    }

    /// What the agent is to be told after its latest call: that it is looping or astray, or that
    /// it is time to spell its state.
    pub fn nudge(&self) -> Result<Option<String>, Error> {
        Ok(self.nudge_for(&self.events()?))
    }

    /// How much of the session was checked.
    pub fn coverage(&self) -> Result<Coverage, Error> {
        Ok(*tree(&self.events()?).coverage())
    }

    /// An observer that has seen the latest calls. There is none until there is a goal.
    pub fn observer(&self) -> Result<Option<Observer>, Error> {
        Ok(self.observe(&self.events()?))
    }

    fn observe(&self, events: &[Entry]) -> Option<Observer> {
        let settings = self.supervisor.drift().detector().settings().clone();
        let mut observer =
            Observer::with_settings(tree(events).ground(NodeId::ROOT).ok()??, settings)?;
        self.supervisor.declare_to(observer.detector());
        recall(events, |clock, step| {
            observer.detector().observe(0, clock);
            observer.record(step);
        });
        Some(observer)
    }

    fn nudge_for(&self, events: &[Entry]) -> Option<String> {
        let is_over =
            |it: &Entry| matches!(it.event, Event::StepTaken(_)) || it.event.sets_a_task();
        let alarm = events.rsplit(is_over).next()?.iter().find_map(|entry| match &entry.event {
            Event::AlarmRaised(alarm) => Some(alarm.advice.clone()),
            _ => None,
        });
        let alarm = alarm.or_else(|| self.ongoing_advice(events));
        let speaks = !self.supervisor.drift().detector().settings().observe_only;
        alarm.or_else(|| tree(events).coverage().reminder(self.nudge_after)).filter(|_| speaks)
    }

    /// An alarm that only goes on is not recorded again, so the latest calls are judged anew.
    fn ongoing_advice(&self, events: &[Entry]) -> Option<String> {
        let mut detector = Detector::new(self.supervisor.drift().detector().settings().clone());
        self.supervisor.declare_to(&mut detector);
        let mut alarm = None;
        recall(events, |clock, step| {
            detector.observe(0, clock);
            alarm = detector.record(step);
        });
        alarm.map(|alarm| alarm.advice)
    }

    fn events(&self) -> Result<Vec<Entry>, Error> {
        match self.supervisor.history(&self.id) {
            Err(Error::RunNotFound(_)) => Ok(Vec::new()),
            history => history,
        }
    }

    fn with_run<T>(&self, work: impl FnOnce(&Run) -> Result<T, Error>) -> Result<T, Error> {
        let run = self.supervisor.run(self.id.as_str()).join().wait_for_lease(TURN_WAIT).open()?;
        let result = work(&run)?;
        run.detach().map(|()| result)
    }
}

/// Sets the goal if there is none, and says whether it did.
fn ground(run: &Run, goal: &str) -> Result<bool, Error> {
    let harness = run.harness();
    let is_first = harness.ground()?.is_none();
    if is_first {
        harness.set_goal(goal)?;
    }
    Ok(is_first)
}

fn hear(run: &Run, speaker: Speaker) -> Result<(), Error> {
    match speaker {
        Speaker::Person => run.person_spoke(),
        Speaker::Task => run.new_task(),
        _ => Ok(()),
    }
}

fn tree(events: &[Entry]) -> Tree {
    let mut tree = Tree::default();
    events.iter().for_each(|entry| tree.apply(&entry.event));
    tree
}

/// Shows `see` the latest calls of the current task, oldest first, each with when it ended.
fn recall(events: &[Entry], mut see: impl FnMut(loops::Event<'_>, &Step<'_>)) {
    let current = events.rsplit(|entry| entry.event.sets_a_task()).next().unwrap_or_default();
    let steps = current.iter().rev().filter_map(|entry| match &entry.event {
        Event::StepTaken(step) => Some((entry.at, step)),
        _ => None,
    });
    for (at, step) in steps.take(RECALLED_CALLS).collect::<Vec<_>>().into_iter().rev() {
        let result = match &step.outcome {
            Outcome::Done(result) => result.as_prose(),
            other => other.error().unwrap_or_default().into(),
        };
        let mut seen = Step::new(&step.tool, step.arguments.json().text(), &result);
        seen.failed = step.outcome.error().is_some();
        see(loops::Event::Clock(Duration::from_millis(at.0)), &seen);
    }
}
