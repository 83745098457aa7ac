//! What a run's questions may cost. Tokens are estimated, at four bytes each.

use serde::{Deserialize, Serialize};

use super::Moment;
use super::question::PROMPT;
use crate::money::tokens_in;

/// An agent trims or compacts its context at some size, and a ledger does not always show that.
const LARGEST_CONTEXT: u64 = 100_000;
/// The sizes of the record in a question: the last one with little budget left, most, and in a long run.
const SMALLEST_RECORD: u64 = 1_000;
const USUAL_RECORD: u64 = 2_500;
const LARGEST_RECORD: u64 = 6_000;

/// The questions of one run may take the larger of these.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A share of the tokens that the agent has used.
    pub share: f64,
    /// So many tokens, however short the run is.
    pub min_tokens: u64,
}

/// The tokens of a run's agent, and those of its questions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spending {
    context: u64,
    agents: u64,
    judges: u64,
}

impl Spending {
    pub fn add_to_context(&mut self, text: &str) {
        self.context = (self.context + tokens_in(text.len())).min(LARGEST_CONTEXT);
    }

    pub fn compact(&mut self) {
        self.context = 0;
    }

    /// Each turn pays for all that came before it.
    pub fn add_turn(&mut self) {
        self.agents += self.context;
    }

    pub fn add_question(&mut self, tokens: u64) {
        self.judges = self.judges.saturating_add(tokens);
    }

    /// How many bytes the record in a question may take, if the budget allows one that tells enough.
    /// `whole_bytes` would tell all.
    pub fn record_bytes(
        &self,
        budget: Budget,
        moment: Moment,
        whole_bytes: usize,
    ) -> Option<usize> {
        let unspent = (self.earned(budget) as u64).saturating_sub(self.judges);
        let wanted = if moment == Moment::End { unspent * 2 / 3 } else { unspent / 4 };
        let wanted = wanted.clamp(USUAL_RECORD, LARGEST_RECORD);
        let enough = if moment == Moment::End { SMALLEST_RECORD } else { wanted };
        let room = self.most(budget, moment).saturating_sub(self.judges + tokens_in(PROMPT.len()));
        (room >= enough.min(tokens_in(whole_bytes))).then_some(4 * wanted.min(room) as usize)
    }

    /// The lesser moments leave something for the greater, and all of them for the last question.
    fn most(&self, budget: Budget, moment: Moment) -> u64 {
        let whole = self.earned(budget).max(budget.min_tokens as f64);
        let most = match moment {
            Moment::Stretch => 0.5 * self.earned(budget),
            Moment::Answer | Moment::Write => 0.4 * whole,
            Moment::Compaction | Moment::Action | Moment::Complaint => 0.65 * whole,
            Moment::Repeat | Moment::HandBack => 0.8 * whole,
            Moment::End => whole,
            Moment::Held => f64::MAX,
        };
        most as u64
    }

    fn earned(&self, budget: Budget) -> f64 {
        budget.share * self.agents as f64
    }
}
