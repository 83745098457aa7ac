//! Requests for approval, and the answers to them, in LangChain's shapes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Decision, DecisionType, Question, Review, ReviewId};
use crate::json::{Arguments, Json};

/// Several calls that wait for a person. It serialises as LangChain's `HITLRequest`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ApprovalRequest {
    action_requests: Vec<ActionRequest>,
    review_configs: Vec<ReviewConfig>,
    #[serde(skip)]
    reviews: Vec<ReviewId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
struct ActionRequest {
    name: String,
    args: Arguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
struct ReviewConfig {
    action_name: String,
    allowed_decisions: Vec<DecisionType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args_schema: Option<Json>,
}

impl ApprovalRequest {
    /// The approvals among `reviews`, in order.
    pub fn of<'a>(reviews: impl IntoIterator<Item = &'a Review>) -> Self {
        let mut request = Self::default();
        for review in reviews {
            let Question::Approval(approval) = &review.question else { continue };
            let Action { name, args } = approval.action.clone();
            request.reviews.push(review.id.clone());
            request.review_configs.push(ReviewConfig {
                action_name: name.clone(),
                allowed_decisions: approval.allowed_decisions.clone(),
                args_schema: approval.args_schema.clone(),
            });
            let description = approval.description.clone();
            request.action_requests.push(ActionRequest { name, args, description });
        }
        request
    }

    /// The review of each action, in order. Empty if no call needs a person.
    pub fn reviews(&self) -> &[ReviewId] {
        &self.reviews
    }
}

/// One decision for each action of a request. It deserialises from LangChain's `HITLResponse`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WireResponse")]
pub struct ApprovalResponse {
    /// In the order of the request.
    pub decisions: Vec<Decision>,
}

#[derive(Deserialize, JsonSchema)]
struct WireResponse {
    decisions: Vec<WireDecision>,
}

// Not an internally tagged enum: serde would buffer the arguments, and round their numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WireDecision {
    r#type: DecisionType,
    edited_action: Option<Action>,
    message: Option<String>,
}

impl TryFrom<WireResponse> for ApprovalResponse {
    type Error = &'static str;

    fn try_from(response: WireResponse) -> Result<Self, Self::Error> {
        let decisions = response.decisions.into_iter().map(|wire| {
            match (wire.r#type, wire.edited_action, wire.message) {
                (DecisionType::Edit, Some(action), _) => Ok(Decision::Edit { action }),
                (DecisionType::Edit, None, _) => Err("an `edit` needs its `edited_action`"),
                (_, Some(_), _) => Err("only an `edit` takes an `edited_action`"),
                (DecisionType::Approve, ..) => Ok(Decision::Approve),
                (DecisionType::Reject, _, message) => Ok(Decision::Reject { message }),
                (DecisionType::Respond, _, Some(message)) => Ok(Decision::Respond { message }),
                (DecisionType::Respond, _, None) => Err("a `respond` needs its `message`"),
            }
        });
        Ok(Self { decisions: decisions.collect::<Result<_, _>>()? })
    }
}
