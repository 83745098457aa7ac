//! What a tool does, as far as its metadata tell. A name is never evidence.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::EffectKind;

/// An effect kind that nobody declared, and the reason to believe it.
///
/// A tool that is inferred to be read-only is treated so. One that is inferred to write is
/// journalled like a tool of no declared kind, and its kind serves only to pick an approval rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Inference {
    /// The likely kind.
    pub kind: EffectKind,
    /// Why, in words.
    pub reason: String,
}

impl Inference {
    /// By what RFC 9110 promises of the method, in any letter case.
    pub fn from_http_method(method: &str) -> Self {
        let method = method.trim().to_ascii_uppercase();
        let (kind, promise) = match method.as_str() {
            "GET" | "HEAD" | "OPTIONS" | "TRACE" | "QUERY" => (EffectKind::ReadOnly, "safe"),
            "PUT" | "DELETE" => (EffectKind::Idempotent, "idempotent"),
            _ => (EffectKind::Irreversible, "neither safe nor idempotent"),
        };
        Self { kind, reason: format!("HTTP {method} is {promise}") }
    }

    /// By an OpenAPI Operation Object and the method that it lies under.
    pub fn from_openapi(method: &str, operation: &Value) -> Self {
        let by_method = Self::from_http_method(method);
        let is_key = |parameter: &Value| {
            let name = parameter["name"].as_str().unwrap_or_default().to_ascii_lowercase();
            parameter["in"] == "header" && name.trim_start_matches("x-") == "idempotency-key"
        };
        let takes_key =
            operation["parameters"].as_array().is_some_and(|all| all.iter().any(is_key));
        match by_method.kind {
            EffectKind::ReadOnly if operation["x-openai-isConsequential"] == true => {
                Self::new(EffectKind::Irreversible, "the operation is marked as consequential")
            }
            EffectKind::Irreversible if takes_key => {
                Self::new(EffectKind::Idempotent, "the operation takes an Idempotency-Key header")
            }
            _ => by_method,
        }
    }

    /// By the `annotations` of an MCP tool, which may be null. Hints that contradict each other
    /// are read as a write.
    pub fn from_mcp_annotations(annotations: &Value) -> Self {
        let hint = |name: &str| annotations[name] == true;
        if hint("readOnlyHint") && !hint("destructiveHint") {
            Self::new(EffectKind::ReadOnly, "its server sets `readOnlyHint`")
        } else if hint("idempotentHint") {
            Self::new(EffectKind::Idempotent, "its server sets `idempotentHint`")
        } else if hint("destructiveHint") {
            Self::new(EffectKind::Irreversible, "its server sets `destructiveHint`")
        } else {
            Self::new(
                EffectKind::Irreversible,
                "its server calls it neither read-only nor idempotent",
            )
        }
    }

    /// By what the caller knows of the tool.
    pub fn new(kind: EffectKind, reason: &str) -> Self {
        Self { kind, reason: reason.to_owned() }
    }
}
