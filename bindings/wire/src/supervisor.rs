//! A supervisor: its runs, and their records.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use leeway::drift::Session;
use leeway::effects::EffectId;
use leeway::policy::{Reloaded, Trial};
use leeway::reviews::{ApprovalResponse, Channel, Question};
use leeway::store::Listing;
use leeway::{Decision, Json, Labels, ReviewId, RunId, Supervisor, audit, trace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Fault;
use crate::adapters::Adapters;
use crate::call::WireCall;
use crate::control::{Order, Runs, erase};
use crate::decisions::{Decisions, review_ids, ruling};
use crate::records::{AuditHead, Effect, Event, HeldKey, Review, RunInfo, all};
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
            channel: Option<Channel>,
        ) -> () {
            let ruling = |decision| ruling(decision, &by, why.as_deref(), channel);
            let rulings = response.decisions.into_iter().map(ruling).collect();
            self.supervisor.decide_all(&review_ids(&reviews)?, rulings)?
        }
        fn resolve(
            review: String,
            resolution: Settlement,
            result: Json,
            effect: Option<EffectId>,
            by: String,
            why: Option<String>,
            channel: Option<Channel>,
        ) -> () {
            let id = review.parse()?;
            let decision = match (resolution, effect) {
                (Settlement::Happened, _) => Decision::Happened { result },
                (Settlement::DidNotHappen, _) => Decision::DidNotHappen,
                (Settlement::Same, Some(effect)) => Decision::Same { effect },
                (Settlement::Same, None) => Decision::Same { effect: self.only_candidate(&id)? },
                (Settlement::New, _) => Decision::New,
            };
            self.supervisor.decide(&id, ruling(decision, &by, why.as_deref(), channel))?
        }
        /// The host does the sleeping, so that it can be interrupted and holds no thread.
        fn decisions(reviews: Option<Vec<String>>, run: Option<RunId>) -> Decisions {
            Decisions::look(&self.supervisor, reviews, run)?
        }
        fn unmade_calls() -> Vec<Review> { all(self.supervisor.unmade_calls()?) }
        fn dismiss(review: String, by: String, why: Option<String>) -> () {
            self.supervisor.dismiss(&review.parse()?, &by, why.as_deref())?
        }
        fn pause(runs: Runs, by: String, why: Option<String>) -> Order {
            self.supervisor.pause(runs.read()?, &by, why.as_deref())?.into()
        }
        fn stop(runs: Runs, by: String, why: Option<String>) -> Order {
            self.supervisor.stop(runs.read()?, &by, why.as_deref())?.into()
        }
        fn resume(runs: Runs, by: String, why: Option<String>) -> Vec<Order> {
            all(self.supervisor.resume(runs.read()?, &by, why.as_deref())?)
        }
        fn tell(runs: Runs, text: String, by: String, why: Option<String>) -> Order {
            self.supervisor.tell(runs.read()?, &text, &by, why.as_deref())?.into()
        }
        fn orders() -> Vec<Order> { all(self.supervisor.orders()?) }
        fn withdraw(order: NonZeroU64, by: String, why: Option<String>) -> () {
            self.supervisor.withdraw(order.get(), &by, why.as_deref())?;
        }
        fn erase(runs: Runs, by: String, why: Option<String>) -> Vec<RunId> {
            erase(&self.supervisor, runs.read()?, &by, why.as_deref())?
        }
        fn key_id(call: WireCall, labels: Option<Labels>) -> String {
            self.supervisor.key_id(&call.read()?, &labels.unwrap_or_default())?
        }
        fn keys_of(run: RunId) -> Vec<HeldKey> { all(self.supervisor.keys_of(&run)?) }
        fn release_key(key: String, by: String, why: Option<String>) -> () {
            self.supervisor.release_key(&key, &by, why.as_deref())?
        }
    }
}
