//! What people have said about a call, and asking them if they have not.
//!
//! An approval holds for one call's exact arguments, until it expires or its effect is done. It
//! outlasts a try that came to nothing, so that a crash or a retry asks nobody twice.

use super::Attempt;
use super::plan::Plan;
use crate::effects::recovery::Recovery;
use crate::effects::{Call, CallError, Refusal};
use crate::ledger::{Event, Timestamp};
use crate::reviews::{
    Action, Approval, Decision, Gate, Offer, Question, Review, ReviewNumber, ReviewStatus,
};

/// What is to become of a call.
pub(super) struct Course {
    /// The call as it would run.
    pub(super) call: Call,
    pub(super) plan: Plan,
    /// The request for approval that governs it.
    pub(super) approval: Option<ReviewNumber>,
    pub(super) edited: bool,
}

impl Attempt {
    /// Puts to a person, all at once, those of a turn's calls that would each stop to ask. Returns
    /// the reviews that are open for them.
    pub fn request_approvals(
        &mut self,
        calls: &[(Call, Option<Gate>)],
        now: Timestamp,
    ) -> Result<Vec<ReviewNumber>, CallError> {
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
        reviews.retain(|&number| self.journal.review(number).is_some_and(Review::is_open));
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
        if let Plan::Start(intent) = &plan {
            call.arguments = intent.arguments.clone();
        }
        let tool = self.tools.require(&call.tool)?;
        let requests = || {
            let numbers = self.asked.approvals(tool, &call.arguments).iter();
            let reviews = numbers.filter_map(|&number| self.journal.review(number));
            reviews.filter(|it| it.approval().is_some_and(|it| it.emulated == tool.emulated))
        };
        let by_a_person = || {
            let is_exact =
                |it: &&Review| it.approval().is_some_and(|it| it.action.args == call.arguments);
            let mut exact = requests().filter(is_exact).filter(|it| !taken.contains(&it.id.number));
            requests()
                .find_map(|review| self.edited_before(review, &call))
                .or_else(|| exact.find_map(|review| self.by_decision(review, &call, &plan, now)))
        };
        let course = plan.recorded().is_none().then(by_a_person).flatten();
        Ok(course.unwrap_or(Course { call, plan, approval: None, edited: false }))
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
        (found == effect).then_some(Course { call, plan, approval: None, edited: true })
    }

    fn by_decision(
        &self,
        review: &Review,
        call: &Call,
        plan: &Plan,
        now: Timestamp,
    ) -> Option<Course> {
        let approval = Some(review.id.number);
        let answer = |plan| Some(Course { call: call.clone(), plan, approval, edited: false });
        let decision = match &review.status {
            ReviewStatus::Open if plan.runs() && !review.has_expired(now) => {
                return answer(Plan::Wait(review.id.number));
            }
            ReviewStatus::Decided { ruling, .. } => &ruling.decision,
            _ => return None,
        };
        let answers = plan.runs() && (!review.used || self.is_redelivery(review, call));
        match decision {
            Decision::Approve if plan.runs() && self.holds(review, now) => {
                answer(self.plan(call).ok()?)
            }
            Decision::Edit { action } if self.holds(review, now) => {
                let call = call.edited(action);
                let dry_run = review.approval()?.emulated;
                // An edit made in a dry run may name a tool that is not emulated this time.
                let plan =
                    self.plan(&call).ok().filter(|it| !dry_run || !matches!(it, Plan::Start(_)))?;
                Some(Course { call, plan, approval, edited: true })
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
        let tools: Vec<Offer> = self.tools.iter().map(|tool| tool.offer()).collect();
        if self.journal.offers() != tools {
            self.record(Event::ToolsOffered { tools }, now);
        }
        let tool = self.tools.get(&call.tool);
        let approval = Approval {
            action: Action { name: call.tool.clone(), args: call.arguments.clone() },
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
