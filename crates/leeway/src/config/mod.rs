//! `leeway.toml`.

mod approvals;
mod budget;
mod console;
mod found;
mod gateway;
mod layers;
mod presets;
mod privacy;
mod reading;
mod source;
mod tools;
mod values;
mod way_in;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use approvals::*;
#[doc(hidden)]
pub use budget::LabelCap;
pub use budget::{BudgetConfig, SilenceConfig};
pub use console::*;
pub use gateway::{Budget, GatewayConfig};
pub use leeway_core::money::{Price, Prices};
use leeway_shell::CommandPattern;
use leeway_store::{Location, StoreError};
pub use presets::Preset;
pub use privacy::*;
pub(crate) use reading::expected;
#[doc(hidden)]
pub use reading::{SettingError, read_json};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
pub(crate) use source::SourceFile;
use strsim::osa_distance;
pub use tools::ToolConfig;
pub use values::Seconds;
pub(crate) use values::{OneOrMany, Parsed};
#[doc(hidden)]
pub use way_in::WayIn;

use crate::effects::UnknownTool;
use crate::emulation::Emulation;
use crate::judge::Judge;
use crate::loops::{Access, Detector};
use crate::policy::{CommandConfig, InterruptOn, Limit, Roles, Rule};
use crate::{EffectKind, Template, drift, embeddings, loops};

/// The file that is read from the current folder when none is named.
const DEFAULT_FILE: &str = "leeway.toml";

pub(crate) const SHORTEST_LEASE_SECS: f64 = 0.1;

/// All that `leeway.toml` can set. Every key is optional, and an unknown one is an error.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "leeway.toml")]
#[non_exhaustive]
pub struct Config {
    /// Where runs are recorded: a URL, such as `sqlite:///FILE` or `postgres://…`. A relative path
    /// starts from the folder of the settings file. By default, it is a SQLite file in your data
    /// folder.
    #[serde(deserialize_with = "location")]
    #[schemars(with = "Option<String>")]
    pub store: Option<Location>,
    #[serde(skip)]
    store_is_chosen: bool,
    #[serde(skip)]
    pub(crate) source: Option<Arc<SourceFile>>,
    /// The top-level keys that its file has.
    #[serde(skip)]
    keys: BTreeSet<String>,
    /// Those of its tables whose `url` may be a stranger's choice.
    #[serde(skip)]
    distrusted: BTreeSet<&'static str>,
    /// Ready-made sets of rules to turn on. To change or switch off one of their rules, write a rule
    /// with the same name in the same file.
    pub(crate) presets: Vec<Preset>,
    /// How many seconds after its last sign of life a process loses its run, so that another may resume
    /// it. By default, 30.
    #[schemars(range(min = SHORTEST_LEASE_SECS))]
    pub lease_secs: Option<Seconds>,
    /// What each tool does to the world, and how its calls are told apart, by the tool's name.
    pub tools: BTreeMap<String, ToolConfig>,
    /// The shell commands that must happen only once. Each is named by its program and subcommands,
    /// such as `gh pr create`.
    pub(crate) commands: BTreeMap<Parsed<CommandPattern>, CommandConfig>,
    /// The `interrupt_on` of each further file, since an entry of one must not overrule another's.
    #[serde(skip)]
    pub(crate) more_interrupts: Vec<InterruptOn>,
    /// Which calls need a person's approval. Each key is a tool's name, a pattern such as `send_*`,
    /// `effect:KIND` or `effect:write`.
    pub interrupt_on: InterruptOn,
    /// Conditions under which a call is denied, or needs approval. If several match, a denial wins, and
    /// otherwise every approval that they ask for is needed.
    pub rules: Vec<Rule>,
    /// Rate limits and spending limits: caps on how many calls are made, or on what an argument adds up
    /// to, over all runs.
    pub limits: Vec<Limit>,
    /// Caps on what an agent's model costs, and on how long the agent works. An agent that reaches one
    /// is stopped.
    pub budget: BudgetConfig,
    /// What models cost, by the model's name. These add to the prices that are built in, or replace
    /// them.
    pub prices: Prices,
    /// When a person is told that a coding agent has fallen silent.
    pub silence: SilenceConfig,
    /// The names of the people in each role, as in `finance = ["ann", "bob"]`. A rule or a limit can
    /// ask a role for approval.
    pub roles: Roles,
    /// Whether rules and limits only record what they would do. `interrupt_on` still asks.
    pub observe_only: bool,
    /// Which answers count as an approval.
    pub approvals: ApprovalsConfig,
    /// What is stored of goals, calls, results and credentials.
    pub privacy: PrivacyConfig,
    /// Your own advice for the model when it loops on a tool, by the tool's name.
    pub advice: BTreeMap<String, Template>,
    /// Tools that return made-up results and do not run, for testing an agent.
    pub emulate: Option<Emulation>,
    /// Loop detection, for every way in.
    pub loops: loops::Settings,
    /// Drift detection: whether an agent has left its original goal, or has stopped coming closer to
    /// it. Φ (phi) is the drift score, which is 0 for an agent that is on track.
    pub drift: drift::Calibration,
    /// An embedding model, which compares goals and thoughts by their meaning. Without one, their words
    /// are compared.
    pub embeddings: Option<embeddings::Settings>,
    /// A second model that is asked whether an agent still does what its user wants. It is off unless
    /// this is set.
    pub judge: Option<Judge>,
    /// The gateway, which `leeway serve` starts.
    pub gateway: GatewayConfig,
    /// The web console: who may use it, what is recorded for it, and where it sends alerts.
    pub console: ConsoleConfig,
}

