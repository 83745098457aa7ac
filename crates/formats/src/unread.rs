//! Results whose calls cannot be read: references to unknown items, and calls with no name.
//!
//! Nothing shows that such calls are alike, so the detector is told that each made progress. Their
//! failures go to a second detector, which can only nudge.

use leeway_core::loops::{Alarm, Detector, Event, Kind, Level, Step, failure_line};
use leeway_core::speakers::attachment;
use xxhash_rust::xxh3::xxh3_64;

use crate::message::{Message, Output, Part, Role};

const TOOL: &str = "unknown tool";
/// The detector awaits no more of a turn's calls than this.
const KNOWN_CALLS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct UnreadCalls {
    /// Whether the latest turn may have a call that was not read.
    is_in_turn: bool,
    /// Hashes of the ids of its other calls.
    known: Vec<u64>,
    /// The failures since the latest result that was not one, and the position of the first.
    failures: Option<Box<(Detector, usize)>>,
}

impl UnreadCalls {
    pub fn weight(&self) -> usize {
        size_of_val(&self.known[..]) + self.failures.as_ref().map_or(0, |it| it.0.weight())
    }

    pub fn begin_turn(&mut self) {
        self.is_in_turn = false;
        self.known.clear();
    }

    /// Takes a message before `detector` does.
    pub fn before(
        &mut self,
        message: &Message<'_>,
        position: usize,
        detector: &mut Detector,
    ) -> Option<Alarm> {
        let mut alarm = None;
        for (index, part) in message.parts.iter().enumerate() {
            match part {
                Part::Nameless | Part::Reference(_) => self.is_in_turn = true,
                Part::Call { id, .. } if self.known.len() < KNOWN_CALLS => {
                    self.known.push(xxh3_64(id.as_bytes()));
                }
                Part::Result(output) if self.is_in_turn && !self.knows(output) => {
                    let unique = unique(position, index);
                    // A result that only repeats its call's words would be no news.
                    let news = attachment(unique.as_bytes());
                    let events = [
                        Event::Call { id: &unique, tool: TOOL, arguments: &unique },
                        Event::Result { id: &unique, text: &news, failed: false },
                    ];
                    let told = events.map(|event| detector.observe(position, event));
                    let nudge = self.judge(output, &unique, position, detector);
                    alarm = told.into_iter().flatten().last().or(nudge).or(alarm);
                }
                Part::Text(_) if message.role == Role::User => self.failures = None,
                _ => {}
            }
        }
        alarm
    }

    /// Takes a message after `detector` has. A reply that was not read is not an empty one.
    pub fn after(message: &Message<'_>, position: usize, detector: &mut Detector) {
        if message.parts.iter().any(|part| matches!(part, Part::Nameless | Part::Reference(_))) {
            detector.observe(position, Event::Thought(&unique(position, 0)));
        }
    }

    fn knows(&self, output: &Output<'_>) -> bool {
        self.known.contains(&xxh3_64(output.id.as_bytes()))
    }

    fn judge(
        &mut self,
        output: &Output<'_>,
        arguments: &str,
        position: usize,
        detector: &Detector,
    ) -> Option<Alarm> {
        if !output.failed && failure_line(&output.text).is_none() {
            self.failures = None;
            return None;
        }
        let (failures, began) = &mut **self.failures.get_or_insert_with(|| {
            let mut settings = detector.settings().clone();
            settings.first_level = Level::Nudge;
            settings.highest_level = Level::Nudge;
            Box::new((Detector::new(settings), position))
        });
        let mut step = Step::new(TOOL, arguments, &output.text);
        step.failed = output.failed;
        // Every other sign speaks of the calls.
        let mut alarm = failures.record(&step).filter(|alarm| alarm.kind == Kind::SameFailure)?;
        alarm.message = position;
        alarm.began = *began;
        alarm.tool = None;
        Some(alarm)
    }
}

/// Text that is new to the detector.
fn unique(position: usize, part: usize) -> String {
    attachment([position, part].map(usize::to_le_bytes).as_flattened())
}
