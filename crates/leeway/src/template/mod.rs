//! Mustache templates over a call's arguments.
//!
//! The library parses and walks a template, and asks for each name in turn. Answering those
//! questions from JSON renders it; noting them down gives its schema.

mod fill;
mod names;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use leeway_core::json::Json;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::fill::{Escape, Filler};
use self::names::Mentions;
use crate::Error;
use crate::schema::ArgumentShape;

const MAX_BYTES: usize = 64 << 10;

/// A Mustache template, with dotted names, sections, inverted sections and comments. It has no
/// partials, and escapes no HTML: whatever shows the text must treat it as text.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(
    inline,
    with = "String",
    description = "A Mustache template, in which `{{name}}` stands for an argument."
)]
pub struct Template(Arc<ramhorns::Template<'static>>);

/// The JSON Schema of the values that a Mustache template reads.
///
/// ```
/// let schema = leeway::mustache_schema("{{x.y}} {{x}}")?;
/// assert_eq!(schema["properties"]["x"]["properties"]["y"]["type"], "string");
/// # Ok::<(), leeway::Error>(())
/// ```
pub fn mustache_schema(template: &str) -> Result<Value, Error> {
    Ok(Mentions::of(&template.parse::<Template>()?.0).schema())
}

impl Template {
    /// The text for these values. A missing one is empty, and a list or an object shows as JSON.
    pub fn render(&self, values: &Json) -> String {
        self.0.render(&Filler::new(values, Escape::Nothing))
    }

    /// The text as JSON, if the template is a JSON object or list, or else as a JSON string.
    pub(crate) fn render_json(&self, values: &Json) -> Result<Json, String> {
        let source = self.0.source().trim_start();
        let after = |bracket| source.strip_prefix(bracket).map(str::trim_start);
        let is_json = after('{').is_some_and(|rest| rest.starts_with(['"', '}']))
            || after('[').is_some_and(|rest| rest.starts_with(['"', '{', '[', ']']));
        if !is_json {
            return Ok(self.render(values).as_str().into());
        }
        let text = self.0.render(&Filler::new(values, Escape::JsonString));
        Json::from_text(&text).map_err(|error| format!("its template did not give JSON: {error}"))
    }

    /// Checks that it names only what `shape` has.
    pub(crate) fn check(&self, shape: &ArgumentShape<'_>) -> Result<(), String> {
        Mentions::of(&self.0).check(shape)
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid =
            |why: &dyn fmt::Display| Error::Invalid(format!("the template is not valid: {why}"));
        if text.len() > MAX_BYTES {
            return Err(invalid(&format!("it is longer than {MAX_BYTES} bytes")));
        }
        // The library lets these pass, and would then print something else than was meant.
        let count = |tag| text.matches(tag).count();
        if count("{{#") + count("{{^") > count("{{/") {
            return Err(invalid(&"a section is not closed"));
        } else if text.contains("{{=") || text.contains("{{>") {
            return Err(invalid(&"partials and other delimiters are not supported"));
        }
        let lines =
            text.split_inclusive('\n').map(|it| if stands_alone(it) { it.trim() } else { it });
        let template = ramhorns::Template::new(lines.collect::<String>());
        template.map(|template| Self(Arc::new(template))).map_err(|error| invalid(&error))
    }
}

/// Mustache leaves out a line that holds nothing but a section's tag or a comment.
fn stands_alone(line: &str) -> bool {
    let tag = line.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
    tag.is_some_and(|tag| tag.starts_with(['#', '^', '/', '!']) && !tag.contains("}}"))
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.0.source()).finish()
    }
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.0.source() == other.0.source()
    }
}
