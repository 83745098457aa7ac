//! The one path from a log's run to the detector.

use std::time::Duration;

use leeway_core::loops::{Detector, Event};

use super::run::{LogCall, LogEntry, LogResult, LogRun, LogTurn};
use super::{Bill, SubagentStart};
use crate::Scanned;
use crate::message::estimate;

struct Replay {
    detector: Detector,
    scanned: Scanned,
    keeps_calls: bool,
    /// The estimated tokens of the messages so far, all of which the next turn pays for.
    context: u64,
    costs: Vec<Cost>,
    /// The latest time that the detector was told.
    clock: Duration,
}

/// What the turn at a position cost.
struct Cost {
    position: usize,
    estimated: u64,
    counted: u64,
}

/// Numbers the messages as a Chat transcript would: one for each input, reply and result.
pub(super) fn replay(
    run: &LogRun,
    format: &'static str,
    detector: Detector,
    keeps_calls: bool,
) -> Scanned {
    let start = SubagentStart::of(run, detector.settings()).map(Box::new);
    let mut replay = Replay {
        detector,
        scanned: Scanned::new(format),
        keeps_calls,
        context: 0,
        costs: Vec::new(),
        clock: Duration::ZERO,
    };
    for entry in &run.entries {
        match entry {
            &LogEntry::Input { line, speaker, ref text } => {
                replay.message(line, [Event::Input { speaker, text }])
            }
            LogEntry::Turn(turn) => replay.turn(turn),
        }
    }
    let Replay { mut scanned, costs, detector, .. } = replay;
    scanned.end(&detector);
    let total = run.totals.iter().map(|it| it.usage.total()).reduce(u64::saturating_add);
    let own = match run.is_counted_above {
        true => Some(vec![0; costs.len()]),
        false => own_tokens(&costs, total.or(run.total_tokens)),
    };
    if scanned.bills.is_empty() {
        scanned.bills.extend(run.totals.iter().filter(|it| it.usage.total() > 0).cloned());
    } else if let [only] = &run.totals[..] {
        scanned
            .bills
            .iter_mut()
            .filter(|it| it.model.is_empty())
            .for_each(|it| it.model.clone_from(&only.model));
    }
    scanned.folder.clone_from(&run.folder);
    scanned.is_quoted = run.is_quoted;
    scanned.tokens_estimated = own.is_none();
    for (turn, cost) in costs.iter().enumerate() {
        scanned.add_turn(cost.position, own.as_ref().map_or(cost.estimated, |own| own[turn]));
    }
    scanned.start = start;
    scanned.id = Some(run.id.clone()).filter(|id| !id.is_empty());
    scanned.line = scanned.lines.first().copied().unwrap_or(1);
    scanned
}

impl Replay {
    fn turn(&mut self, turn: &LogTurn) {
        let position = self.scanned.messages;
        let mut events = vec![Event::Reply];
        events.extend(turn.thoughts.iter().map(|text| Event::Thought(text)));
        // A call with no sound time of its own must not seem to have run since the last one.
        let answered = turn.outcomes.iter().find_map(|outcome| outcome.at);
        for LogCall { id, tool, arguments, at } in &turn.calls {
            events.extend(self.tick(*at).or_else(|| self.tick(answered)));
            events.push(Event::Call { id, tool, arguments });
            if self.keeps_calls {
                let at = Some(self.clock).filter(|it| !it.is_zero());
                self.scanned.keep_call(id, tool, arguments, position, at);
            }
        }
        self.message(turn.line, events);
        let began = self.clock;
        self.costs.push(Cost {
            position,
            estimated: self.context,
            counted: turn.usage.map_or(0, |it| it.total()),
        });
        if let Some(usage) = turn.usage.filter(|it| it.total() > 0) {
            let (id, model) = (turn.id.clone(), turn.model.clone());
            self.scanned.bills.push(Bill {
                id,
                model,
                usage,
                at: turn.at,
                message: Some(position),
            });
        }
        for &LogResult { line, ref id, ref text, failed, at, took } in &turn.outcomes {
            self.scanned.keep_result(id, text, failed);
            let ended = self.tick(at.max(took.map(|took| began.saturating_add(took))));
            self.message(line, ended.into_iter().chain([Event::Result { id, text, failed }]));
        }
        self.scanned.calls += turn.calls.len();
        self.scanned.results += turn.outcomes.len();
    }

    /// Moves the clock to `at`. A time that is missing, zero or in the past is no evidence.
    fn tick(&mut self, at: Option<Duration>) -> Option<Event<'static>> {
        self.clock = at.filter(|at| !at.is_zero() && *at >= self.clock)?;
        Some(Event::Clock(self.clock))
    }

    fn message<'a>(&mut self, line: usize, events: impl IntoIterator<Item = Event<'a>>) {
        let mut latest = None;
        for event in events {
            self.context += size(event);
            latest = self.detector.observe(self.scanned.messages, event).or(latest);
        }
        self.scanned.alarms.extend(latest);
        self.scanned.follow(&self.detector);
        self.scanned.lines.push(line);
        self.scanned.messages += 1;
    }
}

fn size(event: Event<'_>) -> u64 {
    match event {
        Event::Thought(text) | Event::Result { text, .. } | Event::Input { text, .. } => {
            estimate(text)
        }
        Event::Call { tool, arguments, .. } => estimate(tool) + estimate(arguments),
        _ => 0,
    }
}

/// Each turn's tokens by the log's own counts: the turn's, or else its share of the run's total.
fn own_tokens(costs: &[Cost], total: Option<u64>) -> Option<Vec<u64>> {
    if costs.iter().any(|cost| cost.counted > 0) {
        return Some(costs.iter().map(|cost| cost.counted).collect());
    }
    let mut tokens_left = total.filter(|&total| total > 0)?;
    let weight = |cost: &Cost| u128::from(cost.estimated.max(1));
    let mut weight_left: u128 = costs.iter().map(weight).sum();
    // Each share is taken from what is left, so that none is lost to rounding.
    let share = |cost| {
        let tokens = (u128::from(tokens_left) * weight(cost) / weight_left) as u64;
        tokens_left -= tokens;
        weight_left -= weight(cost);
        tokens
    };
    Some(costs.iter().map(share).collect())
}
