//! Arguments and results. What is long is folded and never cut, since a person approves all of it.

use std::collections::BTreeSet;
use std::time::Duration;

use leeway::{Arguments, Json};
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::text::{count, marked, visible};
use crate::json::Value;

/// Past either, a difference is marked more coarsely.
const DIFF_TIME: Duration = Duration::from_millis(200);
const DIFF_BYTES: usize = 32 << 10;
const UNFOLDED_LINES: usize = 12;
const UNFOLDED_MEMBERS: usize = 16;
/// Each name is looked for in both calls, so more than this are shown one call after the other.
const MOST_COMPARED: usize = 64;
/// About as many characters fit on a line.
const LINE: usize = 80;
const COMMANDS: [&str; 3] = ["command", "cmd", "script"];

type Member = (String, Value);

/// A call's arguments, each by its name.
pub fn arguments(json: &Json) -> Markup {
    let value = Value::of(json);
    let Value::Object(members) = &value else { return result(json) };
    let table = html! {
        table.arguments { @for (name, shown, lines) in rows(members) {
            tr { th scope="row" { (marked(&name)) } td { (folded(shown, lines)) } }
        } }
    };
    match members.len() {
        0 => html! { p.soft { "It has no arguments." } },
        1..=UNFOLDED_MEMBERS => table,
        _ => folded(table, lines(&value)),
    }
}

/// A result. Text is shown as the model reads it.
pub fn result(json: &Json) -> Markup {
    match Value::of(json) {
        Value::Text(text) => prose(&text),
        other => prose(&other.to_string()),
    }
}

pub fn prose(text: &str) -> Markup {
    folded(html! { pre { "\n" (marked(text)) } }, lines_of(text))
}

/// Two calls side by side, with what differs marked.
pub fn comparison([left, right]: [&str; 2], old: &Arguments, new: &Arguments) -> Markup {
    let [old, new] = [old, new].map(|it| Value::of(it.json()));
    let names: BTreeSet<_> = old.members().iter().chain(new.members()).map(|it| &it.0).collect();
    let text_of = |side: &Value, name: &str| {
        let values =
            side.members().iter().filter(|it| it.0 == name).map(|(_, value)| match value {
                Value::Text(text) => format!("\"{text}\""),
                other => other.to_string(),
            });
        visible(&Vec::from_iter(values).join("\n"))
    };
    if names.len() > MOST_COMPARED {
        return html! { h3 { (left) } (prose(&old.to_string())) h3 { (right) } (prose(&new.to_string())) };
    }
    html! {
        table.arguments.compared {
            tr { td {} th scope="col" { (left) } th scope="col" { (right) } }
            @for name in names {
                @let (before, after) = (text_of(&old, name), text_of(&new, name));
                @let parts = difference(&before, &after, false);
                tr {
                    th scope="row" { (marked(name)) }
                    td { (folded(side(&parts, ChangeTag::Delete), lines_of(&before))) }
                    td { (folded(side(&parts, ChangeTag::Insert), lines_of(&after))) }
                }
            }
        }
    }
}

fn side(parts: &[(ChangeTag, &str)], own: ChangeTag) -> Markup {
    html! {
        @for (tag, text) in parts { @match tag {
            ChangeTag::Equal => { (text) }
            ChangeTag::Delete if own == *tag => { del { (text) } }
            ChangeTag::Insert if own == *tag => { ins { (text) } }
            _ => {}
        } }
    }
}

/// Each member's name, its markup and its height. An `old` text and its `new` one share a row.
fn rows(members: &[Member]) -> Vec<(String, Markup, usize)> {
    let mut rest: Vec<_> = members.iter().map(Some).collect();
    let mut rows = Vec::new();
    for place in 0..rest.len() {
        let Some((name, value)) = rest[place].take() else { continue };
        let near = place..rest.len().min(place + UNFOLDED_MEMBERS);
        let partner = rest[near]
            .iter_mut()
            .find(|it| it.is_some_and(|it| edit_of((name, value), it).is_some()));
        match partner.and_then(Option::take).and_then(|other| edit_of((name, value), other)) {
            Some([(old_name, old), (new_name, new)]) => {
                let parts = difference(old, new, true);
                let lines = parts.iter().map(|(_, text)| lines_of(text)).sum();
                rows.push((format!("{old_name} → {new_name}"), edit(&parts), lines));
            }
            None => rows.push((name.clone(), shown(name, value), lines(value))),
        }
    }
    rows
}

