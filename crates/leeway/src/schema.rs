//! JSON Schemas of tools' arguments. References to files and URLs are never followed.

use leeway_core::json::{Arguments, Json};
use serde_json::Value;

use crate::config::nearest;

/// How many of the faults in one set of arguments are named.
const FAULTS_SHOWN: usize = 5;

/// How many references and branches are followed in search of a property.
const HOPS: usize = 8;

pub(crate) fn fits(schema: &Json, arguments: &Arguments) -> Result<(), String> {
    let unusable = |error: &dyn std::fmt::Display| format!("the schema cannot be used: {error}");
    let schema: Value = schema.parse().map_err(|error| unusable(&error))?;
    let validator = jsonschema::validator_for(&schema).map_err(|error| unusable(&error))?;
    let arguments: Value = arguments.json().parse().map_err(|error| error.to_string())?;
    let faults = validator.iter_errors(&arguments).take(FAULTS_SHOWN).map(|fault| {
        match fault.instance_path().as_str() {
            "" => fault.to_string(),
            path => format!("{path}: {fault}"),
        }
    });
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

/// The parts of a schema that may describe one value. With none, nothing is known of it.
#[derive(Clone)]
pub(crate) struct Shape<'a> {
    root: &'a Value,
    branches: Vec<&'a Value>,
}

impl<'a> Shape<'a> {
    pub(crate) fn of(root: &'a Value) -> Self {
        Self::gather(root, [root])
    }

    /// The shape at a dotted path, or an error if the schema lists properties and not these.
    pub(crate) fn at(&self, path: &str) -> Result<Self, String> {
        path.split('.').try_fold(self.clone(), |shape, name| shape.property(name))
    }

    /// What a section over this value pushes: its items if it is a list, or else itself.
    pub(crate) fn entered(&self) -> Self {
        let items = self.branches.iter().map(|&branch| branch.get("items").unwrap_or(branch));
        Self::gather(self.root, items)
    }

    pub(crate) fn property(&self, name: &str) -> Result<Self, String> {
        let lists = || self.branches.iter().filter_map(|branch| branch["properties"].as_object());
        let found = Self::gather(self.root, lists().filter_map(|properties| properties.get(name)));
        if !found.branches.is_empty()
            || self.branches.is_empty()
            || self.branches.iter().any(|it| is_open(it))
        {
            return Ok(found);
        }
        let hint =
            nearest(name, lists().flat_map(|properties| properties.keys().map(String::as_str)));
        let hint = hint.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(format!("it has no argument `{name}`{hint}"))
    }

    fn gather(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut branches, mut level) =
            (Vec::<&Value>::new(), schemas.into_iter().collect::<Vec<_>>());
        for _ in 0..HOPS {
            level.retain(|&schema| !branches.iter().any(|&seen| std::ptr::eq(seen, schema)));
            branches.extend(&level);
            level = level.into_iter().flat_map(|schema| parts(root, schema)).collect();
        }
        Self { root, branches }
    }
}

fn parts<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
    target.into_iter().chain(lists.flatten())
}

/// Whether a schema leaves room for properties that it does not list.
fn is_open(schema: &Value) -> bool {
    let has = |key: &str| schema.get(key).is_some_and(|value| value != false);
    let is_described = ["properties", "$ref", "allOf", "anyOf", "oneOf"].into_iter().any(has);
    let may_be_an_object = schema["type"].as_str().is_none_or(|kind| kind == "object");
    has("additionalProperties") || has("patternProperties") || (may_be_an_object && !is_described)
}
