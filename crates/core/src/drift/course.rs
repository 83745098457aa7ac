//! Finds drift that the agent does not report, by comparing what an agent does with what it was asked.
//!
//! Healthy work often looks little like its task, so a turn is astray only if nothing ties it to
//! the task: not its meaning, not its words, and not a likeness to an earlier turn that was on it.
//! Nothing is astray while the task is only pointed to, and a build or a poll counts neither way.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

use super::likeness::{dot, terms, unit_vector};
use super::topicless::{is_routine, names_a_task};
use super::{Calibration, Instrument, Rules};
use crate::loops::{Alarm, Embedder, Event, Kind, Level, excerpt, head};

/// How much is read of each thing that a person says, and how many of those are kept.
const ASK_BYTES: usize = 700;
const ASKS: usize = 16;
/// How much is read of a turn's thought, and of its calls.
const PART_BYTES: usize = 300;
/// How many turns that were on the task are kept.
const LANDMARKS: usize = 64;
/// Tasks differ in how like them any turn can be, so the bar rises with the closest turn so far.
const SHARE_OF_CLOSEST: f32 = 0.6;
/// The cosine at which a turn carries on from a landmark.
const CONTINUES: f32 = 0.5;
/// How many of the task's words, of four letters or more, tie a turn to it.
const SHARED_WORDS: usize = 5;
/// A prompt with fewer long words may point to its task in a language that no list here knows. So
/// nothing strays from it until some turn has been like it.
const BRIEF_ASK: usize = 8;
const ADVICE: &str = "Your latest steps seem to have little to do with what you were asked. Read \
    the task again. If they serve it, carry on; if not, return to it.";

/// Watches a transcript for turns that have left its task. Give it to a
/// [`Detector`](crate::loops::Detector). Its alarms never go past a nudge.
#[derive(Clone)]
pub struct Course {
    embedder: Arc<dyn Embedder>,
    calibration: Calibration,
    task: AskedTask,
    turn: TurnText,
    has_begun: bool,
}

/// The start of the latest reply's thought and of its calls.
#[derive(Clone, Default)]
struct TurnText {
    position: usize,
    thought: String,
    calls: String,
    has_a_topic: bool,
}

#[derive(Clone, Default)]
struct AskedTask {
    /// What the person has said, newest first.
    asks: VecDeque<Ask>,
    landmarks: VecDeque<Vec<f32>>,
    closest: f32,
    anchor: Anchor,
    /// How many of the latest turns were astray, and where the first of them is.
    astray: usize,
    began: usize,
}

/// Whether the latest prompt is something to stray from.
#[derive(Clone, Copy, Default, PartialEq)]
enum Anchor {
    #[default]
    None,
    /// It will be, once a turn is like what was asked.
    Loose,
    Firm,
}

#[derive(Clone)]
struct Ask {
    text: String,
    words: BTreeSet<String>,
    /// Made when a turn needs it, so that reading a ledger embeds nothing.
    vector: OnceLock<Vec<f32>>,
}

impl Course {
    /// None unless the calibration asks for it, and there is an embedder.
    pub fn new(instrument: &Instrument) -> Option<Self> {
        let calibration = *instrument.calibration();
        let embedder = Arc::clone(instrument.embedder().filter(|_| calibration.unspelled)?);
        Some(Self {
            embedder,
            calibration,
            task: AskedTask::default(),
            turn: TurnText::default(),
            has_begun: false,
        })
    }

    /// Takes a new task, in place of all that was asked before. Nothing strays from a blank one.
    pub(crate) fn set_task(&mut self, task: &str) {
        self.task = AskedTask::default();
        self.hear(task);
    }

    /// Takes a person's words, which add to the task.
    pub(crate) fn hear(&mut self, text: &str) {
        let text = head(text.trim(), ASK_BYTES);
        self.task.astray = 0;
        if !text.is_empty() {
            let ask = Ask { text: text.into(), words: long_words(text), vector: OnceLock::new() };
            self.task.anchor = match names_a_task(text) {
                false => Anchor::None,
                true if ask.words.len() < BRIEF_ASK => Anchor::Loose,
                true => Anchor::Firm,
            };
            self.task.asks.truncate(ASKS - 1);
            self.task.asks.push_front(ask);
        }
    }

