//! Setting a supervisor up, and declaring its tools.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use leeway::config::{ApprovalsConfig, Config, PrivacyConfig, Seconds};
use leeway::emulation::{self, Emulation};
use leeway::judge::{Judge, Message};
use leeway::policy::{Interrupt, Limit, Roles, Rule};
use leeway::{
    Arguments, Call, EffectKind, Inference, Json, Normalize, Scope, Supervisor, Tool, drift,
    embeddings, loops,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::Callable;
use crate::{Fault, Request};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SupervisorSettings {
    store: Option<String>,
    config: Option<PathBuf>,
    lease: Option<Seconds>,
    loops: Option<loops::Settings>,
    drift: Option<drift::Calibration>,
    embeddings: Option<embeddings::Settings>,
    embedder: Option<Callable<String>>,
    interrupt_on: BTreeMap<String, Interrupt>,
    /// For each rule of `interrupt_on` whose `when` is a function, that function.
    when: BTreeMap<String, Callable<StoredCall>>,
    /// The same for `description`.
    description: BTreeMap<String, Callable<StoredCall>>,
    presets: Vec<leeway::config::Preset>,
    rules: Vec<Rule>,
    limits: Vec<Limit>,
    roles: Roles,
    observe_only: Option<bool>,
    approvals: Option<ApprovalsConfig>,
    privacy: Option<PrivacyConfig>,
    advice: BTreeMap<String, String>,
    emulate: Option<Emulation>,
    emulator: Option<Callable<EmulationRequest>>,
    judge: Option<Judge>,
    /// What takes the place of its model.
    judging: Option<Callable<Vec<Message>>>,
}

impl SupervisorSettings {
    pub(crate) fn build(mut self, request: &Request<'_>) -> Result<Supervisor, Fault> {
        let mut builder = Supervisor::builder();
        if let Some(url) = self.store {
            builder = builder.store(url);
        }
        if let Some(path) = self.config {
            builder = builder.config(Config::load(Some(&path))?);
        }
        if let Some(lease) = self.lease {
            builder = builder.lease(lease.0);
        }
        if let Some(settings) = self.loops {
            builder = builder.loops(settings);
        }
        if let Some(calibration) = self.drift {
            builder = builder.drift(calibration);
        }
        let is_local = self.embeddings.as_ref().is_some_and(|it| it.url.is_none());
        if let Some(settings) = self.embeddings {
            builder = builder.embeddings(settings);
        }
        if let Some(embedder) = self.embedder {
            builder = builder.embedder(Arc::new(embedder.bind(request)));
        }
        for (selector, mut rule) in self.interrupt_on {
            if let Some(when) = self.when.remove(&selector).map(|it| it.bind(request)) {
                rule = rule.when_with(move |call| when.call(call.into()));
            }
            if let Some(describe) = self.description.remove(&selector).map(|it| it.bind(request)) {
                rule = rule.describe_with(move |call| describe.call(call.into()));
            }
            builder = builder.interrupt_on(selector, rule);
        }
        for preset in self.presets {
            builder = builder.preset(preset);
        }
        for rule in self.rules {
            builder = builder.rule(rule);
        }
        for limit in self.limits {
            builder = builder.limit(limit);
        }
        for (role, people) in self.roles {
            builder = builder.role(role, people);
        }
        if let Some(is_observed) = self.observe_only {
            builder = builder.observe_only(is_observed);
        }
        if let Some(settings) = self.approvals {
            builder = builder.approvals(settings);
        }
        if let Some(settings) = self.privacy {
            builder = builder.privacy(settings);
        }
        for (tool, template) in self.advice {
            builder = builder.advice(tool, template);
        }
        if let Some(mut emulation) = self.emulate {
            if let Some(emulator) = self.emulator.map(|it| it.bind(request)) {
                emulation = emulation.with(move |asked| emulator.call(asked.into()));
            }
            builder = builder.emulate(emulation);
        }
        if let Some(mut judge) = self.judge {
            if let Some(judging) = self.judging.map(|it| it.bind(request)) {
                judge = judge.with(move |messages| judging.call(messages.into()));
            }
            builder = builder.judge(judge);
        }
        let supervisor = builder.build()?;
        // A download belongs here, and so does the error for a misspelt name.
        if is_local {
            supervisor.drift().warm_up()?;
        }
        Ok(supervisor)
    }
}

/// A call, as it is stored.
#[derive(Serialize, JsonSchema)]
pub(crate) struct StoredCall {
    tool: String,
    arguments: Arguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

impl From<&Call> for StoredCall {
    fn from(call: &Call) -> Self {
        Self { tool: call.tool.clone(), arguments: call.arguments.clone(), id: call.id.clone() }
    }
}

/// A call whose result is to be made up.
#[derive(Serialize, JsonSchema)]
pub(crate) struct EmulationRequest {
    tool: String,
    arguments: Arguments,
    description: Option<String>,
    earlier: Vec<EmulatedCall>,
    prompt: String,
}

#[derive(Serialize, JsonSchema)]
struct EmulatedCall {
    tool: String,
    arguments: Arguments,
    result: Json,
}

impl From<&emulation::Request> for EmulationRequest {
    fn from(request: &emulation::Request) -> Self {
        let earlier = request.earlier.iter().map(|it| EmulatedCall {
            tool: it.tool.clone(),
            arguments: it.arguments.clone(),
            result: it.result.clone(),
        });
        Self {
            tool: request.tool.name.clone(),
            arguments: request.arguments.clone(),
            description: request.tool.description.clone(),
            earlier: earlier.collect(),
            prompt: request.prompt(),
        }
    }
}

/// What a tool's effect can be inferred from.
#[derive(Deserialize, JsonSchema)]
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Declaration {
    effect: Option<EffectKind>,
    key: Vec<String>,
    volatile: Vec<String>,
    scope: Option<Scope>,
    operation: Option<String>,
    normalize: Vec<Normalize>,
    keep_key_secs: Option<Seconds>,
    redact: Vec<String>,
    redact_result: Vec<String>,
    repeatable: bool,
    timeout: Option<Seconds>,
    inferred: Option<Evidence>,
    description: Option<String>,
    schema: Option<Json>,
    types: Option<Json>,
    result_schema: Option<Json>,
    reconciles: bool,
}

impl Declaration {
    pub(crate) fn into_tool(self, name: String) -> Tool {
        let mut tool = Tool::new(name)
            .key(self.key)
            .volatile(self.volatile)
            .normalize(self.normalize)
            .redact(self.redact)
            .redact_result(self.redact_result);
        if let Some(scope) = self.scope {
            tool = tool.scope(scope);
        }
        if let Some(operation) = self.operation {
            tool = tool.operation(operation);
        }
        if let Some(seconds) = self.keep_key_secs {
            tool = tool.keep_key(seconds.0);
        }
        if let Some(effect) = self.effect {
            tool = tool.effect(effect);
        }
        if let Some(evidence) = self.inferred {
            tool = tool.inferred(evidence.into());
        }
        if let Some(timeout) = self.timeout {
            tool = tool.timeout(timeout.0);
        }
        if let Some(description) = self.description {
            tool = tool.description(description);
        }
        if let Some(schema) = self.schema {
            tool = tool.schema(schema);
        }
        if let Some(types) = self.types {
            tool = tool.types(types);
        }
        if let Some(schema) = self.result_schema {
            tool = tool.result_schema(schema);
        }
        tool = if self.repeatable { tool.repeatable() } else { tool };
        if self.reconciles { tool.reconciled_by_caller() } else { tool }
    }
}
