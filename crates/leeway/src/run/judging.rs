//! The order in which a call is judged.
//!
//! Rules may run the user's code, and keys and limits lie in the store, so neither is consulted
//! while the run is locked. The journal is asked afresh after each, until nothing more is needed.

use leeway_core::attempt::Finished;
use leeway_core::effects::{Call, Judgement, Refusal};
use leeway_core::ledger::Event;
use leeway_core::reviews::Ask;
use leeway_core::rules::Findings;

use super::Run;
use super::open_run::Locked;
use crate::privacy::Redaction;
use crate::{Error, host};

/// A verdict, with the run still locked.
pub(super) struct Judged<'a> {
    pub(super) state: Locked<'a>,
    pub(super) judgement: Judgement,
    pub(super) repeat: Option<Finished>,
}

impl Run {
    /// `call` as it is stored, with what it would stop to ask if it were made now.
    pub(super) fn asks_of(&self, call: &Call) -> Result<(Call, Vec<Ask>), Error> {
        let (masked, _) = Redaction::mask(self.supervisor(), call)?;
        let findings = self.rule_on(call, &masked)?;
        Ok((masked, if findings.denial.is_some() { Vec::new() } else { findings.asks }))
    }

    fn rule_on(&self, call: &Call, masked: &Call) -> Result<Findings, Error> {
        self.supervisor().rules_for(&call.tool)?.rule_on(call, masked, &self.labels()?)
    }

    /// `masked` is `call` as it is stored.
    pub(super) fn judge(
        &self,
        call: &Call,
        masked: &Call,
        redaction: &Redaction,
    ) -> Result<Judged<'_>, Error> {
        let mut findings = self.rule_on(call, masked)?;
        let mut ruled_on = masked.clone();
        let halt = self.halt()?;
        let rules = self.supervisor().rules();
        let tool = rules.toolset.require(&call.tool)?;
        let needs_the_store = !findings.asks.is_empty() || !(tool.is_read_only() || tool.emulated);
        loop {
            let mut state =
                if needs_the_store { self.open.current_state()? } else { self.open.state()? };
            if state.attempt.effects.facts().may_lack(masked) {
                drop(state);
                state = self.whole_state()?;
            }
            let now = host::now();
            if let Some(halt) = halt {
                let judgement =
                    state.attempt.effects.turn_away(masked, Refusal::Halted(halt.into()), now);
                return Ok(Judged { state, judgement, repeat: None });
            }
            let mut proposal = state.attempt.propose(masked, now)?;
            let would_run = proposal.call();
            if proposal.would_run()
                && (would_run.tool != ruled_on.tool || would_run.arguments != ruled_on.arguments)
            {
                drop(state);
                ruled_on = would_run.clone();
                findings =
                    self.rule_on(&redaction.reveal(self.supervisor(), &ruled_on)?, &ruled_on)?;
                continue;
            }
            state.attempt.check_for_loops(&mut proposal, now);
            if proposal.would_run()
                && let Some(denial) = findings.denial
            {
                let refusal = Refusal::Denied {
                    tool: denial.tool.clone(),
                    rule: denial.rule.clone(),
                    why: denial.why.clone(),
                };
                state.attempt.record(Event::RuleMatched(denial), now);
                proposal.refuse(refusal);
            }
            if proposal.would_run()
                && proposal.is_cleared_by(state.attempt.effects.facts(), &findings.asks)
            {
                for observed in findings.observed {
                    state.attempt.record(Event::RuleMatched(observed), now);
                }
            }
            let (judgement, repeat) = state.attempt.carry_out(proposal, &findings.asks, now);
            return Ok(Judged { state, judgement, repeat });
        }
    }
}
