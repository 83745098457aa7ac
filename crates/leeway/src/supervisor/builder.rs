//! Putting a supervisor together.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use leeway_core::loops::{self, Alarm, Embedder};
use leeway_store::Store;

use super::reload::Reloader;
use super::rules::ToolRules;
use super::{OnAlarm, Shared, Supervisor};
use crate::archive::Archive;
use crate::config::{ApprovalsConfig, Config, Preset, PrivacyConfig, SHORTEST_LEASE_SECS, WayIn};
use crate::drift::{Calibration, Setup};
use crate::emulation::Emulation;
use crate::judge::Judge;
use crate::middleware::Middleware;
use crate::policy::{Interrupt, Limit, Roles, Rule};
use crate::{Error, Run, Tool, embeddings};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);

/// Sets a [`Supervisor`] up. What is set here beats `LEEWAY_STORE`, which beats `leeway.toml`.
#[derive(Default)]
#[must_use = "call `build`"]
pub struct Builder {
    config: Option<Config>,
    way_in: WayIn,
    url: Option<String>,
    own_store: Option<Arc<dyn Store>>,
    lease: Option<Duration>,
    loops: Option<loops::Settings>,
    drift: Option<Calibration>,
    embeddings: Option<embeddings::Settings>,
    embedder: Option<Arc<dyn Embedder>>,
    judge: Option<Judge>,
    tools: Vec<Tool>,
    accepts_any_tool: bool,
    interrupt_on: Vec<(String, Interrupt)>,
    presets: Vec<Preset>,
    rules: Vec<Rule>,
    limits: Vec<Limit>,
    roles: Roles,
    observe_only: Option<bool>,
    approvals: Option<ApprovalsConfig>,
    privacy: Option<PrivacyConfig>,
    advice: Vec<(String, String)>,
    emulation: Option<Emulation>,
    middleware: Vec<Arc<dyn Middleware>>,
    on_alarm: Option<OnAlarm>,
}

impl Builder {
    /// Uses these settings, and not the file that `LEEWAY_CONFIG` names or `./leeway.toml`.
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// Says which way in it serves, and so which tables apply: an SDK's, unless this is set.
    #[doc(hidden)]
    pub fn via(self, way_in: WayIn) -> Self {
        Self { way_in, ..self }
    }

