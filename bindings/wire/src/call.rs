//! A call, as a host sends it.

use leeway::{Arguments, Call, Json};
use leeway_core::effects::Received;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Fault;
use crate::values::Text;

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Call")]
pub(crate) struct WireCall {
    tool: Text,
    arguments: Json,
    id: Option<Text>,
    received: Option<WireReceived>,
}

/// Values that cannot be read are passed over, and the call is known by its spelling.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Converted")]
struct WireReceived {
    values: Json,
    masked: bool,
}

impl WireCall {
    pub(crate) fn read(self) -> Result<Call, Fault> {
        let mut call = Call::new(&self.tool.0, Arguments::try_from(self.arguments)?);
        call.id = self.id.map(|id| id.0);
        call.received = self.received.and_then(|WireReceived { values, masked }| {
            Some(Received { values: values.try_into().ok()?, masked })
        });
        Ok(call)
    }
}

/// A call that cannot be read is refused when it is made, and must not spoil its turn.
pub(crate) fn readable(calls: Vec<WireCall>) -> Vec<Call> {
    calls.into_iter().filter_map(|call| call.read().ok()).collect()
}
