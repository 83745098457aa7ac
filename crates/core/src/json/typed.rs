//! One spelling for the values that a tool's schema makes the same, such as `"7"` and `7` for an
//! integer, or a default that is left out and one that is given.
//!
//! A value that fits the schema in two ways, as `"7"` does where a string is allowed too, is left
//! alone: the tool can tell those apart.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::shape::Shape;
use super::{Arguments, MAX_BYTES, canonical, members};

/// Whose arguments they are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Age {
    /// A call that is being made.
    Fresh,
    /// A recorded call, which may have arguments that its tool no longer takes.
    Recorded,
}

/// `arguments` as a tool with this schema takes them.
pub(crate) fn respelled(arguments: &Arguments, schema: &Value, age: Age) -> Arguments {
    let drops_unknown = age == Age::Recorded && schema["additionalProperties"] == false;
    let text = object(arguments.json().text(), &Shape::of(schema), Fill::Defaults, drops_unknown);
    text.and_then(|text| Arguments::from_text(&text).ok()).unwrap_or_else(|| arguments.clone())
}

/// Nothing is filled in inside a default, since a schema may refer to itself.
#[derive(Clone, Copy, PartialEq)]
enum Fill {
    Defaults,
    Nothing,
}

/// Each of these gives nothing if the value stays as it is.
fn value(text: &str, shape: &Shape<'_>, fill: Fill) -> Option<String> {
    match text.as_bytes().first()? {
        _ if shape.is_untyped() => None,
        b'{' => object(text, shape, fill, false),
        b'[' => array(text, shape, fill),
        b'"' => string(text, shape),
        b'0' | b'1' if !allows_numbers(shape) && shape.allows("boolean") => boolean(text),
        _ => None,
    }
}

fn object(text: &str, shape: &Shape<'_>, fill: Fill, drops_unknown: bool) -> Option<String> {
    let describes = |it: &&Value| it["properties"].is_object() || it["type"] == "object";
    let kinds: Vec<&Value> = shape.branches().iter().copied().filter(describes).collect();
    let mut respelled = BTreeMap::new();
    let mut has_changed = false;
    for (name, member) in members::sorted(text).ok()?.members {
        let listed = |kind: &Value| kind["properties"].get(&*name).is_some();
        if drops_unknown && !kinds.iter().any(|kind| listed(kind) || has_patterns(kind)) {
            has_changed = true;
            continue;
        }
        let new = value(member.get(), &shape.inner(schemas_of(&name, &kinds)), fill);
        has_changed |= new.is_some();
        respelled.insert(name, new.map_or(Cow::Borrowed(member.get()), Cow::Owned));
    }
    if let ([kind], Fill::Defaults) = (&kinds[..], fill) {
        for (name, schema) in kind["properties"].as_object().into_iter().flatten() {
            if !respelled.contains_key(name.as_str())
                && let Some(default) = default_of(name, kind, &shape.inner([schema]))
            {
                respelled.insert(name.into(), default.into());
                has_changed = true;
            }
        }
    }
    let member = |(name, value): (Cow<'_, str>, _)| format!("{}:{value}", Value::from(name));
    has_changed
        .then(|| format!("{{{}}}", Vec::from_iter(respelled.into_iter().map(member)).join(",")))
}

fn schemas_of<'a>(name: &str, kinds: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    kinds.iter().filter_map(move |kind| {
        let others = kind.get("additionalProperties").filter(|it| it.is_object());
        kind["properties"].get(name).or(others.filter(|_| !has_patterns(kind)))
    })
}

fn has_patterns(kind: &Value) -> bool {
    kind.get("patternProperties").is_some()
}

fn default_of(name: &str, parent: &Value, shape: &Shape<'_>) -> Option<String> {
    if let Some(default) = shape.branches().first()?.get("default") {
        let text = default.to_string();
        return Some(value(&text, shape, Fill::Nothing).unwrap_or(text));
    }
    // OpenAI's strict schemas write an optional argument as a required one that may be null.
    let is_required = parent["required"].as_array()?.iter().any(|it| it == name);
    (is_required && shape.allows("null")).then(|| "null".to_owned())
}

fn array(text: &str, shape: &Shape<'_>, fill: Fill) -> Option<String> {
    let kinds: Vec<&Value> = shape.typed("array").collect();
    let prefix = |kind: &&Value| kind["prefixItems"].as_array().map_or(0, Vec::len);
    let shape_at = |place: usize| {
        shape.inner(kinds.iter().map(|it| it["prefixItems"].get(place).unwrap_or(&it["items"])))
    };
    let shapes: Vec<_> = (0..=kinds.iter().map(prefix).max()?).map(shape_at).collect();
    let mut items = Vec::new();
    let mut has_changed = false;
    let mut size = 0;
    members::each_item(text, |item| {
        let shape = &shapes[items.len().min(shapes.len() - 1)];
        let new = (size <= MAX_BYTES).then(|| value(item.get(), shape, fill)).flatten();
        size += new.as_ref().map_or(0, String::len);
        has_changed |= new.is_some();
        items.push(new.map_or(Cow::Borrowed(item.get()), Cow::Owned));
    })
    .ok()?;
    // This is how a schema writes a set.
    if kinds.iter().all(|kind| kind["uniqueItems"] == true) {
        let keyed = items.into_iter().map(|item| Some((canonical::of(&item)?, item)));
        items = keyed.collect::<Option<BTreeMap<_, _>>>()?.into_values().collect();
        has_changed = true;
    }
    has_changed.then(|| format!("[{}]", items.join(",")))
}

fn string(text: &str, shape: &Shape<'_>) -> Option<String> {
    let mut formats = shape.typed("string").map(|branch| match branch["format"].as_str() {
        // Pydantic writes a decimal as a number, or a string with a pattern.
        None if branch["pattern"].is_string() && shape.allows("number") => Some("decimal"),
        format => format,
    });
    let format = match formats.next() {
        Some(first) => first.filter(|_| formats.all(|other| other == first))?,
        None => "none",
    };
    let text: String = serde_json::from_str(text).ok()?;
    let quoted = |new: String| (new != text).then(|| Value::from(new).to_string());
    match format {
        "decimal" => number(&text),
        "date-time" => quoted(instant(&text)?),
        "none" => (allows_numbers(shape).then(|| number(&text)).flatten())
            .or_else(|| boolean(&text).filter(|_| shape.allows("boolean"))),
        _ if format.starts_with("uuid") => quoted(uuid::Uuid::try_parse(&text).ok()?.to_string()),
        _ => None,
    }
}

fn allows_numbers(shape: &Shape<'_>) -> bool {
    shape.allows("integer") || shape.allows("number")
}

/// The JSON number that a text spells, as Python and JavaScript read one.
fn number(text: &str) -> Option<String> {
    let text = text.trim().replace('_', "");
    let (sign, rest) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let (mantissa, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    (!digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())).then_some(())?;
    let exponent = exponent.parse::<i32>().ok()?;
    let whole = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    Some(format!("{}{whole}.{fraction}0e{exponent}", sign.trim_start_matches('+')))
}

fn boolean(text: &str) -> Option<String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Some("true".into()),
        "false" | "f" | "no" | "n" | "off" | "0" => Some("false".into()),
        _ => None,
    }
}

/// A time with an offset in UTC, and one without as it is.
fn instant(text: &str) -> Option<String> {
    let aware = text.parse::<jiff::Timestamp>().map(|it| it.to_string());
    aware.or_else(|_| text.parse::<jiff::civil::DateTime>().map(|it| it.to_string())).ok()
}
