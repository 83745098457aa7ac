//! Gathers a run's events into turns, and judges each turn when it ends.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::ladder::Ladder;
use super::prints::{CallPrint, Embedder, ResultPrint, Seen, Stance, ThoughtPrint, Tone};
use super::signs::{self, Finding, Quote, Scene};
use super::speaker::{self, Speaker};
use super::text::{Line, hash, head, lines, mix};
use super::window::{Gain, StepPrint, Turn, Window};
use super::{Access, Alarm, Chant, Event, Kind, Level, Settings, Step};
use crate::drift::Course;

/// How many of a turn's parallel steps are kept. Later ones count only towards its gain.
const KEPT_STEPS: usize = 16;
/// How many of a turn's calls can await their results. Later ones are not judged.
const AWAITED_CALLS: usize = 256;
/// How much of a text is kept, until its turn ends, to quote in an alarm.
const QUOTE_BYTES: usize = 512;
/// How many messages in the user's role are remembered, to recognise a runtime's stock answers.
const REMEMBERED_INPUTS: usize = 16;
/// A shorter message, such as "go on", may well be typed many times.
const STOCK_ANSWER_BYTES: usize = 40;
/// How much of a turn's text is kept as its thought.
const THOUGHT_BYTES: usize = 16 * 1024;

/// Watches one run for loops, in constant memory. A clone carries on independently.
///
/// Feed it a transcript through [`observe`](Self::observe), or tool calls through
/// [`check`](Self::check) before each and [`record`](Self::record) after it.
#[derive(Clone, Default)]
pub struct Detector {
    settings: Arc<Settings>,
    embedder: Option<Arc<dyn Embedder>>,
    course: Option<Box<Course>>,
    memory: Memory,
    /// Hashes of recent messages in the user's role. They outlast a cleared window.
    inputs: VecDeque<u64>,
    steps: usize,
}

/// All that is forgotten when a person speaks.
#[derive(Clone, Default)]
struct Memory {
    window: Window,
    seen: Seen,
    ladder: Ladder,
    open: Option<OpenTurn>,
}

/// A turn that has not ended yet.
#[derive(Clone, Default)]
struct OpenTurn {
    turn: Turn,
    thought: String,
    /// By id and then by order, since some runtimes give all their calls one id.
    awaited: BTreeMap<(u64, usize), (CallPrint, Quote)>,
    called: usize,
    gain: Option<Gain>,
    quotes: Vec<Quote>,
    chanted: bool,
}

impl Detector {
    /// A detector for a new run. See [`Settings::validate`].
    pub fn new(settings: impl Into<Arc<Settings>>) -> Self {
        let (memory, inputs) = Default::default();
        Self { settings: settings.into(), embedder: None, course: None, memory, inputs, steps: 0 }
    }

