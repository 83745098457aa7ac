//! The tools, with the settings applied to each and checked against them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use leeway_core::effects::{Call, Declaration, EffectKind, Toolset};
use leeway_core::ledger::Labels;
use leeway_core::privacy::EVERYTHING;
use leeway_core::rules::Findings;
use leeway_core::shared::Amount;
use serde_json::Value;

use super::names;
use crate::archive::Archive;
use crate::config::{Config, Content, WayIn};
use crate::emulation::Emulator;
use crate::policy::{Assessment, Case, Guards, Reading, Trial};
use crate::schema::ArgumentShape;
use crate::{Error, Tool};

/// Never changed, only replaced, so a call sees one version throughout.
#[derive(Clone, Default)]
pub(crate) struct ToolRules {
    pub(crate) tools: BTreeMap<String, Tool>,
    pub(crate) toolset: Arc<Toolset>,
    guards: BTreeMap<String, Arc<Guards>>,
    /// What is wrong with the names in the settings, if these are all the tools that there are.
    pub(super) misnamed: Option<String>,
    /// The part of that which is about arguments.
    pub(super) misnamed_argument: Option<String>,
    pub(super) ways_in: Vec<WayIn>,
    /// The settings of every way in.
    pub(super) all: Arc<Config>,
    /// The settings, as far as they are for those ways in.
    pub(crate) config: Arc<Config>,
    emulator: Option<Arc<Emulator>>,
}

/// How much rests on judging a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stake {
    None,
    /// Only the record of a rule or a limit that is observed.
    Observed,
    /// It must not run unjudged.
    Guarded,
}

impl ToolRules {
    /// The rules of these ways in, with no tools yet and nothing that could emulate one.
    pub(crate) fn new(all: Arc<Config>, ways_in: Vec<WayIn>) -> Result<Self, Error> {
        let config = Arc::new(all.for_ways_in(&ways_in));
        config.check_rules().map_err(Error::Invalid)?;
        Ok(Self { ways_in, all, config, ..Self::default() })
    }

    /// These rules, ready to emulate what their settings ask for.
    pub(super) fn with_emulator(self, archive: &Archive) -> Result<Self, Error> {
        if let Some(why) = self.config.emulate.as_ref().and(self.config.distrusts("emulate")) {
            return Err(Error::Invalid(format!("`emulate.model` cannot be used, since {why}")));
        }
        let emulator = self.config.emulate.as_ref().map(|it| it.prepare(archive)).transpose()?;
        Ok(Self { emulator: emulator.map(Arc::new), ..self })
    }

    pub(super) fn emulator(&self) -> Option<&Emulator> {
        self.emulator.as_deref()
    }

    /// The same tools, emulator and ways in, under other settings.
    pub(super) fn under(&self, all: Arc<Config>) -> Result<Self, Error> {
        for &way in &self.ways_in {
            all.unenforced(way)?;
        }
        let rules =
            Self { emulator: self.emulator.clone(), ..Self::new(all, self.ways_in.clone())? };
        rules.with(self.tools.values().cloned().collect())
    }

    /// These rules, with `added` in place of any tools of their names.
    pub(crate) fn with(&self, added: Vec<Tool>) -> Result<Self, Error> {
        Toolset::new(added.iter().map(|tool| tool.declaration.clone()))?;
        let config = &self.config;
        let mut rules = self.clone();
        for mut tool in added {
            let name = tool.declaration.name.clone();
            if let Some(configured) = config.tools.get(&name) {
                configured.fill_in(&mut tool);
            }
            tool.declaration.emulated =
                config.emulate.as_ref().is_some_and(|it| it.covers(&tool.declaration));
            if let Some(command) = config.command(&name) {
                command.fill_in(&mut tool, &config.privacy);
            } else if config.privacy.content == Content::None {
                tool.declaration.redact = vec![EVERYTHING.into()];
                tool.declaration.redact_result = vec![EVERYTHING.into()];
            }
            let guards = checked_guards(&tool, config)
                .map_err(|why| Error::Invalid(format!("tool `{name}`: {why}")))?;
            tool.declaration.editable =
                !tool.declaration.is_a_command && guards.allow_edits(config);
            rules.guards.insert(name.clone(), Arc::new(guards));
            rules.tools.insert(name, tool);
        }
        let declarations = rules.tools.values().map(|tool| tool.declaration.clone());
        rules.toolset = Arc::new(Toolset::new(declarations)?);
        rules.misnamed_argument = Guards::check_arguments(&rules.guards).err();
        rules.misnamed =
            names::check(&rules.toolset, config).err().or(rules.misnamed_argument.clone());
        Ok(rules)
    }

    /// What the rules, the limits and `interrupt_on` say about `call`.
    pub(crate) fn rule_on(
        &self,
        call: &Call,
        masked: &Call,
        labels: &Labels,
    ) -> Result<Findings, Error> {
        self.assess(call, masked, labels).map(Findings::from)
    }

    /// The names in `[commands]` of the commands that `call` has. If it cannot be read, it may have any.
    pub(crate) fn declared_commands(
        &self,
        call: &Call,
        labels: &Labels,
    ) -> Result<Vec<String>, Error> {
        self.declared_in(call, labels, &OnceCell::new())
    }

