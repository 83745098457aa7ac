//! One file serves every way in: `via` says which of them a table is for.
//!
//! A way in that cannot enforce a setting which is meant for it never passes over it in silence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BudgetConfig, Config, Content};
use crate::judge::OnDeparture;
use crate::{EffectKind, Error};

/// How an agent's calls reach Leeway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WayIn {
    /// A program in Python, TypeScript or Rust.
    #[default]
    Sdk,
    /// A coding agent's hooks.
    Hooks,
    /// `leeway mcp`.
    Mcp,
    /// `leeway serve`.
    Gateway,
    /// `leeway scan`, which reads the tables of every other way in too.
    Scan,
}

impl Config {
    /// These settings, without the tables that are only for other ways in.
    pub(crate) fn for_ways_in(&self, ways: &[WayIn]) -> Self {
        let applies = |via: &[WayIn]| via.is_empty() || via.iter().any(|way| ways.contains(way));
        let mut config = self.clone();
        config.tools.retain(|_, tool| applies(&tool.via));
        config.advice.retain(|tool, _| self.tools.get(tool).is_none_or(|it| applies(&it.via)));
        for interrupts in config.more_interrupts.iter_mut().chain([&mut config.interrupt_on]) {
            interrupts.0.retain(|_, rule| applies(rule.via()));
        }
        config.commands.retain(|_, it| it.enabled != Some(false) && applies(&it.via));
        if !applies(&self.budget.via) {
            config.budget = BudgetConfig::default();
        }
        config.rules.retain(|rule| rule.is_enabled && applies(&rule.clause.via));
        config.limits.retain(|limit| applies(&limit.clause.via));
        config.emulate.take_if(|emulation| !applies(&emulation.via));
        config.judge.take_if(|judge| !applies(&judge.via));
        if ways == [WayIn::Gateway] {
            // It has no use for these, so a key or a run that they lack must not keep it from starting.
            config.emulate.take_if(|_| !self.gateway.guard_calls);
            config.embeddings = None;
            config.drift.unspelled = false;
        }
        config
    }

    /// A warning for each setting that is meant for `way`, and that it cannot enforce. If the
    /// setting's own `via` names that way in, this is an error.
    #[doc(hidden)]
    pub fn unenforced(&self, way: WayIn) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        for (setting, via) in self.out_of_reach(way) {
            let complaint = format!("`{setting}` cannot be enforced via \"{way}\"");
            let or_guard = if way == WayIn::Gateway && !setting.ends_with(".timeout_secs") {
                ", or start the gateway with --guard-calls"
            } else {
                ""
            };
            if via.contains(&way) {
                return Err(Error::Invalid(format!(
                    "{complaint}; take that out of its `via`{or_guard}"
                )));
            }
            // Nobody expects a scan of old logs to hold a call back.
            if via.is_empty() && way != WayIn::Scan {
                warnings
                    .push(format!("{complaint}; say with `via` which ways in it is for{or_guard}"));
            }
        }
        if way == WayIn::Gateway {
            let unused = [
                ("advice", !self.for_ways_in(&[way]).advice.is_empty()),
                ("embeddings", self.embeddings.is_some()),
                ("drift.unspelled", self.drift.unspelled),
            ];
            for (setting, _) in unused.into_iter().filter(|(_, is_set)| *is_set) {
                warnings.push(format!("`{setting}` has no effect in the gateway"));
            }
        }
        if way == WayIn::Hooks && self.drift.unspelled && !self.privacy.stores_goals() {
            let why = "each is a process of its own, and `privacy.goals` lets none store the goal";
            warnings.push(format!("`drift.unspelled` has no effect in hooks, since {why}"));
        }
        if let Some(why) = self.keeps_judge_from(way).filter(|_| way != WayIn::Scan) {
            warnings.push(format!("`judge` has no effect, since {why}"));
        }
        Ok(warnings)
    }

    /// Why the judge that is meant for `way` cannot be asked there.
    #[doc(hidden)]
    pub fn keeps_judge_from(&self, way: WayIn) -> Option<String> {
        let judge = self.judge.as_ref().filter(|it| it.is_for(way))?;
        if self.privacy.content == Content::None {
            Some("`privacy.content` keeps from it all that it would judge".into())
        } else if way == WayIn::Hooks && !self.privacy.stores_goals() {
            Some(
                "each hook is a process of its own, and `privacy.goals` lets none store a prompt"
                    .into(),
            )
        } else {
            self.distrusts("judge").map(String::from).or_else(|| judge.obstacle())
        }
    }

    /// The settings that ask for more than `way` can do, each with its `via`.
    fn out_of_reach(&self, way: WayIn) -> Vec<(String, &[WayIn])> {
        let runs_tools = matches!(way, WayIn::Sdk | WayIn::Mcp);
        let holds_calls = runs_tools
            || way == WayIn::Hooks
            || (way == WayIn::Gateway && self.gateway.guard_calls);
        let mut settings = Vec::new();
        for (name, tool) in &self.tools {
            let may_repeat =
                matches!(tool.effect, None | Some(EffectKind::ReadOnly | EffectKind::Idempotent));
            let keys = [
                ("effect", !may_repeat && !holds_calls),
                ("key", !tool.key.is_empty() && !holds_calls),
                ("volatile", !tool.volatile.is_empty() && !holds_calls),
                ("scope", tool.scope.is_some() && !holds_calls),
                ("operation", tool.operation.is_some() && !holds_calls),
                ("normalize", !tool.normalize.is_empty() && !holds_calls),
                ("keep_key_secs", tool.keep_key_secs.is_some() && !holds_calls),
                ("timeout_secs", tool.timeout_secs.is_some() && !runs_tools),
            ];
            for (key, _) in keys.into_iter().filter(|(_, is_out_of_reach)| *is_out_of_reach) {
                settings.push((format!("tools.{name}.{key}"), &*tool.via));
            }
        }
        if self.budget.is_set() && runs_tools {
            settings.push(("budget".into(), &self.budget.via));
        }
        if !holds_calls {
            for (pattern, command) in &self.commands {
                settings.push((format!("commands.{}", pattern.as_str()), &command.via));
            }
            for (selector, rule) in
                self.interrupts().flat_map(|it| &it.0).filter(|(_, rule)| rule.is_on())
            {
                settings.push((format!("interrupt_on.{selector}"), rule.via()));
            }
            for (table, clause) in self.clauses() {
                settings.push((format!("{table}.{}", clause.name), &clause.via));
            }
            if let Some(emulation) = &self.emulate {
                settings.push(("emulate".into(), &emulation.via));
            }
            if let Some(judge) = self.judge.as_ref().filter(|_| way != WayIn::Scan) {
                let keys =
                    [("judge.wait", judge.wait), ("judge.then", judge.then == OnDeparture::Ask)];
                settings.extend(keys.iter().filter(|it| it.1).map(|it| (it.0.into(), &*judge.via)));
            }
        }
        settings
    }
}

impl fmt::Display for WayIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
