//! Which call started which agent, among agents that are known to be one session's subagents.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Handoff, OPEN_CALLS, OPEN_FOR};

/// The calls that await a subagent. It must be told of the agents in the order that they began.
#[derive(Debug)]
pub struct Family<Caller> {
    open: VecDeque<(Duration, Handoff, Caller)>,
}

impl<Caller> Default for Family<Caller> {
    fn default() -> Self {
        Self { open: VecDeque::new() }
    }
}

impl<Caller> Family<Caller> {
    /// Notes a call that was made at `made`.
    pub fn add(&mut self, made: Duration, handoff: Handoff, caller: Caller) {
        if self.open.len() == OPEN_CALLS {
            self.open.pop_front();
        }
        self.open.push_back((made, handoff, caller));
    }

    /// Takes the call that started a subagent at `began`. Of several that fit, it is the one with
    /// the shortest chain: siblings must not pass for a line.
    pub fn take(
        &mut self,
        began: Duration,
        fits: impl Fn(&Handoff) -> bool,
    ) -> Option<(Handoff, Caller)> {
        self.open.retain(|(made, ..)| began.saturating_sub(*made) < OPEN_FOR);
        let calls = self.open.iter().enumerate();
        let fitting = calls.filter(|(_, (made, handoff, _))| *made <= began && fits(handoff));
        let (place, _) = fitting.min_by_key(|(_, (_, handoff, _))| handoff.count())?;
        self.open.remove(place).map(|(_, handoff, caller)| (handoff, caller))
    }
}
