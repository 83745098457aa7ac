//! A tool's result: as the server gives it, as the ledger keeps it, and with notes for the model.

use leeway::loops::Level;
use leeway::{Json, Notes, Outcome};
use leeway_core::privacy::has_placeholder;
use serde_json::{Value, json};

use super::CallRequest;
use crate::message::{RawMap, RpcMessage, to_json};

const STRUCTURED: &str = "structuredContent";
const TYPE: &str = "resultType";
/// A server has no way to end the client's turn, so the model is asked to.
const STOP: &str = " Leeway has stopped this run. End your turn, and tell the user why.";

pub(super) struct ToolResult(RawMap);

impl ToolResult {
    pub fn of(answer: &RpcMessage) -> Option<Self> {
        answer.result.as_ref()?.parse().ok().map(Self)
    }

    pub fn error(text: &str) -> Self {
        Self(Self::text(text).0.with("isError", &true))
    }

    fn text(text: &str) -> Self {
        Self(RawMap::default().with("content", &[block(text)]))
    }

    pub fn needs_input(&self) -> bool {
        self.0.get::<String>(TYPE).is_some_and(|kind| kind == "input_required")
    }

    pub fn state(&self) -> Option<String> {
        self.0.get("requestState")
    }

    /// A result that [`restore`](Self::restore) can rebuild from its text is kept as that text,
    /// which is what the loop detector and a person want to read.
    pub fn outcome(&self, output_schema: Option<&Value>) -> Outcome {
        let blocks: Vec<RawMap> = self.0.get("content").unwrap_or_default();
        if self.0.get("isError") == Some(true) {
            let texts = blocks.iter().filter_map(|block| block.get::<Json>("text"));
            return Outcome::Failed(
                texts.map(|it| it.as_prose().into_owned()).collect::<Vec<_>>().join("\n"),
            );
        }
        let mut kept = self.0.clone();
        kept.0.remove("isError");
        kept.0.retain(|name, value| match name.as_str() {
            TYPE => value.as_prose() != "complete",
            "_meta" => value.parse::<RawMap>().is_ok_and(|meta| {
                meta.0.keys().any(|key| key != "io.modelcontextprotocol/serverInfo")
            }),
            _ => true,
        });
        let text = match blocks.as_slice() {
            [block] if block.0.len() == 2 => block.get::<String>("text"),
            _ => None,
        };
        let is_all = |text: &String| match (kept.0.len(), output_schema) {
            (1, None) => true,
            (2, Some(schema)) => wrapper(schema)
                .is_some_and(|name| kept.get::<Value>(STRUCTURED) == Some(json!({name: text}))),
            _ => false,
        };
        Outcome::Done(text.filter(is_all).map_or_else(|| to_json(&kept), |text| to_json(&text)))
    }

    /// The result for a value that was sealed, made up or given by a person.
    pub fn restore(value: &Json, output_schema: Option<&Value>) -> Self {
        let is_task = |it: &RawMap| {
            it.get::<String>(TYPE).is_some_and(|kind| kind == "task")
                || it.get::<RawMap>("task").is_some_and(|task| task.0.contains_key("taskId"))
        };
        let has_blocks = |it: &RawMap| {
            let blocks = it.get::<Vec<RawMap>>("content");
            blocks.is_some_and(|blocks| blocks.iter().all(|block| block.0.contains_key("type")))
        };
        let is_whole = |it: &RawMap| has_blocks(it) || it.0.contains_key(STRUCTURED) || is_task(it);
        if let Some(whole) = value.parse().ok().filter(is_whole) {
            // A placeholder is a string, whatever the schema wants in the redacted value's place.
            let masked = whole.get::<Json>(STRUCTURED).filter(|it| has_placeholder(it.text()));
            return match masked.zip(output_schema) {
                Some((shape, schema)) if !fits(schema, &shape) => Self::error(shape.text()),
                _ => Self(whole),
            };
        }
        let text = value.as_prose();
        let Some(schema) = output_schema else { return Self::text(&text) };
        let values = [Some(value.clone()), Json::from_text(&text).ok()];
        let wrap = |value: &Json| {
            wrapper(schema).map(|name| to_json(&RawMap::default().with(name, value)))
        };
        let mut shapes =
            values.into_iter().flatten().flat_map(|it| [wrap(&it), Some(it)]).flatten();
        match shapes.find(|shape| fits(schema, shape)) {
            Some(shape) => Self(Self::text(&text).0.with(STRUCTURED, &shape)),
            // A client throws away a success that does not fit the schema, but shows an error.
            None => Self::error(&text),
        }
    }

    /// Whether it has a place for notes, as a task's handle has not.
    pub fn takes_notes(&self) -> bool {
        self.0.get::<Vec<Json>>("content").is_some() || self.0.0.contains_key(STRUCTURED)
    }

