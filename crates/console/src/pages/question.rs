//! Each kind of question, and the forms that answer it.
//!
//! A call is never shown in part: a person approves all of it.

use std::collections::BTreeSet;
use std::time::Duration;

use leeway::reviews::{DecisionType, Question};
use leeway::{Arguments, Json, Review};
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::text::{capitalized, members, time, truncated, visible};
use crate::timeline::prose;

/// Past either, a difference is marked more coarsely.
const DIFF_TIME: Duration = Duration::from_millis(20);
const DIFF_BYTES: usize = 32 << 10;

/// Its name, and the class of its badge.
pub fn kind(question: &Question) -> (&'static str, &'static str) {
    match question {
        Question::Approval(_) => ("Approval", "accent"),
        Question::UnknownOutcome { .. } => ("Unknown outcome", "stop"),
        Question::Diverged { .. } => ("Diverged call", "block"),
        _ => ("Drift", "nudge"),
    }
}

pub fn asked(review: &Review) -> Markup {
    let tool = html! { code { (visible(review.question.tool())) } };
    match &review.question {
        Question::Approval(approval) => html! {
            h2 { "May " (tool) " run?" }
            @if let Some(text) = &approval.description { p.description { (visible(text)) } }
            (table(&approval.action.args))
            @if approval.emulated { p.soft { "The tool is emulated, and will not really run." } }
            @for requirement in &approval.requirements {
                @if let Some(name) = &requirement.rule {
                    p.soft {
                        (if requirement.is_limit { "It would pass the limit " } else { "Asked by the rule " })
                        code { (visible(name)) }
                    }
                }
            }
            @if let Some(earlier) = approval.follows {
                p.soft { "It follows review " (earlier.0) ", whose answer was not enough." }
            }
            @if let Some(at) = approval.expires_at {
                p.soft { "Expires " (time(at, "ago")) @if approval.rejects_on_expiry { ", and is then rejected" } }
            }
        },
        Question::UnknownOutcome { arguments, idempotency_key, why, .. } => html! {
            h2 { "Did " (tool) " happen?" }
            p { "It started, and then: " (visible(why)) }
            (table(arguments))
            p.soft { "Look for the idempotency key " code { (visible(idempotency_key)) } " at the other end." }
            @if let Some(late) = &review.late_result {
                p { "Its worker reported later: " code { (truncated(&prose(late), 2_000)) } }
            }
        },
        Question::Diverged { arguments, candidates, .. } => html! {
            h2 { "Is this call to " (tool) " one that was already made?" }
            @for candidate in candidates {
                (comparison(&format!("Recorded as effect {}", candidate.effect), &candidate.arguments, arguments))
            }
        },
        Question::Drift(drift) => html! {
            h2 { "The agent will not return to its goal" }
            table.arguments {
                tr { th scope="row" { "goal" } td { (visible(&drift.ground)) } }
                tr { th scope="row" { "working on" } td { (visible(&drift.goal)) } }
            }
            p.soft { (visible(&drift.why)) }
        },
        other => html! { h2 { (visible(&other.to_string())) } },
    }
}

/// Who has approved, and who still must.
pub fn people(review: &Review) -> Markup {
    let needed = review.still_needed.iter().filter(|_| review.is_open());
    html! {
        @if let Some(progress) = review.progress() { p { (visible(&capitalized(&progress))) "." } }
        @for escalation in needed.flat_map(|it| &it.escalation) {
            p.soft {
                "The role " code { (visible(&escalation.to.name)) }
                " (" (visible(&escalation.to.members.join(", "))) ") may answer too, from "
                (time(escalation.at, "day")) "."
            }
        }
    }
}

pub fn dismissal() -> Markup {
    with_form(
        "dismiss",
        "Dismiss",
        "Give up on the call",
        html! {
            p { "It has not been made. Its approval will end, and the agent must ask again to make it." }
        },
    )
}

