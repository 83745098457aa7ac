//! The fingerprint of a thought, and how alike two thoughts are.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::cues::Cue;
use crate::loops::Settings;
use crate::loops::text::{Cues, ends, hash, head, words};
use crate::loops::tuning::FEW_WORDS;

/// How much is read at each end of a long thought: what it saw, and what it will do.
const END_BYTES: usize = 256;

/// Turns a thought into a vector, so that thoughts are compared by meaning and not by TF-IDF.
///
/// A thought is embedded once at most, when it is first compared. For the detector to stay deterministic, equal texts must give
/// equal vectors.
pub trait Embedder: Send + Sync {
    /// The vector for `text`, or `None` if there is none to be had, in which case TF-IDF is used.
    fn embed(&self, text: &str) -> Option<Vec<f32>>;

    /// The vectors for all of `texts`, in order. A model that is far away may fetch them at once.
    fn embed_all(&self, texts: &[&str]) -> Option<Vec<Vec<f32>>> {
        texts.iter().map(|text| self.embed(text)).collect()
    }

    /// False if the vector is still to be fetched, so that its lack is not taken for a failure.
    #[doc(hidden)]
    fn is_at_hand(&self, _text: &str) -> bool {
        true
    }
}

/// An embedding that is made on demand.
#[derive(Clone)]
struct Embedding(Arc<dyn Embedder>, OnceLock<Option<Vec<f32>>>);

#[derive(Clone, Default)]
pub struct ThoughtFingerprint {
    /// Its two ends, or nothing if it has no word.
    ends: String,
    /// Made on demand, since the thoughts of a run that advances are never compared.
    terms: OnceLock<Vec<u32>>,
    embedding: Option<Embedding>,
}

/// What a thought makes of the results before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    #[default]
    Unstated,
    /// They are what it expected, or none of the agent's doing.
    Acceptance,
    /// The attempt got nowhere.
    Setback,
}

impl Reaction {
    fn of(sentence: Cues) -> Self {
        let is_amiss = sentence.has_any(&[Cue::Trouble, Cue::Failure]);
        if sentence.has(Cue::Excuse) {
            Self::Acceptance
        } else if sentence.has(Cue::TriesAgain) || (sentence.has(Cue::Unchanged) && is_amiss) {
            Self::Setback
        } else {
            Self::Unstated
        }
    }
}

/// What a thought's first and last two sentences say.
pub struct ThoughtCues {
    pub reaction: Reaction,
    /// Whether it announces one more check.
    pub checks_again: bool,
}

impl ThoughtCues {
    pub fn of(thought: &str) -> Self {
        const ENDINGS: [char; 3] = ['.', '!', '\n'];
        let mut opening = head(thought, END_BYTES).split(ENDINGS).filter(|s| s.len() > 3);
        let opening = [(); 2].map(|()| opening.next().map(|s| (s, Cues::of(s))));
        let react = |(_, cues): &(&str, Cues)| Reaction::of(*cues);
        // A short thought closes with the sentences that it opens with.
        let cues = |sentence: &str| {
            let known = opening.iter().flatten().find(|(read, _)| *read == sentence);
            known.map_or_else(|| Cues::of(sentence), |(_, cues)| *cues)
        };
        let end = &thought[thought.ceil_char_boundary(thought.len().saturating_sub(END_BYTES))..];
        let closing = end.rsplit(ENDINGS).filter(|s| s.len() > 8).take(2);
        Self {
            reaction: opening.iter().flatten().map(react).max().unwrap_or_default(),
            checks_again: closing
                .map(cues)
                .any(|cues| cues.has(Cue::Checking) && cues.has(Cue::OnceMore)),
        }
    }
}

/// In how many of a set of thoughts each word occurs.
pub struct DocumentFrequency {
    thoughts: f32,
    occurrences: BTreeMap<u32, f32>,
}

