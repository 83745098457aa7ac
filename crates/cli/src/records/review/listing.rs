//! `leeway review list`.

use std::io::Write;

use leeway::reviews::{Approval, Question, ReviewStatus};
use leeway::{Decision, Outcome, Review, RunId, RunState, Supervisor};

use crate::records::words::{self, shell_word};
use crate::records::write_json;
use crate::terminal::{BOLD, DIM, WARNING, count, plain};

/// A line of a review's description: its name, and its text.
type Fact = (&'static str, String);

pub(super) fn list(
    supervisor: &Supervisor,
    run: Option<&RunId>,
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let reviews = run.map_or_else(|| supervisor.reviews(), |run| supervisor.reviews_of(run))?;
    if json {
        return reviews.iter().try_for_each(|review| write_json(out, review));
    }
    reviews.iter().try_for_each(|review| describe(review, out))?;
    writeln!(out, "{}.", count(reviews.len(), "open review"))?;
    let unmade = unmade_calls(supervisor, run)?.len();
    if unmade > 0 {
        let calls = count(unmade, "approved call");
        writeln!(out, "{WARNING}{calls} not made: see `leeway review list --unmade`.{WARNING:#}")?;
    }
    for info in supervisor.unsettled_runs()?.iter().filter(|it| run.is_none_or(|run| it.id == *run))
    {
        if info.summary.in_flight > 0 && supervisor.state_of(info) == RunState::Interrupted {
            let id = plain(info.id.as_str());
            let calls = count(info.summary.in_flight, "call");
            let news = "Its reviews open when it is opened again, or a console finds it.";
            writeln!(
                out,
                "{WARNING}Run {id} was cut off with {calls} in flight. {news}{WARNING:#}"
            )?;
        }
    }
    Ok(())
}

pub(super) fn list_unmade(
    supervisor: &Supervisor,
    run: Option<&RunId>,
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let reviews = unmade_calls(supervisor, run)?;
    if json {
        return reviews.iter().try_for_each(|review| write_json(out, review));
    }
    reviews.iter().try_for_each(|review| describe_unmade(review, out))?;
    Ok(writeln!(out, "{} not made.", count(reviews.len(), "approved call"))?)
}

fn unmade_calls(supervisor: &Supervisor, run: Option<&RunId>) -> anyhow::Result<Vec<Review>> {
    let Some(run) = run else { return Ok(supervisor.unmade_calls()?) };
    Ok(supervisor.journal(run)?.reviews().iter().filter(|it| it.is_unmade()).cloned().collect())
}

fn describe_unmade(review: &Review, out: &mut impl Write) -> anyhow::Result<()> {
    let (Some(approval), ReviewStatus::Decided { at, ruling }) =
        (review.approval(), &review.status)
    else {
        return Ok(());
    };
    let action = match &ruling.decision {
        Decision::Edit { action } => action,
        _ => &approval.action,
    };
    let people: Vec<_> = review.approved_by.iter().map(|it| it.by.as_str()).collect();
    let mut facts = vec![
        ("approved", format!("{}, by {}", words::time(*at), people.join(", "))),
        ("call", format!("{} {}", action.name, action.args)),
    ];
    let lapse = if review.has_expired(leeway::now()) { "expired" } else { "expires" };
    facts.extend(approval.expires_at.map(|at| (lapse, words::time(at))));
    let heading = format!("`{}` was approved, and its agent has not made the call", action.name);
    print(review, &heading, facts, "dismiss ID", out)
}

/// Nothing is cut short here, since a person must see all of what they allow.
fn describe(review: &Review, out: &mut impl Write) -> anyhow::Result<()> {
    let question = &review.question;
    let mut facts = vec![("asked", words::time(review.opened_at))];
    if !question.tool().is_empty() {
        facts.push(("call", format!("{} {}", question.tool(), question.arguments())));
    }
    let answers = match question {
        Question::Approval(approval) => {
            facts.extend(terms(approval));
            let allowed: Vec<_> =
                approval.allowed_decisions.iter().map(ToString::to_string).collect();
            format!("{} ID", allowed.join("|"))
        }
        Question::UnknownOutcome { idempotency_key, .. } => {
            facts.push(("key", idempotency_key.clone()));
            if let Some(outcome) = &review.late_result {
                let ending = match outcome {
                    Outcome::Done(result) => format!("return {result}"),
                    _ => format!("fail: {}", outcome.error().unwrap_or_default()),
                };
                facts.push(("later", format!("its worker saw it {ending}")));
            }
            if review.undoing {
                let words = "it was being undone: --happened says that it stands, and --did-not-happen that it is undone";
                facts.push(("undo", words.into()));
            }
            facts
                .extend(review.sealed_result.as_ref().map(|result| ("result", result.to_string())));
            facts.extend(
                review.result_schema.as_ref().map(|schema| ("returns", schema.to_string())),
            );
            "resolve ID --happened JSON|--did-not-happen".into()
        }
        Question::Diverged { tool, candidates, .. } => {
            for it in candidates {
                facts.push(("earlier", format!("{tool} {} is effect {}", it.arguments, it.effect)));
            }
            "resolve ID --same EFFECT|--new".into()
        }
        _ => "approve|reject|respond ID".into(),
    };
    facts.extend(review.progress().map(|progress| ("people", progress)));
    for escalation in review.still_needed.iter().flat_map(|it| &it.escalation) {
        let role = &escalation.to;
        let from = words::time(escalation.at);
        facts.push(("or", format!("`{}` ({}), from {from}", role.name, role.members.join(", "))));
    }
    print(review, &question.to_string(), facts, &answers, out)
}

fn terms(approval: &Approval) -> Vec<Fact> {
    let mut facts = Vec::from_iter(approval.description.clone().map(|text| ("about", text)));
    for requirement in &approval.requirements {
        let kind = if requirement.is_limit { "limit" } else { "rule" };
        facts.extend(requirement.rule.clone().map(|name| (kind, name)));
    }
    if let Some(earlier) = approval.follows {
        facts.push(("follows", format!("review {}, whose answer was not enough", earlier.0)));
    }
    let then = if approval.rejects_on_expiry { ", and is then rejected" } else { "" };
    facts.extend(approval.expires_at.map(|at| ("expires", words::time(at) + then)));
    if approval.emulated {
        facts.push(("emulated", "the tool will not run".into()));
    }
    facts
}

fn print(
    review: &Review,
    heading: &str,
    facts: Vec<Fact>,
    answers: &str,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}  {}", plain(&review.id.to_string()), plain(heading))?;
    for (name, fact) in facts {
        writeln!(out, "  {DIM}{name:<8}{DIM:#} {}", plain(&fact))?;
    }
    let answers = answers.replace("ID", &shell_word(&review.id));
    Ok(writeln!(out, "  {DIM}answer{DIM:#}   leeway review {answers}\n")?)
}
