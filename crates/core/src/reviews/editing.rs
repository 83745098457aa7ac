//! Whether a person's edit may take the place of a call.

use serde_json::Value;

use super::{Action, Approval, Offer, SchemaCheck};
use crate::effects::UnknownTool;
use crate::json::{Arguments, Json};

/// The error says what is wrong with `edit`, and quotes no redacted value.
pub(super) fn check(
    edit: &Action,
    approval: &Approval,
    offers: &[Offer],
    fits: SchemaCheck,
) -> Result<(), String> {
    let Action { name, args } = edit;
    let Some(tool) = offers.iter().find(|tool| tool.name == *name) else {
        return Err(UnknownTool::among(name, offers.iter().map(|tool| &tool.name)).to_string());
    };
    if *name != approval.action.name && !tool.editable {
        return Err(format!("the policy of `{name}` does not allow an edit"));
    }
    if approval.emulated && !tool.emulated {
        return Err(format!("the call is emulated, and `{name}` would really run"));
    }
    if args.is_ambiguous() {
        return Err("the arguments give one name two values".into());
    }
    if let Some(key) = tool.key.iter().find(|key| !args.has(key)) {
        return Err(format!("`{name}` needs the argument `{key}`, which is part of its key"));
    }
    check_redacted(edit, approval)?;
    let Some(schema) = &tool.args_schema else { return Ok(()) };
    fits(&without_rules_for(&approval.redacted, schema), args)
        .map_err(|why| format!("the arguments do not fit the schema of `{name}`: {why}"))
}

/// An edit is stored as it is written, and only the agent has the values behind its placeholders.
fn check_redacted(edit: &Action, approval: &Approval) -> Result<(), String> {
    let asked = &approval.action;
    if !approval.redacted.is_empty() && edit.name != asked.name {
        return Err(format!("`{}` has redacted arguments, so its tool must stay", asked.name));
    }
    if approval.redacted.iter().any(|name| name == crate::privacy::EVERYTHING) {
        return Err("no content is stored, so no call can be edited".into());
    }
    let is_changed = |name: &&String| value_of(&edit.args, name) != value_of(&asked.args, name);
    match approval.redacted.iter().find(is_changed) {
        Some(name) => Err(format!("`{name}` is redacted, so an edit must leave it as it is")),
        None => Ok(()),
    }
}

fn value_of<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.members().find(|(it, _)| *it == name).map(|(_, value)| value)
}

/// A placeholder is text, whatever type the value that it stands for has.
fn without_rules_for(names: &[String], schema: &Json) -> Json {
    let Some(mut relaxed) = schema.parse::<Value>().ok().filter(|_| !names.is_empty()) else {
        return schema.clone();
    };
    if let Some(properties) = relaxed.get_mut("properties").and_then(Value::as_object_mut) {
        properties.extend(names.iter().map(|name| (name.clone(), Value::Bool(true))));
    }
    relaxed.into()
}