    /// Takes a notice in the user's role. One that opens a run is its task, wrapped by a program.
    ///
    /// The judge's `Lookout` has a wider rule, which takes a system prompt for the task as well.
    pub(crate) fn hear_notice(&mut self, text: &str) {
        if !self.has_begun && self.task.asks.is_empty() {
            self.hear(text);
        }
    }

    /// Takes the next event. A turn is judged at its first result.
    pub(crate) fn observe(&mut self, position: usize, event: Event<'_>) -> Option<Alarm> {
        match event {
            Event::Reply => {
                self.turn = TurnText { position, ..TurnText::default() };
                self.has_begun = true;
            }
            Event::Thought(text) => append(&mut self.turn.thought, text),
            Event::Call { tool, arguments, .. } => {
                self.turn.has_a_topic |= !is_routine(tool, arguments);
                append(&mut self.turn.calls, tool);
                append(&mut self.turn.calls, arguments);
            }
            Event::Result { .. } if !self.turn.calls.is_empty() => return self.judge(position),
            _ => {}
        }
        None
    }

    fn judge(&mut self, position: usize) -> Option<Alarm> {
        let turn = format!("{}{}", self.turn.thought, std::mem::take(&mut self.turn.calls));
        let task = &mut self.task;
        if task.anchor == Anchor::None || !self.turn.has_a_topic {
            return None;
        }
        if !task.is_left_by(&turn, &*self.embedder, self.calibration.unspelled_min as f32)? {
            task.astray = 0;
            return None;
        }
        if task.astray == 0 {
            task.began = self.turn.position;
        }
        task.astray += 1;
        // The agent may well be right, so each nudge waits twice as long as the last.
        let window = self.calibration.unspelled_window;
        (task.astray.is_multiple_of(window) && (task.astray / window).is_power_of_two()).then(|| {
            let why = format!(
                "{} turns in a row were unlike the task, and unlike the work on it so far: “{}”.",
                task.astray,
                excerpt(&turn)
            );
            let alarm = Alarm::new(position, Kind::Drift, Level::Nudge, why, ADVICE.into());
            Alarm { began: task.began, ..alarm }
        })
    }
}

impl AskedTask {
    /// None if that cannot be told, for want of a task or of an embedding.
    fn is_left_by(&mut self, turn: &str, embedder: &dyn Embedder, least: f32) -> Option<bool> {
        let asked: Vec<_> =
            self.asks.iter().map(|ask| ask.vector(embedder)).collect::<Option<_>>()?;
        let vector = asked.first().and_then(|_| unit_vector(embedder, turn))?;
        let likeness = asked.iter().filter_map(|ask| dot(ask, &vector)).reduce(f32::max)?;
        self.closest = self.closest.max(likeness);
        if likeness >= least.max(SHARE_OF_CLOSEST * self.closest) {
            self.anchor = Anchor::Firm;
            self.landmarks.truncate(LANDMARKS - 1);
            self.landmarks.push_front(vector);
            return Some(false);
        }
        let continues = self.landmarks.iter().any(|it| dot(it, &vector) >= Some(CONTINUES));
        let is_asked = |word: &&String| self.asks.iter().any(|ask| ask.words.contains(*word));
        let shares_words = long_words(turn).iter().filter(is_asked).count() >= SHARED_WORDS;
        Some(self.anchor == Anchor::Firm && !continues && !shares_words)
    }
}

impl Ask {
    fn vector(&self, embedder: &dyn Embedder) -> Option<&Vec<f32>> {
        let embed = || unit_vector(embedder, &self.text).map(|it| self.vector.get_or_init(|| it));
        self.vector.get().or_else(embed)
    }
}

fn long_words(text: &str) -> BTreeSet<String> {
    terms(text, Rules::Leeway).into_iter().filter(|word| word.chars().count() >= 4).collect()
}

fn append(part: &mut String, text: &str) {
    if !text.is_empty() && part.len() < PART_BYTES {
        *part += head(text, PART_BYTES - part.len());
        part.push(' ');
    }
}
