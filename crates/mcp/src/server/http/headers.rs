//! The headers in which the stateless era mirrors a request's body, for intermediaries to route by.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use leeway::{Json, Supervisor};
use serde_json::Value;

use crate::message::{CALL, RpcMessage, VERSION_KEY};

pub(super) const VERSION: &str = "mcp-protocol-version";

/// Nothing for a message of the earlier era.
pub(super) fn mirror(message: &RpcMessage, supervisor: &Supervisor) -> Option<HeaderMap> {
    let method = message.method.as_deref()?;
    let params = message.params();
    let mut headers = HeaderMap::new();
    headers.insert(VERSION, encode(&message.meta().get::<String>(VERSION_KEY)?));
    headers.insert("mcp-method", encode(method));
    let target = match method {
        CALL | "prompts/get" => params.get::<String>("name"),
        "resources/read" => params.get("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.get("taskId"),
        _ => None,
    };
    if let Some(target) = &target {
        headers.insert("mcp-name", encode(target));
    }
    let tool = target.filter(|_| method == CALL).and_then(|name| supervisor.tool(&name));
    let schema = tool.and_then(|tool| tool.declaration().schema.as_ref()?.parse().ok());
    if let Some((schema, arguments)) = schema.zip(params.get("arguments")) {
        mirror_arguments(&schema, &arguments, &mut headers);
    }
    Some(headers)
}

fn mirror_arguments(schema: &Value, arguments: &Json, headers: &mut HeaderMap) {
    let Some(properties) = schema["properties"].as_object() else { return };
    for (name, property) in properties {
        let header = property["x-mcp-header"].as_str();
        let may_be_mirrored = header.is_some() || property["properties"].is_object();
        let Some(value) = may_be_mirrored.then(|| arguments.member(name)).flatten() else {
            continue;
        };
        match header.and_then(|it| HeaderName::try_from(format!("mcp-param-{it}")).ok()) {
            Some(_) if value.text().starts_with(['{', '[', 'n']) => {}
            Some(header) => drop(headers.insert(header, encode(&value.as_prose()))),
            None => mirror_arguments(property, &value, headers),
        }
    }
}

/// Text that would not come through a header as it is goes as Base64.
fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim_ascii() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let text =
        if is_plain { text } else { &format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::from_str(text).expect("it is printable ASCII")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_comes_back_from_a_header(text in r"(?s).{0,20}|[ -~]{0,20}|=\?base64\?[a-z]{4}\?=") {
            let header = encode(&text);
            let received = header.to_str().unwrap().trim();
            let decoded = match received.strip_prefix("=?base64?").and_then(|it| it.strip_suffix("?=")) {
                Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
                None => received.into(),
            };
            prop_assert_eq!(decoded, text.as_bytes());
        }
    }
}
