//! A `tools/call`, as the client sent it.

use leeway::{Arguments, Call, Json};

use crate::message::{CALL, RawMap, RpcId, RpcMessage, VERSION_KEY};

/// The members of a request that carry on from an `input_required` result.
const CONTINUATION: [&str; 2] = ["requestState", "inputResponses"];

pub(crate) struct CallRequest {
    pub id: RpcId,
    pub call: Call,
    pub meta: RawMap,
    params: RawMap,
    /// None once the parameters differ from those in it.
    message: Option<RpcMessage>,
}

impl CallRequest {
    pub fn read(id: RpcId, message: RpcMessage) -> Result<Self, String> {
        let params = message.params();
        let tool: String = params.get("name").ok_or("the call names no tool")?;
        let arguments = params.get::<Json>("arguments");
        let arguments = arguments.map_or_else(|| Arguments::from_text("{}"), Arguments::try_from);
        let call = Call::new(tool, arguments.map_err(|error| error.to_string())?);
        let meta = params.get("_meta").unwrap_or_default();
        Ok(Self { id, call, meta, params, message: Some(message) })
    }

    pub fn is_stateless(&self) -> bool {
        self.meta.0.contains_key(VERSION_KEY)
    }

    pub fn is_retry(&self) -> bool {
        CONTINUATION.iter().any(|name| self.params.get::<Json>(name).is_some())
    }

    pub fn state(&self) -> Option<String> {
        self.params.get("requestState")
    }

    pub fn input_response(&self, key: &str) -> Option<Json> {
        self.params.get::<RawMap>("inputResponses")?.get(key)
    }

    /// Takes out what answers the proxy, and puts back what `earlier` had for the server.
    pub fn rewind(&mut self, earlier: Option<&Self>) {
        self.message = None;
        for name in CONTINUATION {
            self.params.0.remove(name);
            if let Some(value) = earlier.and_then(|it| it.params.0.get(name)) {
                self.params.set(name, value);
            }
        }
    }

    /// The request for the server. It is the client's own text, unless something had to change.
    pub fn as_call_to(&self, tool: &str, arguments: &Arguments) -> RpcMessage {
        let is_same = tool == self.call.tool && *arguments == self.call.arguments;
        self.message.clone().filter(|_| is_same).unwrap_or_else(|| {
            let params = self.params.clone().with("name", tool).with("arguments", arguments);
            RpcMessage::request(&self.id, CALL, &params)
        })
    }
}
