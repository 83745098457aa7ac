//! The order in which a call is judged: orders, the journal, its key, loops, rules, people, limits.
//!
//! Rules may run the user's code, and keys and limits lie in the store, so neither is consulted
//! while the run is locked. The journal is asked afresh after each, until nothing more is needed.

use leeway_core::attempt::{Attempt, Finished};
use leeway_core::effects::{Call, Effect, Judgement, KeyName, Proposal, Refusal};
use leeway_core::ledger::{Event, Timestamp};
use leeway_core::reviews::Ask;
use leeway_core::rules::{Findings, RuleMatch, Then};
use leeway_core::shared::{Holds, Standing};

use super::holding::{Excess, Holding};
use super::keys::Lookup;
use super::open_run::{Locked, State};
use super::{Begin, Run};
use crate::privacy::Redaction;
use crate::{Error, host, shared};

/// The judging of one call, with what has been found out so far. Dropping it gives back what the
/// call has taken and not used, so the run must not be locked then.
pub(super) struct Judging<'a> {
    run: &'a Run,
    redaction: &'a Redaction,
    /// The call as it was made, and as it is stored.
    asked: &'a Call,
    /// The call that all below is about. It is another after a person's edit.
    subject: Call,
    findings: Findings,
    lookup: Option<Lookup>,
    excesses: Option<Vec<Excess>>,
    holding: Option<Holding<'a>>,
    has_waited_enough: bool,
}

/// How the judging ended.
pub(super) enum Judged<'a> {
    /// With the run's own verdict. The run is still locked.
    Here(Locked<'a>, Box<Decided>),
    /// With something to do, or to wait for, about the effect that has its key.
    Elsewhere(Box<Begin>),
}

pub(super) struct Decided {
    pub(super) judgement: Judgement,
    pub(super) repeat: Option<Finished>,
    /// What a read-only call has reserved. An effect's intent has its own.
    pub(super) reserved: Option<Holds>,
}

/// What must be done, with the run unlocked, before there can be a verdict.
enum Need {
    Rules(Call),
    Key(KeyName),
    Totals(Option<Effect>),
    Holds(Option<Effect>),
    /// Something has changed, so ask the journal again.
    Afresh,
    /// Another call has the key.
    Holder,
}

impl<'a> Judging<'a> {
    /// `masked` is `call` as it is stored.
    pub(super) fn new(
        run: &'a Run,
        call: &Call,
        masked: &'a Call,
        redaction: &'a Redaction,
    ) -> Result<Self, Error> {
        Ok(Self {
            run,
            redaction,
            asked: masked,
            subject: masked.clone(),
            findings: run.rule_on(call, masked)?,
            lookup: None,
            excesses: None,
            holding: None,
            has_waited_enough: false,
        })
    }

