//! Takes a run's events, and passes each to the part that judges it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::fingerprints::{Embedder, ThoughtFingerprint};
use super::memory::{DetectorInputs, LongTermState, RunMemory};
use super::text::hash;
use super::window::TurnAnswer;
use super::{Access, Alarm, Event, Level, Settings, Speaker, Step};
use crate::drift::Course;
use crate::judge::{Lookout, Questioner};
use crate::speakers::{MessageKind, Speakers, WrittenCall, without_notices};

/// The tool of a reply that is answered as a call, though no call can be made out in it.
const WHOLE_REPLY: &str = "reply";

/// Watches one run for loops, in constant memory. A clone carries on independently.
///
/// Feed it a transcript through [`observe`](Self::observe), or tool calls through
/// [`check`](Self::check) before each and [`record`](Self::record) after it.
#[derive(Clone, Default)]
pub struct Detector {
    context: DetectorInputs,
    course: Option<Box<Course>>,
    questioner: Option<Box<Questioner>>,
    memory: RunMemory,
    speakers: Speakers,
    steps: usize,
}

impl Detector {
    /// A detector for a new run. See [`Settings::validate`].
    pub fn new(settings: impl Into<Arc<Settings>>) -> Self {
        let context = DetectorInputs { settings: settings.into(), ..DetectorInputs::default() };
        Self { context, ..Self::default() }
    }

    /// Compares thoughts by their embeddings. [`Settings::embedding_similarity`] must suit the model.
    #[must_use]
    pub fn with_embedder(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.context.embedder = Some(embedder);
        self
    }

    /// Also watches for turns that have left the task.
    #[doc(hidden)]
    #[must_use]
    pub fn with_course(self, course: Course) -> Self {
        Self { course: Some(course.into()), ..self }
    }

    /// Also makes questions for a judge, from the transcript.
    #[doc(hidden)]
    #[must_use]
    pub fn with_lookout(self, lookout: Lookout) -> Self {
        Self { questioner: Some(Questioner::new(lookout).into()), ..self }
    }

    /// What makes those.
    #[doc(hidden)]
    pub fn questioner(&self) -> Option<&Questioner> {
        self.questioner.as_deref()
    }

    /// Says what a tool is known to do. That overrules any word in its name or its results.
    pub fn declare(&mut self, tool: &str, access: Access) {
        let tool = hash(tool.trim());
        if self.context.declared.get(&tool) != Some(&access) {
            Arc::make_mut(&mut self.context.declared).insert(tool, access);
        }
    }

    pub(crate) fn course(&mut self) -> Option<&mut Course> {
        self.course.as_deref_mut()
    }

    /// How many of the latest turns brought back nothing new.
    pub fn idle_turns(&self) -> usize {
        self.memory.standing.stall.turns
    }

    /// The position of the latest turn that was judged, if all it did was wait or ask how a wait is going.
    #[doc(hidden)]
    pub fn latest_poll(&self) -> Option<usize> {
        self.memory.latest_poll()
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// Takes the next event, which belongs to the message at `position`.
    ///
    /// A turn is judged at its last result, or at the next message if it has no call.
    pub fn observe(&mut self, position: usize, event: Event<'_>) -> Option<Alarm> {
        let drift = self.course().and_then(|course| course.observe(position, event));
        self.questioner.iter_mut().for_each(|it| it.observe(position, event));
        let Self { context, memory, speakers, .. } = self;
        let alarm = match event {
            Event::Clock(reading) => {
                context.clock = Some(reading);
                None
            }
            Event::Reply => memory.begin_turn(position, context),
            Event::Thought(text) => memory.think(position, text, context),
            Event::Call { id, tool, arguments } => {
                speakers.reply("", true);
                memory.call(position, id, tool, arguments, context);
                None
            }
            Event::Result { id, text, failed } => {
                speakers.result();
                memory.answer(position, id, text, failed, context)
            }
            Event::Input { speaker, text } => self.hear(position, speaker, text),
        };
        self.questioner.iter_mut().for_each(|it| it.ask(alarm.as_ref()));
        alarm.or(drift)
    }

    /// Takes a finished step as a turn of its own. Steps are numbered from 0.
    pub fn record(&mut self, step: &Step<'_>) -> Option<Alarm> {
        let position = self.steps;
        self.steps += 1;
        let began = self.context.clock.or(step.took.map(|_| Duration::ZERO));
        let ended = began.map(|began| began.saturating_add(step.took.unwrap_or_default()));
        let events = [
            began.map(Event::Clock),
            Some(Event::Reply),
            Some(Event::Thought(step.thought)),
            Some(Event::Call { id: "", tool: step.tool, arguments: step.arguments }),
            ended.map(Event::Clock),
            Some(Event::Result { id: "", text: step.result, failed: step.failed }),
        ];
        events.into_iter().flatten().filter_map(|event| self.observe(position, event)).last()
    }

    /// Asks whether a call may run, and returns the alarm that refuses it if not.
    ///
    /// Only a call that was already made since the run's latest progress is refused, so there is
    /// always a way out. A refusal counts as a looping turn: do not `record` it as well.
    pub fn check(&mut self, tool: &str, arguments: &str) -> Option<Alarm> {
        let refusal =
            self.memory.refuse(self.steps, tool, arguments, self.context.settings.as_ref())?;
        Some(Alarm { message: self.steps, ..refusal })
    }

    /// Whether [`check`](Self::check) could refuse any call.
    #[doc(hidden)]
    pub fn may_refuse(&self) -> bool {
        self.memory.may_refuse(self.settings())
    }

    /// The alarm that has stopped the run, until there is progress or a person speaks.
    pub fn stopped(&self) -> Option<&Alarm> {
        let alarm = self.memory.alarm();
        alarm.filter(|alarm| alarm.level == Level::Stop && !self.settings().observe_only)
    }

    /// Roughly how many bytes of memory it holds, for callers that keep many.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        self.memory.weight() + self.questioner().map_or(0, Questioner::bytes)
    }

