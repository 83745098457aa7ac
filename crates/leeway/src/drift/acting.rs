//! The act layer: runs an agent's steps, and brings it back when it drifts.

use leeway_core::drift::{Act, Check, Next, Resolution, Verdict};

use super::Harness;
use crate::Error;

/// An agent that [`Harness::drive`] can run. A closure that takes the step is one.
pub trait Agent {
    /// Takes a step, heeding [`Act::note`]. Gives its state, and whether it is done.
    fn step(&mut self, act: &Act) -> Result<(Check, bool), Error>;

    /// Hears that a return was injected.
    fn on_return(&mut self, _verdict: &Verdict, _act: &Act) {}

    /// Asks a person about drift that will not return. With no answer, a review is opened.
    fn on_escalate(&mut self, _verdict: &Verdict, _act: &Act) -> Option<Resolution> {
        None
    }
}

impl<F: FnMut(&Act) -> Result<(Check, bool), Error>> Agent for F {
    fn step(&mut self, act: &Act) -> Result<(Check, bool), Error> {
        self(act)
    }
}

/// The act layer one move at a time, for callers that run the steps themselves.
#[derive(Debug)]
pub struct Acting<'a> {
    harness: &'a Harness,
    /// Where the loop stands.
    pub act: Act,
}

impl Harness {
    /// Runs `agent` until it is done, is stopped, or has used up its steps.
    ///
    /// While a review of its drift is open it takes no step, in this attempt or a later one: that
    /// gives [`Error::NeedsReview`], after any [wait](crate::RunOptions::wait_for_reviews).
    pub fn drive(&self, act: Act, agent: &mut impl Agent) -> Result<Act, Error> {
        let mut acting = self.acting(act);
        while acting.goes_on()? {
            let (check, done) = agent.step(&acting.act)?;
            let (verdict, next) = acting.step(&check, done)?;
            if next != Next::Continue {
                agent.on_return(&verdict, &acting.act);
            }
            if next == Next::Escalate {
                match agent.on_escalate(&verdict, &acting.act) {
                    Some(resolution) => acting.resolve(resolution)?,
                    None => acting.ask()?,
                }
            }
        }
        Ok(acting.act)
    }

    /// Starts the act layer, or carries on from where `act` stands.
    pub fn acting(&self, act: Act) -> Acting<'_> {
        Acting { harness: self, act }
    }
}

impl Acting<'_> {
    /// Whether to take another step, once any review of the agent's drift is answered.
    pub fn goes_on(&mut self) -> Result<bool, Error> {
        if self.act.goes_on()
            && let Some(resolution) = self.harness.resolution(self.harness.run().review_wait())?
        {
            self.act.resolve(resolution);
        }
        Ok(self.act.goes_on())
    }

    /// Checks a step, and says what to do about it.
    pub fn step(&mut self, check: &Check, done: bool) -> Result<(Verdict, Next), Error> {
        let checked = self.harness.record(check)?;
        let next = self.act.step(&checked, done);
        Ok((checked.verdict, next))
    }

    /// Answers [`Next::Escalate`] with what a person said.
    pub fn resolve(&mut self, resolution: Resolution) -> Result<(), Error> {
        let run = self.harness.run();
        if resolution == Resolution::Allow
            && let Some(escalation) = run.goals(|goals| goals.escalation(self.harness.node()))??
        {
            self.harness.set_goal(escalation.allowed_goal())?;
        }
        self.act.resolve(resolution);
        Ok(())
    }

    /// Answers [`Next::Escalate`] by opening a review.
    pub fn ask(&self) -> Result<(), Error> {
        self.harness.escalate().map(drop)
    }
}
