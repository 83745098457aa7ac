//! Whether a person may give an answer, and whether it is the last that its review needs.
//!
//! An answer that lets a call run takes all the people whom the review requires. One that runs
//! nothing takes any one of them.

use super::terms::distinct;
use super::{Decision, Endorsement, Review, Ruling};
use crate::ledger::{Event, Timestamp};

impl Review {
    /// The event that records `ruling`. The error says why its person may not give it.
    pub(super) fn record_of(&self, ruling: Ruling, now: Timestamp) -> Result<Event, String> {
        let review = self.id.number;
        let word = self.endorsement(&ruling, now);
        match (ruling.channel, &ruling.decision) {
            // The agent's side can always leave a call unmade.
            (Some(_), Decision::Reject { .. }) => {
                return Ok(Event::ReviewDecided { review, ruling });
            }
            (Some(channel), _) => channel.check(self)?,
            (None, _) => {}
        }
        if self.is_endorsed_by(&ruling.decision) {
            if !self.is_completed_by(word)? {
                return Ok(Event::ReviewEndorsed { review, ruling });
            }
        } else {
            self.check_entitled(&word)?;
            if let Decision::Respond { .. } = ruling.decision {
                self.check_suffices_alone(word)?;
            }
        }
        Ok(Event::ReviewDecided { review, ruling })
    }

    /// The error says that `word` would bring the review no further.
    fn is_completed_by(&self, word: Endorsement) -> Result<bool, String> {
        // Its roles may have changed, so that those who have approved are now enough.
        if self.still_needed.is_empty() {
            return self.check_entitled(&word).map(|()| true);
        }
        let given = [&self.approved_by[..], std::slice::from_ref(&word)].concat();
        let left =
            Vec::from_iter(self.requirements().iter().filter_map(|it| it.left_after(&given)));
        if left != self.still_needed {
            return Ok(left.is_empty());
        }
        self.check_entitled(&word)?;
        let progress = self.progress().unwrap_or_default();
        Err(format!("one more word from {} would not count: it is {progress}", word.by.trim()))
    }

    pub(super) fn check_entitled(&self, word: &Endorsement) -> Result<(), String> {
        let with_roles = Vec::from_iter(self.requirements().iter().filter(|it| it.role.is_some()));
        if with_roles.is_empty() || with_roles.iter().any(|it| word.is_entitled_by(it)) {
            return Ok(());
        }
        let roles = with_roles.iter().flat_map(|it| &it.role).map(|it| format!("`{}`", it.name));
        Err(format!("{} is not in the role {}", word.by.trim(), distinct(roles).join(" or ")))
    }

    fn check_suffices_alone(&self, word: Endorsement) -> Result<(), String> {
        let alone = [word];
        match self.requirements().iter().find(|it| !it.is_met_by(&alone)) {
            Some(unmet) => Err(format!("it needs {unmet}, so reject it with a message instead")),
            None => Ok(()),
        }
    }
}