    pub(super) fn judge(&mut self) -> Result<Judged<'a>, Error> {
        if let Some(halt) = self.run.halt(self.needs_the_store()?)? {
            let mut state = self.run.open.state()?;
            let judgement = state.attempt.effects.turn_away(
                self.asked,
                Refusal::Halted(halt.into()),
                host::now(),
            );
            return Ok(Judged::Here(
                state,
                Decided { judgement, repeat: None, reserved: None }.into(),
            ));
        }
        loop {
            let mut state = self.state()?;
            let now = host::now();
            let mut proposal = state.attempt.propose(self.asked, now)?;
            let Some(need) = self.check(&mut state, &mut proposal, now)? else {
                let decided = self.decide(&mut state.attempt, proposal, now);
                return Ok(Judged::Here(state, decided.into()));
            };
            drop(state);
            if let Some(begin) = self.meet(need)? {
                return Ok(Judged::Elsewhere(begin.into()));
            }
        }
    }

    fn needs_the_store(&self) -> Result<bool, Error> {
        let rules = self.run.supervisor().rules();
        let tool = rules.toolset.require(&self.asked.tool)?;
        Ok(!self.asks().is_empty() || !(tool.is_read_only() || tool.emulated))
    }

    fn state(&self) -> Result<Locked<'a>, Error> {
        let open = &self.run.open;
        let state = if self.needs_the_store()? { open.current_state()? } else { open.state()? };
        if !state.attempt.effects.facts().may_lack(self.asked) {
            return Ok(state);
        }
        drop(state);
        self.run.whole_state()
    }

    /// Puts the proposal through each check, up to the first that needs more than is known.
    fn check(
        &self,
        state: &mut State,
        proposal: &mut Proposal,
        now: Timestamp,
    ) -> Result<Option<Need>, Error> {
        let call = proposal.call();
        if proposal.would_run()
            && (call.tool != self.subject.tool || call.arguments != self.subject.arguments)
        {
            return Ok(Some(Need::Rules(call.clone())));
        }
        let attempt = &mut state.attempt;
        if let Some(need) = self.check_key(attempt, proposal, now)? {
            return Ok(Some(need));
        }
        attempt.check_for_loops(proposal, now);
        if let Some(denial) = self.findings.denial.as_ref().filter(|_| proposal.would_run()) {
            deny(attempt, proposal, denial, now);
        }
        if !proposal.would_spend() {
            return Ok(None);
        }
        let retried = || proposal.retried(attempt.effects.facts()).cloned();
        let has_limits = !self.findings.charges.is_empty();
        if has_limits && self.excesses.is_none() {
            return Ok(Some(Need::Totals(retried())));
        }
        if !(has_limits || self.lookup.is_some())
            || !proposal.is_cleared_by(attempt.effects.facts(), &self.asks())
        {
            return Ok(None);
        }
        if let Some(denial) = self.exceeded().find(|it| it.found.then == Then::Deny) {
            deny(attempt, proposal, &denial.found, now);
            return Ok(None);
        }
        Ok(match &self.holding {
            None => Some(Need::Holds(retried())),
            // Others take a claim for void once its lease is over.
            Some(Holding { epoch: Some(epoch), .. })
                if *epoch != state.lease.epoch(self.run.id())? =>
            {
                Some(Need::Afresh)
            }
            Some(_) => None,
        })
    }

    fn check_key(
        &self,
        attempt: &mut Attempt,
        proposal: &mut Proposal,
        now: Timestamp,
    ) -> Result<Option<Need>, Error> {
        let facts = attempt.effects.facts();
        let own = proposal.answered_by(facts).and_then(|it| Some((it.id(), it.hold()?)));
        if own.is_none() && !proposal.would_start() {
            return Ok(None);
        }
        let tools = &self.run.supervisor().rules().toolset;
        let labels = &attempt.journal().summary().labels;
        let Some(name) = tools.key_name(proposal.call(), labels)? else { return Ok(None) };
        let Some(lookup) = self.lookup.as_ref().filter(|it| it.name == name) else {
            return Ok(Some(Need::Key(name)));
        };
        if let Some((effect, hold)) = own {
            if !lookup.ledgers[0].key.has_let_go_of(hold, now) {
                return Ok(None);
            }
            attempt.effects.let_go(effect);
            return Ok(Some(Need::Afresh));
        }
        let tool = proposal.call().tool.clone();
        let key = name.id().to_owned();
        match &lookup.standing {
            Standing::Done(_, effect, _) | Standing::Repeatable(_, effect)
                if !tools.has_terms_of(proposal.call(), &effect.intent) =>
            {
                let recorded = effect.intent.arguments.clone();
                proposal.refuse(Refusal::Conflict { tool, effect: effect.id(), recorded });
            }
            Standing::Done(claim, effect, result) => {
                if let Some(in_doubt) = proposal.retried(facts).filter(|it| it.stands()) {
                    attempt.effects.adopt_result(in_doubt.id(), result.clone(), now);
                    return Ok(Some(Need::Afresh));
                }
                proposal.answer_from(claim.run.clone(), effect.id(), result.clone());
            }
            Standing::Forgotten(_) => {
                proposal.refuse(Refusal::KeyHeld { tool, key, is_done: true })
            }
            Standing::Free { .. } | Standing::Repeatable(..) => {}
            _ if self.has_waited_enough => {
                proposal.refuse(Refusal::KeyHeld { tool, key, is_done: false })
            }
            _ => return Ok(Some(Need::Holder)),
        }
        Ok(None)
    }

    /// Returns what the caller is to do, if that is for another call's effect.
    fn meet(&mut self, need: Need) -> Result<Option<Begin>, Error> {
        let run = self.run;
        let Findings { asks, charges, .. } = &self.findings;
        match need {
            Need::Rules(call) => {
                let mut findings = run.rule_on(&self.redaction.reveal(run, &call)?, &call)?;
                findings.asks.extend(Ask::outlasting_an_edit(asks));
                self.findings = findings;
                self.subject = call;
                self.forget();
            }
            Need::Key(name) => {
                self.forget();
                let lookup = self.lookup.insert(run.look_up(name, &self.subject)?);
                if let Standing::Free { unreturned, .. } = &mut lookup.standing
                    && !unreturned.is_empty()
                {
                    let archive = run.supervisor().archive();
                    unreturned.iter().try_for_each(|holds| shared::give_back(archive, holds))?;
                    self.forget();
                }
            }
            // People are asked once, so they must be shown every limit that the call passes.
            Need::Totals(retried) => {
                self.excesses = Some(run.excesses(
                    &self.subject.tool,
                    charges,
                    retried.as_ref(),
                    !asks.is_empty(),
                )?);
            }
            Need::Holds(retried) => {
                let allowed = self.excesses.as_deref().unwrap_or_default();
                self.holding = run.take_holds(
                    &self.subject,
                    self.lookup.as_mut(),
                    charges,
                    allowed,
                    retried.as_ref(),
                )?;
                if self.holding.is_none() {
                    self.forget();
                }
            }
            Need::Afresh => self.forget(),
            Need::Holder => {
                let holder =
                    self.lookup.as_ref().map(|it| run.follow_holder(&it.standing, self.asked));
                let begin = holder.transpose()?.flatten();
                self.has_waited_enough = begin.is_none();
                return Ok(begin);
            }
        }
        Ok(None)
    }

    fn forget(&mut self) {
        self.holding = None;
        self.excesses = None;
        self.lookup = None;
    }

    fn decide(&mut self, attempt: &mut Attempt, mut proposal: Proposal, now: Timestamp) -> Decided {
        let asks = self.asks();
        let mut reserved = None;
        if proposal.would_run() && proposal.is_cleared_by(attempt.effects.facts(), &asks) {
            let excesses = self.excesses.iter().flatten().map(|it| &it.found);
            for observed in self.findings.observed.iter().chain(excesses).filter(|it| it.observed) {
                attempt.record(Event::RuleMatched(observed.clone()), now);
            }
            if let Some(mut holding) = self.holding.take_if(|_| proposal.would_spend()) {
                let idempotency_key = holding.idempotency_key.take();
                if proposal.would_start() {
                    proposal.hold(holding.keep(), idempotency_key);
                } else {
                    reserved = Some(holding.keep());
                }
            }
        }
        let (judgement, repeat) = attempt.carry_out(proposal, &asks, now);
        Decided { judgement, repeat, reserved }
    }

    fn exceeded(&self) -> impl Iterator<Item = &Excess> {
        self.excesses.iter().flatten().filter(|it| !it.found.observed)
    }

    fn asks(&self) -> Vec<Ask> {
        self.findings.asks.iter().cloned().chain(self.exceeded().filter_map(Excess::ask)).collect()
    }
}

