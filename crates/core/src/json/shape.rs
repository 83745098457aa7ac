//! What a JSON Schema says of one value. References to files and URLs are never followed.

use serde_json::Value;

/// How many references and branches are followed from one schema.
const HOPS: usize = 8;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The parts of a schema that may describe one value. With none, nothing is known of it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Shape<'a> {
    root: &'a Value,
    branches: Vec<&'a Value>,
}

impl<'a> Shape<'a> {
    /// The shape of the value that `root` describes.
    pub fn of(root: &'a Value) -> Self {
        Self { root, branches: Vec::new() }.inner([root])
    }

    /// The shape that some parts of the same schema describe together.
    #[must_use]
    pub fn inner(&self, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut branches = Vec::<&Value>::new();
        let mut level = Vec::from_iter(schemas);
        for _ in 0..HOPS {
            let known = branches.len();
            for schema in level {
                if !branches.iter().any(|&seen| std::ptr::eq(seen, schema)) {
                    branches.push(schema);
                }
            }
            level = branches[known..].iter().flat_map(|it| parts(self.root, it)).collect();
        }
        Self { root: self.root, branches }
    }

    /// Each schema that may apply, with those that it refers to or combines.
    pub fn branches(&self) -> &[&'a Value] {
        &self.branches
    }

    /// The branches that name `kind` as a type.
    pub(super) fn typed(&self, kind: &str) -> impl Iterator<Item = &'a Value> {
        self.branches.iter().copied().filter(move |branch| match &branch["type"] {
            Value::Array(kinds) => kinds.iter().any(|it| it == kind),
            own => own == kind,
        })
    }

    pub(super) fn allows(&self, kind: &str) -> bool {
        self.typed(kind).next().is_some()
    }

    /// Whether a value of any type may pass as it is.
    pub(super) fn is_untyped(&self) -> bool {
        let says_nothing =
            |it: &&Value| !has_parts(it) && it["type"].is_null() && it["properties"].is_null();
        self.branches.is_empty() || self.branches.iter().any(says_nothing)
    }
}

/// Whether a schema refers to others, or combines them.
fn has_parts(schema: &Value) -> bool {
    COMBINATORS.into_iter().chain(["$ref"]).any(|keyword| schema.get(keyword).is_some())
}

fn parts<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let lists = COMBINATORS.into_iter().filter_map(|keyword| schema[keyword].as_array());
    target.into_iter().chain(lists.flatten())
}
