//! JSON Schemas of tools' arguments. References to files and URLs are never followed.

use std::collections::BTreeMap;

use jsonschema::{ValidationError, Validator};
use leeway_core::json::{self, Arguments, Json};
use serde_json::{Map, Value, json};

use crate::config::nearest;

/// How many of the faults in one set of arguments are named.
const FAULTS_SHOWN: usize = 5;

/// A fault quotes its value, which may take megabytes.
const FAULT_BYTES: usize = 300;

pub(crate) fn fits(schema: &Json, arguments: &Arguments) -> Result<(), String> {
    let unusable = |error: &dyn std::fmt::Display| format!("the schema cannot be used: {error}");
    let schema: Value = schema.parse().map_err(|error| unusable(&error))?;
    let validator = jsonschema::validator_for(&schema).map_err(|error| unusable(&error))?;
    let arguments: Value = arguments.json().parse().map_err(|error| error.to_string())?;
    in_words(validator.iter_errors(&arguments))
}

/// A schema that cannot be used must not keep a person from settling an effect, so it admits anything.
pub(crate) fn admits(schema: &Json, result: &Json) -> Result<(), String> {
    let validator = schema.parse().ok().and_then(|schema| compile(&schema).ok());
    let checked = validator.zip(result.parse::<Value>().ok());
    checked.map_or(Ok(()), |(validator, result)| in_words(validator.iter_errors(&result)))
}

/// A check of calls against a schema that somebody else wrote, and that may be unsound.
pub struct ArgumentCheck {
    validator: Option<Validator>,
    /// Why the schema cannot be used whole. Only required names and plain types are checked then.
    pub flaw: Option<String>,
}

impl ArgumentCheck {
    /// Compiles as much of `schema` as it can.
    pub fn new(schema: &Json) -> Self {
        let schema: Value = match schema.parse() {
            Ok(schema) => schema,
            Err(error) => return Self { validator: None, flaw: Some(error.to_string()) },
        };
        match compile(&schema) {
            Ok(validator) => Self { validator: Some(validator), flaw: None },
            Err(flaw) => Self { validator: compile(&outline(&schema)).ok(), flaw: Some(flaw) },
        }
    }

    /// The error names each argument that does not fit, and why.
    pub fn check(&self, arguments: &Arguments) -> Result<(), String> {
        let Some(validator) = &self.validator else { return Ok(()) };
        let members: BTreeMap<String, Json> =
            arguments.json().parse().map_err(|error| error.to_string())?;
        // A number beyond a float's range cannot be checked, and must not excuse its neighbours.
        let mut unread = Vec::new();
        let members = members.into_iter().map(|(name, value)| {
            let value = value.parse::<Value>();
            if value.is_err() {
                unread.push(name.replace('~', "~0").replace('/', "~1"));
            }
            (name, value.unwrap_or_default())
        });
        let arguments = Value::Object(members.collect());
        in_words(validator.iter_errors(&arguments).filter(|fault| {
            let name = fault.instance_path().as_str().strip_prefix('/');
            !unread.iter().any(|unread| name == Some(unread))
        }))
    }
}

/// A `format` is a hint, which each server reads in its own way.
fn compile(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::options().offline().should_validate_formats(false);
    options.build(schema).map_err(|error| error.to_string())
}

/// The required names and the arguments' types, as far as they are sound by themselves.
fn outline(schema: &Value) -> Value {
    let sound = |part: Value| if compile(&part).is_ok() { part } else { json!({}) };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let types: Map<_, _> =
        properties.map(|(name, it)| (name.clone(), sound(json!({"type": it["type"]})))).collect();
    json!({"allOf": [sound(json!({"required": schema["required"]})), {"properties": types}]})
}

fn in_words<'a>(faults: impl Iterator<Item = ValidationError<'a>>) -> Result<(), String> {
    let faults = faults.take(FAULTS_SHOWN).map(|fault| {
        let why = Some(fault.to_string()).filter(|why| why.len() <= FAULT_BYTES);
        let why = why.unwrap_or_else(|| fault.masked().to_string());
        match fault.instance_path().as_str() {
            "" => why,
            path => format!("{path}: {why}"),
        }
    });
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

/// The parts of a schema that may describe one value, for checking the names that settings use.
#[derive(Clone)]
pub(crate) struct ArgumentShape<'a>(json::Shape<'a>);

impl<'a> ArgumentShape<'a> {
    pub(crate) fn of(root: &'a Value) -> Self {
        Self(json::Shape::of(root))
    }

    /// The shape at a dotted path, or an error if the schema lists properties and not these.
    pub(crate) fn at(&self, path: &str) -> Result<Self, String> {
        path.split('.').try_fold(self.clone(), |shape, name| shape.property(name))
    }

    /// What a section over this value pushes: its items if it is a list, or else itself.
    pub(crate) fn entered(&self) -> Self {
        Self(self.0.inner(self.0.branches().iter().map(|&it| it.get("items").unwrap_or(it))))
    }

    pub(crate) fn property(&self, name: &str) -> Result<Self, String> {
        let branches = self.0.branches();
        let lists = || branches.iter().filter_map(|branch| branch["properties"].as_object());
        let found = self.0.inner(lists().filter_map(|properties| properties.get(name)));
        if !found.branches().is_empty()
            || branches.is_empty()
            || branches.iter().any(|it| is_open(it))
        {
            return Ok(Self(found));
        }
        let hint =
            nearest(name, lists().flat_map(|properties| properties.keys().map(String::as_str)));
        let hint = hint.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(format!("it has no argument `{name}`{hint}"))
    }
}

/// Whether a schema leaves room for properties that it does not list.
fn is_open(schema: &Value) -> bool {
    let has = |key: &str| schema.get(key).is_some_and(|value| value != false);
    let is_described = ["properties", "$ref", "allOf", "anyOf", "oneOf"].into_iter().any(has);
    let may_be_an_object = schema["type"].as_str().is_none_or(|kind| kind == "object");
    has("additionalProperties") || has("patternProperties") || (may_be_an_object && !is_described)
}
