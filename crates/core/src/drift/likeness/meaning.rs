//! Embeddings of goals.
//!
//! A cosine measures what two texts are about, so "back up the database" and "delete the database"
//! come out alike. What sets such a pair apart is the *direction* of their difference: it lies along
//! that from doing to undoing. The model itself is asked for those directions, so they hold in
//! whichever languages it knows.

use once_cell::race::OnceBox;

use crate::loops::Embedder;

/// Each row gives one direction, as the mean of its pairs.
const OPPOSITES: [[(&str, &str); 4]; 5] = [
    [("create", "delete"), ("add", "remove"), ("keep", "destroy"), ("install", "uninstall")],
    [("enable", "disable"), ("start", "stop"), ("open", "close"), ("turn on", "turn off")],
    [("increase", "decrease"), ("raise", "lower"), ("expand", "shrink"), ("extend", "cut")],
    [("allow", "block"), ("accept", "reject"), ("grant", "revoke"), ("confirm", "cancel")],
    [("do", "undo"), ("apply", "revert"), ("change", "do not change"), ("update", "roll back")],
];
/// Two objects, so that a direction belongs to the verbs alone.
const OBJECTS: [&str; 2] = ["the account", "the server files"];

/// The directions from doing to undoing, found when they are first needed.
#[derive(Default)]
pub(super) struct Axes(OnceBox<Vec<Vec<f32>>>);

impl Axes {
    /// The cosine between the difference of two unit vectors and the axis that is nearest to it.
    pub fn reversal(&self, embedder: &dyn Embedder, a: &[f32], b: &[f32]) -> Option<f32> {
        let Some(difference) = unit(a.iter().zip(b).map(|(x, y)| x - y).collect()) else {
            return Some(0.0);
        };
        let axes = match self.0.get() {
            Some(axes) => axes,
            None => {
                let found =
                    OPPOSITES.iter().map(|row| axis(embedder, row)).collect::<Option<_>>()?;
                self.0.get_or_init(|| Box::new(found))
            }
        };
        Some(
            axes.iter().filter_map(|axis| dot(axis, &difference)).map(f32::abs).fold(0.0, f32::max),
        )
    }
}

/// Empty if the model does not tell the pairs apart.
fn axis(embedder: &dyn Embedder, pairs: &[(&str, &str)]) -> Option<Vec<f32>> {
    let phrases = |&(doing, undoing): &(&str, &str)| {
        OBJECTS.map(|object| [format!("{doing} {object}"), format!("{undoing} {object}")])
    };
    let texts: Vec<_> = pairs.iter().flat_map(phrases).flatten().collect();
    let vectors = embedder.embed_all(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut sum = Vec::new();
    for (vector, sign) in vectors.into_iter().zip([1.0, -1.0].into_iter().cycle()) {
        let vector = unit(vector).unwrap_or_default();
        sum.resize(sum.len().max(vector.len()), 0.0);
        sum.iter_mut().zip(vector).for_each(|(total, x)| *total += sign * x);
    }
    Some(unit(sum).unwrap_or_default())
}

/// `text` with each letter replaced by the next, unless it is ASCII, which every model reads.
///
/// To a model, all texts in a script that it does not know look alike, and so does this nonsense.
pub(super) fn gibberish(text: &str) -> Option<String> {
    let next =
        |c: char| char::from_u32(u32::from(c) + 1).filter(|_| c.is_alphabetic()).unwrap_or(c);
    text.contains(|c: char| c.is_alphabetic() && !c.is_ascii())
        .then(|| text.chars().map(next).collect())
}

/// The embedding of `text` at length 1, if there is one that has a direction.
pub fn unit_vector(embedder: &dyn Embedder, text: &str) -> Option<Vec<f32>> {
    unit(embedder.embed(text)?)
}

/// None for vectors of different models.
pub fn dot(a: &[f32], b: &[f32]) -> Option<f32> {
    (a.len() == b.len()).then(|| a.iter().zip(b).map(|(x, y)| x * y).sum())
}

fn unit(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    /// Below this, what is left of a difference is rounding.
    const SHORTEST: f32 = 1e-5;
    let length = dot(&vector, &vector)?.sqrt();
    vector.iter_mut().for_each(|x| *x /= length);
    (length.is_finite() && length > SHORTEST).then_some(vector)
}
