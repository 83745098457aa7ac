//! Every setting in the schema is tried with good and bad values, so a new one is covered at once.

use leeway::Supervisor;
use leeway::config::{Config, read_json};
use serde_json::{Map, Value, json};

use crate::folder::Folder;

const SECRET: &str = "hunter2";

/// Words of the parsers that mean nothing to a user.
const JARGON: [&str; 9] =
    ["invalid type", "u32", "u64", "usize", "f32", "f64", "struct", "variant", "sequence"];

/// What a table needs beside the setting that is tried.
fn surroundings() -> Value {
    json!({
        "emulate": {"tools": "pay", "model": {"api": "openai", "name": "m"}},
        "embeddings": {"url": "http://127.0.0.1:9", "model": "m"},
        "gateway": {"max_body_mb": 1},
        "judge": {"url": "http://127.0.0.1:9", "model": "m"},
        "prices": {"pay": {"input": 1, "output": 1}},
        "console": {
            "tokens": {"pay": {"digest": "0".repeat(64)}},
            "webhooks": {"pay": {"url_env": "URL"}},
            "proxy": {"header": "x-user", "secret_env": "SECRET"},
            "slack": {"channel": "C1", "token_env": "A", "signing_secret_env": "B", "people": {}},
        },
    })
}

struct Setting {
    path: Vec<String>,
    schema: Value,
}

fn schema() -> Value {
    serde_json::from_str(&Folder::with("").run("init --schema", "")).unwrap()
}

/// Every table and key. In a table of free names, the name is `pay`.
fn settings(schema: &Value, path: &[String]) -> Vec<Setting> {
    let mut inner: Map<_, _> = schema["properties"].as_object().cloned().unwrap_or_default();
    if schema["additionalProperties"].is_object() {
        inner.insert("pay".into(), schema["additionalProperties"].clone());
    }
    let mut found = Vec::new();
    for (key, schema) in inner {
        let path = [path, &[key]].concat();
        found.extend(settings(&schema, &path));
        found.push(Setting { path, schema });
    }
    found
}

impl Setting {
    fn name(&self) -> String {
        self.path.join(".")
    }

    fn key(&self) -> &str {
        self.path.last().unwrap()
    }

    fn takes(&self, kind: &str) -> bool {
        let types = &self.schema["type"];
        types == kind || types.as_array().is_some_and(|types| types.contains(&kind.into()))
    }

    fn document(&self, value: &Value) -> Value {
        let table = &self.path[0];
        let mut document = json!({table: surroundings()[table]});
        *self.path.iter().fold(&mut document, |table, key| &mut table[key]) = value.clone();
        document
    }
}

fn toml(document: &Value) -> String {
    fn pairs(table: &Map<String, Value>, separator: &str) -> String {
        let pair = |(key, value): (&String, &Value)| match value {
            Value::Object(inner) => format!("{key} = {{ {} }}", pairs(inner, ", ")),
            other => format!("{key} = {other}"),
        };
        table.iter().map(pair).collect::<Vec<_>>().join(separator)
    }
    pairs(document.as_object().unwrap(), "\n")
}

/// Why the file cannot be used by the part of Leeway that it is for.
fn refusal(document: &Value) -> Option<String> {
    let text = toml(document);
    let config = match Config::parse(&text) {
        Ok(config) => config,
        Err(why) => return Some(why),
    };
    if document.get("gateway").is_some() {
        // The address is the last thing that the gateway checks.
        let said = Folder::with(&text).run("serve --listen nowhere", "");
        return Some(said).filter(|said| !said.contains("cannot listen"));
    }
    Supervisor::builder().config(config).store("memory:").build().err().map(|it| it.to_string())
}