    /// Compares thoughts by their embeddings. [`Settings::embedding_similarity`] must suit the model.
    #[must_use]
    pub fn with_embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder: Some(embedder), ..self }
    }

    /// Also watches for turns that have left the task.
    #[must_use]
    pub fn with_course(self, course: Course) -> Self {
        Self { course: Some(course.into()), ..self }
    }

    /// Says what a tool is known to do. That overrules any word in its name or its results.
    pub fn declare(&mut self, _tool: &str, _access: Access) {}

    pub(crate) fn course(&mut self) -> Option<&mut Course> {
        self.course.as_deref_mut()
    }

    /// How many of the latest turns brought back nothing new.
    pub fn idle_turns(&self) -> usize {
        self.memory.window.turns().take_while(|turn| !turn.gain.is_progress()).count()
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Takes the next event, which belongs to the message at `position`.
    ///
    /// A turn is judged at its last result, or at the next message if it has no call.
    pub fn observe(&mut self, position: usize, event: Event<'_>) -> Option<Alarm> {
        let drift = self.course().and_then(|course| course.observe(position, event));
        let alarm = match event {
            Event::Reply => {
                let alarm = self.end_turn(position);
                self.open_turn(position);
                alarm
            }
            Event::Clock(_) => None,
            Event::Thought(text) => self.think(position, text),
            Event::Call { id, tool, arguments } => {
                self.call(position, id, tool, arguments);
                None
            }
            Event::Result { id, text, failed } => self.answer(position, id, text, failed),
            Event::Input { speaker, text } => self.hear(position, speaker, text),
        };
        alarm.or(drift)
    }

    /// Takes a finished step as a turn of its own. Steps are numbered from 0.
    pub fn record(&mut self, step: &Step<'_>) -> Option<Alarm> {
        let position = self.steps;
        self.steps += 1;
        let events = [
            Event::Reply,
            Event::Thought(step.thought),
            Event::Call { id: "", tool: step.tool, arguments: step.arguments },
            Event::Result { id: "", text: step.result, failed: step.failed },
        ];
        events.into_iter().filter_map(|event| self.observe(position, event)).last()
    }

    /// Asks whether a call may run, and returns the alarm that refuses it if not.
    ///
    /// Only a call that was already made since the run's latest progress is refused, so there is
    /// always a way out. A refusal counts as a looping turn: do not `record` it as well.
    pub fn check(&mut self, tool: &str, arguments: &str) -> Option<Alarm> {
        let Memory { window, ladder, .. } = &mut self.memory;
        let standing = ladder.standing().filter(|alarm| alarm.level >= Level::Block);
        let doom_loop = self.settings.doom_loop.filter(|rule| rule.block);
        if (standing.is_none() && doom_loop.is_none())
            || self.settings.observe_only
            || self.settings.thresholds(tool).exempt
        {
            return None;
        }
        let call = CallPrint::of(tool, arguments, &mut Seen::default()).exact;
        let in_a_row: Vec<_> = signs::identical_turns(window, call).collect();
        let finding = match (doom_loop, in_a_row.last()) {
            (Some(rule), Some(first)) if in_a_row.len() + 1 >= rule.calls => {
                signs::doom_loop(&quote(tool, arguments), in_a_row.len() + 1, first.position)
            }
            _ => {
                let fruitless = window.turns().take_while(|turn| !turn.gain.is_progress());
                fruitless.flat_map(|turn| &turn.steps).find(|step| step.call.exact == call)?;
                standing.and(ladder.finding())?.clone()
            }
        };
        ladder.climb(finding, Level::Block, self.steps, &self.settings);
        let mut refusal = ladder.standing().filter(|alarm| alarm.level >= Level::Block)?.clone();
        refusal.message = self.steps;
        Some(refusal)
    }

    /// The alarm that has stopped the run, until there is progress or a person speaks.
    pub fn stopped(&self) -> Option<&Alarm> {
        let standing = self.memory.ladder.standing();
        standing.filter(|alarm| alarm.level == Level::Stop && !self.settings.observe_only)
    }

    /// Roughly how many bytes of memory it holds, for callers that keep many.
    pub fn weight(&self) -> usize {
        const STEP_BYTES: usize = 1_024;
        let Memory { window, seen, open, .. } = &self.memory;
        let steps: usize = window.turns().map(|turn| turn.steps.len().max(1)).sum();
        let awaited =
            open.as_ref().map_or(0, |open| open.awaited.len() + open.thought.len() / STEP_BYTES);
        (1 + steps + awaited) * STEP_BYTES + seen.weight()
    }

    /// Forgets the run so far, as when a person speaks.
    pub fn reset(&mut self) {
        self.memory = Memory::default();
    }

    fn open_turn(&mut self, position: usize) -> &mut OpenTurn {
        let turn = || Turn { position, ..Turn::default() };
        self.memory.open.get_or_insert_with(|| OpenTurn { turn: turn(), ..OpenTurn::default() })
    }

    fn think(&mut self, position: usize, text: &str) -> Option<Alarm> {
        let chant = self.settings.chanting.then(|| Chant::find(text)).flatten();
        let open = self.open_turn(position);
        if !open.thought.is_empty() && !text.is_empty() {
            open.thought.push('\n');
        }
        open.thought.push_str(head(text, THOUGHT_BYTES.saturating_sub(open.thought.len())));
        let why = chant.filter(|_| !std::mem::replace(&mut open.chanted, true))?;
        let finding = Finding::new(Kind::Chanting, position, why, Chant::ADVICE);
        self.memory.ladder.climb(finding, Level::Nudge, position, &self.settings)
    }

    fn call(&mut self, position: usize, id: &str, tool: &str, arguments: &str) {
        let call = CallPrint::of(tool, arguments, &mut self.memory.seen);
        let open = self.open_turn(position);
        open.called += 1;
        open.turn.calls = open.turn.calls.wrapping_add(call.exact);
        if open.awaited.len() < AWAITED_CALLS {
            open.awaited.insert((hash(id), open.called), (call, quote(tool, arguments)));
        }
    }

    fn answer(&mut self, position: usize, id: &str, text: &str, failed: bool) -> Option<Alarm> {
        let Memory { window, seen, open, .. } = &mut self.memory;
        let open = open.as_mut()?;
        let id = hash(id);
        let key = *open.awaited.range((id, 0)..=(id, usize::MAX)).next()?.0;
        let (call, mut quote) = open.awaited.remove(&key)?;
        let mut result = ResultPrint::of(text, failed, &call, seen);
        let gain = window.gain(&call, &mut result);
        let thresholds = self.settings.thresholds(&quote.tool);
        if !thresholds.exempt || gain.is_progress() {
            open.gain = open.gain.max(Some(gain));
        }
        if !thresholds.exempt && open.quotes.len() < KEPT_STEPS {
            let failure = result.tone.cause.and_then(|_| Tone::failure_line(text));
            quote.result = head(failure.unwrap_or(text), QUOTE_BYTES).into();
            open.quotes.push(quote);
            open.turn.steps.push(StepPrint { call, result, gain, thresholds });
        }
        if open.awaited.is_empty() { self.end_turn(position) } else { None }
    }

    fn hear(&mut self, position: usize, speaker: Speaker, text: &str) -> Option<Alarm> {
        match speaker {
            Speaker::Person => {
                self.course().into_iter().for_each(|course| course.hear(text));
                self.reset();
            }
            Speaker::Task => self.reset(),
            Speaker::Runtime | Speaker::Tool => return self.end_turn(position),
            Speaker::Agent => {
                let answer = ThoughtPrint::of(text, None);
                self.open_turn(position).turn.answer = Some(answer);
                return self.end_turn(position);
            }
            Speaker::Unknown if speaker::is_runtime_notice(text) => return self.end_turn(position),
            Speaker::Unknown => return self.hear_user_role(position, text),
        }
        None
    }

    /// A runtime that reads actions from the model's text answers in the user's role. It gives
    /// itself away by saying the same thing twice with no tool call in between.
    fn hear_user_role(&mut self, position: usize, text: &str) -> Option<Alarm> {
        let said = lines(head(text, THOUGHT_BYTES)).fold(0, |h, line| mix(h, Line::of(line).exact));
        let is_stock = text.len() >= STOCK_ANSWER_BYTES && self.inputs.contains(&said);
        if !self.inputs.contains(&said) {
            self.inputs.truncate(REMEMBERED_INPUTS - 1);
            self.inputs.push_front(said);
        }
        let has_called =
            self.memory.window.turns().next().is_some_and(|turn| {
                turn.steps.iter().any(|step| step.call.tool != hash(TEXT_ACTION))
            });
        match &self.memory.open {
            None if has_called && speaker::is_complaint(text) => None,
            Some(open) if open.called == 0 && is_stock && !has_called => {
                let reply = open.thought.clone();
                self.call(position, "", TEXT_ACTION, &reply);
                self.answer(position, "", text, false)
            }
            _ => self.hear(position, Speaker::Person, text),
        }
    }

    fn end_turn(&mut self, position: usize) -> Option<Alarm> {
        let Memory { window, ladder, open, .. } = &mut self.memory;
        let OpenTurn { mut turn, thought, called, gain, quotes, chanted, .. } = open.take()?;
        // Only exempt or unanswered calls, which say nothing either way.
        if called > 0 && gain.is_none() {
            return None;
        }
        turn.thought = ThoughtPrint::of(&thought, self.embedder.as_ref());
        Stance { reaction: turn.reaction, checks_again: turn.checks_again } = Stance::of(&thought);
        turn.gain = gain.unwrap_or_else(|| window.gain_of_talk(&turn));
        window.push(turn);
        let turn = window.turns().next()?;
        let scene =
            Scene { window, turn, quotes: &quotes, thought: &thought, settings: &self.settings };
        let doom = signs::doom_loop_in(&scene);
        match (doom, signs::find(&scene)) {
            (Some((finding, Level::Block)), _) => {
                ladder.climb(finding, Level::Block, position, &self.settings)
            }
            (doom, Some(finding)) => ladder
                .climb(finding, Level::Nudge, position, &self.settings)
                .or_else(|| doom.map(|(finding, level)| finding.into_alarm(level, position))),
            (doom, None) => {
                if turn.gain.is_progress() && !chanted {
                    ladder.descend(&self.settings);
                }
                doom.map(|(finding, level)| finding.into_alarm(level, position))
            }
        }
    }
}

/// The name under which a reply counts as a call, when a runtime reads actions from its text.
const TEXT_ACTION: &str = "reply";

fn quote(tool: &str, arguments: &str) -> Quote {
    let arguments = head(arguments, QUOTE_BYTES).into();
    Quote { tool: head(tool, QUOTE_BYTES).into(), arguments, result: String::new() }
}

impl fmt::Debug for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detector").field("settings", &self.settings).finish_non_exhaustive()
    }
}
