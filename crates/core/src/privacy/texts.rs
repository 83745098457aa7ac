//! Keeps redacted values out of text that is taken from a transcript, and is sent somewhere.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::arguments::hide_within;
use super::echoes::{Echoes, Shortest};
use super::placeholder::{self, PlaceholderKey, unquoted};
use super::results::mask_result;
use super::{EVERYTHING, Redacted, Values};
use crate::json::{Arguments, Json, scalars, spliced};

/// How many calls of redacting tools may await their results.
const AWAITED_CALLS: usize = 256;
const HIDDEN: &str = "[redacted]";

/// Learns a transcript's redacted values as its calls and results pass.
#[derive(Clone, Default)]
pub(crate) struct TextMask {
    tools: Arc<BTreeMap<String, Redacted>>,
    /// The id of each call that has no result, with its tool if that redacts.
    awaited: VecDeque<(String, Option<String>)>,
    values: Arc<Values>,
}

/// No placeholder that it makes is ever shown, so it need be no secret.
fn key() -> PlaceholderKey {
    PlaceholderKey::new(b"")
}

impl TextMask {
    pub(crate) fn new(tools: impl IntoIterator<Item = Redacted>) -> Self {
        let tools = tools.into_iter().map(|it| (it.tool.clone(), it));
        Self { tools: Arc::new(tools.collect()), ..Self::default() }
    }

    /// The arguments of a call, with placeholders.
    pub(crate) fn call<'a>(&mut self, id: &str, tool: &str, arguments: &'a str) -> Cow<'a, str> {
        if self.tools.is_empty() {
            return arguments.into();
        }
        let redacted = self.tools.get(tool);
        self.awaited.drain(..self.awaited.len().saturating_sub(AWAITED_CALLS));
        self.awaited.push_back((id.into(), redacted.map(|it| it.tool.clone())));
        let Some(names) = redacted.map(|it| &it.arguments).filter(|it| !it.is_empty()) else {
            return arguments.into();
        };
        let values = Arc::make_mut(&mut self.values);
        let masked = match Arguments::from_text(arguments) {
            Ok(read) if names.iter().any(|it| it == EVERYTHING) => {
                values.hide(&key(), read.json().text())
            }
            Ok(read) => hide_within(&key(), names, "", read.json().text(), values),
            Err(_) => Some(values.hide_text(&key(), arguments)),
        };
        masked.map_or(arguments.into(), Cow::from)
    }

    /// The result of a call, with placeholders. One whose call is not known may be of any tool.
    pub(crate) fn result<'a>(&mut self, id: &str, text: &'a str) -> Cow<'a, str> {
        let place = self.awaited.iter().position(|(awaited, _)| awaited == id);
        let tool = match place.and_then(|place| self.awaited.remove(place)) {
            Some((_, tool)) => tool,
            None if self.tools.is_empty() => None,
            None => return HIDDEN.into(),
        };
        let Some(redacted) = tool.and_then(|tool| self.tools.get(&tool)) else {
            return text.into();
        };
        let mut found = Values::default();
        let none = Arguments::from_text("{}").expect("it is an object");
        let masked = mask_result(&key(), redacted, &none, &mut found, Json::from(text));
        Arc::make_mut(&mut self.values).extend(found);
        masked.as_prose().into_owned().into()
    }

    /// Lends `work` a function that hides each placeholder, and each echo of its values or of `more`.
    pub(crate) fn hiding<T>(
        &self,
        more: &Values,
        work: impl FnOnce(&dyn Fn(&str) -> String) -> T,
    ) -> T {
        let mut values = Values::clone(&self.values);
        values.extend(more.clone());
        let key = key();
        let echoes = Echoes::of(&key, &values, Shortest::Any);
        work(&|text| {
            let masked = echoes.hide_in_text(text, &mut Values::default());
            without_placeholders(masked.as_deref().unwrap_or(text))
        })
    }
}

/// Lines of JSON, without the values of these `placeholders` wherever a string spells one out.
pub(crate) fn without_guessed_values(
    key: &PlaceholderKey,
    placeholders: &str,
    json: &str,
) -> String {
    let mut values = Values::default();
    let texts = Vec::from_iter(scalars(json).map(|place| unquoted(&json[place])));
    values.guess(key, placeholders, &texts.join("\n"));
    let masked =
        Echoes::of(key, &values, Shortest::Code).hide_in_json(json, &mut Values::default());
    without_placeholders(masked.as_deref().unwrap_or(json))
}

fn without_placeholders(text: &str) -> String {
    let hidden = placeholder::places(text).map(|place| (place, HIDDEN.to_owned()));
    spliced(text, hidden).unwrap_or_else(|| text.into())
}
