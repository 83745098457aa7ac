//! The forms that answer each kind of review.

use leeway::reviews::{Approval, DecisionType, Question};
use leeway::{Json, Outcome, Review};
use maud::{Markup, html};

use super::text::visible;
use super::value;
use crate::json::Value;

pub fn of(review: &Review) -> Markup {
    let forms = match &review.question {
        _ if review.is_unmade() => with_form(
            "dismiss",
            "Dismiss",
            "Give up on the call",
            html! {
                p { "It has not been made. Its approval will end, and the agent must ask again to make it." }
            },
        ),
        Question::Approval(approval) => of_approval(approval),
        Question::UnknownOutcome { .. } => of_outcome(review),
        Question::Diverged { candidates, .. } => html! {
            @for candidate in candidates {
                form data-type="same" data-effect=(candidate.effect) {
                    button { "Same as effect " (candidate.effect) }
                }
            }
            (with_form("new", "A new call", "Let it run", html! { p { "It will run, in addition to what is recorded." } }))
        },
        _ => html! {
            (button("approve", "Let it carry on", false))
            (with_form("respond", "Redirect", "Send", message("What the agent is told", true)))
            (with_form("reject", "Stop", "Stop the agent", message("What the agent is told (optional)", false)))
        },
    };
    let why = "Your reason, for the ledger (optional)";
    html! { div.answers { (forms) input.why autocomplete="off" placeholder=(why) aria-label=(why); } }
}

fn of_approval(approval: &Approval) -> Markup {
    html! {
        @for decision in &approval.allowed_decisions { @match decision {
            DecisionType::Approve => { (button("approve", "Approve", true)) }
            DecisionType::Edit => { (with_form("edit", "Edit", "Approve as edited", editor(approval))) }
            DecisionType::Reject => {
                (with_form("reject", "Reject", "Reject the call", message("What the model is told (optional)", false)))
            }
            DecisionType::Respond => {
                (with_form("respond", "Respond", "Send as the result", message("What the model gets in place of a result", true)))
            }
        } }
    }
}

fn of_outcome(review: &Review) -> Markup {
    let result = match review.known_result() {
        Some(known) => {
            html! { p { "The agent gets the result that the tool gave." } (value::result(known)) }
        }
        None => result_fields(review.result_schema.as_ref()),
    };
    let again = html! { p { "It will run when the agent next asks for it." } };
    html! {
        @if review.undoing {
            (with_form("did_not_happen", "It was undone", "Record that it was undone", again))
            (with_form("happened", "It still stands", "Record that it stands", result))
        } @else {
            (with_form("happened", "It happened", "Record that it happened", result))
            (with_form("did_not_happen", "It did not happen", "Let it run again", html! {
                @if let Some(Outcome::Done(_)) = review.late_result {
                    p.warning { "Its worker has reported that it happened. If that is so, it will happen twice." }
                }
                (again)
            }))
        }
    }
}

/// The person says whether it is text, since a receipt may look like a number and a typo like text.
fn result_fields(schema: Option<&Json>) -> Markup {
    let kind = schema.and_then(|it| it.member("type")?.parse::<String>().ok());
    let is_typed = schema.is_some_and(|it| it.text() != "true");
    let is_json = is_typed && kind.as_deref() != Some("string");
    html! {
        label {
            "The result that the agent gets"
            textarea.code name="result" rows="3" spellcheck="false" autocapitalize="off"
                required[is_typed && kind.as_deref() != Some("null")] {}
        }
        fieldset.row {
            legend.unseen { "What it is written as" }
            label.choice { input type="radio" name="format" value="text" checked[!is_json]; "Text" }
            label.choice { input type="radio" name="format" value="json" checked[is_json]; "JSON" }
            output.preview.soft {}
        }
        (schema_of("What the tool returns", schema.filter(|_| is_typed)))
    }
}

fn editor(approval: &Approval) -> Markup {
    let text = Value::of(approval.action.args.json()).to_string();
    html! {
        label {
            "Arguments, as JSON"
            textarea.code name="args" rows=((text.lines().count() + 1).min(20)) spellcheck="false" autocapitalize="off" required {
                (visible(&text))
            }
        }
        (schema_of("The tool's schema", approval.args_schema.as_ref()))
    }
}

fn schema_of(title: &str, schema: Option<&Json>) -> Markup {
    html! { @if let Some(schema) = schema { details { summary { (title) } (value::result(schema)) } } }
}

fn message(label: &str, is_needed: bool) -> Markup {
    html! { label { (label) textarea name="message" rows="2" required[is_needed] {} } }
}

fn button(decision: &str, label: &str, is_primary: bool) -> Markup {
    html! { form data-type=(decision) { button.primary[is_primary] { (label) } } }
}

fn with_form(decision: &str, label: &str, confirm: &str, fields: Markup) -> Markup {
    html! {
        button.opens type="button" aria-expanded="false" { (label) }
        form.panel data-type=(decision) hidden {
            (fields)
            div.row { button.primary { (confirm) } button.cancel type="button" { "Cancel" } }
        }
    }
}
