//! A supervisor: its runs, and their records.

use std::path::PathBuf;
use std::sync::Arc;

use leeway::effects::Checkpoint;
use leeway::reviews::ApprovalResponse;
use leeway::store::{Listing, RunInfo};
use leeway::{Decision, ReviewId, RunId, Supervisor, audit};
use serde::Deserialize;
use serde_json::json;

use crate::adapters::Adapters;
use crate::run::RunObject;
use crate::setup::WireTool;
use crate::values::{ReviewView, Text, views};
use crate::{Answer, Fault, Object, Request, answer, answer_with};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Register { tools: Vec<WireTool> },
    CheckNames {},
    Adapters {},
    Open { id: String, goal: Option<Text>, checkpoint: Option<Checkpoint> },
    Session { id: String, nudge_after: u64 },
    Export { run: RunId, path: PathBuf, key_file: Option<PathBuf> },
    Runs { unsettled: bool, after: Option<RunId>, limit: u32 },
    History { run: RunId },
    Effects { run: RunId },
    Reviews { run: Option<RunId> },
    Review { id: String },
    Decide { ids: Vec<String>, decisions: Decisions, by: String, why: Option<String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decisions {
    Approvals(ApprovalResponse),
    Resolution(Decision),
}

pub(crate) struct SupervisorObject {
    pub(crate) supervisor: Supervisor,
    adapters: Arc<Adapters>,
}

impl SupervisorObject {
    pub(crate) fn new(supervisor: Supervisor) -> Self {
        Self { adapters: Arc::new(Adapters::new(supervisor.clone())), supervisor }
    }
}

impl Object for SupervisorObject {
    fn ask(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let supervisor = &self.supervisor;
        match request.operation()? {
            Operation::Register { tools } => {
                answer(supervisor.register(tools.into_iter().map(Into::into))?)
            }
            Operation::CheckNames {} => answer(supervisor.check_names()?),
            Operation::Adapters {} => {
                Ok(Answer { object: Some(self.adapters.clone()), ..answer(())? })
            }
            Operation::Open { id, goal, checkpoint } => {
                let options = goal.into_iter().fold(supervisor.run(id), |it, goal| it.goal(goal.0));
                let options = checkpoint.into_iter().fold(options, |it, at| it.checkpoint(at));
                answer_with((), RunObject::new(options.open()?))
            }
            Operation::Session { id, nudge_after } => {
                answer_with((), supervisor.session(&id)?.nudge_after(nudge_after))
            }
            Operation::Export { run, path, key_file } => {
                let key_file = key_file.map_or_else(audit::default_key_file, Ok)?;
                let (key, mut export) = (audit::read_or_create_key(&key_file)?, Vec::new());
                // An export that fails leaves the file as it was.
                let head = audit::export(supervisor, &run, &key, &mut export)?;
                std::fs::write(&path, export).map_err(Fault::file("write", &path))?;
                answer(head)
            }
            Operation::Runs { unsettled, after, limit } => {
                let mut listing = Listing::default();
                (listing.unsettled, listing.after, listing.limit) = (unsettled, after, limit);
                let view = |run: &RunInfo| json!([run.id, supervisor.state_of(run), run.summary]);
                answer(supervisor.runs(&listing)?.iter().map(view).collect::<Vec<_>>())
            }
            Operation::History { run } => answer(supervisor.history(&run)?),
            Operation::Effects { run } => answer(supervisor.journal(&run)?.effects()),
            Operation::Reviews { run: Some(run) } => answer(views(supervisor.reviews_of(&run)?)),
            Operation::Reviews { run: None } => answer(views(supervisor.reviews()?)),
            Operation::Review { id } => answer(ReviewView::from(supervisor.review(&id.parse()?)?)),
            Operation::Decide { ids, decisions, by, why } => {
                let ids = ids.iter().map(|id| id.parse()).collect::<Result<Vec<ReviewId>, _>>()?;
                let decisions = match decisions {
                    Decisions::Approvals(response) => response.decisions,
                    Decisions::Resolution(decision) => vec![decision],
                };
                let ruling = |it: Decision| why.iter().fold(it.by(&by), |it, why| it.because(why));
                answer(supervisor.decide_all(&ids, decisions.into_iter().map(ruling).collect())?)
            }
        }
    }
}
