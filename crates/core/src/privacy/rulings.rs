//! A person's answer, as it is stored.

use super::echoes::{Echoes, Shortest};
use super::placeholder::PlaceholderKey;
use super::results::{mask_result, mask_text};
use super::{Redacted, Values};
use crate::json::{Arguments, with_parts};
use crate::reviews::{Decision, Ruling};

/// `ruling`, about a call that is stored with the arguments `asked`, without what its tool redacts.
pub fn mask_ruling(
    key: &PlaceholderKey,
    redacted: &Redacted,
    asked: &Arguments,
    mut ruling: Ruling,
) -> Ruling {
    let mut values = Values::default();
    let mut mask = |text: &mut String| {
        values.guess(key, asked.json().text(), text);
        *text = mask_text(key, &values, text);
    };
    ruling.why.iter_mut().for_each(&mut mask);
    match &mut ruling.decision {
        Decision::Reject { message } => message.iter_mut().for_each(mask),
        Decision::Respond { message } => mask(message),
        Decision::Happened { result } => {
            *result = mask_result(key, redacted, asked, &mut values, result.clone());
        }
        Decision::Edit { action } => mask_edit(key, asked, &mut action.args),
        _ => {}
    }
    ruling
}

/// An edit leaves each redacted argument as it is, but may repeat its value in another.
fn mask_edit(key: &PlaceholderKey, asked: &Arguments, edit: &mut Arguments) {
    let mut values = Values::default();
    values.guess(key, asked.json().text(), edit.json().text());
    let echoes = Echoes::of(key, &values, Shortest::Distinct);
    let changed = with_parts(edit.json().text(), |name, value| {
        let before = name.and_then(|name| asked.json().member(name));
        let is_new = before.is_none_or(|before| before.text() != value);
        is_new.then(|| echoes.hide_in_json(value, &mut values)).flatten()
    });
    if let Some(masked) = changed.and_then(|text| Arguments::from_text(&text).ok()) {
        *edit = masked;
    }
}
