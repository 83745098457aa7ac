//! What the alarms of a period add up to. Every figure is a count of recorded events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use leeway::ledger::{Entry, Event, Timestamp};
use leeway::loops::{Alarm, Level};
use leeway::store::Store;
use leeway::{Error, RunId};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) const ALARMS_READ: u32 = 20_000;
const HOUR: u64 = 3_600_000;
const TOOLS_SHOWN: usize = 8;
const LATEST_SHOWN: usize = 6;

/// What the alarms of a period add up to.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Overview {
    pub days: u32,
    /// Whether the period has more alarms than were read.
    pub truncated: bool,
    pub alarms: usize,
    /// Runs with an alarm.
    pub runs: usize,
    pub loops: u64,
    /// Loops that never went past a nudge.
    pub nudged_only: u64,
    pub loop_tokens: u64,
    pub tools: Vec<LoopingTool>,
    pub periods: Vec<Period>,
    #[serde(skip)]
    pub latest: Vec<(RunId, Timestamp, Alarm)>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct LoopingTool {
    pub tool: String,
    pub loops: u64,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Period {
    pub start: Timestamp,
    pub nudge: u64,
    pub block: u64,
    pub stop: u64,
}

impl Overview {
    pub fn of(store: &dyn Store, days: u32) -> Result<Self, Error> {
        let width = match days {
            ..=2 => HOUR,
            3..=14 => 6 * HOUR,
            _ => 24 * HOUR,
        };
        let count = u64::from(days) * 24 * HOUR / width;
        let since = (leeway::now().0 / width + 1).saturating_sub(count) * width;
        let period = |n| Period { start: Timestamp(since + n * width), ..Period::default() };
        let mut overview =
            Self { days, periods: (0..count).map(period).collect(), ..Self::default() };

        let notices = store.alarms(Timestamp(since), ALARMS_READ)?;
        let mut tokens = HashMap::new();
        // By run and start, each loop's highest level and its first alarm's tool.
        let mut loops = HashMap::new();
        for notice in notices.iter().rev() {
            let Ok(Entry { at, event: Event::AlarmRaised(alarm) }) =
                notice.record.entry(notice.seq)
            else {
                continue;
            };
            tokens.insert(&notice.run, notice.summary.loop_tokens);
            // A worker's clock may be ahead of ours.
            let place = (at.0.saturating_sub(since) / width).min(count - 1);
            let period = &mut overview.periods[place as usize];
            *match alarm.level {
                Level::Nudge => &mut period.nudge,
                Level::Block => &mut period.block,
                Level::Stop => &mut period.stop,
            } += 1;
            if alarm.is_about_a_loop() {
                let first = (alarm.level, alarm.tool.clone());
                let (level, _) = loops.entry((&notice.run, alarm.began)).or_insert(first);
                *level = alarm.level.max(*level);
            }
            overview.latest.insert(0, (notice.run.clone(), at, alarm));
            overview.latest.truncate(LATEST_SHOWN);
        }
        let mut tools = BTreeMap::new();
        for (level, tool) in loops.into_values() {
            overview.loops += 1;
            overview.nudged_only += u64::from(level == Level::Nudge);
            if let Some(tool) = tool {
                *tools.entry(tool).or_default() += 1;
            }
        }
        overview.tools =
            tools.into_iter().map(|(tool, loops)| LoopingTool { tool, loops }).collect();
        overview.tools.sort_by_key(|tool| Reverse(tool.loops));
        overview.tools.truncate(TOOLS_SHOWN);
        overview.alarms = notices.len();
        overview.runs = tokens.len();
        overview.truncated = notices.len() == ALARMS_READ as usize;
        overview.loop_tokens = tokens.into_values().fold(0, u64::saturating_add);
        Ok(overview)
    }
}
