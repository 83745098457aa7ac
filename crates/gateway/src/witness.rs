//! Reports of the gateway's traffic, for whoever counts or records it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use leeway::RunId;
use leeway::ledger::Relayed;
use leeway::loops::Alarm;
use leeway_formats::Screened;

use crate::headers::RunName;

const LONGEST_MODEL: usize = 128;

/// Is told of a gateway's traffic. It is called on the path of requests, so it must never wait.
pub trait Witness: Send + Sync {
    /// A screened request is over, however it ended.
    fn turn(&self, run: RunId, turn: Relayed, alarms: Vec<Alarm>);
    /// A response's headers are ready, `wait` after the request's arrived.
    fn response(&self, status: u16, wait: Duration);
    /// A request was forwarded unread.
    fn unreadable(&self);
}

/// A request's report. It is made when this is dropped, so one that fails is reported too.
pub(crate) struct Report {
    witness: Arc<dyn Witness>,
    run: RunId,
    turn: Relayed,
    alarms: Vec<Alarm>,
    since: Instant,
}

impl Report {
    /// Takes the calls and alarms out of `screened`.
    pub fn new(
        witness: &Arc<dyn Witness>,
        run: &RunName,
        screened: &mut Screened,
        over_budget: Option<&Alarm>,
    ) -> Self {
        let (mut turn, model) = (Relayed::default(), &screened.fields.model);
        turn.model = model[..model.floor_char_boundary(LONGEST_MODEL)].into();
        turn.messages = screened.conversation().messages();
        turn.calls = std::mem::take(&mut screened.calls);
        let raised = screened.alarms.iter().find(|it| it.is_about_a_loop()).map(|it| it.began);
        turn.loop_began = raised.or(screened.conversation().loop_began());
        turn.over_budget = over_budget.is_some();
        let alarms = screened.alarms.drain(..).chain(over_budget.cloned()).collect();
        Self { witness: Arc::clone(witness), run: run.id(), turn, alarms, since: Instant::now() }
    }

    /// The model replied. `estimate` stands in for the tokens if the provider reported none.
    pub fn replied(mut self, tokens: Option<u64>, estimate: u64, cut: Option<Alarm>) {
        (self.turn.tokens, self.turn.estimated) = (tokens.or(Some(estimate)), tokens.is_none());
        self.alarms.extend(cut);
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.turn.millis = self.since.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let (turn, alarms) = (std::mem::take(&mut self.turn), std::mem::take(&mut self.alarms));
        self.witness.turn(self.run.clone(), turn, alarms);
    }
}
