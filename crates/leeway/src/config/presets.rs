//! Ready-made rules, which a file takes by name and may amend.

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Config;
use crate::Error;

/// A ready-made set of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preset {
    /// Asks before a coding agent's destructive commands, and lets a pull request and the like be made once.
    Coding,
}

/// The rule of that preset which guards the settings, wherever they turn out to be.
pub(super) const SETTINGS_RULE: &str = "leeway-settings";

const CODING: &str = include_str!("presets/coding.toml");

/// Adds the rules and commands of the presets that `file` names. A table of its own with the same name
/// amends one, key by key.
pub(super) fn expand(file: &mut DeTable<'_>) {
    let named = file.get("presets").and_then(|it| it.get_ref().as_array());
    if !named.is_some_and(|names| names.iter().any(|it| it.get_ref().as_str() == Some("coding"))) {
        return;
    }
    for (key, preset) in DeTable::parse(CODING).expect("a test reads it").into_inner() {
        let Some(own) = file.get_mut(key.get_ref().as_ref()) else {
            file.insert(key, preset);
            continue;
        };
        match (own.get_mut(), preset.into_inner()) {
            (DeValue::Array(own), DeValue::Array(rules)) => {
                for rule in rules {
                    match own.iter_mut().find(|it| name_of(it) == name_of(&rule)) {
                        Some(amended) => fill_in(amended, rule),
                        None => own.push(rule),
                    }
                }
            }
            (DeValue::Table(own), DeValue::Table(commands)) => {
                for (name, command) in commands {
                    match own.get_mut(name.get_ref().as_ref()) {
                        Some(amended) => fill_in(amended, command),
                        None => drop(own.insert(name, command)),
                    }
                }
            }
            // Reading the file into its type reports this.
            _ => {}
        }
    }
}

fn name_of<'a>(rule: &'a Spanned<DeValue<'_>>) -> Option<&'a str> {
    rule.get_ref().get("name")?.get_ref().as_str()
}

fn fill_in<'a>(own: &mut Spanned<DeValue<'a>>, preset: Spanned<DeValue<'a>>) {
    if let (DeValue::Table(own), DeValue::Table(preset)) = (own.get_mut(), preset.into_inner()) {
        for (key, value) in preset {
            own.entry(key).or_insert(value);
        }
    }
}

impl Config {
    /// Adds a preset for a program, unless its file has taken that already.
    pub(crate) fn add_preset(&mut self, preset: Preset) -> Result<(), Error> {
        if !self.presets.contains(&preset) {
            let Preset::Coding = preset;
            let added = Self::parse("presets = ['coding']").map_err(Error::Invalid)?;
            self.rules.extend(added.rules);
            for (pattern, command) in added.commands {
                self.commands.entry(pattern).or_insert(command);
            }
            self.presets.push(preset);
        }
        Ok(())
    }
}
