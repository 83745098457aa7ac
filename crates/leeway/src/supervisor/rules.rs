//! The tools, with the settings applied to each and checked against them.

use std::collections::BTreeMap;
use std::sync::Arc;

use leeway_core::effects::{Call, Declaration, EffectKind, Toolset};
use leeway_core::ledger::Labels;
use leeway_core::reviews::{DecisionType, Gate};
use leeway_core::rules::Findings;
use serde_json::Value;

use super::names;
use crate::archive::Archive;
use crate::config::{Config, WayIn};
use crate::emulation::Emulator;
use crate::policy::Interrupt;
use crate::schema::ArgumentShape;
use crate::{Error, Tool};

/// Never changed, only replaced, so a call sees one version throughout.
#[derive(Clone, Default)]
pub(crate) struct ToolRules {
    pub(crate) tools: BTreeMap<String, Tool>,
    pub(crate) toolset: Arc<Toolset>,
    interrupts: BTreeMap<String, Interrupt>,
    /// What is wrong with the names in the settings, if these are all the tools that there are.
    pub(super) misnamed: Option<String>,
    pub(super) ways_in: Vec<WayIn>,
    /// The settings, as far as they are for those ways in.
    pub(super) config: Arc<Config>,
    pub(super) emulator: Option<Arc<Emulator>>,
}

impl ToolRules {
    /// The rules of these ways in, with no tools yet.
    pub(super) fn new(all: &Config, ways_in: Vec<WayIn>, archive: &Archive) -> Result<Self, Error> {
        let config = Arc::new(all.for_ways_in(&ways_in));
        let emulator = config.emulate.as_ref().map(|it| it.prepare(archive)).transpose()?;
        Ok(Self { ways_in, config, emulator: emulator.map(Arc::new), ..Self::default() })
    }

    /// These rules, with `added` in place of any tools of their names.
    pub(super) fn with(&self, added: Vec<Tool>) -> Result<Self, Error> {
        Toolset::new(added.iter().map(|tool| tool.declaration.clone()))?;
        let config = &self.config;
        let mut rules = self.clone();
        for mut tool in added {
            let name = tool.declaration.name.clone();
            if let Some(configured) = config.tools.get(&name) {
                configured.fill_in(&mut tool);
            }
            let rule = config.interrupt_on.rule(&tool.declaration);
            tool.declaration.editable =
                rule.is_none_or(|it| it.allowed().contains(&DecisionType::Edit));
            tool.declaration.emulated =
                config.emulate.as_ref().is_some_and(|it| it.covers(&tool.declaration));
            check(&tool, rule, config)
                .map_err(|why| Error::Invalid(format!("tool `{name}`: {why}")))?;
            match rule {
                Some(rule) => rules.interrupts.insert(name.clone(), rule.clone()),
                None => rules.interrupts.remove(&name),
            };
            rules.tools.insert(name, tool);
        }
        let declarations = rules.tools.values().map(|tool| tool.declaration.clone());
        rules.toolset = Arc::new(Toolset::new(declarations)?);
        rules.misnamed = names::check(&rules.toolset, config).err();
        Ok(rules)
    }

    /// What the rules, the limits and `interrupt_on` say about `call`. SEAM: rules
    pub(crate) fn rule_on(
        &self,
        call: &Call,
        _masked: &Call,
        _labels: &Labels,
    ) -> Result<Findings, Error> {
        let asks = self.gate(call)?.map(Into::into).into_iter().collect();
        Ok(Findings { asks, ..Findings::default() })
    }

    fn gate(&self, call: &Call) -> Result<Option<Gate>, Error> {
        let Some(rule) = self.interrupts.get(&call.tool) else { return Ok(None) };
        rule.gate(call, &self.toolset)
            .map_err(|cause| Error::Policy { tool: call.tool.clone(), cause })
    }
}

fn check(tool: &Tool, rule: Option<&Interrupt>, config: &Config) -> Result<(), String> {
    let Declaration { name, effect, schema, key, volatile, .. } = &tool.declaration;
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
    if let Some(rule) = rule {
        rule.check(&arguments).map_err(place("`interrupt_on`"))?;
    }
    if let Some(advice) = config.advice.get(name) {
        advice.check(&arguments).map_err(place("`advice`"))?;
    }
    if let Some(template) = config.emulate.as_ref().and_then(|it| it.template_for(name)) {
        template.check(&arguments).map_err(place("`emulate`"))?;
    }
    Ok(())
}
