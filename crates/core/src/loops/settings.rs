//! The detector's thresholds. This is also the `[loops]` table of `leeway.toml`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, json};
use wildmatch::WildMatch;

use super::alarm::SIGNS;
use super::window::WINDOW;
use super::{Kind, Level};

/// When to raise an alarm, and how far to take it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "LoopSettings", transform = add_ranges)]
#[non_exhaustive]
pub struct Settings {
    /// Report alarms, but change and refuse nothing.
    pub observe_only: bool,
    /// The level of a loop's first alarm.
    pub first_level: Level,
    /// The level past which no alarm rises.
    pub highest_level: Level,
    /// How many more looping turns raise an alarm's level, and how many turns of progress lower it.
    pub grace: usize,
    /// How many times a cycle of calls may repeat with unchanged results. One call is a cycle too, so 2
    /// raises an alarm at the fourth identical call.
    pub laps: usize,
    /// How many different tries may bring back the same failure or result before an alarm.
    pub attempts: usize,
    /// How many unchanged polls raise an alarm, when the agent seems to be waiting and the time that
    /// passes is not known.
    pub patience: usize,
    /// How many seconds of waiting with no change raise an alarm, when the time that passes is known.
    pub patience_secs: u64,
    /// How many turns may show nothing new, or only check finished work, before an alarm.
    pub idle_turns: usize,
    /// The cosine similarity of their words above which two of the model's thoughts count as the same.
    pub similarity: f32,
    /// The cosine similarity above which two thoughts count as the same, when embeddings are used.
    pub embedding_similarity: f32,
    /// How many earlier thoughts in a row the latest must match to raise an alarm.
    pub streak: usize,
    /// Whether a reply that repeats its own sentences raises an alarm.
    pub chanting: bool,
    /// Switches off the detection of one kind of loop, as `cycle = false` does.
    #[serde(deserialize_with = "switches")]
    #[schemars(schema_with = "switches_schema")]
    pub signs: BTreeMap<Kind, bool>,
    /// A simple rule that counts identical calls, whatever they return. It is off unless this is set.
    pub doom_loop: Option<DoomLoop>,
    /// Overrides by tool name or by a pattern with `*` and `?`. The longest match wins.
    pub tools: BTreeMap<String, ToolSettings>,
}

/// The plain doom-loop rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(transform = add_ranges)]
#[non_exhaustive]
pub struct DoomLoop {
    /// How many identical calls in a row raise the alarm.
    pub calls: usize,
    /// Refuse the call, instead of warning once and letting it run.
    pub block: bool,
}

/// What differs for one tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(transform = add_ranges)]
#[non_exhaustive]
pub struct ToolSettings {
    /// Never count this tool's calls towards a loop.
    pub exempt: bool,
    /// Replaces `laps` for this tool.
    pub laps: Option<usize>,
    /// Replaces `attempts` for this tool.
    pub attempts: Option<usize>,
    /// Replaces `patience` for this tool.
    pub patience: Option<usize>,
    /// Replaces `patience_secs` for this tool.
    pub patience_secs: Option<u64>,
}

/// A setting with a value that the detector cannot honour.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {problem}")]
pub struct InvalidSetting {
    name: String,
    problem: String,
}

/// One tool's thresholds, with the overrides applied.
#[derive(Clone, Copy, Debug)]
pub(super) struct Thresholds {
    pub exempt: bool,
    pub laps: usize,
    pub attempts: usize,
    pub patience: usize,
    pub patience_secs: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            observe_only: false,
            first_level: Level::Nudge,
            highest_level: Level::Stop,
            grace: 3,
            laps: 2,
            attempts: 6,
            patience: 16,
            patience_secs: 3_600,
            idle_turns: 10,
            similarity: 0.35,
            embedding_similarity: 0.7,
            streak: 5,
            chanting: true,
            signs: BTreeMap::new(),
            doom_loop: None,
            tools: BTreeMap::new(),
        }
    }
}

impl Default for DoomLoop {
    fn default() -> Self {
        Self { calls: 5, block: false }
    }
}

