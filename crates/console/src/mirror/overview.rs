//! What the alarms of a period add up to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use leeway::ledger::Timestamp;
use leeway::loops::Level;
use schemars::JsonSchema;
use serde::Serialize;

use super::history::{Count, HOUR, History};

const TOOLS_SHOWN: usize = 8;

/// What the alarms of a period add up to.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Overview {
    pub days: u32,
    /// Always false, since every alarm of the period is counted.
    truncated: bool,
    pub alarms: u64,
    /// Those of them that were only observed.
    pub observed: u64,
    /// Runs with an alarm.
    pub runs: u64,
    /// Loops with an alarm.
    pub loops: u64,
    /// Those of them that were only observed.
    pub observed_loops: u64,
    /// Those that were nudged, and never went past that.
    pub nudged_only: u64,
    /// The tokens of the period's turns that lie in a loop.
    pub loop_tokens: u64,
    /// Whether some of those are estimates.
    pub loop_tokens_estimated: bool,
    pub tools: Vec<LoopingTool>,
    pub periods: Vec<Period>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct LoopingTool {
    pub tool: String,
    pub loops: u64,
}

/// The alarms from `start` until the next period's. One that was only observed has no level here.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Period {
    pub start: Timestamp,
    pub nudge: u64,
    pub block: u64,
    pub stop: u64,
    pub observed: u64,
}

impl Overview {
    /// When the last `days` began, and how long each part of them is.
    pub fn period(days: u32) -> (Timestamp, u64) {
        let width = match days {
            ..=2 => HOUR,
            3..=14 => 6 * HOUR,
            _ => 24 * HOUR,
        };
        let end = (leeway::now().0 / width + 1) * width;
        (Timestamp(end.saturating_sub(u64::from(days) * 24 * HOUR)), width)
    }
}

impl History {
    pub fn overview(&self, days: u32) -> Overview {
        let (since, width) = Overview::period(days);
        let parts = u64::from(days) * 24 * HOUR / width;
        let period = |n| Period { start: Timestamp(since.0 + n * width), ..Period::default() };
        let mut all =
            Overview { days, periods: (0..parts).map(period).collect(), ..Overview::default() };
        let mut tools = BTreeMap::<&str, u64>::new();
        for (at, count, number) in self.counts(since) {
            // A worker's clock may be ahead of ours.
            let period = &mut all.periods[((at - since.0) / width).min(parts - 1) as usize];
            match count {
                Count::Alarms(Level::Nudge) => period.nudge += number,
                Count::Alarms(Level::Block) => period.block += number,
                Count::Alarms(Level::Stop) => period.stop += number,
                Count::ObservedAlarms => period.observed += number,
                Count::Runs => all.runs += number,
                Count::Loops(level) => {
                    all.loops += number;
                    all.observed_loops += if level.is_none() { number } else { 0 };
                    all.nudged_only += if *level == Some(Level::Nudge) { number } else { 0 };
                }
                Count::LoopsOf(tool) => *tools.entry(tool).or_default() += number,
                Count::LoopTokens | Count::EstimatedLoopTokens => {
                    all.loop_tokens = all.loop_tokens.saturating_add(number);
                    all.loop_tokens_estimated |= *count == Count::EstimatedLoopTokens;
                }
                Count::Matches(..) => {}
            }
        }
        all.alarms = all.periods.iter().map(Period::total).sum();
        all.observed = all.periods.iter().map(|it| it.observed).sum();
        all.tools = tools
            .into_iter()
            .map(|(tool, loops)| LoopingTool { tool: tool.into(), loops })
            .collect();
        all.tools.sort_by_key(|tool| Reverse(tool.loops));
        all.tools.truncate(TOOLS_SHOWN);
        all
    }
}

impl Period {
    pub fn total(&self) -> u64 {
        self.nudge + self.block + self.stop + self.observed
    }
}
