//! All that a detector forgets when a new task begins, and the judging of each turn as it ends.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprints::{
    CallFingerprint, Embedder, Footers, ResultFingerprint, Seen, ThoughtCues, ThoughtFingerprint,
    Tone,
};
use super::gain::{Gain, StepJudge};
use super::ladder::Ladder;
use super::signs::{self, Evidence, Finding, Quote, SignInput};
use super::stall::Stall;
use super::text::{Line, lines};
use super::tuning::{MESSAGE_BYTES, PACED_SECS};
use super::turn::{Awaited, OpenTurn};
use super::waiting::{Timing, WaitEvidence};
use super::window::{StepFingerprint, TurnAnswer, Window};
use super::{Access, Alarm, Chant, Kind, Level, Settings};
use crate::speakers::is_attachment;

/// What a turn is judged by, besides the run.
#[derive(Clone, Default)]
pub(super) struct DetectorInputs {
    pub settings: Arc<Settings>,
    pub embedder: Option<Arc<dyn Embedder>>,
    /// By the hash of the tool's name.
    pub declared: Arc<BTreeMap<u64, Access>>,
    /// The host's latest reading, if it gives any.
    pub clock: Option<Duration>,
}

#[derive(Clone, Default)]
pub(super) struct RunMemory {
    window: Window,
    seen: Seen,
    footers: Footers,
    open: Option<OpenTurn>,
    /// When the latest turn ended.
    ended: Option<Duration>,
    /// The position at which that turn ended, if it showed a sign of a loop.
    pub looped_at: Option<usize>,
    pub standing: LongTermState,
}

/// What reaches further back than the window does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LongTermState {
    pub(super) stall: Stall,
    ladder: Ladder,
}

impl RunMemory {
    pub fn begin_turn(&mut self, position: usize, context: &DetectorInputs) -> Option<Alarm> {
        let alarm = self.end_turn(position, context);
        self.open = Some(OpenTurn::at(position));
        alarm
    }

    pub fn think(
        &mut self,
        position: usize,
        text: &str,
        context: &DetectorInputs,
    ) -> Option<Alarm> {
        let open = self.open.get_or_insert_with(|| OpenTurn::at(position));
        open.think(text);
        if open.chanted || !context.settings.watches(Kind::Chanting) {
            return None;
        }
        let why = Chant::find(text)?;
        open.chanted = true;
        let finding = Finding::new(Kind::Chanting, Evidence::Strong, position, why, Chant::ADVICE);
        self.standing.ladder.climb(finding, Level::Nudge, position, &context.settings)
    }

    pub fn call(
        &mut self,
        position: usize,
        id: &str,
        tool: &str,
        arguments: &str,
        context: &DetectorInputs,
    ) {
        let call = CallFingerprint::of(tool, arguments, &mut self.seen);
        let awaited =
            Awaited { call, quote: Quote::of_call(tool, arguments), started: context.clock };
        self.open.get_or_insert_with(|| OpenTurn::at(position)).call(id, awaited);
    }

    pub fn answer(
        &mut self,
        position: usize,
        id: &str,
        text: &str,
        failed: bool,
        context: &DetectorInputs,
    ) -> Option<Alarm> {
        let open = self.open.as_mut()?;
        let Awaited { mut call, mut quote, started } = open.answer(id)?;
        let mut result =
            ResultFingerprint::of(text, failed, &call, &mut self.seen, &mut self.footers);
        let access = context.declared.get(&call.tool).copied();
        let judge = StepJudge::of(&self.window, &mut call, &mut result, access);
        let gain = judge.gain();
        let writes = judge.writes();
        let stated = judge.took();
        let names_anew = judge.names_anew();
        let thresholds = context.settings.thresholds(&quote.tool);
        if !thresholds.exempt || gain.is_progress() {
            open.gain = open.gain.max(Some(gain));
        }
        if !thresholds.exempt {
            let measured = seconds(started, context.clock);
            let timing =
                Timing { took: measured.max(result.took), gap: seconds(self.ended, context.clock) };
            let wait = if writes {
                WaitEvidence::No
            } else {
                WaitEvidence::of(&call, &result, names_anew, timing)
            };
            open.took = open.took.max(measured).max(stated).max(call.purpose.pause);
            let failure = result.tone.cause.and_then(|_| Tone::failure_line(text));
            quote.add_result(failure.unwrap_or(text));
            open.keep(
                StepFingerprint { call, result, gain, writes, wait, copies: 1, thresholds },
                quote,
            );
        }
        if open.awaits() == 0 { self.end_turn(position, context) } else { None }
    }

