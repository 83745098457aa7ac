//! What needs no other object to be asked of.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use leeway::config::Seconds;
use leeway::drift::{self, Calibration, Observer, PRESETS, Role, Team};
use leeway::embeddings::{self, Embeddings};
use leeway::loops::{self, Detector};
use leeway::middleware::{CallLimit, Retry};
use leeway::trace::{CallSpan, Record};
use leeway::{Error, Inference, Json, audit};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::detector::DetectorObject;
use crate::host::Callable;
use crate::records::AuditHead;
use crate::request::{Made, operations};
use crate::setup::{Evidence, SupervisorSettings};
use crate::span::{HookEvent, SpanObject};
use crate::supervisor::SupervisorObject;
use crate::values::{State, Text};
use crate::{Fault, schema};

pub(crate) struct Root;

#[derive(Serialize, JsonSchema)]
struct Calibrated {
    calibration: Calibration,
    is_published: bool,
}

#[derive(Serialize, JsonSchema)]
struct Preset {
    name: &'static str,
    roles: Vec<Role>,
}

#[derive(Serialize, JsonSchema)]
struct Speaker {
    role: Role,
    note: Option<String>,
}

operations! {
    impl Root as Root(self, request) {
        fn schema() -> Value { schema::of_everything() }
        fn supervisor(settings: Box<SupervisorSettings>) -> Made<SupervisorObject> {
            request.make(SupervisorObject::new(settings.build(&request)?))
        }
        fn detector(
            settings: loops::Settings,
            embeddings: Option<embeddings::Settings>,
            embedder: Option<Callable<String>>,
        ) -> Made<DetectorObject> {
            settings.validate().map_err(Fault::invalid)?;
            let mut detector = Detector::new(settings);
            if let Some(embedder) = embedder {
                detector = detector.with_embedder(Arc::new(embedder.bind(&request)));
            } else if let Some(settings) = embeddings {
                let embeddings = Embeddings::open(&settings).map_err(Error::from)?;
                detector = detector.with_embedder(Arc::new(embeddings));
            }
            request.make(DetectorObject::new(detector))
        }
        fn span(run: Text, tool: Text, call_id: Option<Text>) -> Made<SpanObject> {
            let call_id = call_id.map(|id| id.0);
            request.make(SpanObject::new(CallSpan::new(&run.0, &tool.0, call_id.as_deref())))
        }
        fn hook_span(event: HookEvent, decision: Option<String>) -> Option<Record> {
            event.span(decision.as_deref())
        }
        fn call_limit(limit: u64, tool: Option<String>, model: bool) -> Made<CallLimit> {
            request.make(match (tool, model) {
                (None, false) => CallLimit::tools(limit),
                (None, true) => CallLimit::model(limit),
                (Some(tool), false) => CallLimit::tool(tool, limit),
                (Some(_), true) => {
                    let why = "a call limit is for a `tool` or for the `model`, and not for both";
                    return Err(Fault::invalid(why));
                }
            })
        }
        fn retry(
            retries: Option<u32>,
            first_delay: Option<Seconds>,
            longest_delay: Option<Seconds>,
        ) -> Made<Retry> {
            let first_delay = first_delay.map_or(Retry::FIRST_DELAY, |it| it.0);
            let longest_delay = longest_delay.map_or(Retry::LONGEST_DELAY, |it| it.0);
            let retry = Retry::new(retries.unwrap_or(Retry::RETRIES));
            request.make(retry.backoff(first_delay, longest_delay))
        }
        fn prune(transcript: Json, max_tokens: u64) -> Json {
            let pruned = leeway::prune_context(transcript.text(), max_tokens)?;
            Json::from_text(&pruned).map_err(Fault::invalid)?
        }
        fn mustache_schema(template: String) -> Value { leeway::mustache_schema(&template)? }
        fn infer(evidence: Evidence) -> Inference { evidence.into() }
        fn verify(path: PathBuf, public_key: Option<String>) -> AuditHead {
            let invalid = |error| Fault::invalid(format!("`public_key` is not valid: {error}"));
            let public_key = public_key.map(|it| it.parse()).transpose().map_err(invalid)?;
            let file = File::open(&path).map_err(Fault::file("read", &path))?;
            audit::verify(file, public_key)?.into()
        }
        fn calibration(settings: Calibration) -> Calibrated {
            settings.validate().map_err(Error::from)?;
            Calibrated { calibration: settings, is_published: settings.is_published() }
        }
        fn ground_score(phi: f64) -> f64 { drift::ground_score(phi) }
        fn presets() -> Vec<Preset> {
            PRESETS.map(|name| Preset { name, roles: Role::preset(name).unwrap_or_default() }).into()
        }
        fn team(
            preset: Option<String>,
            roles: Vec<Role>,
            goal: Text,
            calibration: Calibration,
        ) -> State<Team> {
            let team = match preset {
                Some(name) => Team::preset(&name, &goal.0, calibration),
                None => Team::new(roles, &goal.0, calibration),
            };
            State(team.map_err(Error::from)?)
        }
        fn speaker(snapshot: State<Box<Team>>) -> Speaker {
            let (role, note) = snapshot.0.speaker();
            Speaker { role: role.clone(), note: note.map(Into::into) }
        }
        fn observer(goal: Text) -> Made<Mutex<Observer>> {
            let blank = || Fault::invalid("an observer's `goal` must be the task, as it was first stated");
            request.make(Mutex::new(Observer::new(&goal.0).ok_or_else(blank)?))
        }
    }
}
