//! Reviews: the questions that only a person can answer.
//!
//! A review is decided once. Whoever appends a decision first wins, and the ledger keeps who it
//! was, when, and why. One that needs several people is endorsed by all but the last of them.

mod approval;
mod authority;
mod awaited;
mod channel;
mod decision;
mod editing;
mod endorsement;
mod langchain;
mod life;
mod review;
mod standing;
pub(crate) mod terms;
mod vetting;

pub use approval::{Action, Approval, DecisionType, Gate, Offer};
pub use authority::{Ask, OnExpiry, Requirement, Role, RoleEscalation};
pub use awaited::Awaited;
pub use channel::Channel;
pub use decision::{Decision, Ruling};
pub use endorsement::Endorsement;
pub use langchain::{ApprovalRequest, ApprovalResponse};
pub use review::{
    Candidate, InvalidReviewId, Question, Review, ReviewId, ReviewNumber, ReviewStatus,
};
pub use vetting::{DecisionError, SchemaCheck};
