//! The server's tools, which the proxy asks for by itself: a client need not list before it calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use leeway::{Inference, Json, Tool};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::call::Request;
use crate::message::{LIST, Message, Object};
use crate::proxy::Session;
use crate::switchboard::Mail;

/// In the stateless era this may be the first request, to a server that is still starting.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;

#[derive(Default)]
pub(crate) struct Catalogue {
    /// Held while the server is asked, so that parallel calls ask once.
    listing: Mutex<()>,
    output_schemas: Mutex<HashMap<String, Arc<Value>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Listed>,
    next_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    input_schema: Option<Json>,
    output_schema: Option<Value>,
    annotations: Value,
}

impl Listed {
    fn tool(&self) -> Tool {
        let tool =
            Tool::new(&self.name).inferred(Inference::from_mcp_annotations(&self.annotations));
        let tool = self.description.iter().fold(tool, Tool::description);
        self.input_schema.iter().cloned().fold(tool, Tool::schema)
    }
}

impl Catalogue {
    /// Makes sure that the supervisor knows the tool that `request` calls. The error is for the model.
    pub fn prepare(&self, session: &Session, request: &Request) -> Result<(), String> {
        let (supervisor, _alone) = (&session.supervisor, self.listing.lock());
        let has_changed = &session.board.tools_may_have_changed;
        let is_unknown = || supervisor.tool(&request.call.tool).is_none();
        let mut unlisted = String::new();
        if has_changed.swap(false, Ordering::Relaxed) || is_unknown() {
            match list(session, request) {
                Ok(tools) => self.register(session, tools)?,
                Err(why) => {
                    has_changed.store(true, Ordering::Relaxed);
                    unlisted = format!(" (the server did not list its tools: {why})");
                    tracing::warn!("no annotations count for this call{unlisted}");
                }
            }
        }
        // A tool that is not listed may exist all the same, and the protocol's defaults hold for it.
        if is_unknown() {
            let tool = Listed { name: request.call.tool.clone(), ..Listed::default() }.tool();
            supervisor.register([tool]).map_err(|error| error.to_string())?;
        }
        match supervisor.check_names() {
            Err(error) if !session.options.allow_unknown_tools => Err(format!(
                "the settings do not fit this server: {error}{unlisted}. If they are also for other \
                 tools, start `leeway mcp` with --allow-unknown-tools"
            )),
            _ => Ok(()),
        }
    }

    pub fn output_schema(&self, tool: &str) -> Option<Arc<Value>> {
        self.output_schemas.lock().get(tool).cloned()
    }

    fn register(&self, session: &Session, tools: HashMap<String, Listed>) -> Result<(), String> {
        session.supervisor.register(tools.values().map(Listed::tool)).map_err(|error| {
            session.board.tools_may_have_changed.store(true, Ordering::Relaxed);
            error.to_string()
        })?;
        let schemas =
            tools.into_iter().filter_map(|(name, it)| Some((name, it.output_schema?.into())));
        *self.output_schemas.lock() = schemas.collect();
        Ok(())
    }
}

fn list(session: &Session, request: &Request) -> Result<HashMap<String, Listed>, String> {
    let deadline = Instant::now() + PATIENCE;
    let (mut tools, mut params) = (HashMap::new(), Object::default());
    if request.is_stateless() {
        let mut meta = request.meta.clone();
        meta.0.remove("progressToken");
        params.set("_meta", &meta);
    }
    for _ in 0..MAX_PAGES {
        let answer = ask(session, &params, deadline)?;
        let result =
            answer.result.ok_or_else(|| answer.error.iter().map(Json::text).collect::<String>())?;
        let page: Page = result.parse().map_err(|error| error.to_string())?;
        tools.extend(page.tools.into_iter().map(|tool| (tool.name.clone(), tool)));
        match page.next_cursor {
            Some(cursor) if !cursor.is_empty() => params.set("cursor", &cursor),
            _ => break,
        }
    }
    Ok(tools)
}

fn ask(session: &Session, params: &Object, deadline: Instant) -> Result<Message, String> {
    let (mailbox, mail) = channel();
    let claim = session.board.claim_new(&mailbox);
    session.tell_server(&Message::request(&claim.id, LIST, params));
    loop {
        match mail.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Mail::Answer(answer)) => return Ok(answer),
            Ok(Mail::Lost(outcome)) => return Err(outcome.error().unwrap_or_default().into()),
            Ok(_) => {}
            Err(_) => return Err(format!("it was silent for {PATIENCE:?}")),
        }
    }
}