    /// Takes more of what the latest turn's tools returned. Only a new picture is news: its
    /// heading may name it anew each time.
    pub fn add_late_result(&mut self, text: &str, settings: &Settings) {
        let pictures = lines(text).filter(|line| is_attachment(line));
        if pictures.filter(|line| self.seen.insert(Line::of(line).exact)).count() == 0 {
            return;
        }
        if let Some(open) = &mut self.open {
            open.gain = open.gain.max(Some(Gain::News));
        } else if self.standing.stall.turns > 0 {
            self.window.add_late_news();
            self.standing.stall = Stall::default();
            self.standing.ladder.descend(settings);
        }
    }

    /// Takes a message that is no person's and no tool's. It ends a turn that awaits no result.
    pub fn hear(
        &mut self,
        position: usize,
        answer: Option<TurnAnswer>,
        context: &DetectorInputs,
    ) -> Option<Alarm> {
        if matches!(answer, Some(TurnAnswer::Agent(_))) {
            self.open.get_or_insert_with(|| OpenTurn::at(position));
        }
        self.open.as_mut()?.turn.answer = answer;
        self.end_turn(position, context)
    }

    /// The text of the reply that is open, if it has no call.
    pub fn reply_without_calls(&self) -> Option<&str> {
        self.open.as_ref().filter(|open| open.called == 0).map(|open| open.thought.as_str())
    }

    /// Leaves the open reply with this as its thought, since the rest of its text was a call.
    pub fn shorten_thought(&mut self, thought: &str) {
        if let Some(open) = &mut self.open {
            open.thought = thought.into();
        }
    }

    fn is_halted(&self) -> bool {
        self.standing.ladder.standing().is_some_and(|alarm| alarm.level >= Level::Block)
    }

    pub fn may_refuse(&self, settings: &Settings) -> bool {
        (self.is_halted() || settings.doom_loop.is_some_and(|rule| rule.block))
            && !settings.observe_only
    }

    /// The alarm that refuses a call, if the call would only go on with a loop that is halted.
    pub fn refuse(
        &mut self,
        position: usize,
        tool: &str,
        arguments: &str,
        settings: &Settings,
    ) -> Option<Alarm> {
        if !self.may_refuse(settings) || settings.thresholds(tool).exempt {
            return None;
        }
        let is_halted = self.is_halted();
        let Self { window, standing: LongTermState { ladder, .. }, .. } = self;
        let doom_loop = settings.doom_loop.filter(|rule| rule.block);
        let call = CallFingerprint::of(tool, arguments, &mut Seen::default());
        let in_a_row: Vec<_> = signs::identical_turns(window, call.exact).collect();
        let finding = match (doom_loop, in_a_row.last()) {
            (Some(rule), Some(first)) if in_a_row.len() + 1 >= rule.calls => {
                let quote = Quote::of_call(tool, arguments);
                signs::doom_loop(&quote, in_a_row.len() + 1, first.position)
            }
            _ => {
                let is_the_call = |step: &StepFingerprint| {
                    step.call.exact == call.exact
                        || (step.call.is_recaptioned && step.call.uncaptioned == call.uncaptioned)
                };
                let fruitless = window.turns().take_while(|turn| !turn.gain.is_progress());
                fruitless.flat_map(|turn| &turn.steps).find(|step| is_the_call(step))?;
                Finding {
                    evidence: Evidence::Strong,
                    ..ladder.finding().filter(|_| is_halted)?.clone()
                }
            }
        };
        ladder.climb(finding, Level::Block, position, settings);
        ladder.standing().filter(|alarm| alarm.level >= Level::Block).cloned()
    }

