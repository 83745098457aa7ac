//! A review from its opening to the call that acts on its answer.

use super::{Decision, Endorsement, Question, Requirement, Review, ReviewStatus, Ruling};
use crate::ledger::{Event, Timestamp};

impl Review {
    /// What each rule and limit demands of it. With none, any one person decides.
    ///
    /// A question about an effect demands the people whom that effect's approval did.
    pub fn requirements(&self) -> &[Requirement] {
        self.approval().map_or(&self.inherited, |approval| &approval.requirements)
    }

    /// Whether its call was approved and has not been made, or has only come to nothing.
    pub fn is_unmade(&self) -> bool {
        self.would_be_unmade() && !self.effect_stands
    }

    /// The same, if its effect turned out not to have happened.
    pub(crate) fn would_be_unmade(&self) -> bool {
        let is_real = self.approval().is_some_and(|approval| !approval.emulated);
        let decision = self.ruling().map(|ruling| &ruling.decision);
        let is_approved = matches!(decision, Some(Decision::Approve | Decision::Edit { .. }));
        is_real && is_approved && !self.used && self.follow_up.is_none()
    }

    /// Whether it was decided or has expired, and the agent has yet to act on that.
    pub fn awaits_its_call(&self) -> bool {
        let has_ended = matches!(self.status, ReviewStatus::Decided { .. } | ReviewStatus::Expired);
        let is_acted_on = self.used || self.effect.is_some() || self.follow_up.is_some();
        has_ended && !is_acted_on && !self.is_known_to_the_agent
    }

    /// Whether it expired and so decided nothing: the call is asked about anew if it is made again.
    pub fn has_lapsed(&self) -> bool {
        let Some(approval) = self.approval().filter(|it| !it.rejects_on_expiry) else {
            return false;
        };
        match &self.status {
            ReviewStatus::Decided { at, ruling } => {
                matches!(ruling.decision, Decision::Reject { .. }) && approval.has_expired(*at)
            }
            status => *status == ReviewStatus::Expired,
        }
    }

    /// Whether a person has given up on its call, so that its answer no longer holds.
    pub fn is_dismissed(&self) -> bool {
        self.is_dismissed
    }

    /// Whether the agent has yet to come for an answer that leaves no call to make.
    pub(crate) fn is_unread(&self) -> bool {
        self.awaits_its_call() && !self.is_unmade() && !self.has_lapsed()
    }

    /// The review as it stands at `now`, even if nobody has recorded its expiry yet.
    #[must_use]
    pub fn as_of(mut self, now: Timestamp) -> Self {
        if self.is_open() && self.has_expired(now) {
            self.status = ReviewStatus::Expired;
        }
        self
    }

    /// Who has approved and who still must, in words. Nothing if any one person decides.
    pub fn progress(&self) -> Option<String> {
        let needed = self.still_needed.iter().filter(|_| self.is_open());
        let needed: Vec<_> = needed.map(with_members).collect();
        let names: Vec<_> = self.approved_by.iter().map(|it| it.by.trim()).collect();
        let verb = if self.approval().is_some() { "approved" } else { "confirmed" };
        let given = format!("{verb} by {}", names.join(", "));
        match (names.is_empty(), needed.is_empty()) {
            _ if !self.requirements().iter().any(Requirement::needs_authority) => None,
            (true, true) => None,
            (true, false) => Some(format!("needs {}", needed.join(" and "))),
            (false, true) => Some(given),
            (false, false) => Some(format!("{given}; still needs {}", needed.join(" and "))),
        }
    }