/// Why a configuration could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The file could not be read.
    #[error("cannot read {}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The file has a fault. The message does not quote its line, which may hold a password.
    #[error("{}: {problem}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        problem: String,
    },
}

impl Config {
    /// Reads `path`, or else `leeway.toml` in the current folder, or else gives the defaults.
    ///
    /// A supervisor with these settings [follows](crate::Supervisor::reload) changes to the file.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        SourceFile::read(path)?.into_config()
    }

    /// Reads the text of a file. The error says what is wrong, and on which line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut keys = BTreeSet::new();
        let read = reading::read_toml(text, |file| {
            keys.extend(file.keys().map(|key| key.get_ref().to_string()));
            presets::expand(file);
        });
        let config = Self { keys, ..read.map_err(|error| error.to_string())? };
        config.loops.validate().map_err(|error| format!("in [loops], {error}"))?;
        config.drift.validate().map_err(|error| format!("in [drift], {error}"))?;
        let judge = config.judge.as_ref().map_or(Ok(()), Judge::validate);
        judge.map_err(|why| format!("in [judge], {why}"))?;
        config.check_rule_names()?;
        Ok(config)
    }

    /// The `interrupt_on` of each file.
    pub(crate) fn interrupts(&self) -> impl Iterator<Item = &InterruptOn> {
        [&self.interrupt_on].into_iter().chain(&self.more_interrupts)
    }

    /// Names the store as a flag does, so that `LEEWAY_STORE` no longer counts.
    #[doc(hidden)]
    pub fn choose_store(&mut self, store: Location) {
        self.store = Some(store);
        self.store_is_chosen = true;
    }

    /// The same store, and how long a worker may be silent, for a command that runs no tool.
    #[doc(hidden)]
    pub fn only_store(self) -> Self {
        let Self { store, store_is_chosen, lease_secs, silence, .. } = self;
        Self { store, store_is_chosen, lease_secs, silence, ..Self::default() }
    }

    /// The store that was chosen, or else that of `LEEWAY_STORE`, of the file, or of the user.
    pub(crate) fn locate_store(&self) -> Result<Location, StoreError> {
        match std::env::var("LEEWAY_STORE") {
            Ok(url) if !url.is_empty() && !self.store_is_chosen => url.parse(),
            _ => self.store.clone().map_or_else(Location::shared, Ok),
        }
    }

    /// A loop detector with the settings of `[loops]`, which knows the effects in `[tools]`.
    #[doc(hidden)]
    pub fn detector(&self) -> Detector {
        let mut detector = Detector::new(self.loops.clone());
        self.declare_to(&mut detector);
        detector
    }

    pub(crate) fn declare_to(&self, detector: &mut Detector) {
        for (name, tool) in &self.tools {
            match tool.effect {
                Some(EffectKind::ReadOnly) => detector.declare(name, Access::Reads),
                Some(_) => detector.declare(name, Access::Writes),
                None => {}
            }
        }
    }
}

fn location<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Location>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(serde::de::Error::custom)
}

/// The name that `typed` most likely meant, if any is close.
pub(crate) fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let close: Vec<_> = names.filter(|name| resembles(typed, name)).map(String::from).collect();
    UnknownTool::among(typed, close.iter()).nearest
}

/// Whether one name may well have been written for the other.
pub(crate) fn resembles(one: &str, other: &str) -> bool {
    let one = one.to_lowercase();
    let other = other.to_lowercase();
    let slips = one.len().max(other.len()) / 3;
    // A model can send a name of any length, so the cheap test comes first.
    let is_near = one.len().abs_diff(other.len()) <= slips && osa_distance(&one, &other) <= slips;
    is_near || one.contains(&other) || other.contains(&one)
}
