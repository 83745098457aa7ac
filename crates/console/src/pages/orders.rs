//! Giving orders, and those that are in force.

use leeway::control::{Order, OrderKind, Target};
use maud::{Markup, html};
use serde_json::json;

use super::text::{digits, time, truncated, visible};

const SHOWN: usize = 20;

/// `halt` is what holds the target back. Only an order for this very target can be lifted by resuming it.
pub fn buttons(target: &Target, halt: Option<&Order>) -> Markup {
    let own = halt.filter(|order| order.target == *target).map(|order| order.kind);
    let all = if matches!(target, Target::Run(_)) { "" } else { " all" };
    let offered = [
        ("resume", "Resume", own.is_some()),
        ("pause", "Pause", own.is_none()),
        ("stop", "Stop", own != Some(OrderKind::Stop)),
        ("tell", "Message", true),
    ];
    html! {
        div.orders data-target=(json!(target)) data-name=(visible(&target.to_string())) {
            @for (order, label, _) in offered.into_iter().filter(|it| it.2) {
                button type="button" data-order=(order) data-verb=(label) { (label) (all) }
            }
        }
    }
}

pub fn badge(halt: Option<&Order>) -> Markup {
    html! {
        @if let Some(order) = halt {
            @let (name, tone) = if order.kind == OrderKind::Pause { ("Paused", "block") } else { ("Stopped", "stop") };
            span class={ "badge " (tone) } title=(truncated(&order.to_string(), 200)) { (name) }
        }
    }
}

pub fn in_force(orders: &[Order]) -> Markup {
    html! {
        @if !orders.is_empty() {
            section.card #orders {
                h2 { "Orders in force" @if orders.len() > SHOWN { span.soft { " · the latest " (SHOWN) " of " (digits(orders.len() as u64)) } } }
                @for order in orders.iter().rev().take(SHOWN) {
                    div.line {
                        span.what { (truncated(&order.to_string(), 300)) }
                        (time(order.at, "ago"))
                        div.orders data-name={ "order " (order.number) } {
                            button type="button" data-order={ (order.number) "/withdrawal" } data-verb="Lift" { "Lift" }
                        }
                    }
                }
            }
        }
    }
}

/// Every order is confirmed here, by its target's name, since a row may move under the pointer.
pub fn dialog() -> Markup {
    html! {
        dialog.card #order aria-labelledby="order-title" { form {
            h2 #order-title {}
            label.message { "What the model is told" textarea name="text" rows="3" required {} }
            label { "Your reason, for the ledger (optional)" input name="why" autocomplete="off"; }
            p.notice role="status" {}
            p.error role="alert" {}
            div.row { button.primary { "Confirm" } button.dismiss type="button" { "Cancel" } }
        } }
    }
}
