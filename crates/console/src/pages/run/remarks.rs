//! The words for the events that take one line of a timeline.

use leeway::effects::Journal;
use leeway::ledger::{Event, Outcome};
use leeway::reviews::{ReviewNumber, Ruling};
use leeway::{Review, ReviewId};
use maud::{Markup, html};

use super::super::text::{truncated, with_names};
use super::super::{review_link, rules};
use crate::mirror::Verdict;
use crate::wording;

const CHARS_SHOWN: usize = 400;

pub fn of(event: &Event, journal: &Journal) -> Option<Markup> {
    if let Event::RuleMatched(it) = event {
        let words = format!("`{}` by the rule `{}`: {}", it.tool, it.rule, it.why);
        return Some(
            html! { (rules::badge(Verdict::of(it.then, it.observed))) " " (with_names(&words, CHARS_SHOWN)) },
        );
    }
    if let Some((number, words)) = of_a_review(event, journal) {
        let id = ReviewId { run: journal.run().clone(), number };
        return Some(
            html! { a href=(review_link(&id)) { "Review " (number.0) } " " (with_names(&words, CHARS_SHOWN)) },
        );
    }
    Some(html! { span.soft { (truncated(&of_the_run(event)?, CHARS_SHOWN)) } })
}

fn of_a_review(event: &Event, journal: &Journal) -> Option<(ReviewNumber, String)> {
    let answer = |review: &Review, ruling: &Ruling| {
        wording::answer(review, ruling) + &reason(ruling.why.as_deref())
    };
    Some(match *event {
        Event::ReviewOpened { review, ref question } => (review, format!("opened: {question}")),
        Event::ReviewDecided { review, ref ruling } => {
            (review, format!("decided {}", answer(journal.review(review)?, ruling)))
        }
        Event::ReviewEndorsed { review, ref ruling } => (
            review,
            format!("endorsed {}; it needs more people", answer(journal.review(review)?, ruling)),
        ),
        Event::ReviewEscalated { review, ref role, .. } => (review, format!("escalated to {role}")),
        Event::RequirementsChanged { review, ref requirements } => {
            let needs: Vec<_> = requirements.iter().map(ToString::to_string).collect();
            let needs = if needs.is_empty() { "1 person".into() } else { needs.join(" and ") };
            (review, format!("now needs {needs}"))
        }
        Event::DecisionDismissed { review, ref by, ref why } => {
            (review, format!("had its answer dismissed by {by}{}", reason(why.as_deref())))
        }
        Event::ReviewExpired { review } => (review, "expired".into()),
        _ => return None,
    })
}

fn of_the_run(event: &Event) -> Option<String> {
    Some(match event {
        Event::AttemptEnded {} => "Closed".into(),
        Event::PersonSpoke {} => "A person spoke".into(),
        Event::MessageReceived { id } => format!("A person's message {id} came"),
        Event::ContextCompacted {} => "Earlier messages were compacted".into(),
        Event::TaskBegan {} => "The runtime began a new task".into(),
        Event::Skipped { name } => format!("Skipped an event of a newer Leeway: {name}"),
        Event::LabelsSet { labels } => {
            let labels: Vec<_> = labels.iter().map(|(name, it)| format!("{name}={it}")).collect();
            format!("Labelled {}", labels.join(", "))
        }
        Event::RunErased(erasure) => format!("Erased {erasure}"),
        Event::RedactionSet(redacted) => format!("Redacted from here on, in {redacted}"),
        Event::OrderHeard(heard) => format!("Order {}: {}", heard.order.number, heard.order),
        Event::WordsSaid(words) => format!("The {} said: {}", words.by, words.text),
        Event::JudgeAsked(asked) => asked.to_string(),
        Event::JudgeAnswered(opinion) => opinion.finding.to_string(),
        Event::GoalSet(goal) => format!("On a person's word, {goal}"),
        Event::GoalChecked(check) => format!("Checked {check}"),
        Event::TeamSpoke(turn) => format!("{} ({}): {}", turn.role, turn.reason, turn.position),
        Event::EffectReconciled { effect, outcome } => {
            let found = if outcome.error().is_none() { "happened" } else { "did not happen" };
            format!("Its tool found that effect {effect} {found}")
        }
        Event::CompensationEnded { effect, outcome } => match outcome.error() {
            None => format!("Effect {effect} was undone"),
            Some(why) => format!("Effect {effect} could not be undone: {why}"),
        },
        Event::LateResult { effect, outcome } => {
            let report = match outcome {
                Outcome::Done(result) => result.as_prose(),
                other => other.error().unwrap_or_default().into(),
            };
            format!("Effect {effect} had been given up on, and its tool then reported: {report}")
        }
        _ => return None,
    })
}

fn reason(why: Option<&str>) -> String {
    why.map(|why| format!(" ({why})")).unwrap_or_default()
}
