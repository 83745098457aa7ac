//! The JSON API. The doc comments of its types go into its OpenAPI description.
//!
//! Arguments and results never pass through a parsed value, which would round their numbers.

mod agents;
mod decision;
mod openapi;
mod orders;
mod reviews;

use axum::Json;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use leeway::control::Order;
use leeway::effects::Effect;
use leeway::ledger::{Entry, Summary};
use leeway::store::{Listing, RunInfo};
use leeway::{Error, Labels, Review, RunId, RunState, Supervisor, audit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::agents::{AgentListing, AgentsQuery};
use self::decision::decide;
use self::openapi::Api;
pub(crate) use self::reviews::ReviewsQuery;
use crate::access::{Bearer, Holder};
use crate::extract::{self, Id, Params, in_range};
use crate::mirror::{MAX_DAYS, Overview};
use crate::problem::Problem;
use crate::routes::Site;

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 1_000;
const DEFAULT_DAYS: u32 = 7;

type Answer<T> = Result<Json<T>, Problem>;
type SetCookie = [(HeaderName, String); 1];

pub(crate) fn routes() -> Api {
    Api::new()
        .route(Method::GET, "/runs", "listRuns", list_runs)
        .route(Method::GET, "/runs/{run}", "getRun", get_run)
        .route(Method::GET, "/runs/{run}/events", "listEvents", list_events)
        .route(Method::GET, "/runs/{run}/audit", "exportAudit", export_audit)
        .route(Method::GET, "/audit-key", "getAuditKey", get_audit_key)
        .route(Method::GET, "/agents", "listAgents", agents::list)
        .route(Method::GET, "/reviews", "listReviews", reviews::list)
        .route(Method::GET, "/reviews/{review}", "getReview", reviews::get)
        .route(Method::POST, "/reviews/{review}/decision", "decide", decide)
        .route(Method::GET, "/unmade-calls", "listUnmadeCalls", reviews::list_unmade_calls)
        .route(Method::GET, "/orders", "listOrders", orders::list)
        .route(Method::POST, "/orders/pause", "pause", orders::pause)
        .route(Method::POST, "/orders/stop", "stop", orders::stop)
        .route(Method::POST, "/orders/tell", "tell", orders::tell)
        .route(Method::POST, "/orders/resume", "resume", orders::resume)
        .route(Method::POST, "/orders/{order}/withdrawal", "withdraw", orders::withdraw)
        .route(Method::GET, "/overview", "getOverview", get_overview)
        .route(Method::POST, "/session", "signIn", sign_in)
        .route(Method::DELETE, "/session", "signOut", sign_out)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RunsQuery {
    /// Words that are each in the id or the goal, in any letter case.
    search: String,
    /// Only runs with an open review, or an effect whose outcome is not known.
    unsettled: bool,
    /// Only runs with an alarm.
    alarmed: bool,
    /// Only runs with this label, as `NAME=VALUE`.
    label: Option<String>,
    /// The last run of the page before.
    after: Option<RunId>,
    #[schemars(range(min = 1, max = MAX_LIMIT), extend("default" = DEFAULT_LIMIT))]
    limit: Option<u32>,
}

/// A page of runs, the most recently created first.
#[derive(Serialize, JsonSchema)]
struct RunPage {
    runs: Vec<RunListing>,
    /// The `after` of the next page.
    next: Option<RunId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
struct RunListing {
    id: RunId,
    state: RunState,
    /// The pause or the stop that holds it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    halted_by: Option<Order>,
    #[serde(flatten)]
    summary: Summary,
}

impl RunListing {
    fn of(supervisor: &Supervisor, run: RunInfo) -> Self {
        let halt = supervisor.last_known_orders().halt(&run.id, &run.summary.labels);
        let halted_by = halt.map(|halt| halt.order);
        Self { state: supervisor.state_of(&run), halted_by, id: run.id, summary: run.summary }
    }
}

/// How many runs, agents or events a page has.
pub(crate) fn page_size(limit: Option<u32>) -> Result<u32, Problem> {
    in_range("limit", limit.unwrap_or(DEFAULT_LIMIT), MAX_LIMIT)
}

fn list_runs(site: &Site, Params(query): Params<RunsQuery>) -> Answer<RunPage> {
    let RunsQuery { search, unsettled, alarmed, label, after, limit } = query;
    let limit = page_size(limit)?;
    let search = search.trim().into();
    let supervisor = &site.supervisor;
    let mut labels = Labels::new();
    if let Some(label) = label {
        let (name, value) = extract::label(&label)?;
        labels.insert(name.into(), value.into());
    }
    let listing = Listing { search, unsettled, alarmed, after, limit: limit + 1 };
    let found = supervisor.runs_with_labels(&listing, &labels)?;
    let next = (found.len() > limit as usize).then(|| found[limit as usize - 1].id.clone());
    let runs = found.into_iter().take(limit as usize).map(|run| RunListing::of(supervisor, run));
    Ok(Json(RunPage { runs: runs.collect(), next }))
}

/// A run, with its effects and reviews.
#[derive(Serialize, JsonSchema)]
struct RunDetail {
    run: RunListing,
    effects: Vec<Effect>,
    reviews: Vec<Review>,
}

fn get_run(site: &Site, Id(id): Id<RunId>) -> Answer<RunDetail> {
    let supervisor = &site.supervisor;
    let run = RunListing::of(supervisor, supervisor.run_info(&id)?);
    let journal = supervisor.journal(&id)?;
    Ok(Json(RunDetail {
        run,
        effects: journal.effects().into(),
        reviews: journal.reviews().into(),
    }))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct EventsQuery {
    /// The position to start at.
    from: u64,
    #[schemars(range(min = 1, max = MAX_LIMIT), extend("default" = DEFAULT_LIMIT))]
    limit: Option<u32>,
}

/// A page of a run's events, oldest first.
#[derive(Serialize, JsonSchema)]
struct EventPage {
    /// As they are stored, so each also has its format's version `v` and its position `seq`.
    #[schemars(with = "Vec<Entry>")]
    events: Vec<leeway::Json>,
    /// The `from` of the next page.
    next: Option<u64>,
}

fn list_events(site: &Site, input: (Id<RunId>, Params<EventsQuery>)) -> Answer<EventPage> {
    let (Id(id), Params(EventsQuery { from, limit })) = input;
    let limit = page_size(limit)?;
    let length = site.supervisor.run_info(&id)?.length;
    let records = site.supervisor.store()?.read(&id, from, limit).map_err(Error::from)?;
    let corrupt = |error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "store_corrupt", error);
    let events = records.iter().map(|record| leeway::Json::from_text(&record.body));
    let events = events.collect::<Result<Vec<_>, _>>().map_err(corrupt)?;
    let next = Some(from.saturating_add(events.len() as u64)).filter(|&next| next < length);
    Ok(Json(EventPage { events, next }))
}

/// A run's signed ledger, for `leeway audit verify`.
#[derive(JsonSchema)]
#[schemars(with = "String")]
pub(crate) struct AuditFile(RunId, Vec<u8>);

impl AuditFile {
    const MEDIA_TYPE: &str = "application/jsonl";
}

impl IntoResponse for AuditFile {
    fn into_response(self) -> Response {
        let Self(run, export) = self;
        let name = run.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("attachment; filename=\"{name}.audit.jsonl\"");
        let headers =
            [(header::CONTENT_TYPE, Self::MEDIA_TYPE), (header::CONTENT_DISPOSITION, &name)];
        (headers, export).into_response()
    }
}

pub(crate) fn export_audit(site: &Site, Id(id): Id<RunId>) -> Result<AuditFile, Problem> {
    let mut export = Vec::new();
    audit::export(&site.supervisor, &id, &signing_key()?, &mut export)?;
    Ok(AuditFile(id, export))
}

/// The key that verifies this console's exports.
#[derive(Serialize, JsonSchema)]
struct AuditKey {
    public_key: String,
}

fn get_audit_key(_: &Site, (): ()) -> Answer<AuditKey> {
    Ok(Json(AuditKey { public_key: signing_key()?.public_key().to_string() }))
}

pub(crate) fn signing_key() -> Result<audit::SigningKey, Error> {
    match std::env::var_os("LEEWAY_AUDIT_KEY_FILE").filter(|path| !path.is_empty()) {
        Some(path) => audit::read_key(path.as_ref()),
        None => audit::read_or_create_key(&audit::default_key_file()?),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PeriodQuery {
    /// How far back.
    #[schemars(range(min = 1, max = MAX_DAYS), extend("default" = DEFAULT_DAYS))]
    days: Option<u32>,
}

impl PeriodQuery {
    pub fn days(&self) -> Result<u32, Problem> {
        in_range("days", self.days.unwrap_or(DEFAULT_DAYS), MAX_DAYS)
    }
}

fn get_overview(site: &Site, Params(query): Params<PeriodQuery>) -> Answer<Overview> {
    let days = query.days()?;
    Ok(Json(site.views.history.read()?.overview(days)))
}

fn sign_in(
    site: &Site,
    (headers, bearer): (HeaderMap, Bearer),
) -> Result<(SetCookie, Json<Holder>), Problem> {
    Ok(([(header::SET_COOKIE, site.access.cookie(&headers, Some(&bearer)))], Json(bearer.holder)))
}

/// The cookie is cleared.
#[derive(Serialize, JsonSchema)]
struct SignedOut {}

fn sign_out(site: &Site, headers: HeaderMap) -> Result<(SetCookie, Json<SignedOut>), Problem> {
    Ok(([(header::SET_COOKIE, site.access.cookie(&headers, None))], Json(SignedOut {})))
}
