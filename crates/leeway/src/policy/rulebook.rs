//! The rules, the limits and the roles of some settings, taken together.

use std::collections::BTreeSet;

use leeway_core::effects::Declaration;
use leeway_core::rules::Then;

use super::Clause;
use crate::config::{Config, WayIn};

impl Config {
    /// Each rule and each limit, with the name of its table.
    pub(crate) fn clauses(&self) -> impl Iterator<Item = (&'static str, &Clause)> {
        let rules = self.rules.iter().map(|rule| ("rules", &rule.clause));
        rules.chain(self.limits.iter().map(|limit| ("limits", &limit.clause)))
    }

    /// Whether a rule or a limit that is enforced picks `tool` by its name, or part of that.
    pub(crate) fn has_a_clause_that_names(&self, tool: &Declaration) -> bool {
        let mut enforced = self.clauses().filter(|(_, it)| !it.is_observed(self.observe_only));
        enforced.any(|(_, clause)| clause.tools.iter().any(|selector| selector.names(tool)))
    }

    /// Each rule and each limit: its name, and what it does in words.
    #[doc(hidden)]
    pub fn rules_in_words(&self) -> Vec<(String, String)> {
        let in_words = |(table, clause): (_, &Clause)| {
            let verb = match (table, clause.then()) {
                _ if clause.is_observed(self.observe_only) => "only observes",
                ("limits", _) => "limits",
                (_, Then::Deny) => "denies",
                _ => "asks about",
            };
            (clause.name.clone(), format!("{verb} {}", clause.subject_in_words()))
        };
        self.clauses().map(in_words).collect()
    }

    /// Each guard that is for `way`: its name, and what it does in words.
    #[doc(hidden)]
    pub fn guards_in_words(&self, way: WayIn) -> Vec<(String, String)> {
        let config = self.for_ways_in(&[way]);
        let mut guards = config.rules_in_words();
        for (selector, _) in config.interrupts().flat_map(|it| &it.0).filter(|(_, it)| it.is_on()) {
            guards.push(("interrupt_on".into(), format!("asks about `{selector}`")));
        }
        if !config.commands.is_empty() {
            let names = Vec::from_iter(config.commands.keys().map(|it| it.as_str()));
            guards.push((
                "commands".into(),
                format!("lets each of these happen once: `{}`", names.join("`, `")),
            ));
        }
        for (name, tool) in &config.tools {
            guards.extend(
                tool.effect.map(|kind| ("tools".into(), format!("takes `{name}` for {kind}"))),
            );
        }
        guards.extend(config.budget.is_set().then(|| ("budget".into(), config.budget.to_string())));
        guards
    }

    pub(crate) fn add_to_role(&mut self, role: &str, people: impl IntoIterator<Item = String>) {
        let members = self.roles.entry(role.to_owned()).or_default();
        for name in people {
            if !members.contains(&name) {
                members.push(name);
            }
        }
    }

    /// Checks that no two rules or limits have one name.
    pub(crate) fn check_rule_names(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        match self.clauses().find(|(_, clause)| !names.insert(&clause.name)) {
            Some((_, Clause { name, .. })) => {
                Err(format!("two rules or limits are called `{name}`; give each a name of its own"))
            }
            None => Ok(()),
        }
    }

    /// Checks all that does not depend on the tools, once the program has added its own.
    pub(crate) fn check_rules(&self) -> Result<(), String> {
        self.check_rule_names()?;
        for (role, people) in &self.roles {
            if people.iter().chain([role]).any(|name| name.trim().is_empty()) {
                return Err(format!("in `roles`, `{role}` has a name that is empty"));
            }
        }
        for (table, clause) in self.clauses() {
            let place = |why| format!("in `{table}`, `{}`: {why}", clause.name);
            clause.check().map_err(place)?;
            if let Some(approvers) = &clause.approvers {
                approvers.check_roles(&self.roles).map_err(place)?;
            }
        }
        for limit in &self.limits {
            limit.check().map_err(|why| format!("in `limits`, `{}`: {why}", limit.name()))?;
        }
        Ok(())
    }
}
