//! Middleware: code around each tool call and model call.
//!
//! The journal sits inside all of it. However often a handler is called for one request, the call
//! is one effect.

mod limit;
mod retry;

use std::sync::{Arc, Mutex};

use leeway_core::effects::{Call, Origin};
use leeway_core::json::Json;
pub use limit::CallLimit;
#[doc(hidden)]
pub use retry::FailureKind;
pub use retry::Retry;

use crate::{Error, Reply, Run, host};

/// The rest of the chain, for a tool call.
pub type ToolHandler<'a> = &'a (dyn Fn(ToolRequest) -> Result<Reply, Error> + Sync);

/// The rest of the chain, for a model call.
pub type ModelHandler<'a> = &'a (dyn Fn(ModelRequest) -> Result<Json, Error> + Sync);

/// Code around calls. It may change a request, skip the handler, or call it several times.
pub trait Middleware: Send + Sync {
    /// Wraps each [`Run::call`].
    fn wrap_tool_call(
        &self,
        request: ToolRequest,
        handler: ToolHandler<'_>,
    ) -> Result<Reply, Error> {
        handler(request)
    }

    /// Wraps each [`Run::call_model`].
    fn wrap_model_call(
        &self,
        request: ModelRequest,
        handler: ModelHandler<'_>,
    ) -> Result<Json, Error> {
        handler(request)
    }
}

/// A tool call on its way in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolRequest {
    /// The run.
    pub run: Run,
    /// The call.
    pub call: Call,
}

/// A model call on its way out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The run.
    pub run: Run,
    /// The request's body, in the provider's own format.
    pub body: Json,
}

/// Makes one call of all that a handler is asked for one request. A binding that runs middleware
/// in its own language uses one for each request, just before [`Run::begin`].
#[derive(Debug)]
pub struct Tries {
    id: String,
    ticket: Option<u64>,
    next: Mutex<Origin>,
}

impl Tries {
    /// For the request that makes `call`.
    pub fn of(call: &Call) -> Self {
        let id = call
            .id
            .clone()
            .unwrap_or_else(|| format!("leeway-{}", hex::encode(host::random::<12>())));
        Self { id, ticket: call.ticket, next: Mutex::new(call.origin) }
    }

    /// Gives `call` the request's id, so that the journal knows it again, and counts it once.
    pub fn stamp(&self, mut call: Call) -> Call {
        call.origin = *host::lock(&self.next);
        call.ticket = call.ticket.or(self.ticket);
        call.with_id(self.id.clone())
    }

    /// Notes whether a try gave a result.
    pub fn note(&self, worked: bool) {
        let mut next = host::lock(&self.next);
        *next = if worked || *next == Origin::Program { Origin::Program } else { Origin::Retry };
    }
}

pub(crate) fn wrap_tool_call(
    layers: &[Arc<dyn Middleware>],
    request: ToolRequest,
    innermost: ToolHandler<'_>,
) -> Result<Reply, Error> {
    let Some((layer, inner)) = layers.split_first() else { return innermost(request) };
    layer.wrap_tool_call(request, &|request| wrap_tool_call(inner, request, innermost))
}

pub(crate) fn wrap_model_call(
    layers: &[Arc<dyn Middleware>],
    request: ModelRequest,
    innermost: ModelHandler<'_>,
) -> Result<Json, Error> {
    let Some((layer, inner)) = layers.split_first() else { return innermost(request) };
    layer.wrap_model_call(request, &|request| wrap_model_call(inner, request, innermost))
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/concepts/middleware.md")]
struct Manual;
