//! A call as it is judged and stored.
//!
//! Two calls are one operation if they are spelled alike, or mean the same. So the arguments get the
//! placeholder of each value's spelling, and what the tool receives gets that of its meaning.

use std::collections::BTreeMap;

use super::EVERYTHING;
use super::echoes::{Echoes, Shortest};
use super::placeholder::PlaceholderKey;
use super::values::Values;
use crate::effects::{Call, Declaration, Intent, Received};
use crate::json::{Arguments, ArgumentsError, Json, canonical_form, with_parts};
use crate::shared::scalar_text;

type Members = BTreeMap<String, Json>;

/// A call with placeholders.
pub struct Masked {
    /// The call.
    pub call: Call,
    /// What the placeholders in it stand for.
    pub values: Values,
}

/// `call`, without the arguments in `names`. `meaning` is what it gives `tool`, in one spelling.
pub fn mask_call(
    key: &PlaceholderKey,
    tool: &Declaration,
    names: &[String],
    call: &Call,
    meaning: &Arguments,
) -> Result<Masked, ArgumentsError> {
    let mut names = names.to_vec();
    if names.iter().any(|name| name == EVERYTHING) {
        names = [&call.arguments, meaning]
            .iter()
            .flat_map(|it| it.members())
            .map(|it| it.0.into())
            .collect();
    }
    let names = &names[..];
    let mut values = Values::default();
    let arguments = hide_named(key, names, &call.arguments, &mut values)?;
    let echoes = Echoes::of(key, &values, Shortest::Distinct);

    let given = call.received.as_ref().map_or(&call.arguments, |it| &it.values);
    let spelled = members(&call.arguments)?;
    let is_redacted = |member: &str| names.iter().any(|name| leads_to(member, name));
    let mut received = members(given)?;
    // A converter may have renamed a redacted argument, and then any new name may be it.
    let is_renamed = spelled.keys().any(|name| is_redacted(name) && !received.contains_key(name));
    let is_a_shared_key = |name: &str| tool.is_shared() && tool.is_named_by(name);
    let mut meant = received.clone();
    meant.extend(members(meaning)?);
    for (name, value) in meant {
        let may_be_it = is_renamed && received.contains_key(&name) && !spelled.contains_key(&name);
        // Across runs, the number 7 and the text "7" are one key.
        let text = canonical_form(value.text()).and_then(|it| scalar_text(&it));
        let value = text.filter(|_| is_a_shared_key(&name)).map_or(value, |it| it.as_str().into());
        // All of a member is hidden here, since its parts may have been renamed too.
        if (is_redacted(&name) || may_be_it)
            && let Some(placeholder) = Values::default().hide(key, value.text())
        {
            received.insert(name, Json::from_text(&placeholder)?);
        }
    }

    let mut hide_echoes = |arguments: Arguments| {
        // A key must not depend on the other arguments.
        let changed = with_parts(arguments.json().text(), |name, value| {
            let is_key = tool.key.iter().any(|key| Some(key.as_str()) == name);
            if is_key { None } else { echoes.hide_in_json(value, &mut values) }
        });
        changed.map_or(Ok(arguments), |text| Arguments::from_text(&text))
    };
    let received = Received {
        values: hide_echoes(Arguments::of(&received)?)?,
        masked: call.received.as_ref().is_some_and(|it| it.masked),
    };
    let arguments = hide_echoes(arguments)?;
    Ok(Masked { call: Call { arguments, received: Some(received), ..call.clone() }, values })
}

/// Gives each argument the form in which an `earlier` effect has the same value.
///
/// Otherwise a tool that gains or loses `redact` would not know its recorded calls, and would make
/// them again. `values` are those of `plain` under every list of names that the run has had.
pub fn keep_stored_forms<'a>(
    masked: &Call,
    plain: &Call,
    values: &Values,
    earlier: impl Iterator<Item = &'a Intent>,
) -> Result<Call, ArgumentsError> {
    let given = members(&plain.arguments)?;
    let mut arguments = members(&masked.arguments)?;
    let mut received =
        members(masked.received.as_ref().map_or(&masked.arguments, |it| &it.values))?;
    for intent in earlier {
        let mut converted =
            members(intent.received.as_ref().map_or(&intent.arguments, |it| &it.values))?;
        for (name, stored) in members(&intent.arguments)? {
            let value = values.reveal(&stored).and_then(|it| canonical_form(it.text()));
            if value.is_some() && value == given.get(&name).and_then(|it| canonical_form(it.text()))
            {
                received.extend(converted.remove_entry(&name));
                arguments.insert(name, stored);
            }
        }
    }
    // Ambiguous arguments are refused, and a map would hide that they are.
    if masked.arguments.is_ambiguous() {
        return Ok(masked.clone());
    }
    let is_masked = plain.received.as_ref().is_some_and(|it| it.masked);
    let received = Received { values: Arguments::of(&received)?, masked: is_masked };
    Ok(Call { arguments: Arguments::of(&arguments)?, received: Some(received), ..masked.clone() })
}

/// `arguments`, with a placeholder at each of `names`. A name passes through the items of an array.
fn hide_named(
    key: &PlaceholderKey,
    names: &[String],
    arguments: &Arguments,
    values: &mut Values,
) -> Result<Arguments, ArgumentsError> {
    let changed = hide_within(key, names, "", arguments.json().text(), values);
    changed.map_or_else(|| Ok(arguments.clone()), |text| Arguments::from_text(&text))
}

/// `prefix` is the path of `json`, with a dot after each step.
pub(super) fn hide_within(
    key: &PlaceholderKey,
    names: &[String],
    prefix: &str,
    json: &str,
    values: &mut Values,
) -> Option<String> {
    // What should have had members may hold them in another form, such as JSON in a string.
    if !json.starts_with(['{', '[']) {
        return values.hide(key, json);
    }
    with_parts(json, |member, part| {
        let Some(member) = member else { return hide_within(key, names, prefix, part, values) };
        let path = format!("{prefix}{member}");
        if names.contains(&path) {
            values.hide(key, part)
        } else if names.iter().any(|name| leads_to(&path, name)) {
            hide_within(key, names, &format!("{path}."), part, values)
        } else {
            None
        }
    })
}

/// Whether `name` is `path`, or lies within it.
fn leads_to(path: &str, name: &str) -> bool {
    name.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn members(arguments: &Arguments) -> Result<Members, ArgumentsError> {
    Ok(arguments.json().parse()?)
}
