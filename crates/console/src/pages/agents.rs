//! What every agent is at.

use leeway::control::{OrderKind, Target};
use leeway::oversight::Status;
use maud::{Markup, html};

use super::charts::tool_name;
use super::lists::{self, Address};
use super::text::{capitalized, in_words, money, name_of, time, truncated, with_names};
use super::{Page, empty, orders, review_link, runs};
use crate::api::{AgentListing, AgentsQuery};
use crate::extract::{self, Params};
use crate::mirror::Tag;
use crate::problem::Problem;
use crate::routes::Site;

const TABS: [(&str, Status); 5] = [
    ("Working", Status::Working),
    ("Waiting", Status::Waiting),
    ("Stuck", Status::Stuck),
    ("Dead", Status::Dead),
    ("Idle", Status::Idle),
];

pub(crate) fn agents(site: &Site, Params(query): Params<AgentsQuery>) -> Result<Page, Problem> {
    let address = Address::new(
        "/agents",
        [
            ("search", query.search.clone()),
            ("status", query.status.as_ref().map(name_of).unwrap_or_default()),
            ("label", query.label.clone().unwrap_or_default()),
        ],
    );
    let in_force = site.supervisor.orders()?;
    let view = site.views.agents.read()?;
    let found = query.page(site, &view)?;
    let tabs = TABS.map(|(label, it)| {
        (label, Some(view.0.count(&Tag::Status(it))), vec![("status", name_of(&it))])
    });
    let all = ("All", Some(tabs.iter().flat_map(|it| it.1).sum()), vec![("status", String::new())]);
    let faults = lists::faults(&view);
    drop(view);

    let label = query.label.as_deref().map(extract::label).transpose()?;
    let target = label.map_or(Target::All, |(name, value)| Target::Label {
        name: name.into(),
        value: value.into(),
    });
    let halts = in_force.iter().filter(|it| it.target == target && it.kind != OrderKind::Tell);
    let halt = halts.max_by_key(|it| it.kind == OrderKind::Stop);
    let nothing = match found.agents.is_empty() {
        false => html! {},
        true if address.is_filtered() => {
            empty("No agent matches", html! { a href="/agents" { "Show all agents" } })
        }
        true => empty(
            "No agent is active",
            html! {
                "An agent is listed while it works or waits for a person, and for a day after it has fallen quiet."
            },
        ),
    };
    Ok(Page::live("Agents", "/agents")
        .part("heading", html! { div.heading { h1 { "Agents" } (orders::buttons(&target, halt)) } })
        .part("orders", orders::in_force(&in_force))
        .part("search", address.search("Search ids, goals and labels"))
        .part(
            "filters",
            html! { div.filters { (address.tabs("Status", [all].into_iter().chain(tabs))) } },
        )
        .part("faults", faults)
        .parts(found.agents.iter().map(|it| (format!("agent {}", it.run), row(it))))
        .part("nothing", nothing)
        .part("pager", address.pager(query.after.is_some(), found.next, ["Newest", "Older"]))
        .part("dialog", orders::dialog()))
}

pub fn badge(status: Status) -> Markup {
    let tone = match status {
        Status::Working => "good",
        Status::Waiting => "accent",
        Status::Stuck => "block",
        Status::Dead => "stop",
        Status::Idle | Status::Finished => "",
    };
    html! { span class={ "badge status " (tone) } { (in_words(&name_of(&status))) } }
}

fn row(agent: &AgentListing) -> Markup {
    let situation = &agent.situation;
    html! {
        article.card.agent data-run=(agent.run) {
            div.about {
                div.title { (badge(situation.status)) (orders::badge(agent.halted_by.as_ref())) (runs::title(&agent.run, agent.goal.as_deref())) }
                @if !situation.detail.is_empty() || situation.review.is_some() {
                    p.detail {
                        (with_names(&capitalized(&situation.detail), 240))
                        @if let Some(review) = &situation.review { " · " a href=(review_link(review)) { "Open the review" } }
                    }
                }
                p.latest.soft {
                    @if let Some(tool) = &agent.last_tool {
                        span.clipped { code.tool { (tool_name(tool, 60)) } " " code { (truncated(&agent.last_arguments, 120)) } }
                    } @else { span { "No call yet" } }
                    (time(agent.updated_at, "ago"))
                }
                (lists::labels("/agents", &agent.labels))
            }
            p.cost.number { @if let Some(cost) = agent.cost_usd { (money(cost, agent.unpriced)) } }
            (orders::buttons(&Target::Run(agent.run.clone()), agent.halted_by.as_ref()))
        }
    }
}
