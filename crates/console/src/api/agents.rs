//! What each agent is at.

use axum::Json;
use leeway::control::Order;
use leeway::ledger::Timestamp;
use leeway::oversight::{Situation, Status};
use leeway::{Labels, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, DEFAULT_LIMIT, MAX_LIMIT, page_size};
use crate::extract::Params;
use crate::mirror::{Agent, Agents, Filter, Found, Tag};
use crate::problem::Problem;
use crate::routes::Site;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AgentsQuery {
    /// Words that are each in the run's id, goal or labels, in any letter case.
    pub search: String,
    /// Only agents with this status.
    pub status: Option<Status>,
    /// Only those whose runs have this label, as `NAME=VALUE`.
    pub label: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    #[schemars(range(min = 1, max = MAX_LIMIT), extend("default" = DEFAULT_LIMIT))]
    limit: Option<u32>,
}

/// A page of the agents that wait for a person, hold their runs or were heard from in the last day,
/// the most recently started first.
#[derive(Serialize, JsonSchema)]
pub(crate) struct AgentPage {
    pub agents: Vec<AgentListing>,
    /// The `after` of the next page.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Agent")]
pub(crate) struct AgentListing {
    pub run: RunId,
    pub goal: Option<String>,
    pub labels: Labels,
    #[serde(flatten)]
    pub situation: Situation,
    /// The pause or the stop that holds it back.
    pub halted_by: Option<Order>,
    pub updated_at: Timestamp,
    /// The tool of its latest call.
    pub last_tool: Option<String>,
    #[serde(skip)]
    pub last_arguments: String,
    /// What its model has cost in US dollars, by list prices, if its way in can tell.
    pub cost_usd: Option<f64>,
    /// Whether that leaves out a model which has no price.
    pub unpriced: bool,
}

impl AgentsQuery {
    pub fn page(&self, site: &Site, agents: &Agents) -> Result<AgentPage, Problem> {
        let limit = page_size(self.limit)?;
        let tags = [self.status.map(Tag::Status)];
        let filter = Filter::new(&self.search, tags, self.label.as_deref(), self.after.as_deref())?;
        let Found { items, next } = agents.0.find(&filter, limit as usize)?;
        let orders = site.supervisor.last_known_orders();
        let listing = |agent: &Agent| {
            let Agent { run, glance, situation } = agent;
            let (last_tool, last_arguments) = glance.last_call.clone().unzip();
            AgentListing {
                run: run.id.clone(),
                goal: run.summary.goal.clone(),
                labels: run.summary.labels.clone(),
                situation: situation.clone(),
                halted_by: orders.halt(&run.id, &run.summary.labels).map(|halt| halt.order),
                updated_at: run.summary.updated_at,
                last_tool,
                last_arguments: last_arguments.unwrap_or_default(),
                cost_usd: glance.spent.map(|it| it.cost.as_f64()),
                unpriced: glance.spent.is_some_and(|it| it.unpriced),
            }
        };
        Ok(AgentPage { agents: items.iter().map(|it| listing(it)).collect(), next })
    }
}

pub(super) fn list(site: &Site, Params(query): Params<AgentsQuery>) -> Answer<AgentPage> {
    query.page(site, &*site.views.agents.read()?).map(Json)
}
