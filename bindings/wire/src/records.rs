//! The records that users read. The hosts' public types are generated from these, comments included.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use leeway::effects::{EffectId, EffectState};
use leeway::ledger::{Entry, Timestamp};
use leeway::reviews::{self, Question, ReviewStatus};
use leeway::{
    Arguments, Decision, Json, Labels, ReviewId, RunId, RunState, Supervisor, audit, store,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde::Serialize;

/// A journalled call.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Effect {
    id: EffectId,
    tool: String,
    arguments: Arguments,
    state: Variant<EffectState>,
    result: Option<Json>,
    idempotency_key: String,
    call_id: Option<String>,
}

/// A question for a person.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Review {
    id: String,
    run: RunId,
    kind: Variant<Question>,
    /// The question, in words.
    message: String,
    tool: Option<String>,
    arguments: Option<Arguments>,
    /// All that its kind records, under the names that the ledger uses: `allowed_decisions`, `candidates`…
    details: Details,
    status: Variant<ReviewStatus>,
    opened_at: Timestamp,
    decided_at: Option<Timestamp>,
    decided_by: Option<String>,
    decision: Option<Variant<Decision>>,
    /// Those who have said that the call may run. After an edit, that is its editor alone.
    approved_by: Vec<String>,
    /// What each rule or limit still lacks, before the call may run.
    still_needed: Vec<Requirement>,
    /// The review that has taken its place, since its edit or approval was not enough.
    follow_up: Option<String>,
}

/// The approvals that one rule or limit still lacks.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Requirement {
    /// The name of the rule or the limit.
    rule: Option<String>,
    /// How many more people must approve.
    people: u32,
    /// Whose word counts. With none, anybody's does.
    role: Option<String>,
    /// The people of the role who have yet to approve.
    members: Vec<String>,
    /// The role whose word counts as well, once the request has waited too long.
    escalate_to: Option<String>,
}

/// An effect that holds a key across runs.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HeldKey {
    key: String,
    effect: Effect,
}

/// One entry of a run's ledger.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Event {
    at: Timestamp,
    /// Such as `effect_started` or `review_decided`.
    kind: String,
    details: Details,
}

/// A run at a glance.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RunInfo {
    id: RunId,
    state: RunState,
    goal: Option<String>,
    labels: Labels,
    /// Whether its content was erased.
    erased: bool,
    started_at: Timestamp,
    updated_at: Timestamp,
    attempts: u64,
    calls: u64,
    effects: u64,
    alarms: u64,
    open_reviews: u64,
}

/// What an export's signature vouches for.
#[derive(Serialize, JsonSchema)]
pub(crate) struct AuditHead {
    run: RunId,
    /// How many events the chain has.
    length: u64,
    hash: String,
    public_key: String,
}

/// The name of one of the variants of `T`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent, bound = "")]
#[schemars(inline, bound = "T: JsonSchema", description = "")]
pub(crate) struct Variant<T> {
    #[schemars(schema_with = "variant_names::<T>")]
    name: String,
    #[serde(skip)]
    of: PhantomData<T>,
}

/// The content of a variant.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub(crate) struct Details(#[schemars(with = "Arguments")] Json);

pub(crate) fn split<T: Serialize>(value: &T) -> (Variant<T>, Details) {
    let json = Json::of(value).expect("the ledger has written it before");
    let content = json.parse::<BTreeMap<String, Json>>().ok().and_then(|mut it| it.pop_first());
    let (name, content) =
        content.unwrap_or_else(|| (json.as_prose().into(), serde_json::json!({}).into()));
    (Variant { name, of: PhantomData }, Details(content))
}

fn variant_names<T: JsonSchema>(_: &mut SchemaGenerator) -> Schema {
    let schema = schema_for!(T).to_value();
    let variants = schema["oneOf"].as_array().into_iter().flatten();
    let names: Vec<_> = variants.map(|it| it.get("const").unwrap_or(&it["required"][0])).collect();
    json_schema!({"type": "string", "enum": names})
}

pub(crate) fn all<Record: From<T>, T>(values: impl IntoIterator<Item = T>) -> Vec<Record> {
    values.into_iter().map(Record::from).collect()
}

impl From<leeway::effects::Effect> for Effect {
    fn from(effect: leeway::effects::Effect) -> Self {
        Self {
            id: effect.intent.effect,
            tool: effect.intent.tool,
            arguments: effect.intent.arguments,
            state: split(&effect.state).0,
            result: effect.result,
            idempotency_key: effect.intent.idempotency_key,
            call_id: effect.intent.call_id,
        }
    }
}

impl From<leeway::Review> for Review {
    fn from(review: leeway::Review) -> Self {
        let review = review.as_of(leeway::now());
        let id_of = |number| ReviewId { run: review.id.run.clone(), number }.to_string();
        let question = &review.question;
        let has_call = !matches!(question, Question::Drift(_));
        let (kind, details) = split(question);
        let (decided_at, decided_by) = match &review.status {
            ReviewStatus::Decided { at, ruling } => (Some(*at), Some(ruling.by.clone())),
            _ => (None, None),
        };
        Self {
            id: review.id.to_string(),
            run: review.id.run.clone(),
            kind,
            message: question.to_string(),
            tool: has_call.then(|| question.tool().into()),
            arguments: has_call.then(|| question.arguments().clone()),
            details,
            status: split(&review.status).0,
            opened_at: review.opened_at,
            decided_at,
            decided_by,
            decision: review.ruling().map(|ruling| split(&ruling.decision).0),
            approved_by: review.approved_by.iter().map(|it| it.by.clone()).collect(),
            still_needed: all(review.still_needed.iter().cloned()),
            follow_up: review.follow_up.map(id_of),
        }
    }
}

impl From<reviews::Requirement> for Requirement {
    fn from(requirement: reviews::Requirement) -> Self {
        let (role, members) = requirement.role.map(|role| (role.name, role.members)).unzip();
        Self {
            rule: requirement.rule,
            people: requirement.people,
            role,
            members: members.unwrap_or_default(),
            escalate_to: requirement.escalation.map(|escalation| escalation.to.name),
        }
    }
}

impl From<(String, leeway::effects::Effect)> for HeldKey {
    fn from((key, effect): (String, leeway::effects::Effect)) -> Self {
        Self { key, effect: effect.into() }
    }
}

impl From<Entry> for Event {
    fn from(entry: Entry) -> Self {
        let (kind, details) = split(&entry.event);
        Self { at: entry.at, kind: kind.name, details }
    }
}

impl RunInfo {
    pub(crate) fn new(supervisor: &Supervisor, run: store::RunInfo) -> Self {
        Self {
            state: supervisor.state_of(&run),
            id: run.id,
            goal: run.summary.goal,
            labels: run.summary.labels,
            erased: run.summary.erased,
            started_at: run.summary.started_at,
            updated_at: run.summary.updated_at,
            attempts: run.summary.attempts,
            calls: run.summary.calls,
            effects: run.summary.effects,
            alarms: run.summary.alarms,
            open_reviews: run.summary.open_reviews,
        }
    }
}

impl From<audit::Head> for AuditHead {
    fn from(head: audit::Head) -> Self {
        Self {
            length: head.length,
            hash: head.hash.to_string(),
            public_key: head.public_key.to_string(),
            run: head.run,
        }
    }
}
