//! How alike two goals are: by their words, by their embeddings, or by the user's own measure.

mod meaning;
mod published;
mod reversal;
mod words;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub(super) use self::meaning::{dot, unit_vector};
use super::check::trimmed;
use super::{Calibration, InvalidCalibration, Rules};
use crate::loops::{Embedder, excerpt};

/// How far a cosine may lie outside -1 to 1 through rounding.
const ROUNDING: f64 = 1e-3;
/// A model under which gibberish comes this near to passing for a goal cannot read that goal.
const GIBBERISH_SHARE: f64 = 0.8;
const NO_EMBEDDINGS: &str = "there were no embeddings to be had";

/// One's own measure of how alike a goal is to the ground, from 0 to 1. A negative cosine counts
/// as 0. If it fails, panics or gives any other number, word overlap is used and the verdict says so.
pub type Similarity = dyn Fn(&str, &str) -> Result<f64, String> + Send + Sync;

/// A calibration, with the means to compare goals. Clones share them.
#[derive(Clone, Default)]
pub struct Instrument {
    calibration: Calibration,
    embedder: Option<Arc<dyn Embedder>>,
    axes: Arc<meaning::Axes>,
    similarity: Option<Arc<Similarity>>,
}

/// What compared two goals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Measure {
    /// The share of words that they have in common.
    Words,
    /// The cosine of their embeddings.
    Embeddings,
    /// A [`Similarity`].
    Own,
}

/// How alike a goal is to the ground.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Likeness {
    /// From 0 to 1.
    pub score: f64,
    /// What gave the score.
    pub measure: Measure,
    /// Whether the goal undoes the ground, however alike they are.
    pub reversed: bool,
    /// Why word overlap was used in place of the measure that was asked for.
    pub fallback: Option<String>,
    /// Whether neither has a word. The published rules call that drift, and give it no Φ.
    pub(super) is_blank: bool,
}

impl Instrument {
    /// One that compares goals by their words.
    pub fn new(calibration: Calibration) -> Result<Self, InvalidCalibration> {
        Self::default().with_calibration(calibration)
    }

    /// The same means, with other numbers.
    pub fn with_calibration(self, calibration: Calibration) -> Result<Self, InvalidCalibration> {
        calibration.validate().map(|()| Self { calibration, ..self })
    }

    /// Compares goals by their embeddings, except under the published rules.
    #[must_use]
    pub fn with_embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder: Some(embedder), axes: Arc::default(), ..self }
    }

    /// Compares goals by one's own measure, which is given the goal and then the ground.
    #[must_use]
    pub fn with_similarity(
        self,
        similarity: impl Fn(&str, &str) -> Result<f64, String> + Send + Sync + 'static,
    ) -> Self {
        Self { similarity: Some(Arc::new(similarity)), ..self }
    }

    /// Its numbers.
    pub fn calibration(&self) -> &Calibration {
        &self.calibration
    }

    /// Its embedder, if it has one.
    pub fn embedder(&self) -> Option<&Arc<dyn Embedder>> {
        self.embedder.as_ref()
    }

    /// Compares `goal` with `ground`. This may call an embedder or a similarity, so hold no lock.
    pub fn compare(&self, goal: &str, ground: &str) -> Likeness {
        self.compare_under(&self.calibration, goal, ground)
    }

    pub(super) fn compare_under(
        &self,
        calibration: &Calibration,
        goal: &str,
        ground: &str,
    ) -> Likeness {
        let goal = trimmed(goal);
        let ground = trimmed(ground);
        let rules = calibration.rules;
        let asked = match (&self.similarity, &self.embedder) {
            _ if goal.is_empty() => return by_words(goal, ground, rules),
            (Some(similarity), _) => own(&**similarity, goal, ground),
            (None, Some(embedder)) if rules == Rules::Leeway && goal != ground => {
                self.by_meaning(&**embedder, goal, ground, calibration).map_err(String::from)
            }
            _ => return by_words(goal, ground, rules),
        };
        asked
            .unwrap_or_else(|why| Likeness { fallback: Some(why), ..by_words(goal, ground, rules) })
    }

    fn by_meaning(
        &self,
        embedder: &dyn Embedder,
        goal: &str,
        ground: &str,
        calibration: &Calibration,
    ) -> Result<Likeness, &'static str> {
        let vector = |text: &str| unit_vector(embedder, text).ok_or(NO_EMBEDDINGS);
        let cosine = |a: &[f32], b: &[f32]| dot(a, b).map(f64::from).ok_or(NO_EMBEDDINGS);
        let said = vector(goal)?;
        let set = vector(ground)?;
        if let Some(gibberish) = meaning::gibberish(ground)
            && cosine(&vector(&gibberish)?, &set)? > GIBBERISH_SHARE * calibration.embedding_min
        {
            return Err("the embedding model cannot read the goal's language");
        }
        let score = cosine(&said, &set)?.clamp(0.0, 1.0);
        let reversal = || self.axes.reversal(embedder, &said, &set).ok_or(NO_EMBEDDINGS);
        let reversed = score >= calibration.embedding_min
            && (reversal::undoes(goal, ground)
                || f64::from(reversal()?) > calibration.reversal_max);
        Ok(Likeness { score, measure: Measure::Embeddings, reversed, ..Likeness::SAME })
    }
}

