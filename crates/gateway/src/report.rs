//! What is recorded of a request.

use std::sync::Arc;
use std::time::Instant;

use leeway::RunId;
use leeway::config::Prices;
use leeway::ledger::Relayed;
use leeway::loops::Alarm;
use leeway::relay::Recorder;
use leeway_core::money::Usage;
use leeway_formats::{ProviderReply, Screened};

use crate::sender::RunName;

const LONGEST_MODEL: usize = 128;

/// A request's report. It is made when this is dropped, so one that fails is reported too.
pub(crate) struct Report {
    recorder: Arc<Recorder>,
    run: RunId,
    turn: Relayed,
    alarms: Vec<Alarm>,
    since: Instant,
}

impl Report {
    /// Takes the calls and alarms out of `screened`.
    pub fn new(
        recorder: &Arc<Recorder>,
        run: &RunName,
        screened: &mut Screened,
        over_budget: Option<&Alarm>,
    ) -> Self {
        let mut turn = Relayed::default();
        let model = &screened.fields.model;
        turn.model = model[..model.floor_char_boundary(LONGEST_MODEL)].into();
        turn.messages = screened.conversation().messages();
        turn.replies = Some(screened.conversation().turns());
        turn.calls = std::mem::take(&mut screened.calls);
        let raised = screened.alarms.iter().find(|it| it.is_about_a_loop()).map(|it| it.began);
        turn.loop_began = raised.or(screened.conversation().loop_began());
        turn.over_budget = over_budget.is_some();
        let alarms = screened.alarms.drain(..).chain(over_budget.cloned()).collect();
        Self { recorder: Arc::clone(recorder), run: run.id(), turn, alarms, since: Instant::now() }
    }

    /// The provider gave no reply. Its own words are not kept, since they may quote a key or a prompt.
    pub fn failed(&mut self, why: impl ToString) {
        self.turn.failure = Some(why.to_string());
    }

    /// The model replied. `estimate` stands in for the usage if the provider reported none.
    pub fn replied(
        mut self,
        reply: &ProviderReply,
        estimate: Usage,
        prices: &Prices,
        cut: Option<Alarm>,
    ) {
        let usage = reply.usage.unwrap_or(estimate);
        self.turn.tokens = Some(usage.total());
        self.turn.estimated = reply.usage.is_none();
        self.turn.spent = Some(prices.spent(&self.turn.model, &usage));
        self.turn.hands_back = reply.summary.hands_back();
        if reply.summary.has_failed() {
            self.failed("the upstream ended its reply with an error");
        } else if cut.is_none() && !reply.summary.has_ended() && reply.summary.tokens() > 0 {
            self.failed("the reply broke off, or the client hung up");
        }
        self.alarms.extend(cut);
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.turn.millis = self.since.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let turn = std::mem::take(&mut self.turn);
        self.recorder.record(self.run.clone(), turn, std::mem::take(&mut self.alarms));
    }
}