    /// `hides_blocks` says that the client is known to show its model only the structured content.
    pub fn annotate(&mut self, notes: &Notes, output_schema: Option<&Value>, hides_blocks: bool) {
        let note = pass_on(notes, "");
        if note.is_empty() || !self.takes_notes() {
            return;
        }
        let mut blocks: Vec<Json> = self.0.get("content").unwrap_or_default();
        blocks.push(block(note.trim()).into());
        self.0.set("content", &blocks);
        // A program that asks again must get the very data that was sealed.
        if notes.alarm.is_none() && notes.edited.is_none() && notes.messages.is_empty() {
            return;
        }
        // Where there is structured content, some clients show the model nothing else.
        let structured = self.0.get::<RawMap>(STRUCTURED).filter(|it| !it.0.contains_key("leeway"));
        let noted = structured.map(|it| to_json(&it.with("leeway", note.trim())));
        let has_room =
            |it: &Json| output_schema.is_none_or(|schema| !is_map(schema) && fits(schema, it));
        if let Some(noted) = noted.filter(has_room) {
            self.0.set(STRUCTURED, &noted);
        } else if hides_blocks && let Some(structured) = self.0.get::<RawMap>(STRUCTURED) {
            self.force_note(&structured, note.trim(), output_schema);
        }
    }

    /// Where the schema has no room for the note, it follows the longest text that has. With none, the
    /// result becomes an error, whose blocks every client shows.
    fn force_note(&mut self, structured: &RawMap, note: &str, schema: Option<&Value>) {
        let texts =
            structured.0.keys().filter_map(|name| Some((name, structured.get::<String>(name)?)));
        let longest = texts.max_by_key(|(_, text)| text.len());
        let noted = longest.map(|(name, text)| {
            to_json(&structured.clone().with(name, &format!("{text}\n\n{note}")))
        });
        match noted.filter(|it| schema.is_none_or(|schema| fits(schema, it))) {
            Some(noted) => self.0.set(STRUCTURED, &noted),
            None => {
                *self = Self::error(&format!(
                    "The call worked, and returned: {}\n\n{note}",
                    to_json(structured)
                ))
            }
        }
    }

    pub fn into_answer(mut self, request: &CallRequest) -> RpcMessage {
        if request.is_stateless() {
            self.0.0.entry(TYPE.into()).or_insert_with(|| "complete".into());
        }
        RpcMessage::result(&request.id, &self.0)
    }
}

/// Logs a new alarm, and gives `text` with the notes in words for the model.
pub(super) fn pass_on(notes: &Notes, text: &str) -> String {
    let Some(alarm) = &notes.alarm else { return notes.around(text) };
    if !alarm.ongoing {
        tracing::warn!("{}: {}", alarm.level, alarm.why);
    }
    notes.around(text) + if alarm.level == Level::Stop { STOP } else { "" }
}

fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The one property of an output schema, which is how servers wrap a value that is not an object.
fn wrapper(schema: &Value) -> Option<&str> {
    let properties = schema["properties"].as_object().filter(|it| it.len() == 1)?;
    properties.keys().next().map(String::as_str)
}

/// Whether members that the schema does not list are data, so that a note would pass for an entry.
fn is_map(schema: &Value) -> bool {
    let describes = |key: &str| schema[key].as_object().is_some_and(|it| !it.is_empty());
    describes("additionalProperties") || describes("patternProperties")
}

fn fits(schema: &Value, value: &Json) -> bool {
    let validator = jsonschema::validator_for(schema).ok();
    validator.zip(value.parse::<Value>().ok()).is_some_and(|(it, value)| it.is_valid(&value))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_sealed_result_is_replayed_as_it_came(
            texts in prop::collection::vec(r#"(?s).{0,9}|[0-9]{3}|\{"content":\[\]\}"#, 0..3),
            structure in 0..3,
        ) {
            let mut result = json!({"content": texts.iter().map(|it| block(it)).collect::<Value>()});
            let schema = json!({"type": "object", "properties": {"result": {"type": "string"}}});
            match structure {
                0 => {}
                1 => result[STRUCTURED] = json!({"result": texts.concat()}),
                _ => result[STRUCTURED] = json!({"result": "other", "count": 7}),
            }
            let schema = (structure > 0).then_some(&schema);
            let given = ToolResult(to_json(&result).parse().unwrap());
            let Outcome::Done(sealed) = given.outcome(schema) else { panic!("it is no error") };
            let replayed = to_json(&ToolResult::restore(&sealed, schema).0);
            prop_assert_eq!(replayed.parse::<Value>().unwrap(), result);
        }
    }
}