impl Likeness {
    /// That of a goal to itself, for a check that has no ground yet.
    pub const SAME: Self = Self {
        score: 1.0,
        measure: Measure::Words,
        reversed: false,
        fallback: None,
        is_blank: false,
    };

    /// Why the goal is another goal, if it is.
    pub(super) fn departure(&self, calibration: &Calibration) -> Option<String> {
        let (what, setting, least) = match self.measure {
            Measure::Words => ("overlap", "goal_min", calibration.goal_min),
            Measure::Own => ("similarity", "goal_min", calibration.goal_min),
            Measure::Embeddings => ("cosine", "embedding_min", calibration.embedding_min),
        };
        let score = format!("{what} with the goal that was set is {:.2}", self.score);
        if self.score < least {
            Some(format!("{score}, below {setting} {least:.2}"))
        } else {
            self.reversed.then(|| format!("{score}, but this one undoes it"))
        }
    }

    /// What to add to a verdict's evidence.
    pub(super) fn caveat(&self) -> String {
        let caveat =
            self.fallback.as_ref().map(|why| format!("; word overlap was used, since {why}"));
        caveat.unwrap_or_default()
    }

    /// The goal's term of Φ, before it is weighted.
    pub(super) fn displacement(&self) -> f64 {
        if self.reversed { 1.0 } else { 1.0 - self.score }
    }
}

fn own(similarity: &Similarity, goal: &str, ground: &str) -> Result<Likeness, String> {
    match catch_unwind(AssertUnwindSafe(|| similarity(goal, ground))) {
        Ok(Ok(score)) if score.abs() <= 1.0 + ROUNDING => {
            Ok(Likeness { score: score.clamp(0.0, 1.0), measure: Measure::Own, ..Likeness::SAME })
        }
        Ok(Ok(score)) => Err(format!("the similarity gave {score}, which is not from 0 to 1")),
        Ok(Err(why)) => Err(format!("the similarity failed: {}", excerpt(&why))),
        Err(_) => Err("the similarity panicked".into()),
    }
}

fn by_words(goal: &str, ground: &str, rules: Rules) -> Likeness {
    let said = terms(goal, rules);
    let set = terms(ground, rules);
    let score = match rules {
        Rules::Published => jaccard(&said, &set).unwrap_or(0.0),
        Rules::Leeway if said.is_empty() => f64::from(words::fold(goal) == words::fold(ground)),
        // A person's goal may run to pages, and a faithful restatement of it to one line.
        Rules::Leeway => {
            let shared = said.intersection(&set).count();
            shared as f64 / (said.len() + set.len() - shared).min(2 * said.len()) as f64
        }
    };
    let reversed = rules == Rules::Leeway && reversal::undoes(goal, ground);
    Likeness { score, reversed, is_blank: said.is_empty() && set.is_empty(), ..Likeness::SAME }
}

/// The stems of the words that carry a text's meaning.
pub(super) fn terms(text: &str, rules: Rules) -> BTreeSet<String> {
    match rules {
        Rules::Leeway => words::terms(text),
        Rules::Published => published::terms(text),
    }
}

/// The share of their words that two texts have in common, in any script.
pub(crate) fn shared_words(one: &str, other: &str) -> f64 {
    jaccard(&words::terms(one), &words::terms(other)).unwrap_or_default()
}

/// The share of their terms that two texts have in common, unless neither has any.
pub(super) fn jaccard(a: &BTreeSet<String>, b: &BTreeSet<String>) -> Option<f64> {
    let shared = a.intersection(b).count();
    let all = a.len() + b.len() - shared;
    (all > 0).then(|| shared as f64 / all as f64)
}

impl fmt::Debug for Instrument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instrument").field("calibration", &self.calibration).finish_non_exhaustive()
    }
}
