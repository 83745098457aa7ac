//! What people have said about a call, and asking them if they have not.
//!
//! An approval holds for one call's exact arguments, until it expires or its effect is done. It
//! outlasts a try that came to nothing, so that a crash or a retry asks nobody twice.
//!
//! An operation has one open request. A retry that differs only in what is volatile shares it, and
//! what runs is the wording that the person saw.

use std::collections::HashSet;

use super::Attempt;
use super::plan::Plan;
use crate::effects::recovery::Recovery;
use crate::effects::{Call, CallError, Refusal};
use crate::ledger::{Event, Timestamp};
use crate::reviews::{
    Action, Approval, Decision, Gate, Offer, Question, Review, ReviewNumber, ReviewStatus, Ruling,
};

/// What is to become of a call.
pub(super) struct Course {
    /// The call as it would run.
    pub(super) call: Call,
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

impl Attempt {
    /// Puts to a person, all at once, those of a turn's calls that would each stop to ask. Returns
    /// the reviews that are open for them.
    pub fn request_approvals(
        &mut self,
        calls: &[(Call, Option<Gate>)],
        now: Timestamp,
    ) -> Result<Vec<ReviewNumber>, CallError> {
        self.heed_late_results(now);
        calls.iter().try_for_each(|(call, _)| self.plan(call).map(drop))?;
        let mut reviews = Vec::new();
        for (call, gate) in calls {
            let course = self.course(call, &reviews, now)?;
            reviews.extend(match (course.approval, gate) {
                (None, Some(gate)) if course.plan.runs() => {
                    Some(self.ask_approval(&course.call, gate, now))
                }
                (approval, _) => approval,
            });
        }
        let mut listed = HashSet::new();
        reviews.retain(|&it| {
            self.journal.review(it).is_some_and(Review::is_open) && listed.insert(it)
        });
        Ok(reviews)
    }

    /// `taken` are approvals that belong to other calls with the same arguments.
    pub(super) fn course(
        &self,
        call: &Call,
        taken: &[ReviewNumber],
        now: Timestamp,
    ) -> Result<Course, CallError> {
        let (plan, mut call) = (self.plan(call)?, call.clone());
        if let Plan::Start(intent) = &plan
            && intent.arguments != call.arguments
        {
            (call.arguments, call.received) = (intent.arguments.clone(), intent.received.clone());
        }
        let tool = self.tools.require(&call.tool)?;
        let by_a_person = || {
            let mut requests = self.requests_with_terms_of(&call);
            let edit = requests.iter().find_map(|(review, _)| self.edited_before(review, &call));
            // Where repeats run, each call is an operation of its own.
            let is_its_own =
                |&(it, is_exact): &(&Review, bool)| is_exact && !taken.contains(&it.id.number);
            requests.retain(|request| tool.runs_once() || is_its_own(request));
            requests.sort_by_key(|&(_, is_exact)| !is_exact);
            let mut decided = requests.into_iter();
            edit.or_else(|| {
                decided.find_map(|(it, is_exact)| self.by_decision(it, &call, &plan, is_exact, now))
            })
        };
        let course = plan.recorded().is_none().then(by_a_person).flatten();
        Ok(course.unwrap_or(Course { call, plan, approval: None, change: None }))
    }

    /// The requests about the operation that `call` names, oldest first.
    fn requests_for(&self, call: &Call) -> impl Iterator<Item = &Review> {
        let is_emulated = self.tools.get(&call.tool).is_some_and(|tool| tool.emulated);
        let numbers = self.asked.approvals(call, &self.tools).iter();
        let reviews = numbers.filter_map(|&number| self.journal.review(number));
        reviews.filter(move |it| it.approval().is_some_and(|it| it.emulated == is_emulated))
    }

    /// Those that may still bear on `call`, each with whether it is worded just so.
    fn requests_with_terms_of(&self, call: &Call) -> Vec<(&Review, bool)> {
        let is_edit = |it: &Ruling| matches!(it.decision, Decision::Edit { .. });
        let is_live =
            |it: &&Review| !it.used || it.answered.is_some() || it.ruling().is_some_and(is_edit);
        let compared = self.requests_for(call).filter(is_live).filter_map(|review| {
            let fit = self.tools.fit(call, review.approval()?);
            fit.has_terms.then_some((review, fit.is_exact))
        });
        compared.collect()
    }

