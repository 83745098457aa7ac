//! The text of a task: where a call has it, and whether another text is the same task.

use std::borrow::Cow;

use memchr::memmem;
use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

use crate::loops::{Settings, walk};

/// A longer task is the same only word for word.
const COMPARED_BYTES: usize = 8 << 10;
/// Words are compared by this many letters, which leaves off most endings.
const STEM_LETTERS: usize = 4;
/// The share of their words that two wordings of one task have in common.
const SHARED_WORDS: f32 = 0.6;
const SHORTEST_BYTES: usize = 8;
/// How much of a task's start is kept to search for, and how many places are tried.
const START_BYTES: usize = 48;
const PLACES_TRIED: usize = 8;
/// What joins the parts of a path, an address or an identifier.
const JOINERS: [char; 4] = ['/', '\\', '.', '_'];

/// The task in a call's arguments, which is their longest text. An exempt tool is given none.
pub fn task_in<'a>(tool: &str, arguments: &'a str, settings: &Settings) -> Cow<'a, str> {
    if settings.exempts(tool) {
        return "".into();
    }
    if !arguments.trim_start().starts_with(['{', '[']) {
        return arguments.into();
    }
    let mut longest = String::new();
    // Arguments that were cut short still have their texts up to there.
    let _ = walk(arguments, &mut |leaf| {
        if leaf.text.len() >= longest.len() && leaf.text.parse::<f64>().is_err() {
            leaf.text.clone_into(&mut longest);
        }
    });
    longest.into()
}

/// Stands for a task's exact text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brief {
    hash: u64,
    length: usize,
    start: [u8; START_BYTES],
}

impl Brief {
    /// `None` if the text is too short to be a task, as one word is.
    pub fn of(task: &str) -> Option<Self> {
        let task = task.trim();
        let is_phrase = task.contains(char::is_whitespace) || !task.is_ascii();
        let mut start = [0; START_BYTES];
        start.iter_mut().zip(task.bytes()).for_each(|(kept, byte)| *kept = byte);
        let brief = || Self { hash: xxh3_64(task.as_bytes()), length: task.len(), start };
        (task.len() >= SHORTEST_BYTES && is_phrase).then(brief)
    }

    /// Whether `prompt` sets this task: it is the text, or a template with the text set apart in
    /// it. A phrase in the middle of a sentence is not.
    pub fn is_set_by(&self, prompt: &str) -> bool {
        let start = &self.start[..self.length.min(START_BYTES)];
        memmem::find_iter(prompt.as_bytes(), start).take(PLACES_TRIED).any(|at| {
            let Some(text) = prompt.get(at..at + self.length) else { return false };
            let before = prompt[..at].trim_end_matches(' ').chars().next_back();
            let after = prompt[at + self.length..].trim_start_matches(' ').chars().next();
            before.is_none_or(|mark| "\n:：>".contains(mark))
                && after.is_none_or(|mark| "\r\n<".contains(mark))
                && xxh3_64(text.as_bytes()) == self.hash
        })
    }
}

/// A task's words, as sorted hashes.
#[derive(Debug, Default)]
pub(super) struct Task {
    stems: Vec<u64>,
    words: Vec<u64>,
    /// Numbers, paths and names. They say what a task is about, and no rewording changes them.
    particulars: Vec<u64>,
}

impl Task {
    pub fn of(text: &str) -> Self {
        let mut task = Self::default();
        if text.len() > COMPARED_BYTES {
            return task;
        }
        for sentence in text.split(['\n', ':', '!', '?']).flat_map(|part| part.split(". ")) {
            words(sentence).enumerate().for_each(|(place, word)| task.add(word, place));
        }
        for hashes in [&mut task.stems, &mut task.words, &mut task.particulars] {
            hashes.sort_unstable();
            hashes.dedup();
        }
        task
    }

    fn add(&mut self, word: &str, place: usize) {
        let lower = word.to_lowercase();
        let is_name = place > 0 && word.starts_with(char::is_uppercase) && word != "I";
        if is_name || word.contains(JOINERS) || word.contains(char::is_numeric) {
            self.particulars.push(xxh3_64(lower.as_bytes()));
        }
        let stem = lower.char_indices().nth(STEM_LETTERS).map_or(lower.len(), |(at, _)| at);
        self.stems.push(xxh3_64(&lower.as_bytes()[..stem]));
        self.words.push(xxh3_64(lower.as_bytes()));
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let names = |one: &Self, other: &Self| {
            one.particulars.iter().all(|word| other.words.binary_search(word).is_ok())
        };
        let shared = self.stems.iter().filter(|stem| other.stems.binary_search(stem).is_ok());
        let share =
            2.0 * shared.count() as f32 / (self.stems.len() + other.stems.len()).max(1) as f32;
        share >= SHARED_WORDS && names(self, other) && names(other, self)
    }

    pub fn weight(&self) -> usize {
        size_of::<u64>() * (self.stems.len() + self.words.len() + self.particulars.len())
    }
}

/// A path is one word. In a script that is written without spaces, each character is one.
fn words(sentence: &str) -> impl Iterator<Item = &str> {
    let runs = sentence.split(|c: char| !c.is_alphanumeric() && !JOINERS.contains(&c));
    runs.map(|run| run.trim_matches(JOINERS)).filter(|run| !run.is_empty()).flat_map(|run| {
        let (plain, other) = if run.is_ascii() { (Some(run), "") } else { (None, run) };
        plain.into_iter().chain(other.unicode_words())
    })
}
