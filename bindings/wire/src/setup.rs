//! Setting a supervisor up, and declaring its tools.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use leeway::config::{Config, Seconds, ToolConfig};
use leeway::emulation::{self, Emulation};
use leeway::policy::Interrupt;
use leeway::{Builder, Call, Json, Supervisor, Tool, drift, embeddings, loops};
use serde::{Deserialize, Serialize};

use crate::functions::Evidence;
use crate::{Fault, Host, Request};

#[derive(Deserialize)]
pub(crate) struct SupervisorOptions {
    store: Option<String>,
    config: Option<PathBuf>,
    lease_secs: Option<Seconds>,
    loops: Option<loops::Settings>,
    drift: Option<drift::Calibration>,
    embeddings: Option<embeddings::Settings>,
    interrupt_on: BTreeMap<String, Rule>,
    advice: BTreeMap<String, String>,
    emulate: Option<Emulation>,
    has_emulator: bool,
    has_embedder: bool,
}

/// A rule of `interrupt_on`, with the names of the host's callables that go with it.
#[derive(Deserialize)]
struct Rule {
    table: Interrupt,
    when: Option<String>,
    description: Option<String>,
}

impl SupervisorOptions {
    pub(crate) fn build(self, request: &Request<'_>) -> Result<Supervisor, Fault> {
        let (host, mut builder) = (request.host()?, Supervisor::builder());
        if let Some(url) = self.store {
            builder = builder.store(url);
        }
        if let Some(path) = self.config {
            builder = builder.config(Config::load(Some(&path))?);
        }
        if let Some(lease) = self.lease_secs {
            builder = builder.lease(lease.0);
        }
        if let Some(settings) = self.loops {
            builder = builder.loops(settings);
        }
        builder = self.drift.into_iter().fold(builder, Builder::drift);
        let is_local = self.embeddings.as_ref().is_some_and(|it| it.url.is_none());
        builder = self.embeddings.into_iter().fold(builder, Builder::embeddings);
        for (selector, rule) in self.interrupt_on {
            builder = builder.interrupt_on(selector, rule.calling(&host));
        }
        for (tool, template) in self.advice {
            builder = builder.advice(tool, template);
        }
        if let Some(mut emulation) = self.emulate {
            if self.has_emulator {
                let host = host.clone();
                emulation = emulation.with(move |it| host.call("emulate", EmulationView::of(it)));
            }
            builder = builder.emulate(emulation);
        }
        if self.has_embedder {
            builder = builder.embedder(Arc::new(host));
        }
        let supervisor = builder.build()?;
        // A download belongs here, and so does the error for a misspelt name.
        if is_local {
            supervisor.drift().warm_up()?;
        }
        Ok(supervisor)
    }
}

impl Rule {
    fn calling(self, host: &Host) -> Interrupt {
        fn view(call: &Call) -> impl Serialize {
            (&call.tool, &call.arguments, &call.id)
        }
        let mut rule = self.table;
        if let (Some(name), host) = (self.when, host.clone()) {
            rule = rule.when_with(move |call| host.call(&name, view(call)));
        }
        if let (Some(name), host) = (self.description, host.clone()) {
            rule = rule.describe_with(move |call| host.call(&name, view(call)));
        }
        rule
    }
}

#[derive(Serialize)]
struct EmulationView<'a> {
    tool: &'a str,
    description: Option<&'a str>,
    arguments: &'a Json,
    earlier: Vec<(&'a str, &'a Json, &'a Json)>,
    prompt: String,
}

impl<'a> EmulationView<'a> {
    fn of(request: &'a emulation::Request) -> Self {
        let earlier = request.earlier.iter().map(|it| (&*it.tool, it.arguments.json(), &it.result));
        Self {
            tool: &request.tool.name,
            description: request.tool.description.as_deref(),
            arguments: request.arguments.json(),
            earlier: earlier.collect(),
            prompt: request.prompt(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct WireTool {
    name: String,
    declared: ToolConfig,
    inferred: Option<Evidence>,
    description: Option<String>,
    schema: Option<Json>,
    types: Option<Json>,
    reconciles: bool,
}

impl From<WireTool> for Tool {
    fn from(wire: WireTool) -> Self {
        let ToolConfig { effect, key, volatile, repeatable, timeout_secs, .. } = wire.declared;
        let mut tool = Tool::new(wire.name).key(key).volatile(volatile);
        tool = effect.into_iter().fold(tool, Tool::effect);
        tool = wire.inferred.into_iter().map(Into::into).fold(tool, Tool::inferred);
        tool = timeout_secs.into_iter().map(|it| it.0).fold(tool, Tool::timeout);
        tool = wire.description.into_iter().fold(tool, Tool::description);
        tool = wire.schema.into_iter().fold(tool, Tool::schema);
        tool = wire.types.into_iter().fold(tool, Tool::types);
        tool = if repeatable { tool.repeatable() } else { tool };
        if wire.reconciles { tool.reconciled_by_caller() } else { tool }
    }
}
