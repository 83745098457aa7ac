//! Asking the server for its tools.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use leeway::{Inference, Json, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::CatalogueError;
use crate::call::CallRequest;
use crate::message::{LIST, RawMap, RpcMessage, UNSUPPORTED_VERSION};
use crate::proxy::ProxyState;
use crate::router::Mail;

const MAX_PAGES: usize = 100;

#[derive(Default)]
pub(super) struct ToolList {
    pub tools: HashMap<String, ListedTool>,
    /// Until when the server vouches for it. With none, it holds until a change is announced.
    pub expiry: Option<Instant>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage {
    tools: Vec<ListedTool>,
    next_cursor: Option<String>,
    #[serde(default)]
    ttl_ms: Value,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ListedTool {
    pub name: String,
    description: Option<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Arc<Value>>,
    annotations: Value,
    /// Whether another tool has its name, with other arguments or hints.
    #[serde(skip)]
    pub is_ambiguous: bool,
}

impl ListedTool {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn tool(&self) -> Tool {
        let mut tool = Tool::new(&self.name);
        if let Some(description) = &self.description {
            tool = tool.description(description);
        }
        if let Some(schema) = &self.input_schema {
            tool = tool.schema(schema.clone());
        }
        tool.inferred(Inference::from_mcp_annotations(&self.annotations))
    }
}

impl ToolList {
    /// Asks in the era, and with the capabilities, of `request`.
    pub fn fetch(
        proxy: &ProxyState,
        request: &CallRequest,
        timeout: Duration,
    ) -> Result<Self, CatalogueError> {
        let started = Instant::now();
        let mut listing = Self::default();
        let mut params = RawMap::default();
        if request.is_stateless() {
            let mut meta = request.meta.clone();
            meta.0.remove("progressToken");
            params.set("_meta", &meta);
        }
        for _ in 0..MAX_PAGES {
            let page = ask(proxy, &params, started + timeout)?;
            let expiry =
                page.ttl_ms.as_u64().and_then(|it| started.checked_add(Duration::from_millis(it)));
            listing.expiry = listing.expiry.into_iter().chain(expiry).min();
            page.tools.into_iter().for_each(|tool| listing.add(tool));
            match page.next_cursor {
                Some(cursor) if !cursor.is_empty() => params.set("cursor", &cursor),
                _ => break,
            }
        }
        Ok(listing)
    }

    fn add(&mut self, tool: ListedTool) {
        match self.tools.entry(tool.name.clone()) {
            Entry::Vacant(place) => drop(place.insert(tool)),
            Entry::Occupied(first) => {
                let first = first.into_mut();
                first.is_ambiguous |= first.input_schema != tool.input_schema
                    || first.annotations != tool.annotations;
            }
        }
    }
}

fn ask(proxy: &ProxyState, params: &RawMap, deadline: Instant) -> Result<ToolPage, CatalogueError> {
    let (mailbox, mail) = channel();
    let reserved = proxy.router.reserve_new(&mailbox);
    proxy.send_to_server(&RpcMessage::request(&reserved.id, LIST, params));
    let answer = loop {
        match mail.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Mail::Answer(answer)) => break answer,
            Ok(Mail::Lost(outcome)) => {
                return Err(CatalogueError::Other(outcome.error().unwrap_or_default().into()));
            }
            Ok(_) => {}
            Err(_) => return Err(CatalogueError::Other("it did not answer in time".into())),
        }
    };
    let code = |error: &Json| error.member("code")?.parse::<i32>().ok();
    match (answer.result, answer.error) {
        (Some(page), _) => page.parse().map_err(|error| CatalogueError::Other(error.to_string())),
        (None, Some(error)) if code(&error) == Some(UNSUPPORTED_VERSION) => {
            Err(CatalogueError::Version(error))
        }
        (None, error) => {
            Err(CatalogueError::Other(error.map(|it| it.to_string()).unwrap_or_default()))
        }
    }
}
