//! Pausing, resuming, stopping and telling agents.

use axum::Json;
use axum::http::StatusCode;
use leeway::Error;
use leeway::control::{Order, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::extract::{Id, Submission};
use crate::problem::Problem;
use crate::routes::Site;

/// The order is given in the token's name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OrderBody {
    target: Target,
    /// A reason, for the ledger. A halted agent is told it.
    why: Option<String>,
}

/// The message is sent in the token's name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MessageBody {
    target: Target,
    /// What the model is told.
    text: String,
    /// A reason, for the ledger.
    why: Option<String>,
}

/// The order is lifted in the token's name. One that is not in force gives 404.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WithdrawalBody {
    /// A reason, for the ledger.
    why: Option<String>,
}

/// The orders in force, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct OrdersInForce {
    orders: Vec<Order>,
}

/// The pauses and stops that were given for this very target, and hold no more.
#[derive(Serialize, JsonSchema)]
pub(super) struct Resumed {
    lifted: Vec<Order>,
}

pub(super) fn list(site: &Site, (): ()) -> Answer<OrdersInForce> {
    Ok(Json(OrdersInForce { orders: site.supervisor.orders()? }))
}

pub(super) fn pause(site: &Site, Submission { by, body }: Submission<OrderBody>) -> Answer<Order> {
    given(site.supervisor.pause(body.target, &by, body.why.as_deref()))
}

pub(super) fn stop(site: &Site, Submission { by, body }: Submission<OrderBody>) -> Answer<Order> {
    given(site.supervisor.stop(body.target, &by, body.why.as_deref()))
}

pub(super) fn tell(site: &Site, Submission { by, body }: Submission<MessageBody>) -> Answer<Order> {
    given(site.supervisor.tell(body.target, &body.text, &by, body.why.as_deref()))
}

pub(super) fn resume(site: &Site, input: Submission<OrderBody>) -> Answer<Resumed> {
    let Submission { by, body } = input;
    let lifted = site.supervisor.resume(body.target, &by, body.why.as_deref()).map_err(problem)?;
    for order in &lifted {
        tracing::info!(order = order.number, by, "an order was lifted");
    }
    Ok(Json(Resumed { lifted }))
}

pub(super) fn withdraw(site: &Site, input: (Id<u64>, Submission<WithdrawalBody>)) -> Answer<Order> {
    let (Id(number), Submission { by, body }) = input;
    if site.supervisor.orders()?.iter().all(|order| order.number != number) {
        let why = format!("no order {number} is in force");
        return Err(Problem::new(StatusCode::NOT_FOUND, "order_not_found", why));
    }
    let order = site.supervisor.withdraw(number, &by, body.why.as_deref()).map_err(problem)?;
    tracing::info!(order = number, by, "an order was lifted");
    Ok(Json(order))
}

fn given(order: Result<Order, Error>) -> Answer<Order> {
    let order = order.map_err(problem)?;
    tracing::info!(order = order.number, kind = %order.kind, by = order.by, "an order was given");
    Ok(Json(order))
}

/// Here it is the request that is invalid, and not a setting.
fn problem(error: Error) -> Problem {
    match error {
        Error::Invalid(why) => Problem::invalid(why),
        other => other.into(),
    }
}
