//! A cap on calls.

use std::sync::atomic::{AtomicU64, Ordering};

use leeway_core::json::Json;

use super::{Middleware, ModelHandler, ModelRequest, ToolHandler, ToolRequest};
use crate::{Error, Reply, Run};

/// Refuses calls past a number. Each attempt of each run is counted by itself.
#[derive(Clone, Debug)]
pub struct CallLimit {
    id: u64,
    limit: u64,
    scope: Scope,
}

#[derive(Clone, Debug)]
enum Scope {
    Tools,
    Tool(String),
    Model,
}

impl CallLimit {
    /// Of calls to any tool.
    pub fn tools(limit: u64) -> Self {
        Self::new(Scope::Tools, limit)
    }

    /// Of calls to one tool.
    pub fn tool(name: impl Into<String>, limit: u64) -> Self {
        Self::new(Scope::Tool(name.into()), limit)
    }

    /// Of calls to the model.
    pub fn model(limit: u64) -> Self {
        Self::new(Scope::Model, limit)
    }

    /// Counts a call to `tool`, or with none a call to the model, and refuses one too many.
    pub fn admit(&self, run: &Run, tool: Option<&str>) -> Result<(), Error> {
        let what = match (&self.scope, tool) {
            (Scope::Tools, Some(_)) => "tools".to_owned(),
            (Scope::Model, None) => "the model".to_owned(),
            (Scope::Tool(name), Some(tool)) if name == tool => format!("`{name}`"),
            // A misspelt name would limit nothing.
            (Scope::Tool(name), Some(_)) => {
                return Ok(run.supervisor().rules_for(name)?.toolset.require(name).map(drop)?);
            }
            _ => return Ok(()),
        };
        let is_within = run.tally(self.id, self.limit)?;
        if is_within { Ok(()) } else { Err(Error::CallLimit { what, limit: self.limit }) }
    }

    fn new(scope: Scope, limit: u64) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), limit, scope }
    }
}

impl Middleware for CallLimit {
    fn wrap_tool_call(
        &self,
        request: ToolRequest,
        handler: ToolHandler<'_>,
    ) -> Result<Reply, Error> {
        self.admit(&request.run, Some(&request.call.tool))?;
        handler(request)
    }

    fn wrap_model_call(
        &self,
        request: ModelRequest,
        handler: ModelHandler<'_>,
    ) -> Result<Json, Error> {
        self.admit(&request.run, None)?;
        handler(request)
    }
}