/// The old and the new, if the two are texts whose names differ only in those words.
fn edit_of<'a>(one: (&'a String, &'a Value), other: &'a Member) -> Option<[(&'a str, &'a str); 2]> {
    let (Value::Text(first), Value::Text(second)) = (one.1, &other.1) else { return None };
    let pair = [(one.0.as_str(), first.as_str()), (other.0.as_str(), second.as_str())];
    let is_in_order = |[old, new]: &[(&str, &str); 2]| {
        old.0.strip_prefix("old").is_some_and(|rest| new.0.strip_prefix("new") == Some(rest))
    };
    [pair, [pair[1], pair[0]]].into_iter().find(is_in_order)
}

fn edit(parts: &[(ChangeTag, &str)]) -> Markup {
    html! {
        div.diff { @for (tag, text) in parts {
            @let text = marked(text.strip_suffix('\n').unwrap_or(text));
            @match tag {
                ChangeTag::Equal => { div { (text) } }
                ChangeTag::Delete => { del { (text) } }
                ChangeTag::Insert => { ins { (text) } }
            }
        } }
    }
}

fn shown(name: &str, value: &Value) -> Markup {
    match value {
        Value::Text(text) if COMMANDS.contains(&name) => html! { div.command { (marked(text)) } },
        Value::Text(text) if is_a_patch(text) => patch(text),
        // A string keeps its quotes, so that it cannot pass for a number.
        Value::Text(text) => html! { "\"" (marked(text)) "\"" },
        Value::List(items) if items.iter().all(is_flat) => {
            marked(&format!("[{}]", Vec::from_iter(items.iter().map(Value::to_string)).join(", ")))
        }
        Value::List(items) => {
            html! { ol.nested { @for item in items { li { (shown("", item)) } } } }
        }
        Value::Object(members) if !members.is_empty() => html! {
            dl.nested { @for (name, shown, lines) in rows(members) {
                div.tall[lines > 1] { dt { (marked(&name)) } dd { (shown) } }
            } }
        },
        other => marked(&other.to_string()),
    }
}

fn is_a_patch(text: &str) -> bool {
    ["*** Begin Patch\n", "diff --git ", "--- "].iter().any(|it| text.starts_with(it))
        && text.contains('\n')
}

/// Its lines keep their own signs.
fn patch(text: &str) -> Markup {
    html! {
        div.diff.signed { @for line in text.split_terminator('\n') { @match line.as_bytes().first() {
            Some(b'-') => { del { (marked(line)) } }
            Some(b'+') => { ins { (marked(line)) } }
            _ => { div { (marked(line)) } }
        } } }
    }
}

fn difference<'a>(old: &'a str, new: &'a str, by_lines: bool) -> Vec<(ChangeTag, &'a str)> {
    if old != new && old.len() + new.len() > DIFF_BYTES {
        return vec![(ChangeTag::Delete, old), (ChangeTag::Insert, new)];
    }
    let mut config = TextDiff::configure();
    config.timeout(DIFF_TIME);
    let diff = if by_lines { config.diff_lines(old, new) } else { config.diff_words(old, new) };
    diff.iter_all_changes().map(|change| (change.tag(), change.value())).collect()
}

fn folded(content: Markup, lines: usize) -> Markup {
    if lines <= UNFOLDED_LINES {
        return content;
    }
    html! {
        div.fold tabindex="0" { (content) }
        button.link.unfold type="button" aria-expanded="false" { "Show all, about " (count(lines as u64, "line")) }
    }
}

/// Whether it can stand beside others on a line.
fn is_flat(item: &Value) -> bool {
    !matches!(item, Value::List(_) | Value::Object(_)) && lines(item) == 1
}

/// About how many lines it takes.
fn lines(value: &Value) -> usize {
    match value {
        Value::Text(text) => lines_of(text),
        Value::Other(json) => lines_of(json.text()),
        Value::List(items) if items.iter().all(is_flat) => {
            1 + items.iter().map(|it| it.to_string().len() + 2).sum::<usize>() / LINE
        }
        Value::List(items) => items.iter().map(lines).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, it)| lines(it) + name.len() / LINE).sum()
        }
    }
}

fn lines_of(text: &str) -> usize {
    text.lines().map(|line| 1 + line.len() / LINE).sum::<usize>().max(1)
}
