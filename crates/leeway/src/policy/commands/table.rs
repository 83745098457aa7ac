//! The `[commands]` table.

use leeway_core::privacy::EVERYTHING;
use once_cell::race::OnceBox;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::key::{KEY, KeyPart, REPOSITORY, TEXT};
use crate::config::{Content, OneOrMany, PrivacyConfig, Seconds, WayIn};
use crate::policy::expression::Predicate;
use crate::{EffectKind, Scope, Tool};

/// Declares that a command happens once, in whichever tool's call it stands.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandConfig {
    /// What the command does to the world. Only an irreversible command needs a table.
    #[serde(default)]
    effect: CommandEffect,
    /// The parts that make two commands the same operation: flags such as `--title`, `args`, `target`
    /// or `branch`. By default, all the command's words.
    #[serde(default)]
    pub(super) key: Vec<KeyPart>,
    /// Among which runs the command happens once: `run` (the default), `repository`, `store`, or the
    /// name of a label.
    scope: Option<Scope>,
    /// A name that several commands share if they do the same thing, so that it happens once between
    /// them.
    operation: Option<String>,
    /// For how many seconds the command is not run again in other runs. By default, for ever.
    keep_key_secs: Option<Seconds>,
    /// A condition in CEL. A command that does not meet it may be run any number of times.
    pub(super) when: Option<Predicate>,
    /// A regular expression for a line that the command prints when it has worked, and only then.
    pub(super) receipt: Option<Receipt>,
    /// Set it to false to switch off a preset's command.
    pub(crate) enabled: Option<bool>,
    /// The ways in that this applies to. By default, it applies to all.
    #[serde(default)]
    pub(crate) via: OneOrMany<WayIn>,
}

/// A command has no hooks with which to undo it or to look it up.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum CommandEffect {
    #[default]
    Irreversible,
}

/// It is compiled when it is first used, since each hook reads the settings.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(super) struct Receipt {
    source: String,
    compiled: OnceBox<Option<Regex>>,
}

impl CommandConfig {
    /// Whether it happens once in the repository that it acts on, which need not be the run's.
    pub(super) fn is_per_repository(&self) -> bool {
        matches!(&self.scope, Some(Scope::Label(label)) if label == REPOSITORY)
    }

    /// Makes `tool` the one under which the command is journalled.
    pub(crate) fn fill_in(&self, tool: &mut Tool, privacy: &PrivacyConfig) {
        let CommandEffect::Irreversible = self.effect;
        let declared = &mut tool.declaration;
        declared.is_a_command = true;
        declared.emulated = false;
        declared.effect = Some(EffectKind::Irreversible);
        declared.key = vec![KEY.into()];
        declared.volatile = vec![TEXT.into(), REPOSITORY.into()];
        declared.scope =
            if self.is_per_repository() { Some(Scope::Store) } else { self.scope.clone() };
        declared.operation.clone_from(&self.operation);
        declared.keep_key = self.keep_key_secs.map(|seconds| seconds.0);
        if privacy.content == Content::None {
            declared.redact = vec![TEXT.into()];
            declared.redact_result = vec![EVERYTHING.into()];
        }
    }
}

impl Receipt {
    /// How many lines of `output` are receipts that differ. Nothing if it is too large to compile.
    pub(super) fn count_in(&self, output: &str) -> Option<usize> {
        let receipt =
            self.compiled.get_or_init(|| Box::new(Regex::new(&self.source).ok())).as_ref()?;
        let lines = output.lines().map(str::trim).filter(|line| receipt.is_match(line));
        Some(std::collections::HashSet::<_>::from_iter(lines).len())
    }
}

impl TryFrom<String> for Receipt {
    type Error = &'static str;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        regex_syntax::parse(&source).map_err(|_| "must be a regular expression")?;
        Ok(Self { source, compiled: OnceBox::new() })
    }
}