    /// A restarted model asks for what it asked before, and not for what a person made of that.
    fn edited_before(&self, review: &Review, call: &Call) -> Option<Course> {
        let Decision::Edit { action } = &review.ruling()?.decision else { return None };
        let (effect, call) = (review.effect?, call.edited(action));
        let plan = self.plan(&call).ok()?;
        let found = match &plan {
            Plan::Refuse(Refusal::Duplicate { effect, .. }) => *effect,
            plan => plan.recorded()?,
        };
        (found == effect).then_some(Course {
            call,
            plan,
            approval: None,
            change: Some(Change::Edited),
        })
    }

    fn by_decision(
        &self,
        review: &Review,
        call: &Call,
        plan: &Plan,
        is_exact: bool,
        now: Timestamp,
    ) -> Option<Course> {
        let approval = Some(review.id.number);
        let answer = |plan| Some(Course { call: call.clone(), plan, approval, change: None });
        let decision = match &review.status {
            ReviewStatus::Open if plan.runs() && !review.has_expired(now) => {
                return answer(Plan::Wait(review.id.number));
            }
            ReviewStatus::Decided { ruling, .. } => &ruling.decision,
            _ => return None,
        };
        let answers = plan.runs() && (!review.used || self.is_redelivery(review, call));
        match decision {
            Decision::Approve if plan.runs() && self.holds(review, now) && is_exact => {
                answer(self.plan(call).ok()?)
            }
            Decision::Approve if plan.runs() && self.holds(review, now) => {
                let Approval { action, received, .. } = review.approval()?.clone();
                let call = Call { arguments: action.args, received, ..call.clone() };
                // Recovery runs a call as it was recorded, which may be yet another wording.
                let is_approved =
                    |it: &Plan| !matches!(it, Plan::Start(it) if it.arguments != call.arguments);
                let plan = self.plan(&call).ok().filter(is_approved)?;
                Some(Course { call, plan, approval, change: Some(Change::AsApproved) })
            }
            Decision::Edit { action } if self.holds(review, now) => {
                let call = call.edited(action);
                let dry_run = review.approval()?.emulated;
                // An edit made in a dry run may name a tool that is not emulated this time.
                let plan =
                    self.plan(&call).ok().filter(|it| !dry_run || !matches!(it, Plan::Start(_)))?;
                Some(Course { call, plan, approval, change: Some(Change::Edited) })
            }
            Decision::Reject { message } if answers => {
                let (tool, message) = (call.tool.clone(), message.clone());
                answer(Plan::Refuse(Refusal::Rejected { tool, message }))
            }
            Decision::Respond { message } if answers => answer(Plan::Respond(message.clone())),
            _ => None,
        }
    }

    fn holds(&self, review: &Review, now: Timestamp) -> bool {
        let tried = review.effect.and_then(|effect| self.journal.effect(effect));
        let is_free = tried.is_none_or(|effect| {
            !effect.stands()
                || (effect.doubt().is_some() && self.recovery(effect) == Recovery::Rerun)
        });
        is_free && !review.used && !review.has_expired(now)
    }

    fn is_redelivery(&self, review: &Review, call: &Call) -> bool {
        let answered = review.answered.as_ref();
        answered.is_some_and(|(id, turn)| {
            call.id.as_ref() == Some(id) && *turn == self.journal.person_turn()
        })
    }

    pub(super) fn ask_approval(
        &mut self,
        call: &Call,
        gate: &Gate,
        now: Timestamp,
    ) -> ReviewNumber {
        self.expire_requests(now);
        let is_keyed = self.tools.get(&call.tool).is_some_and(|tool| !tool.key.is_empty());
        if let Some(open) = self.requests_for(call).find(|review| is_keyed && review.is_open()) {
            return open.id.number;
        }
        let tools: Vec<Offer> = self.tools.iter().map(|tool| tool.offer()).collect();
        if self.journal.offers() != tools {
            self.record(Event::ToolsOffered { tools }, now);
        }
        let tool = self.tools.get(&call.tool);
        let approval = Approval {
            action: Action { name: call.tool.clone(), args: call.arguments.clone() },
            received: call.conversion(),
            call_id: call.id.clone(),
            description: gate.description.clone(),
            allowed_decisions: gate.allowed_decisions.clone(),
            args_schema: tool.and_then(|tool| tool.schema.clone()),
            expires_at: gate.expires_after.map(|duration| now.after(duration)),
            emulated: tool.is_some_and(|tool| tool.emulated),
        };
        self.ask(Question::Approval(approval), now)
    }

    pub(super) fn expire_requests(&mut self, now: Timestamp) {
        let lapsed = self.journal.open_reviews().filter(|review| review.has_expired(now));
        for review in lapsed.map(|review| review.id.number).collect::<Vec<_>>() {
            self.record(Event::ReviewExpired { review }, now);
        }
    }
}
