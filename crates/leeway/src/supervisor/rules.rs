//! The tools, with the settings applied to each and checked against them.

use std::collections::BTreeMap;
use std::sync::Arc;

use leeway_core::effects::{Call, Declaration, EffectKind, Toolset, UnknownTool};
use leeway_core::reviews::{DecisionType, Gate};
use serde_json::Value;

use crate::config::Config;
use crate::policy::Interrupt;
use crate::schema::Shape;
use crate::{Error, Tool};

/// Never changed, only replaced, so a call sees one version throughout.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) tools: BTreeMap<String, Tool>,
    pub(crate) toolset: Arc<Toolset>,
    interrupts: BTreeMap<String, Interrupt>,
    /// What is wrong with the names in the settings, if these are all the tools that there are.
    pub(super) misnamed: Option<String>,
}

impl Rules {
    /// These rules, with `added` in place of any tools of their names.
    pub(super) fn with(&self, added: Vec<Tool>, config: &Config) -> Result<Self, Error> {
        Toolset::new(added.iter().map(|tool| tool.declaration.clone()))?;
        let (mut tools, mut interrupts) = (self.tools.clone(), self.interrupts.clone());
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
            interrupts.remove(&name);
            interrupts.extend(rule.map(|rule| (name.clone(), rule.clone())));
            tools.insert(name, tool);
        }
        let toolset = Arc::new(Toolset::new(tools.values().map(|tool| tool.declaration.clone()))?);
        let misnamed = check_names(&toolset, config).err();
        Ok(Self { tools, toolset, interrupts, misnamed })
    }

    pub(crate) fn gate(&self, call: &Call) -> Result<Option<Gate>, Error> {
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
    let arguments = Shape::of(&schema);
    let place = |place: &'static str| move |why| format!("{why} (in {place})");
    let mut named = key.iter().chain(volatile);
    named
        .try_for_each(|name| arguments.property(name).map(drop))
        .map_err(place("`key` or `volatile`"))?;
    rule.iter().try_for_each(|rule| rule.check(&arguments)).map_err(place("`interrupt_on`"))?;
    let advice = config.advice.get(name);
    advice.iter().try_for_each(|it| it.check(&arguments)).map_err(place("`advice`"))?;
    let template = config.emulate.as_ref().and_then(|emulation| emulation.template_for(name));
    template.iter().try_for_each(|it| it.check(&arguments)).map_err(place("`emulate`"))
}

pub(super) fn check_names(tools: &Toolset, config: &Config) -> Result<(), String> {
    let place = |place: &'static str| move |why| format!("in `{place}`, {why}");
    let exists =
        |name: &String| tools.require(name).map(drop).map_err(|it: UnknownTool| it.to_string());
    config.tools.keys().try_for_each(exists).map_err(place("tools"))?;
    config.advice.keys().try_for_each(exists).map_err(place("advice"))?;
    config.interrupt_on.check_names(tools).map_err(place("interrupt_on"))?;
    config.emulate.iter().try_for_each(|it| it.check_names(tools)).map_err(place("emulate"))
}
