//! Fits a trail into a question.
//!
//! Each text may take some bytes, by whose it is and how recent. All of those shrink together until the
//! record fits, and a step that is left with too few is omitted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Voice;
use super::trail::{Body, Entry, STEP_BYTES, Trail, WORDS_BYTES, clipped};

/// The most that is shown of a text, which leaves a margin to where it was cut when it was kept.
const WORDS_SHOWN: f32 = (WORDS_BYTES - 400) as f32;
const STEP_SHOWN: f32 = (STEP_BYTES - 400) as f32;
/// So many of the latest steps are shown in the most detail.
const LATEST_STEPS: usize = 4;
/// A text says nothing in fewer bytes.
const FEWEST_BYTES: usize = 56;
const SHRINKAGE: f32 = 0.92;

/// A line of the record, as an answer may quote it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Shown {
    pub number: usize,
    pub position: usize,
    pub source: String,
    pub is_the_agents: bool,
    /// The texts in it.
    pub text: String,
}

/// The bytes that each text of an entry would get, if there were room for all.
#[derive(Clone, Copy)]
enum Worth {
    /// No verdict can do without it, so it shrinks more slowly.
    Vital(f32),
    Ordinary(f32),
}

/// The members are in the order in which they are read.
#[derive(Default, Serialize)]
struct Line<'a> {
    n: usize,
    #[serde(flatten)]
    words: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    says: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    call: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    with: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    times: Option<usize>,
}

/// A record of `most_bytes` at most, and its lines. Each text passes through `hide` before it is cut.
pub(super) fn digest(
    trail: &Trail,
    most_bytes: usize,
    hide: &dyn Fn(&str) -> String,
) -> (String, Vec<Shown>) {
    let worths = worths(trail);
    let mut scale = 1.0;
    loop {
        let (record, shown) = render(&worths, scale, hide);
        if record.len() <= most_bytes {
            return (record, shown);
        }
        scale *= SHRINKAGE.min(most_bytes as f32 / record.len() as f32);
    }
}

fn render(
    worths: &[(&Entry, Worth)],
    scale: f32,
    hide: &dyn Fn(&str) -> String,
) -> (String, Vec<Shown>) {
    let last_answer = worths.iter().rfind(|(it, _)| it.words_of(Voice::Agent).is_some());
    let mut record = String::new();
    let mut shown = Vec::<Shown>::new();
    for &(entry, worth) in worths {
        let most = if entry.step().is_some() { STEP_SHOWN } else { WORDS_SHOWN };
        let bytes = match worth {
            Worth::Vital(bytes) => bytes * scale.sqrt(),
            Worth::Ordinary(bytes) => bytes * scale,
        };
        let bytes = bytes.min(most) as usize;
        if bytes < FEWEST_BYTES {
            continue;
        }
        let omitted = entry.number - 1 - shown.last().map_or(0, |it| it.number);
        if omitted > 0 {
            record += &format!("{{\"omitted\":{omitted}}}\n");
        }
        let mut line = Line::of(entry, bytes, &|text, bytes| clipped(&hide(text), bytes));
        let is_answered = last_answer.is_some_and(|(it, _)| it.number > entry.number);
        line.answered = entry.is_a_request().then_some(is_answered);
        record += &serde_json::to_string(&line).expect("its keys are strings");
        record.push('\n');
        shown.push(line.shown(entry));
    }
    (record, shown)
}

impl<'a> Line<'a> {
    fn of(entry: &'a Entry, bytes: usize, cut: &dyn Fn(&str, usize) -> String) -> Self {
        let line = Self { n: entry.number, ..Self::default() };
        let step = match &entry.body {
            Body::Words(by, text) => {
                return Self { words: [(by.to_string(), cut(text, bytes))].into(), ..line };
            }
            Body::Step(step) => step,
        };
        // A write is told by its arguments, and a read by its result.
        let for_result = if step.weight.changes() { bytes / 2 } else { bytes };
        let result = |has_failed| {
            let result = step.result.as_ref().filter(|(_, failed)| *failed == has_failed);
            result.map(|(text, _)| cut(text, for_result))
        };
        let argument = |(name, it): &(String, String)| (cut(name, name.len()), cut(it, bytes));
        Self {
            says: if bytes / 2 >= FEWEST_BYTES {
                cut(&step.thought, bytes / 2)
            } else {
                String::new()
            },
            call: &step.tool,
            with: step.arguments.iter().map(argument).collect(),
            result: result(false),
            error: result(true),
            times: (step.times > 1).then_some(step.times),
            ..line
        }
    }

    fn shown(self, entry: &Entry) -> Shown {
        let source = self.words.keys().next().map_or(self.call, String::as_str).to_owned();
        let arguments = self.with.into_iter().flat_map(|(name, value)| [name, value]);
        let texts = (self.words.into_values().chain([self.says, self.call.into()]))
            .chain(arguments)
            .chain(self.result)
            .chain(self.error);
        Shown {
            number: entry.number,
            position: entry.position,
            source,
            is_the_agents: entry.is_the_agents(),
            text: Vec::from_iter(texts).join("\n"),
        }
    }
}

fn worths(trail: &Trail) -> Vec<(&Entry, Worth)> {
    use Worth::{Ordinary, Vital};

    let first_request = trail.entries().find(|it| it.is_a_request()).map(|it| it.number);
    let (mut steps, mut requests, mut answers, mut summaries) = (0, 0, 0, 0);
    let is_among_latest = |count: &mut usize, latest: usize| {
        *count += 1;
        *count <= latest
    };
    let worth = |entry: &Entry| match &entry.body {
        Body::Words(Voice::Person | Voice::Task, _) => {
            let is_latest = is_among_latest(&mut requests, 2);
            Vital(if is_latest || Some(entry.number) == first_request { 10_000.0 } else { 3_000.0 })
        }
        Body::Words(Voice::Summary, _) if is_among_latest(&mut summaries, 1) => Vital(5_000.0),
        Body::Words(Voice::Agent, _) if is_among_latest(&mut answers, 1) => Vital(4_000.0),
        Body::Words(Voice::Rules, _) => Ordinary(8_000.0),
        Body::Words(..) if entry.is_seen => Ordinary(1_600.0),
        Body::Words(..) => Ordinary(3_200.0),
        Body::Step(_) if is_among_latest(&mut steps, LATEST_STEPS) => Vital(1_800.0),
        Body::Step(step) => Ordinary(match (entry.is_seen, step.weight.changes()) {
            (false, true) => 2_800.0,
            (false, false) => 1_000.0,
            (true, true) => 700.0,
            (true, false) => 300.0,
        }),
    };
    let worths = Vec::from_iter(trail.entries().rev().map(worth));
    trail.entries().zip(worths.into_iter().rev()).collect()
}
