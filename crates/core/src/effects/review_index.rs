//! Finds the reviews that were opened about a call.

use crate::effects::reading::Operations;
use crate::effects::{Call, Toolset};
use crate::json::Age;
use crate::reviews::{Question, Review, ReviewNumber};

/// Each is by the operation that the call names.
#[derive(Clone, Debug, Default)]
pub(super) struct ReviewIndex {
    divergences: Operations<ReviewNumber>,
    approvals: Operations<ReviewNumber>,
}

impl ReviewIndex {
    pub(super) fn note(&mut self, review: &Review, tools: &Toolset) {
        let Some(tool) = tools.get(review.question.tool()) else { return };
        match &review.question {
            Question::Diverged { arguments, .. } => {
                let reading =
                    tools.read(&tool.name, arguments, review.received.as_ref(), Age::Fresh);
                self.divergences.add(reading.identity(tool), review.id.number);
            }
            Question::Approval(approval) => {
                self.approvals.add(tools.read_approval(approval).identity(tool), review.id.number);
            }
            Question::UnknownOutcome { .. } | Question::Drift(_) => {}
        }
    }

    pub(super) fn divergences(&self, call: &Call, tools: &Toolset) -> &[ReviewNumber] {
        about(&self.divergences, call, tools)
    }

    pub(super) fn approvals(&self, call: &Call, tools: &Toolset) -> &[ReviewNumber] {
        about(&self.approvals, call, tools)
    }
}

fn about<'a>(
    reviews: &'a Operations<ReviewNumber>,
    call: &Call,
    tools: &Toolset,
) -> &'a [ReviewNumber] {
    let tool = tools.get(&call.tool).filter(|_| !reviews.is_empty());
    tool.map_or(&[], |tool| reviews.of(tools.read_call(call).identity(tool)))
}
