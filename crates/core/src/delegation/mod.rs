//! One task that is handed down a chain of subagents, each of which only hands it on.
//!
//! A way in finds which call started which agent. What makes a chain, and when that is a loop, is
//! decided here. Any call may turn out to start an agent, so no tool is known by name.

mod family;
mod task;

use std::sync::Arc;
use std::time::Duration;

pub use self::family::Family;
use self::task::Task;
pub use self::task::{Brief, task_in};
use crate::loops::{Alarm, Kind, Level, Settings};
use crate::resends::level_after;

/// How many calls can await a subagent at once.
pub const OPEN_CALLS: usize = 64;
/// How long after a call its subagent can begin.
pub const OPEN_FOR: Duration = Duration::from_secs(300);

/// A call, taken as the handing of a task to another agent.
#[derive(Clone, Debug)]
pub struct Handoff {
    /// The text that the other agent is given.
    pub brief: Brief,
    /// The task as the chain began with it, so that small changes cannot add up to another.
    first: Arc<Task>,
    /// Its place in its chain, from 1.
    count: usize,
}

impl Handoff {
    /// The first of a chain. `None` if the text is too short to be a task.
    pub fn first(task: &str) -> Option<Self> {
        Some(Self { brief: Brief::of(task)?, first: Task::of(task).into(), count: 1 })
    }

    /// The next of the chain, if `task` is this one again. It is for a call by the agent that got
    /// this task, and has done nothing else with it. `calls` is how many that reply makes: one of
    /// several is a part of the work, unless it is word for word the whole.
    pub fn next(&self, task: &str, calls: usize) -> Option<Self> {
        let brief = Brief::of(task)?;
        let is_same = brief == self.brief || (calls == 1 && self.first.is_like(&Task::of(task)));
        is_same.then(|| Self { brief, first: Arc::clone(&self.first), count: self.count + 1 })
    }

    /// Its place in its chain, from 1.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Roughly how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.first.weight()
    }

    /// The alarm at `message`, if the chain has grown too long.
    pub fn alarm(&self, message: usize, settings: &Settings) -> Option<Alarm> {
        let count = self.count;
        let past = count.checked_sub(settings.laps.max(1) + 1)?;
        let level = level_after(past, settings);
        let why = format!("One task was handed down {count} times, with no work done on the way.");
        let firmly = if level > Level::Nudge { "Do not hand it on again. " } else { "" };
        let advice = format!(
            "This task has been handed from agent to agent {count} times, and none has worked on it. \
         {firmly}Do it yourself, or report what stands in the way."
        );
        settings
            .watches(Kind::Delegation)
            .then(|| Alarm::new(message, Kind::Delegation, level, why, advice))
    }
}
