//! Finds the reviews that were opened about a call.

use crate::effects::reading::{Identity, Operations};
use crate::effects::{Call, Declaration, Toolset};
use crate::json::{Age, Arguments};
use crate::reviews::{Question, ReviewNumber};

/// Each is by the operation that the call names.
#[derive(Debug, Default)]
pub(super) struct Asked {
    divergences: Operations<ReviewNumber>,
    approvals: Operations<ReviewNumber>,
}

impl Asked {
    pub(super) fn note(&mut self, review: ReviewNumber, question: &Question, tools: &Toolset) {
        let Some(tool) = tools.get(question.tool()) else { return };
        match question {
            Question::Diverged { arguments, .. } => {
                self.divergences.add(unconverted(tool, arguments, tools), review);
            }
            Question::Approval(approval) => {
                self.approvals.add(tools.read_approval(approval).identity(tool), review);
            }
            Question::UnknownOutcome { .. } | Question::Drift(_) => {}
        }
    }

    pub(super) fn divergences(&self, call: &Call, tools: &Toolset) -> &[ReviewNumber] {
        let tool = tools.get(&call.tool).filter(|_| !self.divergences.is_empty());
        tool.map_or(&[], |tool| self.divergences.of(unconverted(tool, &call.arguments, tools)))
    }

    pub(super) fn approvals(&self, call: &Call, tools: &Toolset) -> &[ReviewNumber] {
        let tool = tools.get(&call.tool).filter(|_| !self.approvals.is_empty());
        tool.map_or(&[], |tool| self.approvals.of(tools.read_call(call).identity(tool)))
    }
}

/// A question about a diverged call keeps only the arguments that a person is shown.
fn unconverted(tool: &Declaration, arguments: &Arguments, tools: &Toolset) -> Identity {
    tools.read(&tool.name, arguments, None, Age::Fresh).identity(tool)
}
