//! A supervisor: its runs, and their records.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use leeway::drift::Session;
use leeway::effects::EffectId;
use leeway::policy::{Reloaded, Trial};
use leeway::reviews::{ApprovalResponse, Question};
use leeway::store::Listing;
use leeway::{Decision, Json, Labels, ReviewId, RunId, Supervisor, audit, trace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Fault;
use crate::adapters::Adapters;
use crate::call::WireCall;
use crate::records::{AuditHead, Effect, Event, Review, RunInfo, all};
use crate::request::{Made, operations};
use crate::run::RunObject;
use crate::setup::Declaration;
use crate::values::Text;

pub(crate) struct SupervisorObject {
    pub(crate) supervisor: Supervisor,
    adapters: Arc<Adapters>,
}

/// An answer about an unknown outcome, or a diverged call.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Settlement {
    Happened,
    DidNotHappen,
    Same,
    New,
}

impl SupervisorObject {
    pub(crate) fn new(supervisor: Supervisor) -> Self {
        Self { adapters: Arc::new(Adapters::new(supervisor.clone())), supervisor }
    }

    fn only_candidate(&self, id: &ReviewId) -> Result<EffectId, Fault> {
        if let Question::Diverged { candidates, .. } = self.supervisor.review(id)?.question
            && let [only] = candidates.as_slice()
        {
            return Ok(only.effect);
        }
        Err(Fault::of_decision(format!("review {id} shows no single effect, so name the `effect`")))
    }
}

fn ruling(decision: Decision, by: &str, why: Option<&str>) -> leeway::reviews::Ruling {
    match why {
        Some(why) => decision.by(by).because(why),
        None => decision.by(by),
    }
}

operations! {
    impl SupervisorObject as Supervisor(self, request) {
        fn register(tools: BTreeMap<String, Declaration>) -> () {
            self.supervisor.register(tools.into_iter().map(|(name, it)| it.into_tool(name)))?
        }
        fn check_names() -> () { self.supervisor.check_names()? }
        fn reload() -> Reloaded { self.supervisor.reload()? }
        fn try_call(call: WireCall, labels: Option<Labels>) -> Trial {
            self.supervisor.try_call(&call.read()?, &labels.unwrap_or_default())?
        }
        fn adapters() -> Made<Adapters> { request.make(Arc::clone(&self.adapters)) }
        fn open(
            id: String,
            goal: Option<Text>,
            labels: Option<Labels>,
            checkpoint: Option<String>,
        ) -> Made<RunObject> {
            let mut options = self.supervisor.run(id).labels(labels.unwrap_or_default());
            if let Some(goal) = goal {
                options = options.goal(goal.0);
            }
            if let Some(text) = checkpoint.filter(|text| !text.is_empty()) {
                let invalid = |_| Fault::invalid("`checkpoint` is not one that `Run.checkpoint` gave");
                options = options.checkpoint(serde_json::from_str(&text).map_err(invalid)?);
            }
            request.make(RunObject::new(options.open()?))
        }
        fn session(id: String, nudge_after: u64) -> Made<Session> {
            request.make(self.supervisor.session(&id)?.nudge_after(nudge_after))
        }
        fn export(run: RunId, path: PathBuf, key_file: Option<PathBuf>) -> AuditHead {
            let key = audit::read_or_create_key(&key_file.map_or_else(audit::default_key_file, Ok)?)?;
            // An export that fails leaves the file as it was.
            let mut export = Vec::new();
            let head = audit::export(&self.supervisor, &run, &key, &mut export)?;
            std::fs::write(&path, export).map_err(Fault::file("write", &path))?;
            head.into()
        }
        fn runs(unsettled: bool, after: Option<RunId>, limit: u32) -> Vec<RunInfo> {
            let listing = Listing { unsettled, after, limit, ..Listing::default() };
            let runs = self.supervisor.runs(&listing)?.into_iter();
            runs.map(|run| RunInfo::new(&self.supervisor, run)).collect()
        }
        fn history(run: RunId) -> Vec<Event> { all(self.supervisor.history(&run)?) }
        fn effects(run: RunId) -> Vec<Effect> { all(self.supervisor.journal(&run)?.effects().to_vec()) }
        fn reviews(run: Option<RunId>) -> Vec<Review> {
            match run {
                Some(run) => all(self.supervisor.reviews_of(&run)?),
                None => all(self.supervisor.reviews()?),
            }
        }
        fn review(id: String) -> Review { self.supervisor.review(&id.parse()?)?.into() }
        fn review_span(id: String) -> trace::Record {
            trace::review_span(&self.supervisor.review(&id.parse()?)?)
        }
        fn decide(
            reviews: Vec<String>,
            response: ApprovalResponse,
            by: String,
            why: Option<String>,
        ) -> () {
            let ids = reviews.iter().map(|id| id.parse()).collect::<Result<Vec<ReviewId>, _>>()?;
            let rulings = response.decisions.into_iter().map(|it| ruling(it, &by, why.as_deref()));
            self.supervisor.decide_all(&ids, rulings.collect())?
        }
        fn resolve(
            review: String,
            resolution: Settlement,
            result: Json,
            effect: Option<EffectId>,
            by: String,
            why: Option<String>,
        ) -> () {
            let id = review.parse()?;
            let decision = match (resolution, effect) {
                (Settlement::Happened, _) => Decision::Happened { result },
                (Settlement::DidNotHappen, _) => Decision::DidNotHappen,
                (Settlement::Same, Some(effect)) => Decision::Same { effect },
                (Settlement::Same, None) => Decision::Same { effect: self.only_candidate(&id)? },
                (Settlement::New, _) => Decision::New,
            };
            self.supervisor.decide(&id, ruling(decision, &by, why.as_deref()))?
        }
    }
}
