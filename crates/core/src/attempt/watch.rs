//! Shows an attempt's calls to the loop detector, with the time that each took.

use std::collections::VecDeque;
use std::time::Duration;

use crate::effects::{Call, Origin, Toolset};
use crate::json::Json;
use crate::ledger::{Outcome, Timestamp};
use crate::loops::{Access, Alarm, Detector, Event};

/// How many calls of one turn are judged together.
const TURN_CALLS: usize = 256;
/// How many turns' sizes are remembered. An earlier one is taken to have had one call.
const SIZED_TURNS: usize = 256;

/// An attempt's loop checks. Only [`start_turn`](Self::start_turn) and [`record`](Self::record) may
/// call an embedder.
#[derive(Clone, Debug)]
pub struct LoopWatch {
    /// Whether it is to judge no call.
    pub is_off: bool,
    pub(super) detector: Detector,
    /// How many turns the attempt has had. Alarms are placed by it.
    pub(super) turns: usize,
    /// How many calls have ended in each of the latest turns, the latest first.
    sizes: VecDeque<usize>,
    /// The calls of the model's latest reply that have yet to end.
    awaited: Vec<Call>,
    /// Those that have. The detector times a call from when it is shown, and a call may wait for a
    /// person before it begins. So a turn's calls are shown only once all their times are known.
    finished: Vec<Finished>,
}

/// A call that has ended.
#[derive(Clone, Debug)]
pub struct Finished {
    pub(super) call: Call,
    pub(super) outcome: Outcome,
    pub(super) began: Timestamp,
    pub(super) ended: Timestamp,
}

impl Finished {
    /// A call that did not run, or whose start is not known.
    pub(super) fn at(now: Timestamp, call: Call, outcome: Outcome) -> Self {
        Self { call, outcome, began: now, ended: now }
    }
}

impl LoopWatch {
    pub(super) fn new(detector: Detector) -> Self {
        Self {
            is_off: false,
            detector,
            turns: 0,
            sizes: VecDeque::new(),
            awaited: Vec::new(),
            finished: Vec::new(),
        }
    }

    /// Makes one turn of the calls in a model's reply, so that they count once.
    pub fn start_turn(&mut self, thought: &str, calls: &[Call]) -> Option<Alarm> {
        let earlier = self.show_calls();
        self.awaited = calls.iter().take(TURN_CALLS).cloned().collect();
        self.turns += 1;
        self.sizes.truncate(SIZED_TURNS - 1);
        self.sizes.push_front(0);
        let alarm = self.show([Event::Reply, Event::Thought(thought)]).or(earlier);
        alarm.map(|alarm| self.with_calls(alarm))
    }

    /// The alarm that refuses `call`, if it would only go on with a loop.
    pub(super) fn check(&mut self, call: &Call) -> Option<Alarm> {
        if call.origin == Origin::Program || self.is_off {
            return None;
        }
        let mut alarm = self.detector.check(&call.tool, call.arguments.json().text())?;
        alarm.message = self.turns;
        Some(alarm)
    }

    /// Takes a call that has ended.
    pub fn record(&mut self, finished: Finished) -> Option<Alarm> {
        let call = &finished.call;
        match (call.origin, &finished.outcome) {
            _ if self.is_off => return None,
            (Origin::Model, _) | (Origin::Retry, Outcome::Done(_)) => {}
            (Origin::Retry | Origin::Program, _) => return None,
        }
        let is_this = |it: &Call| it.tool == call.tool && it.arguments == call.arguments;
        let mut alarm = None;
        match self.awaited.iter().position(is_this) {
            Some(place) => drop(self.awaited.remove(place)),
            None => alarm = self.start_turn("", &[]),
        }
        self.finished.push(finished);
        self.sizes.iter_mut().take(1).for_each(|size| *size += 1);
        let alarm = if self.awaited.is_empty() { self.show_calls().or(alarm) } else { alarm };
        alarm.map(|alarm| self.with_calls(alarm))
    }

    /// A ledger has no turns, so an alarm says how many calls back its loop began, unless its
    /// positions do.
    fn with_calls(&self, alarm: Alarm) -> Alarm {
        let sizes = self.sizes.iter().take(self.turns.saturating_sub(alarm.began));
        let calls = self.turns.saturating_sub(alarm.began + sizes.len()) + sizes.sum::<usize>();
        Alarm { calls: (calls != alarm.positions()).then_some(calls), ..alarm }
    }

    /// How many of the latest turns brought back nothing new.
    pub fn idle_turns(&self) -> usize {
        self.detector.idle_turns()
    }

    pub(super) fn stopped(&self) -> Option<&Alarm> {
        self.detector.stopped()
    }

    pub(super) fn reset(&mut self) {
        self.detector.reset();
        self.awaited.clear();
        self.finished.clear();
    }

    /// Calls need not have ids, so they are paired with their results by order.
    fn show_calls(&mut self) -> Option<Alarm> {
        let finished = std::mem::take(&mut self.finished);
        let unanswered = std::mem::take(&mut self.awaited);
        let timed = finished.iter().flat_map(|it| [clock(it.began), announce(&it.call)]);
        let mut alarm = self.show(timed.chain(unanswered.iter().map(announce)));
        for Finished { outcome, ended, .. } in &finished {
            let text = match outcome {
                Outcome::Done(result) => Json::as_prose(result),
                _ => outcome.error().unwrap_or_default().into(),
            };
            let result = Event::Result { id: "", text: &text, failed: outcome.error().is_some() };
            alarm = self.show([clock(*ended), result]).or(alarm);
        }
        alarm
    }

    fn show<'a>(&mut self, events: impl IntoIterator<Item = Event<'a>>) -> Option<Alarm> {
        events.into_iter().filter_map(|event| self.detector.observe(self.turns - 1, event)).last()
    }
}

impl Toolset {
    /// Tells `detector` what each tool is known to do. An inferred write is only a precaution: it
    /// is what MCP assumes of any tool, and many a search is an HTTP POST.
    pub fn declare_to(&self, detector: &mut Detector) {
        for tool in self.iter() {
            if tool.is_read_only() {
                detector.declare(&tool.name, Access::Reads);
            } else if tool.effect.is_some() {
                detector.declare(&tool.name, Access::Writes);
            }
        }
    }
}

fn clock(at: Timestamp) -> Event<'static> {
    Event::Clock(Duration::from_millis(at.0))
}

fn announce(call: &Call) -> Event<'_> {
    Event::Call { id: "", tool: &call.tool, arguments: call.arguments.json().text() }
}