    fn declared_in(
        &self,
        call: &Call,
        labels: &Labels,
        reading: &OnceCell<Reading>,
    ) -> Result<Vec<String>, Error> {
        let config = &self.config;
        if config.commands.is_empty() {
            return Ok(Vec::new());
        }
        let reading = reading.get_or_init(|| config.read_commands(call));
        if reading.script.is_cut_short {
            return Ok(config.commands.keys().map(|it| it.as_str().into()).collect());
        }
        let operations = config.operations(call, reading, &self.toolset, labels)?;
        Ok(operations.into_iter().map(|it| it.call.tool).collect())
    }

    /// How much rests on judging `call`.
    pub(crate) fn stake_in(&self, call: &Call, labels: &Labels) -> Result<Stake, Error> {
        let reading = OnceCell::new();
        let findings = Findings::from(self.assess_reading(call, call, labels, &reading)?);
        Ok(
            if is_ruled(&findings)
                || self.journals(&call.tool)
                || !self.declared_in(call, labels, &reading)?.is_empty()
            {
                Stake::Guarded
            } else if findings.observed.is_empty() && findings.charges.is_empty() {
                Stake::None
            } else {
                Stake::Observed
            },
        )
    }

    /// Whether the journal can keep a call to `tool` from running, whatever its arguments.
    pub(crate) fn journals(&self, tool: &str) -> bool {
        self.toolset.get(tool).is_some_and(|it| {
            it.emulated
                || it.is_shared()
                || !it.key.is_empty()
                || it.effect.is_some_and(|kind| kind != EffectKind::ReadOnly)
        })
    }

    /// Whether a rule, a limit or `interrupt_on` picks `tool`.
    pub(crate) fn guards(&self, tool: &str) -> bool {
        self.guards.get(tool).is_some_and(|guards| !guards.is_empty())
    }

    /// What would follow for `call`, if nothing of any limit were spent.
    pub(crate) fn try_call(&self, call: &Call, labels: &Labels) -> Result<Trial, Error> {
        Ok(Trial::of(&call.tool, &self.assess(call, call, labels)?, |_| Amount::default()))
    }

    /// Every match and charge. `masked` is the call as it is stored, and only that is described.
    pub(crate) fn assess(
        &self,
        call: &Call,
        masked: &Call,
        labels: &Labels,
    ) -> Result<Assessment, Error> {
        self.assess_reading(call, masked, labels, &OnceCell::new())
    }

    fn assess_reading(
        &self,
        call: &Call,
        masked: &Call,
        labels: &Labels,
        reading: &OnceCell<Reading>,
    ) -> Result<Assessment, Error> {
        let Some(guards) = self.guards.get(&call.tool) else { return Ok(Assessment::default()) };
        guards.assess(Case {
            call,
            masked,
            labels,
            tools: &self.toolset,
            config: &self.config,
            reading,
        })
    }
}

/// Whether the call is denied, needs approval or spends of a limit.
fn is_ruled(findings: &Findings) -> bool {
    let spends = findings.charges.iter().any(|charge| !charge.observe_only);
    spends || findings.denial.is_some() || !findings.asks.is_empty()
}

/// What guards `tool`, once it and the settings for it are known to fit.
fn checked_guards(tool: &Tool, config: &Config) -> Result<Guards, String> {
    let Declaration { name, effect, schema, key, volatile, redact, redact_result, .. } =
        &tool.declaration;
    match (*effect == Some(EffectKind::Compensatable), tool.compensate.is_some()) {
        (true, false) if tool.run.is_some() => {
            return Err("it is compensatable, and has no `compensate` hook".into());
        }
        (false, true) => return Err("it has a `compensate` hook, and is not compensatable".into()),
        _ => {}
    }
    let schema: Option<Value> =
        schema.as_ref().map(|it| it.parse()).transpose().map_err(|it| it.to_string())?;
    let schema = schema.unwrap_or_default();
    let arguments = ArgumentShape::of(&schema);
    let place = |place: &'static str| move |why| format!("{why} (in {place})");
    for argument in key.iter().chain(volatile) {
        arguments.property(argument).map_err(place("`key` or `volatile`"))?;
    }
    if redact.iter().chain(redact_result).any(|path| path.split('.').any(str::is_empty)) {
        return Err("a name in `redact` or `redact_result` is empty, or has a stray dot".into());
    }
    for path in
        redact.iter().filter(|_| config.privacy.content != Content::None || *redact != [EVERYTHING])
    {
        if path.split('.').any(|step| step == "*") {
            return Err("`redact` takes the names of arguments, and no `*`".into());
        }
        // A step may pass through the items of a list.
        let found =
            path.split('.').try_fold(arguments.clone(), |it, name| it.entered().property(name));
        found.map_err(place("`redact`"))?;
    }
    if let Some(advice) = config.advice.get(name) {
        advice.check(&arguments).map_err(place("`advice`"))?;
    }
    if let Some(template) = config.emulate.as_ref().and_then(|it| it.template_for(name)) {
        template.check(&arguments).map_err(place("`emulate`"))?;
    }
    Guards::of(&tool.declaration, &arguments, config)
}
