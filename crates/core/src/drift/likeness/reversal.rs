//! Goals that share nearly all their words, and ask for opposite things.
//!
//! Each sign needs the rest of the two goals to be the same, so that a restatement which merely
//! holds a "not" is left alone.

use std::collections::BTreeSet;

use super::words::{carries_meaning, fold, stem, words};

const NEGATIONS: [&str; 24] = [
    "not",
    "don't",
    "never",
    "nicht",
    "nie",
    "kein",
    "keine",
    "ne",
    "pas",
    "jamais",
    "no",
    "nunca",
    "não",
    "non",
    "niet",
    "не",
    "不",
    "别",
    "勿",
    "لا",
    "न",
    "नहीं",
    "मत",
    "않기",
];
/// Words that come with a negation, and add nothing to it.
const AUXILIARIES: [&str; 2] = ["do", "要"];
const UNDOING_PREFIXES: [&str; 8] = ["un", "dis", "de", "des", "dé", "dés", "ent", "раз"];
/// Shorter stems are too often chance: "bug" and "debug", "sign" and "design".
const SHORTEST_UNDONE: usize = 5;

pub(super) fn undoes(goal: &str, ground: &str) -> bool {
    let goal = fold(goal);
    let ground = fold(ground);
    match (&only_in(&goal, &ground)[..], &only_in(&ground, &goal)[..]) {
        ([], []) => ends(&goal).zip(ends(&ground)).is_some_and(|(a, b)| a != b && a == (b.1, b.0)),
        (added, []) | ([], added) => added.iter().all(|word| NEGATIONS.contains(word)),
        ([a], [b]) => is_undoing(a, b) || is_undoing(b, a),
        _ => false,
    }
}

fn only_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let known: BTreeSet<_> = words(other).map(stem).collect();
    let telling = words(text).filter(|word| carries_meaning(word) && !AUXILIARIES.contains(word));
    telling.filter(|word| !known.contains(&stem(word))).collect()
}

fn is_undoing(word: &str, base: &str) -> bool {
    UNDOING_PREFIXES.iter().any(|&prefix| {
        word.strip_prefix(prefix).is_some_and(|rest| stem(rest) == stem(base))
            && (prefix == "un" || base.chars().count() >= SHORTEST_UNDONE)
    })
}

/// The words that follow "from" and the last "to".
fn ends(text: &str) -> Option<(&str, &str)> {
    let words: Vec<_> = words(text).collect();
    let after = |marker: &str| {
        let at = words.iter().rposition(|word| *word == marker)?;
        words[at..].iter().copied().find(|word| carries_meaning(word))
    };
    after("from").zip(after("to"))
}