    /// The alarm in force, if the run has made no progress since its latest looping turn.
    pub fn alarm(&self) -> Option<&Alarm> {
        self.standing.ladder.standing()
    }

    pub fn latest_poll(&self) -> Option<usize> {
        let turn = self.window.turns().next().filter(|turn| !turn.steps.is_empty())?;
        let polls = |step: &StepFingerprint| match step.wait {
            WaitEvidence::No => false,
            WaitEvidence::Said | WaitEvidence::Slow => !turn.gain.is_progress(),
            WaitEvidence::Paused => !step.writes,
        };
        turn.steps.iter().all(polls).then_some(turn.position)
    }

    pub fn weight(&self) -> usize {
        const STEP_BYTES: usize = 1_280;
        let steps: usize = self.window.turns().map(|turn| turn.steps.len().max(1)).sum();
        let open = self.open.as_ref().map_or(0, |it| it.awaits() + it.thought.len() / STEP_BYTES);
        (2 + steps + open) * STEP_BYTES + self.seen.weight()
    }

    fn end_turn(&mut self, position: usize, context: &DetectorInputs) -> Option<Alarm> {
        let OpenTurn { mut turn, thought, called, gain, took, quotes, chanted, .. } =
            self.open.take()?;
        let settings = context.settings.as_ref();
        let LongTermState { stall, ladder } = &mut self.standing;
        let timing = Timing { took, gap: seconds(self.ended, context.clock) };
        self.ended = context.clock;
        // Only exempt or unanswered calls, which say nothing either way.
        if called > 0 && gain.is_none() {
            return None;
        }
        turn.is_empty = called == 0
            && thought.trim().is_empty()
            && !matches!(turn.answer, Some(TurnAnswer::Agent(_)));
        turn.thought = ThoughtFingerprint::of(&thought, context.embedder.as_ref());
        ThoughtCues { reaction: turn.reaction, checks_again: turn.checks_again } =
            ThoughtCues::of(&thought);
        turn.gain = gain
            .unwrap_or_else(|| Gain::of_talk(&self.window, &turn, thought.len() > MESSAGE_BYTES));
        if turn.gain.is_progress() {
            *stall = Stall::default();
        } else {
            // With no clock, the model's own share of a poll has to be allowed for.
            let is_unclocked_poll = context.clock.is_none() && turn.wait() >= WaitEvidence::Slow;
            let least = if is_unclocked_poll { PACED_SECS } else { 0.0 };
            stall.add_turn(timing.gap.max(took).max(least));
        }
        self.window.push(turn);
        let window = &self.window;
        let stall = *stall;
        let turn = window.turns().next()?;
        let input =
            SignInput { window, turn, quotes: &quotes, thought: &thought, timing, stall, settings };
        let doom = signs::doom_loop_in(&input);
        let finding = signs::find(&input);
        self.looped_at = finding.is_some().then_some(position);
        if let Some((finding, Level::Block)) = doom {
            return ladder.climb(finding, Level::Block, position, settings);
        }
        if finding.is_none() && turn.gain.is_progress() && !chanted {
            ladder.descend(settings);
        }
        let alarm = finding.and_then(|it| ladder.climb(it, Level::Nudge, position, settings));
        alarm.or_else(|| doom.map(|(finding, level)| finding.into_alarm(level, position)))
    }
}

/// The seconds from one reading to another. A clock that is missing or goes back shows none.
fn seconds(from: Option<Duration>, to: Option<Duration>) -> f32 {
    from.zip(to).map_or(0.0, |(from, to)| to.saturating_sub(from).as_secs_f32())
}
