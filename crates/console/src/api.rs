//! The JSON API, as `assets/openapi.json` describes it.
//!
//! Arguments and results never pass through a parsed value, which would round their numbers.

use std::collections::BTreeMap;

use hyper::{StatusCode, header};
use leeway::effects::{Effect, EffectId};
use leeway::ledger::Summary;
use leeway::reviews::Action;
use leeway::store::{Listing, RunInfo};
use leeway::{
    Arguments, Decision, Error, Json, Review, ReviewId, RunId, RunState, Supervisor, audit,
};
use serde::{Deserialize, Serialize};

use crate::ledgers::Opened;
use crate::reply::{self, Problem, Reply};

#[derive(Serialize)]
struct Run<'a> {
    id: &'a RunId,
    state: RunState,
    #[serde(flatten)]
    summary: &'a Summary,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    r#type: AnswerType,
    name: Option<String>,
    args: Option<Arguments>,
    message: Option<String>,
    result: Option<Json>,
    effect: Option<EffectId>,
    why: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum AnswerType {
    Approve,
    Edit,
    Reject,
    Respond,
    Happened,
    DidNotHappen,
    Same,
    New,
}

impl<'a> Run<'a> {
    fn of(supervisor: &Supervisor, run: &'a RunInfo) -> Self {
        Self { id: &run.id, state: supervisor.state_of(run), summary: &run.summary }
    }
}

pub(crate) fn runs(supervisor: &Supervisor, listing: &Listing) -> Result<Reply, Problem> {
    let (runs, next) = page_of_runs(supervisor, listing)?;
    let runs: Vec<_> = runs.iter().map(|run| Run::of(supervisor, run)).collect();
    Ok(reply::json(&serde_json::json!({"runs": runs, "next": next})))
}

/// A page, and the `after` of the next if there is one.
pub(crate) fn page_of_runs(
    supervisor: &Supervisor,
    listing: &Listing,
) -> Result<(Vec<RunInfo>, Option<RunId>), Error> {
    let mut runs = supervisor.runs(&Listing { limit: listing.limit + 1, ..listing.clone() })?;
    let has_more = runs.len() > listing.limit as usize;
    runs.truncate(listing.limit as usize);
    let next = runs.last().filter(|_| has_more).map(|run| run.id.clone());
    Ok((runs, next))
}

pub(crate) fn run(supervisor: &Supervisor, id: &RunId) -> Result<Reply, Problem> {
    #[derive(Serialize)]
    struct Detail<'a> {
        run: Run<'a>,
        effects: &'a [Effect],
        reviews: &'a [Review],
    }
    let (info, journal) = (supervisor.run_info(id)?, supervisor.journal(id)?);
    let (effects, reviews) = (journal.effects(), journal.reviews());
    Ok(reply::json(&Detail { run: Run::of(supervisor, &info), effects, reviews }))
}

pub(crate) fn events(opened: &Opened, id: &RunId, from: u64, limit: u32) -> Result<Reply, Problem> {
    #[derive(Serialize)]
    struct Page {
        events: Vec<Json>,
        next: Option<u64>,
    }
    let length = opened.supervisor.run_info(id)?.length;
    let records = opened.store.read(id, from, limit).map_err(Error::from)?;
    let events = records.iter().map(|record| Json::from_text(&record.body));
    let events = events.collect::<Result<Vec<_>, _>>().map_err(|error| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "store_corrupt", error.to_string())
    })?;
    let next = Some(from.saturating_add(events.len() as u64)).filter(|&next| next < length);
    Ok(reply::json(&Page { events, next }))
}

pub(crate) fn audit(supervisor: &Supervisor, id: &RunId) -> Result<Reply, Problem> {
    let file = std::env::var_os("LEEWAY_AUDIT_KEY_FILE").filter(|path| !path.is_empty());
    let key = match file {
        Some(path) => audit::read_key(path.as_ref())?,
        None => audit::read_or_create_key(&audit::default_key_file()?)?,
    };
    let mut export = Vec::new();
    audit::export(supervisor, id, &key, &mut export)?;
    let name = id.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let disposition = format!("attachment; filename=\"{name}.audit.jsonl\"");
    Ok(reply::with(
        reply::of("application/jsonl", export),
        header::CONTENT_DISPOSITION,
        &disposition,
    ))
}

pub(crate) fn reviews(reviews: &[Review]) -> Reply {
    reply::json(&BTreeMap::from([("reviews", reviews)]))
}

pub(crate) fn decide(
    supervisor: &Supervisor,
    id: &ReviewId,
    by: &str,
    body: &[u8],
) -> Result<Reply, Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut answer: Answer = serde_json::from_slice(body).map_err(Problem::invalid)?;
    let mut ruling = answer.take_decision(&supervisor.review(id)?)?.by(by);
    ruling.why = answer.why.filter(|why| !why.trim().is_empty());
    supervisor.decide(id, ruling)?;
    tracing::info!(review = %id, by, "a review was decided");
    Ok(reply::json(&supervisor.review(id)?))
}

impl Answer {
    fn take_decision(&mut self, review: &Review) -> Result<Decision, Problem> {
        let needs = |field: &str| Problem::invalid(format!("this decision needs `{field}`"));
        let decision = match self.r#type {
            AnswerType::Approve => Decision::Approve,
            AnswerType::Edit => {
                let name = self.name.take().unwrap_or_else(|| review.question.tool().into());
                let args = self.args.take().ok_or_else(|| needs("args"))?;
                Decision::Edit { action: Action { name, args } }
            }
            AnswerType::Reject => {
                Decision::Reject { message: self.message.take().filter(|it| !it.trim().is_empty()) }
            }
            AnswerType::Respond => {
                Decision::Respond { message: self.message.take().ok_or_else(|| needs("message"))? }
            }
            AnswerType::Happened => {
                let result = self.result.take().unwrap_or_else(|| serde_json::Value::Null.into());
                Decision::Happened { result }
            }
            AnswerType::DidNotHappen => Decision::DidNotHappen,
            AnswerType::Same => {
                Decision::Same { effect: self.effect.take().ok_or_else(|| needs("effect"))? }
            }
            AnswerType::New => Decision::New,
        };
        // To approve with `args` is to mean an edit, and must not run the call as it was.
        let left = [
            ("name", self.name.is_some()),
            ("args", self.args.is_some()),
            ("message", self.message.is_some()),
            ("result", self.result.is_some()),
            ("effect", self.effect.is_some()),
        ];
        match left.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(Problem::invalid(format!("this decision takes no `{field}`"))),
            None => Ok(decision),
        }
    }
}