#[test]
fn a_value_of_the_wrong_type_is_named_in_plain_words_and_never_quoted() {
    let schema = schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let settings = settings(&schema, &[]);
    assert!(settings.iter().any(|it| it.name() == "console.webhooks.pay.level"));
    for setting in settings {
        let mut values = vec![json!(true), json!(7_654_321.5), json!(-7_654_321), json!(SECRET)];
        // A list in the place of a table is read as its values in order.
        if !setting.takes("object") {
            values.extend([json!([7_654_321]), json!({"password": SECRET})]);
        }
        let documents = values.iter().map(|value| setting.document(value));
        let wrong: Vec<_> = documents.filter(|it| !validator.is_valid(it)).collect();
        assert!(
            !wrong.is_empty() || setting.name() == "emulate.fixtures.pay",
            "{}",
            setting.name()
        );
        for document in wrong {
            let why = refusal(&document).unwrap_or_else(|| panic!("{document} was taken"));
            let is_range = why.contains("must be from") || why.contains("positive number");
            let name = if is_range { setting.key().into() } else { format!("`{}", setting.name()) };
            assert!(why.contains(&name) && why.contains("must be"), "{document}: {why}");
            assert!(!why.contains(SECRET) && (is_range || !why.contains("765")), "{why}");
            assert!(!JARGON.iter().any(|word| why.contains(word)), "{why}");
            // The bindings send the same settings as JSON.
            if let Err(from_json) = read_json::<Config>(document.to_string().as_bytes()) {
                assert!(from_json.path.starts_with(&setting.path), "{document}: {from_json}");
                let why = from_json.to_string();
                assert!(why.contains("must be") && !why.contains(SECRET), "{why}");
                assert!(!JARGON.iter().any(|word| why.contains(word)), "{why}");
            } else {
                assert!(is_range, "{document}");
            }
        }
    }
}

#[test]
fn the_schema_and_the_loader_agree_on_zero_and_on_each_bound_and_choice() {
    let schema = schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    for setting in settings(&schema, &[]) {
        let mut values = vec![json!(0)];
        values.extend(setting.schema["enum"].as_array().cloned().unwrap_or_default());
        values.extend(setting.schema.get("default").cloned());
        for bound in ["minimum", "maximum", "exclusiveMinimum"] {
            if let Some(bound) = setting.schema[bound].as_i64() {
                values.extend([json!(bound - 1), json!(bound), json!(bound + 1)]);
            }
        }
        for value in values {
            let document = setting.document(&value);
            match (validator.is_valid(&document), refusal(&document)) {
                (true, None) => {}
                // No schema can say that three numbers add up.
                (true, Some(why)) => assert!(why.contains("sum to 1"), "{document}: {why}"),
                (false, None) => panic!("only the schema refuses {document}"),
                (false, Some(why)) => {
                    assert!(why.contains(setting.key()) && why.contains("must be"), "{why}");
                }
            }
        }
    }
}

#[test]
fn each_table_has_the_keys_that_the_schema_lists_and_needs_those_that_it_requires() {
    let schema = schema();
    for table in settings(&schema, &[]) {
        let Some(keys) = table.schema["properties"].as_object() else { continue };
        assert_eq!(table.schema["additionalProperties"], false, "{}", table.name());
        let why = refusal(&table.document(&json!({"zzz": true}))).unwrap();
        let (complaint, known) = why.split_once("expected").unwrap();
        assert_eq!(complaint, format!("line 1: `{}.zzz` is unknown: ", table.name()));
        let mut known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
        known.sort_unstable();
        let mut listed: Vec<_> = keys.keys().collect();
        listed.sort_unstable();
        assert_eq!(known, listed);

        let missing = Config::parse(&toml(&table.document(&json!({})))).err();
        let required = table.schema["required"][0].as_str();
        assert_eq!(
            missing,
            required.map(|key| format!("line 1: `{}.{key}` must be set", table.name()))
        );
    }
}

#[test]
fn text_that_cannot_be_understood_is_not_quoted() {
    for (text, complaint) in [
        ("store = 'postgress://ann:hunter2@db/x'", "line 1: `store` is not valid: "),
        ("\nstore = postgres://ann:hunter2@db/x", "line 2: "),
        ("interrupt_on.pay.when = 'pin = hunter2'", "`interrupt_on.pay.when` is not valid: "),
        ("interrupt_on.pay.when = ['a > 1', 'hunter2']", "`interrupt_on.pay.when[1]` is not"),
        ("interrupt_on.'effect:read' = true", "`effect:` takes `write`, or one of `read_only`"),
        ("advice.pay = '{{#hunter2}}'", "`advice.pay` is not valid: "),
        ("emulate.tools = 'effect:hunter2'", "`emulate.tools` is not valid: "),
        ("loops.first_level = 'blok'", "`block`, `stop`. Did you mean `block`?"),
        ("loops.first_level = 'a, expected hunter2'", "must be one of `nudge`, `block`, `stop`"),
    ] {
        let why = Config::parse(text).unwrap_err();
        assert!(why.contains(complaint) && !why.contains(SECRET), "{why}");
    }
}
