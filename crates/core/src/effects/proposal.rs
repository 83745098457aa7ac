//! What people have said about a call, and what follows from that. Nothing here changes state.
//!
//! An approval holds for one call's exact arguments, until it expires or its effect is done. It
//! outlasts a try that came to nothing, so that a crash or a retry asks nobody twice.
//!
//! An operation has one open request. A retry that differs only in what is volatile shares it, and
//! what runs is the wording that the person saw.

use super::Facts;
use super::plan::Plan;
use crate::effects::recovery::Recovery;
use crate::effects::{Call, CallError, Refusal};
use crate::ledger::Timestamp;
use crate::reviews::{Approval, Ask, Decision, Review, ReviewNumber, ReviewStatus, Ruling};

/// What is to become of a call, unless a further check stops it.
#[doc(hidden)]
pub struct Proposal {
    /// The call as it would run.
    pub(crate) call: Call,
    pub(super) plan: Plan,
    /// The request for approval that governs it.
    pub(super) approval: Option<ReviewNumber>,
    pub(super) change: Option<Change>,
}

/// Why the call that would run is not the one that was made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Edited,
    /// A person approved another wording of it.
    AsApproved,
}

impl Proposal {
    /// `taken` are approvals that belong to other calls with the same arguments.
    pub(super) fn of(
        facts: &Facts,
        call: &Call,
        taken: &[ReviewNumber],
        now: Timestamp,
    ) -> Result<Self, CallError> {
        let plan = Plan::of(call, facts)?;
        let mut call = call.clone();
        if let Plan::Start(intent) = &plan
            && intent.arguments != call.arguments
        {
            call.arguments = intent.arguments.clone();
            call.received = intent.received.clone();
        }
        let tool = facts.tools.require(&call.tool)?;
        let by_a_person = || {
            let mut requests = requests_with_terms_of(facts, &call);
            let edit = requests.iter().find_map(|(review, _)| edited_before(facts, review, &call));
            // Where repeats run, each call is an operation of its own.
            let is_its_own =
                |&(it, is_exact): &(&Review, bool)| is_exact && !taken.contains(&it.id.number);
            requests.retain(|request| tool.runs_once() || is_its_own(request));
            requests.sort_by_key(|&(_, is_exact)| !is_exact);
            let mut decided = requests.into_iter();
            edit.or_else(|| {
                decided
                    .find_map(|(it, is_exact)| by_decision(facts, it, &call, &plan, is_exact, now))
            })
        };
        let decided = plan.recorded().is_none().then(by_a_person).flatten();
        Ok(decided.unwrap_or(Self { call, plan, approval: None, change: None }))
    }

    /// Whether it would run with no person's word, and so is for the other checks to judge.
    pub(crate) fn needs_checks(&self) -> bool {
        self.plan.runs() && self.approval.is_none()
    }

    /// Whether people have given all that `asks` demand of the call as it would run. SEAM: approvals
    pub fn is_cleared_by(&self, _facts: &Facts, asks: &[Ask]) -> bool {
        asks.is_empty() || self.approval.is_some()
    }
}

/// The requests about the operation that `call` names, oldest first.
pub(super) fn requests_for<'a>(facts: &'a Facts, call: &Call) -> impl Iterator<Item = &'a Review> {
    let is_emulated = facts.tools.get(&call.tool).is_some_and(|tool| tool.emulated);
    let numbers = facts.review_index.approvals(call, &facts.tools).iter();
    let reviews = numbers.filter_map(|&number| facts.journal.review(number));
    reviews.filter(move |it| it.approval().is_some_and(|it| it.emulated == is_emulated))
}

/// Those that may still bear on `call`, each with whether it is worded just so.
fn requests_with_terms_of<'a>(facts: &'a Facts, call: &Call) -> Vec<(&'a Review, bool)> {
    let is_edit = |it: &Ruling| matches!(it.decision, Decision::Edit { .. });
    let is_live =
        |it: &&Review| !it.used || it.answered.is_some() || it.ruling().is_some_and(is_edit);
    let compared = requests_for(facts, call).filter(is_live).filter_map(|review| {
        let fit = facts.tools.fit(call, review.approval()?);
        fit.has_terms.then_some((review, fit.is_exact))
    });
    compared.collect()
}

/// A restarted model asks for what it asked before, and not for what a person made of that.
fn edited_before(facts: &Facts, review: &Review, call: &Call) -> Option<Proposal> {
    let Decision::Edit { action } = &review.ruling()?.decision else { return None };
    let effect = review.effect?;
    let call = call.edited(action);
    let plan = Plan::of(&call, facts).ok()?;
    let found = match &plan {
        Plan::Refuse(Refusal::Duplicate { effect, .. }) => *effect,
        plan => plan.recorded()?,
    };
    (found == effect).then_some(Proposal {
        call,
        plan,
        approval: None,
        change: Some(Change::Edited),
    })
}

fn by_decision(
    facts: &Facts,
    review: &Review,
    call: &Call,
    plan: &Plan,
    is_exact: bool,
    now: Timestamp,
) -> Option<Proposal> {
    let approval = Some(review.id.number);
    let answer = |plan| Some(Proposal { call: call.clone(), plan, approval, change: None });
    let decision = match &review.status {
        ReviewStatus::Open if plan.runs() && !review.has_expired(now) => {
            return answer(Plan::Wait(review.id.number));
        }
        ReviewStatus::Decided { ruling, .. } => &ruling.decision,
        _ => return None,
    };
    let answers = plan.runs() && (!review.used || is_redelivery(facts, review, call));
    match decision {
        Decision::Approve if plan.runs() && holds(facts, review, now) && is_exact => {
            answer(Plan::of(call, facts).ok()?)
        }
        Decision::Approve if plan.runs() && holds(facts, review, now) => {
            let Approval { action, received, .. } = review.approval()?.clone();
            let call = Call { arguments: action.args, received, ..call.clone() };
            // Recovery runs a call as it was recorded, which may be yet another wording.
            let is_approved =
                |it: &Plan| !matches!(it, Plan::Start(it) if it.arguments != call.arguments);
            let plan = Plan::of(&call, facts).ok().filter(is_approved)?;
            Some(Proposal { call, plan, approval, change: Some(Change::AsApproved) })
        }
        Decision::Edit { action } if holds(facts, review, now) => {
            let call = call.edited(action);
            let dry_run = review.approval()?.emulated;
            // An edit made in a dry run may name a tool that is not emulated this time.
            let plan = Plan::of(&call, facts)
                .ok()
                .filter(|it| !dry_run || !matches!(it, Plan::Start(_)))?;
            Some(Proposal { call, plan, approval, change: Some(Change::Edited) })
        }
        Decision::Reject { message } if answers => answer(Plan::Refuse(Refusal::Rejected {
            tool: call.tool.clone(),
            message: message.clone(),
        })),
        Decision::Respond { message } if answers => answer(Plan::Respond(message.clone())),
        _ => None,
    }
}

fn holds(facts: &Facts, review: &Review, now: Timestamp) -> bool {
    let tried = review.effect.and_then(|effect| facts.journal.effect(effect));
    let is_free = tried.is_none_or(|effect| {
        !effect.stands() || (effect.doubt().is_some() && facts.recovery(effect) == Recovery::Rerun)
    });
    is_free && !review.used && !review.has_expired(now)
}

fn is_redelivery(facts: &Facts, review: &Review, call: &Call) -> bool {
    let answered = review.answered.as_ref();
    answered.is_some_and(|(id, turn)| {
        call.id.as_ref() == Some(id) && *turn == facts.journal.person_turn()
    })
}