impl Settings {
    /// Checks that every threshold can be reached within the detector's window.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        self.check_ranges("")?;
        for (tool, own) in &self.tools {
            let for_tool = Self {
                laps: own.laps.unwrap_or(self.laps),
                attempts: own.attempts.unwrap_or(self.attempts),
                patience: own.patience.unwrap_or(self.patience),
                patience_secs: own.patience_secs.unwrap_or(self.patience_secs),
                ..Self::default()
            };
            for_tool.check_ranges(&format!("tools.{tool}."))?;
        }
        if let Some(kind) = self.signs.keys().find(|kind| !SIGNS.contains(&kind.name())) {
            let problem = "has no switch, but settings of its own".into();
            return Err(InvalidSetting { name: format!("signs.{kind}"), problem });
        }
        if self.first_level > self.highest_level {
            let problem = format!("is above `highest_level`, which is {}", self.highest_level);
            return Err(InvalidSetting { name: "first_level".into(), problem });
        }
        Ok(())
    }

    /// Each number, with its name and the range that it must lie in.
    fn numbers(&self) -> [(&'static str, f64, RangeInclusive<usize>); 10] {
        [
            ("grace", self.grace as f64, 1..=WINDOW),
            ("laps", self.laps as f64, 0..=WINDOW - 2),
            ("attempts", self.attempts as f64, 2..=WINDOW),
            ("patience", self.patience as f64, 2..=WINDOW),
            ("patience_secs", self.patience_secs as f64, 1..=365 * 86_400),
            ("idle_turns", self.idle_turns as f64, 2..=WINDOW),
            ("similarity", self.similarity.into(), 0..=1),
            ("embedding_similarity", self.embedding_similarity.into(), 0..=1),
            ("streak", self.streak as f64, 1..=WINDOW - 1),
            ("doom_loop.calls", self.doom_loop.unwrap_or_default().calls as f64, 2..=WINDOW - 1),
        ]
    }

    fn check_ranges(&self, prefix: &str) -> Result<(), InvalidSetting> {
        for (name, value, range) in self.numbers() {
            let (least, most) = range.into_inner();
            if !(least as f64..=most as f64).contains(&value) {
                let problem = format!("must be from {least} to {most}, not {}", rounded(value));
                return Err(InvalidSetting { name: format!("{prefix}{name}"), problem });
            }
        }
        Ok(())
    }

    /// Whether the sign of this kind is switched on.
    pub fn watches(&self, kind: Kind) -> bool {
        self.signs.get(&kind) != Some(&false) && (self.chanting || kind != Kind::Chanting)
    }

    pub(crate) fn exempts(&self, tool: &str) -> bool {
        self.thresholds(tool).exempt
    }

    pub(super) fn thresholds(&self, tool: &str) -> Thresholds {
        let by_pattern = || {
            let matching = self.tools.iter().filter(|(name, _)| WildMatch::new(name).matches(tool));
            matching.max_by_key(|(name, _)| name.len()).map(|(_, own)| own)
        };
        let own = self.tools.get(tool).or_else(by_pattern).copied().unwrap_or_default();
        Thresholds {
            exempt: own.exempt,
            laps: own.laps.unwrap_or(self.laps),
            attempts: own.attempts.unwrap_or(self.attempts),
            patience: own.patience.unwrap_or(self.patience),
            patience_secs: own.patience_secs.unwrap_or(self.patience_secs) as f32,
        }
    }
}

/// A misspelt sign is answered with the kinds that have a switch, and not with every kind.
fn switches<'de, D: Deserializer<'de>>(table: D) -> Result<BTreeMap<Kind, bool>, D::Error> {
    let switch = |(name, is_on): (String, bool)| match SIGNS.contains(&name.as_str()) {
        true => Kind::deserialize(name.into_deserializer()).map(|kind| (kind, is_on)),
        false => Err(de::Error::unknown_field(&name, SIGNS)),
    };
    BTreeMap::deserialize(table)?.into_iter().map(switch).collect()
}

fn switches_schema(_: &mut SchemaGenerator) -> Schema {
    let switch = |&sign: &&str| (sign.to_owned(), json!({"type": "boolean"}));
    let switches: Map<_, _> = SIGNS.iter().map(switch).collect();
    json_schema!({"type": "object", "properties": switches, "additionalProperties": false})
}

/// A similarity gains false digits on its way to an `f64`.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

fn add_ranges(table: &mut Schema) {
    for (name, default, range) in Settings::default().numbers() {
        let key = name.trim_start_matches("doom_loop.");
        if let Some(number) = table.pointer_mut(&format!("/properties/{key}")) {
            number["minimum"] = json!(range.start());
            number["maximum"] = json!(range.end());
            if number["default"].is_f64() {
                number["default"] = json!(rounded(default));
            }
        }
    }
}
