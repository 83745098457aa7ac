//! Which alarms are about one loop, and which calls and tokens that loop took.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Turn;
use crate::ledger::{Event, Spending, Timestamp};
use crate::loops::{Alarm, Level};
use crate::raised::RaisedAlarms;

/// How many of the gateway's requests back the start of a loop is looked for.
const LONGEST_LOOP: usize = 1_024;

/// One loop, from its start to its last call.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The number of its first call.
    pub first_call: usize,
    /// That of its last, which is lower if it had none.
    pub last_call: usize,
    /// The level of its highest alarm.
    pub level: Level,
    /// Whether all its alarms were only observed.
    pub observed: bool,
    /// When it had its latest alarm.
    pub at: Timestamp,
    /// The evidence of that alarm.
    pub why: String,
    /// The tools that its alarms name, and those of its repeated calls.
    pub tools: BTreeSet<String>,
    began: usize,
}

/// The calls that have turned out to be in a loop.
pub(super) struct Marks {
    place: usize,
    pub first_call: usize,
    pub new_calls: RangeInclusive<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Loops {
    all: Vec<Loop>,
    /// Whether nothing new has come back since the latest went round.
    is_ongoing: bool,
    raised: RaisedAlarms,
    /// The numbers of the calls that the loop checks of an SDK, a hook or the MCP proxy have seen.
    checked_calls: Vec<usize>,
    /// For each of the gateway's requests: its messages, and how many calls came before it.
    requests: Vec<(usize, usize)>,
    turns: Vec<Turn>,
    /// By their places among `turns`.
    spending: Spending<Option<usize>>,
}

impl Loops {
    pub fn all(&self) -> &[Loop] {
        &self.all
    }

    pub fn ongoing(&self) -> Option<&Loop> {
        self.all.last().filter(|_| self.is_ongoing)
    }

    pub fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// Takes in any event but an alarm, after this many calls.
    pub fn apply(&mut self, at: Timestamp, event: &Event, calls: usize) {
        match event {
            Event::AlarmRaised(_) => return,
            Event::TurnRelayed(turn) => {
                self.requests.push((turn.messages, calls));
                self.spending.add(turn, turn.tokens.map(|_| self.turns.len()));
                let estimated = turn.estimated;
                let counted = |tokens| Turn { at, tokens, estimated, is_in_loop: false };
                self.turns.extend(turn.tokens.map(counted));
                self.is_ongoing = false;
            }
            Event::AttemptStarted { .. } => self.is_ongoing = false,
            _ => self.is_ongoing &= !event.sets_a_task(),
        }
        self.raised.apply(event);
    }

    pub fn note_call(&mut self, number: usize) {
        self.checked_calls.push(number);
    }

    /// Takes the result of the call `number`, and says whether that goes on with the latest loop.
    /// Only the gateway records the turns of a loop that raise no alarm.
    pub fn note_result(&mut self, number: usize, is_a_repeat: bool) -> bool {
        self.is_ongoing &= is_a_repeat;
        let latest = self.all.last_mut().filter(|it| self.is_ongoing && it.last_call + 1 == number);
        latest.map(|it| it.last_call = number).is_some()
    }

    pub fn note_alarm(&mut self, alarm: &Alarm, at: Timestamp, calls: usize) -> Option<Marks> {
        let goes_on = self.raised.has_a_loop_from(alarm.began);
        self.raised.admit(&mut alarm.clone());
        if !alarm.is_about_a_loop() {
            return None;
        }
        if !goes_on {
            let first_call = self.first_call(alarm, calls);
            self.all.push(Loop {
                first_call,
                last_call: first_call - 1,
                level: alarm.level,
                observed: true,
                at,
                why: String::new(),
                tools: BTreeSet::new(),
                began: alarm.began,
            });
        }
        let marks = self.go_on(alarm.began, calls)?;
        let known = &mut self.all[marks.place];
        known.level = known.level.max(alarm.level);
        known.observed &= alarm.observed;
        known.tools.extend(alarm.tool.clone());
        (known.at, known.why) = (at, alarm.why.clone());
        Some(marks)
    }

    /// The loop that `began` there has reached this many calls.
    pub fn go_on(&mut self, began: usize, calls: usize) -> Option<Marks> {
        for place in self.spending.charge(began).flatten() {
            self.turns[place].is_in_loop = true;
        }
        // A request is recorded before the alarm that it raised, which may be of a new loop.
        let is_raised = self.raised.has_a_loop_from(began);
        let place = self.all.iter().rposition(|it| is_raised && it.began == began)?;
        self.is_ongoing = true;
        let known = &mut self.all[place];
        let new_calls = known.last_call + 1..=calls;
        known.last_call = known.last_call.max(calls);
        Some(Marks { place, first_call: known.first_call, new_calls })
    }

    pub fn blame(&mut self, marks: &Marks, tool: &str) {
        if !tool.is_empty() {
            self.all[marks.place].tools.insert(tool.into());
        }
    }

    /// The gateway places an alarm by messages, and the other ways in by turns.
    fn first_call(&self, alarm: &Alarm, calls: usize) -> usize {
        if !self.requests.is_empty() {
            let latest = self.requests.iter().rev().take(LONGEST_LOOP);
            let within = latest.take_while(|(messages, _)| *messages > alarm.began);
            return within.last().map_or(calls, |(_, before)| *before) + 1;
        }
        let count = alarm.calls.unwrap_or_else(|| alarm.positions());
        let within = self.checked_calls.iter().rev().take(count);
        within.copied().last().unwrap_or(calls + 1)
    }
}