fn deny(attempt: &mut Attempt, proposal: &mut Proposal, denial: &RuleMatch, now: Timestamp) {
    attempt.record(Event::RuleMatched(denial.clone()), now);
    let RuleMatch { tool, rule, mut why, .. } = denial.clone();
    if proposal.is_edited() {
        why = format!("{why} (a person had edited the call to {})", proposal.call().arguments);
    }
    proposal.refuse(Refusal::Denied { tool, rule, why });
}

impl Run {
    /// `call` as it is stored, with what it would stop to ask if it were made now.
    pub(super) fn asks_of(&self, call: &Call) -> Result<(Call, Vec<Ask>), Error> {
        let call = &*self.without_placeholders(call)?;
        let masked = self.masked(call)?;
        let Findings { denial, mut asks, mut charges, .. } = self.rule_on(call, &masked)?;
        let tools = &self.supervisor().rules().toolset;
        charges.retain(|it| it.ask.is_some() && !it.observe_only);
        if tools.get(&call.tool).is_some_and(|tool| !tool.emulated) {
            asks.extend(
                self.excesses(&call.tool, &charges, None, true)?.iter().filter_map(Excess::ask),
            );
        }
        let is_done = || -> Result<bool, Error> {
            let Some(name) = tools.key_name(&masked, &self.labels()?)? else { return Ok(false) };
            Ok(matches!(
                self.look_up(name, &masked)?.standing,
                Standing::Done(..) | Standing::Forgotten(_)
            ))
        };
        if !asks.is_empty() && (denial.is_some() || is_done()?) {
            asks.clear();
        }
        Ok((masked, asks))
    }

    pub(crate) fn rule_on(&self, call: &Call, masked: &Call) -> Result<Findings, Error> {
        let mut findings =
            self.supervisor().rules_for(&call.tool)?.rule_on(call, masked, &self.labels()?)?;
        findings.asks.extend(self.judges_ask(call));
        Ok(findings)
    }
}