    /// Forgets the run so far, as when a person speaks.
    pub fn reset(&mut self) {
        self.memory = RunMemory::default();
    }

    /// The alarm of the loop that the latest turn was part of, whether or not that turn raised it,
    /// and the position at which the turn ended.
    #[doc(hidden)]
    pub fn ongoing(&self) -> Option<(&Alarm, usize)> {
        self.memory.alarm().zip(self.memory.looped_at)
    }

    /// What it knows that showing it the latest turns again would not bring back.
    pub(crate) fn standing(&self) -> LongTermState {
        self.memory.standing.clone()
    }

    pub(crate) fn restore(&mut self, standing: LongTermState) {
        self.memory.standing = standing;
    }

    fn hear(&mut self, position: usize, claimed: Speaker, text: &str) -> Option<Alarm> {
        let reply = self.memory.reply_without_calls().map(str::to_owned);
        if let Some(reply) = &reply {
            self.speakers.reply(reply, false);
        }
        let kind = self.speakers.hear(claimed, text);
        self.questioner.iter_mut().for_each(|it| it.hear(position, kind, text));
        let answer = match kind {
            MessageKind::Person | MessageKind::Task => {
                if let Some(course) = self.course() {
                    course.hear(text);
                }
                self.reset();
                return None;
            }
            MessageKind::Tool => {
                let result = without_notices(text);
                let Some(reply) = reply else {
                    self.memory.add_late_result(result, self.context.settings.as_ref());
                    return None;
                };
                return self.answer_written_call(position, &reply, result);
            }
            MessageKind::Notice => {
                if let Some(course) = self.course().filter(|_| claimed != Speaker::Runtime) {
                    course.hear_notice(without_notices(text));
                }
                None
            }
            MessageKind::Agent => Some(TurnAnswer::Agent(ThoughtFingerprint::of(text, None))),
            MessageKind::Again => Some(TurnAnswer::Again),
            MessageKind::Labelled => Some(TurnAnswer::Labelled),
            MessageKind::Stock => Some(TurnAnswer::Stock),
        };
        self.memory.hear(position, answer, &self.context)
    }

    fn answer_written_call(&mut self, position: usize, reply: &str, result: &str) -> Option<Alarm> {
        let whole = WrittenCall { thought: "", tool: WHOLE_REPLY, arguments: reply };
        let WrittenCall { thought, tool, arguments } =
            WrittenCall::in_reply(reply).unwrap_or(whole);
        self.memory.shorten_thought(thought);
        let call = Event::Call { id: "", tool, arguments };
        let result = Event::Result { id: "", text: result, failed: false };
        [call, result].into_iter().filter_map(|event| self.observe(position, event)).last()
    }
}

impl fmt::Debug for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detector").field("settings", self.settings()).finish_non_exhaustive()
    }
}
