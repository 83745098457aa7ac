//! What people have said about a call, and what follows from that. Nothing here changes state.
//!
//! An approval holds for one call's exact arguments, until it expires or its effect is done. It
//! outlasts a try that came to nothing, so that a crash or a retry asks nobody twice.
//!
//! An operation has one open request. A retry that differs only in what is volatile shares it, and
//! what runs is the wording that the person saw.
//!
//! An answer that turns out not to be enough gets a follow-up review, which then speaks for it.

use super::Facts;
use super::plan::Plan;
use crate::effects::recovery::Recovery;
use crate::effects::{Call, CallError, Refusal};
use crate::ledger::Timestamp;
use crate::reviews::{Action, Approval, Ask, Decision, Review, ReviewNumber, ReviewStatus};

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
            let edit = requests.iter().find_map(|it| edited_before(facts, it, &call));
            // Where repeats run, each call is an operation of its own.
            let is_its_own = |it: &Request| it.is_exact && !taken.contains(&it.review.id.number);
            requests.retain(|request| tool.runs_once() || is_its_own(request));
            requests.sort_by_key(|request| !request.is_exact);
            edit.or_else(|| {
                requests.iter().find_map(|it| by_decision(facts, it, &call, &plan, now))
            })
        };
        let decided = plan.recorded().is_none().then(by_a_person).flatten();
        Ok(decided.unwrap_or(Self { call, plan, approval: None, change: None }))
    }

    /// Whether it would run with no person's word, and so is for the other checks to judge.
    pub(crate) fn needs_checks(&self) -> bool {
        self.plan.runs() && self.approval.is_none()
    }

    /// Whether people have given all that `asks` demand of the call as it would run.
    pub fn is_cleared_by(&self, facts: &Facts, asks: &[Ask]) -> bool {
        let Some(review) = self.approval.and_then(|it| facts.journal.review(it)) else {
            return asks.is_empty();
        };
        let denial = review.denied_in.and_then(|it| facts.journal.review(it));
        asks.iter().chain(&self.inherited_asks(facts, asks)).all(|ask| {
            let mut requirement = ask.requirement(review.opened_at);
            let is_approved = requirement.is_met_by(&review.approved_by);
            // It runs once more on the word of those who said that it had not happened.
            requirement.is_limit = false;
            is_approved && denial.is_none_or(|it| requirement.is_met_by(&it.approved_by))
        })
    }

    /// The people whom an edit's review needed, for a rule or a limit that is not among `asks`.
    /// Without them, one person could edit a call to just below a limit, and choose all the rest.
    pub(super) fn inherited_asks(&self, facts: &Facts, asks: &[Ask]) -> Vec<Ask> {
        let edited = self.approval.filter(|_| self.change == Some(Change::Edited));
        let Some(review) = edited.and_then(|it| facts.journal.review(it)) else {
            return Vec::new();
        };
        let demanded = review.requirements().iter().filter(|it| it.needs_authority());
        let left_behind = demanded.filter(|it| asks.iter().all(|ask| ask.rule != it.rule));
        left_behind.map(|it| it.as_ask(review.opened_at)).collect()
    }
}

/// A request that was made for a call, as far as it has got.
pub(super) struct Request<'a> {
    /// Its own review, or else that one's last follow-up.
    pub(super) review: &'a Review,
    /// What people have made of the call, if they have edited it.
    edit: Option<&'a Action>,
    /// Whether it was worded just as the call is.
    is_exact: bool,
}

/// The requests about the operation that `call` names, oldest first.
pub(super) fn requests_for<'a>(facts: &'a Facts, call: &Call) -> impl Iterator<Item = &'a Review> {
    let is_emulated = facts.tools.get(&call.tool).is_some_and(|tool| tool.emulated);
    let numbers = facts.review_index.approvals(call, &facts.tools).iter();
    let reviews = numbers.filter_map(|&number| facts.journal.review(number));
    reviews.filter(move |it| it.approval().is_some_and(|it| it.emulated == is_emulated))
}

/// Those that may still bear on `call`.
pub(super) fn requests_with_terms_of<'a>(facts: &'a Facts, call: &Call) -> Vec<Request<'a>> {
    let compared = requests_for(facts, call).filter_map(|first| {
        let review = facts.journal.line_of(first).last()?;
        let edit = facts.journal.line_of(first).filter_map(edit_in).last();
        if review.used && review.answered.is_none() && edit.is_none() {
            return None;
        }
        let fit = facts.tools.fit(call, first.approval()?);
        fit.has_terms.then_some(Request { review, edit, is_exact: fit.is_exact })
    });
    compared.collect()
}

fn edit_in(review: &Review) -> Option<&Action> {
    match &review.ruling()?.decision {
        Decision::Edit { action } => Some(action),
        _ => None,
    }
}

/// A restarted model asks for what it asked before, and not for what a person made of that.
fn edited_before(facts: &Facts, request: &Request, call: &Call) -> Option<Proposal> {
    let action = request.edit?;
    let effect = request.review.effect?;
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
    &Request { review, edit, is_exact }: &Request,
    call: &Call,
    plan: &Plan,
    now: Timestamp,
) -> Option<Proposal> {
    let approval = Some(review.id.number);
    let answer = |plan| Some(Proposal { call: call.clone(), plan, approval, change: None });
    let answers = plan.runs() && (!review.used || is_redelivery(facts, review, call));
    let decision = match &review.status {
        ReviewStatus::Open if plan.runs() && !review.has_expired(now) => {
            return answer(Plan::Wait(review.id.number));
        }
        ReviewStatus::Open | ReviewStatus::Expired
            if answers && review.approval()?.rejects_on_expiry =>
        {
            return answer(Plan::Refuse(Refusal::Expired { tool: call.tool.clone() }));
        }
        ReviewStatus::Decided { ruling, .. } => &ruling.decision,
        _ => return None,
    };
    match decision {
        Decision::Approve | Decision::Edit { .. } if let Some(action) = edit => {
            let call = holds(facts, review, now).then(|| call.edited(action))?;
            let dry_run = review.approval()?.emulated;
            // An edit made in a dry run may name a tool that is not emulated this time.
            let plan = Plan::of(&call, facts)
                .ok()
                .filter(|it| !dry_run || !matches!(it, Plan::Start(_)))?;
            Some(Proposal { call, plan, approval, change: Some(Change::Edited) })
        }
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
