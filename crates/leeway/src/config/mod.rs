//! `leeway.toml`.

mod console;
mod gateway;
mod tools;
mod values;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use console::{ConsoleConfig, Recording, TokenConfig, WebhookConfig, WebhookFormat};
use encoding_rs_io::DecodeReaderBytes;
pub use gateway::{Budget, GatewayConfig};
use leeway_store::Location;
use serde::{Deserialize, Deserializer};
pub use tools::ToolConfig;
pub(crate) use values::OneOrMany;
pub use values::Seconds;

use crate::emulation::Emulation;
use crate::loops::{Access, Detector};
use crate::policy::InterruptOn;
use crate::{EffectKind, Template, drift, embeddings, loops};

/// The file that is read from the current folder when none is named.
const DEFAULT_FILE: &str = "leeway.toml";

/// All that `leeway.toml` can set. Every key is optional, and an unknown one is an error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// Where ledgers are kept. A relative path starts from the folder of the file.
    #[serde(deserialize_with = "location")]
    pub store: Option<Location>,
    /// How long a silent worker keeps a run.
    pub lease_secs: Option<Seconds>,
    /// What tools do, by name.
    pub tools: BTreeMap<String, ToolConfig>,
    /// Which calls need approval.
    pub interrupt_on: InterruptOn,
    /// What else the model is told when it loops, by tool.
    pub advice: BTreeMap<String, Template>,
    /// Which tools are emulated, and how.
    pub emulate: Option<Emulation>,
    /// Loop detection, for every way in.
    pub loops: loops::Settings,
    /// How drift is judged.
    pub drift: drift::Calibration,
    /// The model that compares goals and thoughts by their meaning. Without it, their words are compared.
    pub embeddings: Option<embeddings::Settings>,
    /// `leeway serve`.
    pub gateway: GatewayConfig,
    /// The console, and what is recorded for it.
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
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        let text = File::open(path)
            .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)))
            .map_err(|source| ConfigError::Read { path: path.into(), source })?;
        let invalid = |problem| ConfigError::Invalid { path: path.into(), problem };
        let mut config = Self::parse(&text).map_err(invalid)?;
        config.store = config.store.map(|store| store.within(path.parent().unwrap_or(path)));
        Ok(config)
    }

    /// Reads the text of a file. The error says what is wrong, and on which line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let config: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            format!("line {line}: {}", with_suggestion(error.message()))
        })?;
        config.loops.validate().map_err(|error| format!("in [loops], {error}"))?;
        config.drift.validate().map_err(|error| format!("in [drift], {error}"))?;
        Ok(config)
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

/// Adds the nearest name to a message such as "unknown field `lap`, expected `laps` or `grace`".
#[doc(hidden)]
pub fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = names.next().filter(|_| message.starts_with("unknown "));
    match unknown.and_then(|unknown| nearest(unknown, names)) {
        Some(name) => format!("{message}. Did you mean `{name}`?"),
        None => message.into(),
    }
}

/// The name that `typed` most likely meant, if any is close.
pub(crate) fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = names.map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored
        .filter(|(score, _)| *score > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
