//! A run's checks against its goals.

use std::collections::HashMap;

use leeway::drift::{Checked, MAX_DEPTH, NodeId};
use leeway::ledger::Event;
use leeway::oversight::{Row, Story};
use maud::{Markup, html};

use super::super::charts;
use super::super::text::{capitalized, count, in_words, truncated};

const SUBGOALS_SHOWN: usize = 200;

/// One goal, and its checks.
struct Goal<'a> {
    first: &'a Checked,
    last: &'a Checked,
    checks: u64,
    drifts: u64,
    children: Vec<NodeId>,
}

pub fn title(check: &Checked) -> Markup {
    html! { span.badge.nudge { "Drift" } " " strong { (in_words(&check.verdict.reason.to_string())) } }
}

pub fn evidence(check: &Checked) -> Markup {
    html! {
        p { (truncated(&capitalized(&check.verdict.why), 2_000)) }
        p.soft {
            "It was working on “" (truncated(&check.goal, 400)) "”. Φ is " (format!("{:.2}", check.verdict.phi))
            @if check.verdict.inferred { " or more, since its state was inferred" } "."
        }
    }
}

pub fn phi(story: &Story) -> Markup {
    charts::phi(&checks(story))
}

pub fn subtasks(story: &Story) -> Markup {
    let checks = checks(story);
    let goals = goals(&checks);
    html! {
        @if goals.len() > 1 {
            section.card {
                h2 { "Subtasks" }
                ul.tree {
                    @if goals.contains_key(&NodeId::ROOT) { (branch(&goals, NodeId::ROOT, 0)) } @else {
                        @for check in checks.iter().filter(|it| it.under == Some(NodeId::ROOT)).take(SUBGOALS_SHOWN) {
                            (branch(&goals, check.node, 1))
                        }
                    }
                }
            }
        }
    }
}

fn checks(story: &Story) -> Vec<&Checked> {
    let checks = story.rows().iter().filter_map(|(_, row)| match row {
        Row::Event(event) if let Event::GoalChecked(check) = &**event => Some(check),
        _ => None,
    });
    checks.collect()
}

fn goals<'a>(checks: &[&'a Checked]) -> HashMap<NodeId, Goal<'a>> {
    let mut goals = HashMap::<NodeId, Goal<'a>>::new();
    for &check in checks {
        let new = Goal { first: check, last: check, checks: 0, drifts: 0, children: Vec::new() };
        let goal = goals.entry(check.node).or_insert(new);
        goal.last = check;
        goal.checks += 1;
        goal.drifts += u64::from(check.verdict.drifting);
    }
    for check in checks {
        if let Some(under) = check.under.filter(|under| under.0 < check.node.0)
            && let Some(parent) = goals.get_mut(&under)
        {
            parent.children.push(check.node);
        }
    }
    goals
}

fn branch(goals: &HashMap<NodeId, Goal<'_>>, node: NodeId, depth: usize) -> Markup {
    html! {
        @if let Some(goal) = goals.get(&node).filter(|_| depth <= MAX_DEPTH) {
            li {
                (truncated(&goal.first.goal, 160)) " "
                span.soft { (count(goal.checks, "check")) ", " (count(goal.drifts, "drift")) } " "
                @if goal.last.verdict.drifting { span.badge.nudge { (goal.last.verdict.reason) } }
                ul {
                    @for &child in goal.children.iter().take(SUBGOALS_SHOWN) { (branch(goals, child, depth + 1)) }
                    @if goal.children.len() > SUBGOALS_SHOWN { li.soft { "and " (goal.children.len() - SUBGOALS_SHOWN) " more" } }
                }
            }
        }
    }
}
