//! Reviews: the questions that only a person can answer.
//!
//! A review is decided once. Whoever appends a decision first wins, and the ledger keeps who it
//! was, when, and why.

mod approval;
mod authority;
mod decision;
mod langchain;
mod review;
mod vetting;

pub use approval::{Action, Approval, DecisionType, Gate, Offer};
pub use authority::{Ask, OnExpiry, Role};
pub use decision::{Decision, Ruling};
pub use langchain::{ApprovalRequest, ApprovalResponse};
pub use review::{
    Candidate, InvalidReviewId, Question, Review, ReviewId, ReviewNumber, ReviewStatus,
};
pub use vetting::{DecisionError, SchemaCheck};