impl ThoughtFingerprint {
    pub fn of(text: &str, embedder: Option<&Arc<dyn Embedder>>) -> Self {
        let [start, _, end] = ends(text, END_BYTES);
        if words(start).chain(words(end)).next().is_none() {
            return Self::default();
        }
        let embedding = embedder.map(|embedder| Embedding(Arc::clone(embedder), OnceLock::new()));
        Self { ends: [start, end].join(" "), terms: OnceLock::new(), embedding }
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Whether it brings a number, or more than a few words, that none of `earlier` has.
    pub fn says_more_than<'a>(&self, earlier: impl Iterator<Item = &'a Self> + Clone) -> bool {
        let is_new = |term: &&u32| earlier.clone().all(|e| e.terms().binary_search(term).is_err());
        let new: Vec<_> = self.terms().iter().filter(is_new).collect();
        new.len() >= FEW_WORDS
            || 2 * new.len() > self.terms().len()
            || new.iter().any(|&term| term & 1 == 1)
    }

    /// The cosine of the two embeddings if both have one, else of the two TF-IDF vectors, if that
    /// is high enough for the thoughts to count as the same.
    pub fn sameness(
        &self,
        other: &Self,
        frequency: &DocumentFrequency,
        settings: &Settings,
    ) -> Option<f32> {
        match (self.vector(), other.vector()) {
            (Some(a), Some(b)) if a.len() == b.len() => {
                let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(x, y)| x * y).sum();
                let cosine = cosine(dot(a, b), dot(a, a), dot(b, b));
                (cosine > settings.embedding_similarity).then_some(cosine)
            }
            _ => {
                let a = self.weights(frequency);
                let b = other.weights(frequency);
                let dot = |a: &BTreeMap<u32, f32>, b: &BTreeMap<u32, f32>| {
                    a.iter().filter_map(|(term, x)| Some(x * b.get(term)?)).sum()
                };
                let cosine = cosine(dot(&a, &b), dot(&a, &a), dot(&b, &b));
                (cosine > settings.similarity).then_some(cosine)
            }
        }
    }

    fn vector(&self) -> Option<&[f32]> {
        let Embedding(embedder, vector) = self.embedding.as_ref()?;
        let text = self.ends.trim_end();
        if vector.get().is_none() && !embedder.is_at_hand(text) {
            return None;
        }
        vector.get_or_init(|| embedder.embed(text)).as_deref()
    }

    /// One hash per word, in order of hash. The lowest bit marks a word with a digit.
    fn terms(&self) -> &[u32] {
        self.terms.get_or_init(|| {
            let mut terms: Vec<u32> = words(&self.ends).map(term).collect();
            terms.sort_unstable();
            terms
        })
    }

    fn counts(&self) -> impl Iterator<Item = (u32, f32)> {
        self.terms().chunk_by(u32::eq).map(|run| (run[0], run.len() as f32))
    }

    fn weights(&self, frequency: &DocumentFrequency) -> BTreeMap<u32, f32> {
        self.counts().map(|(term, count)| (term, count * frequency.weight(term))).collect()
    }
}

impl DocumentFrequency {
    pub fn among<'a>(thoughts: impl Iterator<Item = &'a ThoughtFingerprint>) -> Self {
        let mut frequency = Self { thoughts: 0.0, occurrences: BTreeMap::new() };
        for thought in thoughts {
            frequency.thoughts += 1.0;
            for (term, _) in thought.counts() {
                *frequency.occurrences.entry(term).or_default() += 1.0;
            }
        }
        frequency
    }

    fn weight(&self, term: u32) -> f32 {
        let occurrences = self.occurrences.get(&term).copied().unwrap_or_default();
        ((1.0 + self.thoughts) / (1.0 + occurrences)).ln() + 1.0
    }
}

fn term(word: &str) -> u32 {
    let mut ascii = [0; 24];
    let lower = match ascii.get_mut(..word.len()) {
        Some(lower) if word.is_ascii() => {
            lower.copy_from_slice(word.as_bytes());
            lower.make_ascii_lowercase();
            hash(lower)
        }
        _ => hash(word.to_lowercase()),
    };
    (lower as u32) << 1 | u32::from(word.bytes().any(|b| b.is_ascii_digit()))
}

fn cosine(dot: f32, a_squared: f32, b_squared: f32) -> f32 {
    let cosine = dot / (a_squared * b_squared).sqrt();
    if cosine.is_finite() { cosine.min(1.0) } else { 0.0 }
}