    /// When time next changes it, unless it is answered first.
    #[doc(hidden)]
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let expiry = self.approval().filter(|_| self.is_open())?.expires_at;
        let escalations = self.unescalated().filter_map(|it| Some(it.escalation.as_ref()?.at));
        escalations.chain(expiry).min()
    }

    /// The events that record what time has done to it by `now`.
    #[doc(hidden)]
    pub fn events_due(&self, now: Timestamp) -> Vec<Event> {
        let review = self.id.number;
        if self.next_deadline().is_none_or(|deadline| now < deadline) {
            return Vec::new();
        } else if self.has_expired(now) {
            return vec![Event::ReviewExpired { review }];
        }
        let escalate = |it: &Requirement| {
            let role = it.escalation.as_ref().filter(|it| it.at <= now)?.to.name.clone();
            Some(Event::ReviewEscalated { review, rule: it.rule.clone(), role })
        };
        self.unescalated().filter_map(escalate).collect()
    }

    fn unescalated(&self) -> impl Iterator<Item = &Requirement> {
        self.still_needed.iter().filter(|it| !self.escalated.contains(&it.rule))
    }

    /// Takes in an event about it.
    pub(crate) fn apply(&mut self, event: &Event, at: Timestamp) {
        match event {
            Event::ReviewEndorsed { ruling, .. } => self.endorse(ruling, at),
            Event::ReviewDecided { ruling, .. } => self.decide(ruling, at),
            Event::ReviewEscalated { rule, .. } => self.escalated.push(rule.clone()),
            Event::ReviewExpired { .. } if self.is_open() => self.status = ReviewStatus::Expired,
            Event::RequirementsChanged { requirements, .. } => {
                if let Question::Approval(approval) = &mut self.question {
                    approval.requirements.clone_from(requirements);
                }
                self.revision += 1;
                self.recount();
            }
            Event::DecisionDismissed { .. } => {
                self.used = true;
                self.is_dismissed = true;
            }
            _ => {}
        }
    }

    fn decide(&mut self, ruling: &Ruling, at: Timestamp) {
        let rejects = matches!(ruling.decision, Decision::Reject { .. });
        // A request may still be rejected once it has expired.
        if !(self.is_open() || (rejects && self.status == ReviewStatus::Expired)) {
            return;
        }
        self.status = ReviewStatus::Decided { at, ruling: ruling.clone() };
        // The agent's side has a rejection that came from there, and may never make the call.
        self.is_known_to_the_agent = rejects && ruling.channel.is_some();
        if self.is_endorsed_by(&ruling.decision) {
            self.endorse(ruling, at);
        } else if let Decision::Edit { .. } = ruling.decision {
            // What the others approved was another call.
            self.approved_by.clear();
            self.endorse(ruling, at);
        }
    }

    /// Whether `decision` lets the very call run that is asked about.
    pub(super) fn is_endorsed_by(&self, decision: &Decision) -> bool {
        match (decision, &self.question) {
            (_, Question::Drift(_)) => false,
            (Decision::Edit { action }, Question::Approval(approval)) => *action == approval.action,
            (Decision::Approve | Decision::DidNotHappen | Decision::New, _) => true,
            _ => false,
        }
    }

    fn endorse(&mut self, ruling: &Ruling, at: Timestamp) {
        self.approved_by.push(self.endorsement(ruling, at));
        self.recount();
    }

    pub(super) fn endorsement(&self, ruling: &Ruling, at: Timestamp) -> Endorsement {
        let rules = |is_wanted: &dyn Fn(&Requirement) -> bool| {
            self.requirements()
                .iter()
                .filter(|it| is_wanted(it))
                .map(|it| it.rule.clone())
                .collect()
        };
        let has_escalated = |it: &Requirement| {
            self.escalated.contains(&it.rule)
                || it.escalation.as_ref().is_some_and(|it| it.at <= at)
        };
        Endorsement {
            by: ruling.by.clone(),
            at,
            channel: ruling.channel,
            limits_shown: rules(&|it| it.is_limit),
            escalated: rules(&has_escalated),
        }
    }

    pub(crate) fn recount(&mut self) {
        let left = self.requirements().iter().filter_map(|it| it.left_after(&self.approved_by));
        self.still_needed = left.collect();
    }
}

fn with_members(requirement: &Requirement) -> String {
    match &requirement.role {
        Some(role) => format!("{requirement} ({})", role.members.join(", ")),
        None => requirement.to_string(),
    }
}
