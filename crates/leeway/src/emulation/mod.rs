//! Tool emulation: made-up results, to test an agent without its slow or dangerous tools.
//!
//! An emulated call is recorded as a step and never as an effect, so it can satisfy no real call.
//! Whatever goes wrong, the real tool does not run.

mod recording;
mod request;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use leeway_core::effects::Declaration;
use leeway_core::json::Json;
use leeway_core::ledger::RunId;
pub(crate) use request::RepeatCounts;
pub use request::{Exchange, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use self::recording::RecordedRun;
use crate::archive::Archive;
use crate::config::{OneOrMany, WayIn};
pub use crate::model::{Api, Model};
use crate::policy::Selector;
use crate::{Cause, Error, Template};

type EmulatingCode = Arc<dyn Fn(&Request) -> Result<Json, Cause> + Send + Sync>;

/// Which tools are emulated, and where their results come from. This is the `[emulate]` table.
///
/// A result comes from the first of these that has one: the tool's fixture, its template, the
/// recorded run, the callable, the model.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Emulation {
    /// The tools to emulate: names, patterns, `effect:KIND` or `effect:write`.
    pub(crate) tools: OneOrMany<Selector>,
    /// A fixed result for each tool, by the tool's name.
    #[serde(default, deserialize_with = "values")]
    fixtures: BTreeMap<String, Json>,
    /// A Mustache template for each tool, over its arguments.
    #[serde(default)]
    templates: BTreeMap<String, Template>,
    /// The id of an earlier run whose recorded results are returned.
    recorded_run: Option<RunId>,
    /// A model that makes up the results which nothing else here gives.
    pub(crate) model: Option<Model>,
    /// The ways in that this applies to. By default, it applies to all.
    #[serde(default)]
    pub(crate) via: OneOrMany<WayIn>,
    #[serde(skip)]
    callable: Option<EmulatingCode>,
}

impl Emulation {
    /// Of every tool.
    pub fn all() -> Self {
        Self::of(vec![Selector::Pattern("*".into())])
    }

    /// Of every tool that is not read-only: a dry run.
    pub fn writes() -> Self {
        Self::of(vec![Selector::Write])
    }

    /// Of the tools that these pick, each as a key of [`InterruptOn`](crate::policy::InterruptOn) does.
    pub fn tools(selectors: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, Error> {
        selectors.into_iter().map(|it| it.into().try_into()).collect::<Result<_, _>>().map(Self::of)
    }

    /// Gives this result for every call to `tool`.
    #[must_use]
    pub fn fixture(mut self, tool: impl Into<String>, result: impl Into<Json>) -> Self {
        self.fixtures.insert(tool.into(), result.into());
        self
    }

    /// Fills a Mustache template in with the arguments. One that is a JSON object or list gives JSON.
    pub fn template(mut self, tool: impl Into<String>, template: &str) -> Result<Self, Error> {
        self.templates.insert(tool.into(), template.parse()?);
        Ok(self)
    }

    /// Gives what the same call returned in `run`, of the same store: the nth result to the nth call.
    #[must_use]
    pub fn recorded_run(self, run: RunId) -> Self {
        Self { recorded_run: Some(run), ..self }
    }

    /// Asks a model.
    #[must_use]
    pub fn model(self, model: Model) -> Self {
        Self { model: Some(model), ..self }
    }

    /// Asks `emulate`, which may put [`Request::prompt`] to a model of its own.
    #[must_use]
    pub fn with(
        self,
        emulate: impl Fn(&Request) -> Result<Json, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self { callable: Some(Arc::new(emulate)), ..self }
    }

    fn of(selectors: Vec<Selector>) -> Self {
        Self {
            tools: OneOrMany(selectors),
            fixtures: BTreeMap::new(),
            templates: BTreeMap::new(),
            recorded_run: None,
            model: None,
            via: OneOrMany::default(),
            callable: None,
        }
    }

    pub(crate) fn covers(&self, tool: &Declaration) -> bool {
        self.tools.iter().any(|selector| selector.matches(tool))
    }

    pub(crate) fn names(&self, tool: &Declaration) -> bool {
        self.tools.iter().any(|selector| selector.names(tool))
    }

    pub(crate) fn template_for(&self, tool: &str) -> Option<&Template> {
        self.templates.get(tool)
    }

    /// The tools that have a fixture or a template.
    pub(crate) fn tools_with_results(&self) -> impl Iterator<Item = &String> {
        self.fixtures.keys().chain(self.templates.keys())
    }

    pub(crate) fn prepare(&self, archive: &Archive) -> Result<Emulator, Error> {
        if self.tools.is_empty() {
            return Err(Error::Invalid(
                "in `emulate`, `tools` is empty, so every tool would really run".into(),
            ));
        }
        let recording =
            self.recorded_run.as_ref().map(|run| RecordedRun::load(archive, run)).transpose()?;
        if let Some(model) = &self.model {
            model.endpoint().map_err(|why| Error::Invalid(format!("in `emulate.model`, {why}")))?;
        }
        Ok(Emulator { sources: self.clone(), recording })
    }
}

/// An [`Emulation`] that is ready to use.
pub(crate) struct Emulator {
    sources: Emulation,
    recording: Option<RecordedRun>,
}

impl Emulator {
    pub(crate) fn emulate(&self, request: &Request) -> Result<Json, Cause> {
        let sources = &self.sources;
        let tool = &request.tool.name;
        if let Some(result) = sources.fixtures.get(tool) {
            Ok(result.clone())
        } else if let Some(template) = sources.templates.get(tool) {
            Ok(template.render_json(request.arguments.json())?)
        } else if let Some(result) = self.recording.as_ref().and_then(|it| it.result(request)) {
            Ok(result)
        } else if let Some(emulate) = &sources.callable {
            emulate(request)
        } else if let Some(model) = &sources.model {
            model.ask(None, &request.prompt()).map(|reply| request::read_reply(&reply))
        } else {
            Err("it has no fixture, no template and no recorded result, and there is no model"
                .into())
        }
    }
}

impl fmt::Debug for Emulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emulation").field("tools", &self.tools.0).finish_non_exhaustive()
    }
}

/// Exact JSON can be read only from JSON text, and these come from TOML too.
fn values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Json>, D::Error> {
    let values = BTreeMap::<String, serde_json::Value>::deserialize(deserializer)?;
    Ok(values.into_iter().map(|(tool, value)| (tool, value.into())).collect())
}