pub fn answers(review: &Review) -> Markup {
    let message = |label: &str, is_needed: bool| {
        html! { label { (label) textarea name="message" rows="2" required[is_needed] {} } }
    };
    match &review.question {
        Question::Approval(approval) => html! {
            @for decision in &approval.allowed_decisions {
                @match decision {
                    DecisionType::Approve => { (button("approve", "Approve", true)) }
                    DecisionType::Edit => {
                        (with_form("edit", "Edit", "Approve as edited", html! {
                            (editor(&approval.action.args, approval.args_schema.as_ref()))
                        }))
                    }
                    DecisionType::Reject => {
                        (with_form("reject", "Reject", "Reject the call", message("What the model is told (optional)", false)))
                    }
                    DecisionType::Respond => {
                        (with_form("respond", "Respond", "Send as the result", message("What the model gets in place of a result", true)))
                    }
                }
            }
        },
        Question::UnknownOutcome { .. } => html! {
            (with_form("happened", "It happened", "Record that it happened", html! {
                label { "The result that the agent gets, as JSON or text" textarea name="result" rows="2" {} }
            }))
            (with_form("did_not_happen", "It did not happen", "Let it run again", html! {
                p { "It will run when the agent next asks for it." }
            }))
        },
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
    }
}

fn button(decision: &str, label: &str, is_primary: bool) -> Markup {
    html! { form data-type=(decision) { button.primary[is_primary] { (label) } } }
}

fn with_form(decision: &str, label: &str, confirm: &str, fields: Markup) -> Markup {
    html! {
        button.opens type="button" aria-expanded="false" { (label) }
        form.panel data-type=(decision) hidden {
            (fields)
            label { "Your reason, for the ledger (optional)" input name="why" autocomplete="off"; }
            div.row { button.primary { (confirm) } button.cancel type="button" { "Cancel" } }
        }
    }
}

fn editor(arguments: &Arguments, schema: Option<&Json>) -> Markup {
    // A carriage return can only lie between values, where it must not be spelt out.
    let line = |(name, value): (String, Json)| {
        format!("  {}: {}", Json::from(name.as_str()), value.text().replace('\r', ""))
    };
    let lines: Vec<_> = members(arguments).into_iter().map(line).collect();
    let schema = schema.and_then(|schema| schema.parse::<serde_json::Value>().ok());
    html! {
        label {
            "Arguments, as JSON"
            textarea.code name="args" rows=((lines.len() + 3).min(20)) spellcheck="false" autocapitalize="off" required {
                (visible(&format!("{{\n{}\n}}", lines.join(",\n"))))
            }
        }
        @if let Some(schema) = schema {
            details { summary { "The tool's schema" } pre { (visible(&format!("{schema:#}"))) } }
        }
    }
}

fn table(arguments: &Arguments) -> Markup {
    let members = members(arguments);
    html! {
        @if members.is_empty() { p.soft { "It has no arguments." } } @else {
            table.arguments {
                @for (name, value) in members {
                    tr { th scope="row" { (visible(&name)) } td { (shown(&value)) } }
                }
            }
        }
    }
}

/// A string keeps its quotes, so that it cannot pass for a number.
fn shown(value: &Json) -> String {
    match value.parse::<String>() {
        Ok(text) => visible(&format!("\"{text}\"")),
        Err(_) => visible(value.text()),
    }
}

fn comparison(title: &str, recorded: &Arguments, new: &Arguments) -> Markup {
    let recorded = members(recorded);
    let new = members(new);
    let names: BTreeSet<_> = recorded.keys().chain(new.keys()).collect();
    html! {
        table.arguments.compared {
            tr { td {} th scope="col" { (title) } th scope="col" { "This call" } }
            @for name in names {
                @let old = recorded.get(name).map(shown).unwrap_or_default();
                @let now = new.get(name).map(shown).unwrap_or_default();
                @let parts = difference(&old, &now);
                tr {
                    th scope="row" { (visible(name)) }
                    td { @for (tag, text) in &parts { @match tag {
                        ChangeTag::Equal => { (text) }
                        ChangeTag::Delete => { del { (text) } }
                        ChangeTag::Insert => {}
                    } } }
                    td { @for (tag, text) in &parts { @match tag {
                        ChangeTag::Equal => { (text) }
                        ChangeTag::Insert => { ins { (text) } }
                        ChangeTag::Delete => {}
                    } } }
                }
            }
        }
    }
}

fn difference<'a>(old: &'a str, new: &'a str) -> Vec<(ChangeTag, &'a str)> {
    if old != new && old.len() + new.len() > DIFF_BYTES {
        return vec![(ChangeTag::Delete, old), (ChangeTag::Insert, new)];
    }
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_words(old, new);
    diff.iter_all_changes().map(|change| (change.tag(), change.value())).collect()
}
