//! JSON-RPC messages, read no deeper than routing needs. Every value keeps its exact text.

use std::collections::BTreeMap;

use leeway::Json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const CALL: &str = "tools/call";
pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const LIST: &str = "tools/list";

/// The key in `_meta` that marks a request of the stateless era.
pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const UNSUPPORTED_VERSION: i32 = -32022;

/// A request's id, spelt one way whichever way a peer spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RpcId(Value);

impl RpcId {
    pub fn starts_with(&self, prefix: &str) -> bool {
        self.0.as_str().is_some_and(|id| id.starts_with(prefix))
    }
}

impl From<String> for RpcId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

/// `prefix` and 16 random hexadecimal digits.
pub(crate) fn unique(prefix: &str) -> String {
    format!("{prefix}{:016x}", getrandom::u64().expect("the system has a source of randomness"))
}

/// A JSON object whose members are not yet read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RawMap(pub BTreeMap<String, Json>);

impl RawMap {
    /// The member, if it is there and has this type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.parse::<Option<T>>().ok()?
    }

    pub fn set(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        self.0.insert(name.into(), to_json(value));
    }

    pub fn with(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(name, value);
        self
    }
}

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> Json {
    Json::of(value).expect("only JSON values are given")
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct RpcMessage {
    #[serde(skip)]
    pub text: String,
    pub id: Option<RpcId>,
    pub method: Option<String>,
    params: Option<Json>,
    pub result: Option<Json>,
    pub error: Option<Json>,
}

impl RpcMessage {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        // Serde would also fill the fields in from a list.
        if !text.trim_ascii_start().starts_with('{') {
            return Err(serde::de::Error::custom("expected an object"));
        }
        Ok(Self { text: text.into(), ..serde_json::from_str(text)? })
    }

    pub fn request(id: &RpcId, method: &str, params: &impl Serialize) -> Self {
        Self::of(RawMap::default().with("id", id).with("method", method).with("params", params))
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Self {
        Self::of(RawMap::default().with("method", method).with("params", params))
    }

    pub fn cancellation(id: &RpcId, reason: &str) -> Self {
        Self::notification(CANCELLED, &json!({"requestId": id, "reason": reason}))
    }

    pub fn result(id: &RpcId, result: &impl Serialize) -> Self {
        Self::of(RawMap::default().with("id", id).with("result", result))
    }

    pub fn error(id: Option<&RpcId>, error: &impl Serialize) -> Self {
        Self::of(RawMap::default().with("id", &id).with("error", error))
    }

    /// An error of the proxy's own.
    pub fn failure(id: Option<&RpcId>, code: i32, why: &str) -> Self {
        Self::error(id, &json!({"code": code, "message": format!("Leeway: {why}")}))
    }

    fn of(members: RawMap) -> Self {
        Self::parse(to_json(&members.with("jsonrpc", "2.0")).text()).expect("it was just written")
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    pub fn params(&self) -> RawMap {
        self.params.as_ref().and_then(|params| params.parse().ok()).unwrap_or_default()
    }

    pub fn meta(&self) -> RawMap {
        self.params().get("_meta").unwrap_or_default()
    }

    /// Its id, if it wants an answer.
    pub fn asks(&self) -> Option<&RpcId> {
        self.id.as_ref().filter(|_| self.method.is_some())
    }

    /// The id of the request that it answers.
    pub fn answers(&self) -> Option<&RpcId> {
        self.id.as_ref().filter(|_| self.method.is_none())
    }

    /// The id of the request that it cancels.
    pub fn cancels(&self) -> Option<RpcId> {
        self.is(CANCELLED).then(|| self.params().get("requestId")).flatten()
    }
}
