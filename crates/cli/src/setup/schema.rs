//! The JSON Schema of `leeway.toml`, from the types that the file is read into.

use leeway::config::Config;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

pub fn text() -> String {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(for_toml)).into_generator();
    let mut schema = generator.into_root_schema_for::<Config>();
    // A table that amends one of a preset needs only its name.
    if let Some(required) = schema.pointer_mut("/properties/rules/items/required") {
        *required = json!(["name"]);
    }
    format!("{:#}\n", schema.as_value())
}

/// TOML has no null, so an editor must not offer it: an unset key is left out.
fn for_toml(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.get("anyOf").cloned()
        && let [Value::Object(set), unset] = &choices[..]
        && *unset == json!({"type": "null"})
    {
        schema.remove("anyOf");
        for (keyword, value) in set {
            schema.entry(keyword).or_insert(value.clone());
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
    }
    // Formats such as `uint` mean nothing outside Rust.
    schema.remove("format");
    // A table's default would repeat those of its keys, the unset ones too.
    if schema.get("default").is_some_and(|value| value.is_null() || value.is_object()) {
        schema.remove("default");
    }
    // Validators list the choices of an `enum`, and not of a `oneOf`, which only describes each.
    if let Some(Value::Array(choices)) = schema.get("oneOf") {
        let words = choices.iter().map(|choice| choice["const"].clone()).collect();
        schema.insert("enum".into(), words);
    }
}
