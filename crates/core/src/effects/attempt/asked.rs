//! Finds the reviews that were opened about a call.

use std::collections::HashMap;

use crate::effects::{Declaration, Toolset};
use crate::json::Arguments;
use crate::ledger::Digest;
use crate::reviews::{Question, ReviewNumber};

/// Each list is oldest first.
#[derive(Debug, Default)]
pub(super) struct Asked {
    /// By the identity of the call that diverged.
    divergences: HashMap<Digest, Vec<ReviewNumber>>,
    /// By the terms of the call that needed approval.
    approvals: HashMap<Digest, Vec<ReviewNumber>>,
}

impl Asked {
    pub(super) fn note(&mut self, review: ReviewNumber, question: &Question, tools: &Toolset) {
        let Some(tool) = tools.get(question.tool()) else { return };
        let list = match question {
            Question::Diverged { arguments, .. } => {
                self.divergences.entry(tool.identity(arguments))
            }
            Question::Approval(approval) => self.approvals.entry(tool.terms(&approval.action.args)),
            Question::UnknownOutcome { .. } | Question::Drift(_) => return,
        };
        list.or_default().push(review);
    }

    pub(super) fn divergences(&self, identity: &Digest) -> &[ReviewNumber] {
        self.divergences.get(identity).map_or(&[], Vec::as_slice)
    }

    pub(super) fn approvals(&self, tool: &Declaration, arguments: &Arguments) -> &[ReviewNumber] {
        if self.approvals.is_empty() {
            return &[];
        }
        self.approvals.get(&tool.terms(arguments)).map_or(&[], Vec::as_slice)
    }
}
