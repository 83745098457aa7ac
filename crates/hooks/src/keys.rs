//! A hook is shown no schemas, so it cannot tell what a tool makes of its key. It takes the
//! spellings that a tool would most likely convert for one value.

use std::collections::BTreeMap;

use leeway::{Arguments, Call, Json, Supervisor};
use leeway_core::effects::Received;
use uuid::Uuid;

/// `call`, with a whole number in quotes read as that number, and a UUID in lower case.
pub(crate) fn with_key_converted(call: &Call, supervisor: &Supervisor) -> Call {
    let mut call = call.clone();
    let key = supervisor.tool(&call.tool).map(|tool| tool.declaration().key.clone());
    let convert = |name: String| Some((converted(&call.arguments.json().member(&name)?)?, name));
    let changes: Vec<_> = key.into_iter().flatten().filter_map(convert).collect();
    if !changes.is_empty() {
        let mut values: BTreeMap<String, Json> = call.arguments.json().parse().unwrap_or_default();
        values.extend(changes.into_iter().map(|(value, name)| (name, value)));
        call.received =
            Arguments::of(&values).ok().map(|values| Received { values, masked: false });
    }
    call
}

fn converted(value: &Json) -> Option<Json> {
    let text: String = value.parse().ok()?;
    // JSON has no leading zeros, so "007" stays the name that it probably is.
    if text.bytes().all(|it| it.is_ascii_digit()) {
        return Json::from_text(&text).ok();
    }
    let uuid = Uuid::try_parse(&text).ok()?.to_string();
    (uuid != text && uuid.eq_ignore_ascii_case(&text)).then(|| uuid.as_str().into())
}
