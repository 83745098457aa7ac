//! A call, and what middleware needs to keep count of its tries.

use leeway::middleware::{CallLimit, Tries};
use leeway::{Arguments, Call, Json};
use leeway_core::effects::Received;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::permit::PermitObject;
use crate::run::RunObject;
use crate::ticket::Ticket;
use crate::values::Text;
use crate::{Answer, Fault, Object, Request, answer};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WireCall {
    tool: Text,
    arguments: Json,
    id: Option<Text>,
    received: Option<WireReceived>,
}

/// Values that cannot be read are passed over, and the call is known by its spelling.
#[derive(Deserialize, JsonSchema)]
struct WireReceived {
    values: Json,
    masked: bool,
}

impl WireCall {
    pub(crate) fn read(&self) -> Result<Call, Fault> {
        let mut call = Call::new(&self.tool.0, Arguments::try_from(self.arguments.clone())?);
        call.id = self.id.as_ref().map(|id| id.0.clone());
        call.received = self.received.as_ref().and_then(|WireReceived { values, masked }| {
            Some(Received { values: values.clone().try_into().ok()?, masked: *masked })
        });
        Ok(call)
    }

    /// The call, made from inside the request's permit and as one of its tries, if it has those.
    pub(crate) fn within(self, request: &Request<'_>) -> Result<Call, Fault> {
        let mut call = self.read()?;
        if let Some(parent) = request.peer::<PermitObject>() {
            call = parent.context.nested(call);
        }
        call.ticket = request.peer::<Ticket>().map(|ticket| ticket.number);
        if let Some(tries) = request.peer::<Tries>() {
            call = tries.stamp(call);
        }
        Ok(call)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TriesOperation {
    Note { worked: bool },
}

impl Object for Tries {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let TriesOperation::Note { worked } = request.operation()?;
        self.note(worked);
        answer(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum LimitOperation {
    Admit { tool: Option<String> },
}

impl Object for CallLimit {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let LimitOperation::Admit { tool } = request.operation()?;
        let run = request.peer::<RunObject>().ok_or_else(|| Fault::invalid("there is no run"))?;
        answer(self.admit(&run.run, tool.as_deref())?)
    }
}
