//! The loop settings that can also be given as flags.

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use leeway::loops::{Level, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Loops")]
pub struct LoopFlags {
    /// Report alarms, but do not act on them. Rules and approvals still hold
    #[arg(long, env = "LEEWAY_OBSERVE_ONLY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    observe_only: Option<bool>,
    /// The level of a loop's first alarm [default: nudge]
    #[arg(long, env = "LEEWAY_FIRST_LEVEL", value_name = "LEVEL", value_parser = level(), ignore_case = true)]
    first_level: Option<Level>,
    /// The level past which no alarm rises [default: stop]
    #[arg(long, env = "LEEWAY_HIGHEST_LEVEL", value_name = "LEVEL", value_parser = level(), ignore_case = true)]
    highest_level: Option<Level>,
}

impl LoopFlags {
    pub fn apply(&self, settings: &mut Settings) {
        settings.observe_only = self.observe_only.unwrap_or(settings.observe_only);
        settings.first_level = self.first_level.unwrap_or(settings.first_level);
        settings.highest_level = self.highest_level.unwrap_or(settings.highest_level);
    }
}

fn level() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["nudge", "block", "stop"])
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}
