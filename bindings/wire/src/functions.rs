//! What needs no object to be asked of.

use std::fs::File;
use std::path::PathBuf;

use leeway::audit::{self, PublicKey};
use leeway::config::Seconds;
use leeway::middleware::{CallLimit, Retry};
use leeway::{Inference, Json};
use serde::Deserialize;
use serde_json::Value;

use crate::detector::{DetectorObject, DetectorOptions};
use crate::setup::SupervisorOptions;
use crate::supervisor::SupervisorObject;
use crate::{Answer, Fault, Object, Request, answer, answer_with, drift};

pub(crate) struct Functions;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Supervisor(Box<SupervisorOptions>),
    Detector(DetectorOptions),
    Drift(drift::Function),
    ToolCallLimit { limit: u64, tool: Option<String> },
    ModelCallLimit { limit: u64 },
    RetryDelay { retries: u32, first_secs: Seconds, longest_secs: Seconds, retried: u32 },
    Prune { transcript: Json, max_tokens: u64 },
    MustacheSchema { template: String },
    Infer { evidence: Evidence },
    Verify { path: PathBuf, public_key: Option<PublicKey> },
}

/// What a tool's effect can be inferred from.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Evidence {
    HttpMethod(String),
    Openapi { method: String, operation: Value },
    McpAnnotations(Value),
}

impl From<Evidence> for Inference {
    fn from(evidence: Evidence) -> Self {
        match evidence {
            Evidence::HttpMethod(method) => Self::from_http_method(&method),
            Evidence::Openapi { method, operation } => Self::from_openapi(&method, &operation),
            Evidence::McpAnnotations(annotations) => Self::from_mcp_annotations(&annotations),
        }
    }
}

impl Object for Functions {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        match request.operation()? {
            Operation::Supervisor(options) => {
                answer_with((), SupervisorObject::new(options.build(&request)?))
            }
            Operation::Detector(options) => {
                answer_with((), DetectorObject::new(options, &request)?)
            }
            Operation::ToolCallLimit { limit, tool: Some(tool) } => {
                answer_with((), CallLimit::tool(tool, limit))
            }
            Operation::ToolCallLimit { limit, tool: None } => {
                answer_with((), CallLimit::tools(limit))
            }
            Operation::ModelCallLimit { limit } => answer_with((), CallLimit::model(limit)),
            Operation::RetryDelay { retries, first_secs, longest_secs, retried } => {
                let retry = Retry::new(retries).backoff(first_secs.0, longest_secs.0);
                answer(retry.delay(retried).map(|delay| delay.as_secs_f64()))
            }
            Operation::Prune { transcript, max_tokens } => {
                let json = leeway::prune_context(transcript.text(), max_tokens)?;
                Ok(Answer { json, object: None })
            }
            Operation::Drift(function) => function.call(),
            Operation::MustacheSchema { template } => answer(leeway::mustache_schema(&template)?),
            Operation::Infer { evidence } => answer(Inference::from(evidence)),
            Operation::Verify { path, public_key } => {
                let file = File::open(&path).map_err(Fault::file("read", &path))?;
                answer(audit::verify(file, public_key)?)
            }
        }
    }
}
