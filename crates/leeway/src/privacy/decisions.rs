//! Keeps redacted values out of what a person answers.

use leeway_core::effects::Journal;
use leeway_core::privacy::mask_ruling;
use leeway_core::reviews::{ReviewNumber, Ruling};

use crate::Supervisor;

impl Supervisor {
    /// An answer to the review `number`, as it is stored.
    pub(crate) fn storable_ruling(
        &self,
        journal: &Journal,
        number: ReviewNumber,
        ruling: Ruling,
    ) -> Ruling {
        let Some(question) = journal.review(number).map(|it| &it.question) else { return ruling };
        match journal.redactions().iter().rfind(|it| it.tool == question.tool()) {
            Some(redacted) => {
                mask_ruling(&self.chosen_placeholder_key(), redacted, question.arguments(), ruling)
            }
            None => ruling,
        }
    }
}