    /// Names the store by a URL, such as `sqlite:///relative.db`, `postgres://…`, `s3://…` or `memory:`.
    pub fn store(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..self }
    }

    /// Uses a store of one's own.
    pub fn own_store(self, store: Arc<dyn Store>) -> Self {
        Self { own_store: Some(store), ..self }
    }

    /// Sets how long a silent worker keeps a run: 30 seconds unless set.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// Sets the thresholds of loop detection.
    pub fn loops(self, settings: loops::Settings) -> Self {
        Self { loops: Some(settings), ..self }
    }

    /// Sets how drift is judged.
    pub fn drift(self, calibration: Calibration) -> Self {
        Self { drift: Some(calibration), ..self }
    }

    /// Names the model that compares goals and thoughts by their meaning.
    pub fn embeddings(self, settings: embeddings::Settings) -> Self {
        Self { embeddings: Some(settings), ..self }
    }

    /// Compares goals and thoughts by these embeddings, in place of `[embeddings]`.
    pub fn embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder: Some(embedder), ..self }
    }

    /// Asks this judge for a second opinion, in place of `[judge]`.
    pub fn judge(self, judge: Judge) -> Self {
        Self { judge: Some(judge), ..self }
    }

    /// Adds a tool. If any is added here, the names in the settings are checked at once.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Takes a call to an unknown tool for one to a tool that has declared nothing, as a hook must.
    /// The names in the settings are then checked only by [`Supervisor::check_names`].
    pub fn accept_any_tool(self) -> Self {
        Self { accepts_any_tool: true, ..self }
    }

    /// Sets which calls need approval. `selector` is a key of [`crate::policy::InterruptOn`].
    pub fn interrupt_on(mut self, selector: impl Into<String>, rule: impl Into<Interrupt>) -> Self {
        self.interrupt_on.push((selector.into(), rule.into()));
        self
    }

    /// Adds ready-made rules to those of the file.
    pub fn preset(mut self, preset: Preset) -> Self {
        self.presets.push(preset);
        self
    }

    /// Adds a rule to those of the file.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Adds a limit to those of the file.
    pub fn limit(mut self, limit: Limit) -> Self {
        self.limits.push(limit);
        self
    }

    /// Adds people to a role, beside any that the file gives it.
    pub fn role(
        mut self,
        name: impl Into<String>,
        people: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.roles.entry(name.into()).or_default().extend(people.into_iter().map(Into::into));
        self
    }

    /// Says whether rules and limits only record what they would do, unless one says so itself.
    pub fn observe_only(self, is_observed: bool) -> Self {
        Self { observe_only: Some(is_observed), ..self }
    }

    /// Says whose word counts as an approval, in place of `[approvals]`.
    pub fn approvals(self, settings: ApprovalsConfig) -> Self {
        Self { approvals: Some(settings), ..self }
    }

    /// Says what is kept of what people say, in place of `[privacy]`.
    pub fn privacy(self, settings: PrivacyConfig) -> Self {
        Self { privacy: Some(settings), ..self }
    }

    /// Adds to what the model is told when it loops on `tool`: a template over the arguments.
    pub fn advice(mut self, tool: impl Into<String>, template: impl Into<String>) -> Self {
        self.advice.push((tool.into(), template.into()));
        self
    }

    /// Makes up the results of some tools, and does not run them.
    pub fn emulate(self, emulation: Emulation) -> Self {
        Self { emulation: Some(emulation), ..self }
    }

    /// Adds middleware. The first that is added is the outermost.
    pub fn middleware(mut self, middleware: impl Middleware + 'static) -> Self {
        self.middleware.push(Arc::new(middleware));
        self
    }

    /// Tells `listener` of each alarm and its run, once for each level of one loop.
    pub fn on_alarm(self, listener: impl Fn(&Alarm, &Run) + Send + Sync + 'static) -> Self {
        Self { on_alarm: Some(Box::new(listener)), ..self }
    }

    /// Checks the settings, and opens the store.
    pub fn build(self) -> Result<Supervisor, Error> {
        let file = std::env::var_os("LEEWAY_CONFIG").filter(|path| !path.is_empty());
        let mut config =
            self.config.map_or_else(|| Config::load(file.as_deref().map(AsRef::as_ref)), Ok)?;
        for (selector, rule) in self.interrupt_on {
            config.interrupt_on.insert(&selector, rule.or_via(self.way_in))?;
        }
        for preset in self.presets {
            config.add_preset(preset)?;
        }
        for mut rule in self.rules {
            rule.clause.via.default_to(self.way_in);
            config.rules.push(rule);
        }
        for mut limit in self.limits {
            limit.clause.via.default_to(self.way_in);
            config.limits.push(limit);
        }
        for (role, people) in &self.roles {
            config.add_to_role(role, people.iter().cloned());
        }
        config.observe_only = self.observe_only.unwrap_or(config.observe_only);
        config.approvals = self.approvals.unwrap_or(config.approvals);
        config.privacy = self.privacy.unwrap_or(config.privacy);
        for (tool, template) in self.advice {
            config.advice.insert(tool, template.parse()?);
        }
        if let Some(mut emulation) = self.emulation {
            emulation.via.default_to(self.way_in);
            config.emulate = Some(emulation);
        }
        if let Some(mut judge) = self.judge {
            judge.validate().map_err(|why| Error::Invalid(format!("in `judge`, {why}")))?;
            judge.via.default_to(self.way_in);
            config.judge = Some(judge);
        }
        config.loops = self.loops.unwrap_or(config.loops);
        config.drift = self.drift.unwrap_or(config.drift);
        config.embeddings = self.embeddings.or(config.embeddings);
        config.loops.validate().map_err(|error| Error::Invalid(format!("in `loops`, {error}")))?;
        let gaps = config.unenforced(self.way_in)?;
        // The other ways in say so in places of their own.
        if matches!(self.way_in, WayIn::Sdk | WayIn::Mcp) {
            gaps.iter().for_each(|gap| super::reload::warn(gap));
        }
        let lease = self.lease.or(config.lease_secs.map(|it| it.0)).unwrap_or(DEFAULT_LEASE);
        let takes_leases = self.way_in != WayIn::Gateway || config.gateway.guard_calls;
        if lease.as_secs_f64() < SHORTEST_LEASE_SECS && takes_leases {
            return Err(Error::Invalid(format!(
                "`lease_secs` must be {SHORTEST_LEASE_SECS} or more"
            )));
        }
        let archive = match self.own_store {
            Some(store) => Archive::of(store),
            None => {
                let location = self.url.map_or_else(|| config.locate_store(), |url| url.parse());
                // Traffic must flow while the store is down.
                if self.way_in == WayIn::Gateway {
                    Archive::unopened(location.ok())
                } else {
                    Archive::open(location?)?
                }
            }
        };
        let config = Arc::new(config);
        let rules =
            ToolRules::new(Arc::clone(&config), vec![self.way_in])?.with_emulator(&archive)?;
        let drift = Setup::new(&rules.config, self.embedder)?;
        let supervisor = Supervisor(Arc::new(Shared {
            archive,
            config,
            reloader: Reloader::new(self.roles, self.observe_only),
            lease,
            drift,
            judge: Default::default(),
            deferred_questions: (self.way_in == WayIn::Hooks).then(Default::default),
            middleware: self.middleware,
            on_alarm: self.on_alarm,
            accepts_any_tool: self.accepts_any_tool.into(),
            has_a_tool_list: false.into(),
            rules: RwLock::new(Arc::new(rules)),
            renewer: Default::default(),
            orphaned_leases: Default::default(),
            deadlines: Default::default(),
            orders: Default::default(),
            redactor: Default::default(),
            tallies: Default::default(),
        }));
        supervisor.engage_judge(self.way_in);
        let has_all_tools = !self.tools.is_empty() && !self.accepts_any_tool;
        supervisor.register(self.tools)?;
        if has_all_tools {
            supervisor.check_names()?;
        }
        Ok(supervisor)
    }
}
