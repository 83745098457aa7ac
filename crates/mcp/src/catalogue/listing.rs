//! Asking the server for its tools.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use leeway::{Inference, Json, Tool};
use serde::Deserialize;
use serde_json::Value;

use crate::call::Request;
use crate::message::{LIST, Message, Object, UNSUPPORTED_VERSION};
use crate::proxy::Session;
use crate::switchboard::Mail;

const MAX_PAGES: usize = 100;

#[derive(Default)]
pub(super) struct Listing {
    pub tools: HashMap<String, Listed>,
    /// Until when the server vouches for it. With none, it holds until a change is announced.
    pub expiry: Option<Instant>,
}

pub(super) enum Unlisted {
    /// The server does not speak the request's version of the protocol, and said so in this error.
    Version(Json),
    Other(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Listed>,
    next_cursor: Option<String>,
    #[serde(default)]
    ttl_ms: Value,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Listed {
    pub name: String,
    description: Option<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Value>,
    annotations: Value,
    /// Whether another tool has its name, with other arguments or hints.
    #[serde(skip)]
    pub has_namesake: bool,
}

impl Listed {
    /// A tool that is not listed may exist all the same, and the protocol's defaults hold for it.
    pub fn absent(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn tool(&self) -> Tool {
        let tool =
            Tool::new(&self.name).inferred(Inference::from_mcp_annotations(&self.annotations));
        let tool = self.description.iter().fold(tool, Tool::description);
        self.input_schema.iter().cloned().fold(tool, Tool::schema)
    }
}

impl Listing {
    /// Asks in the era, and with the capabilities, of `request`.
    pub fn fetch(
        session: &Session,
        request: &Request,
        patience: Duration,
    ) -> Result<Self, Unlisted> {
        let started = Instant::now();
        let (mut listing, mut params) = (Self::default(), Object::default());
        if request.is_stateless() {
            let mut meta = request.meta.clone();
            meta.0.remove("progressToken");
            params.set("_meta", &meta);
        }
        for _ in 0..MAX_PAGES {
            let page = ask(session, &params, started + patience)?;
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

    fn add(&mut self, tool: Listed) {
        match self.tools.entry(tool.name.clone()) {
            Entry::Vacant(place) => drop(place.insert(tool)),
            Entry::Occupied(first) => {
                let first = first.into_mut();
                first.has_namesake |= first.input_schema != tool.input_schema
                    || first.annotations != tool.annotations;
            }
        }
    }
}

fn ask(session: &Session, params: &Object, deadline: Instant) -> Result<Page, Unlisted> {
    let (mailbox, mail) = channel();
    let claim = session.board.claim_new(&mailbox);
    session.tell_server(&Message::request(&claim.id, LIST, params));
    let answer = loop {
        match mail.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Mail::Answer(answer)) => break answer,
            Ok(Mail::Lost(outcome)) => {
                return Err(Unlisted::Other(outcome.error().unwrap_or_default().into()));
            }
            Ok(_) => {}
            Err(_) => return Err(Unlisted::Other("it did not answer in time".into())),
        }
    };
    let code = |error: &Json| error.member("code")?.parse::<i32>().ok();
    match (answer.result, answer.error) {
        (Some(page), _) => page.parse().map_err(|error| Unlisted::Other(error.to_string())),
        (None, Some(error)) if code(&error) == Some(UNSUPPORTED_VERSION) => {
            Err(Unlisted::Version(error))
        }
        (None, error) => Err(Unlisted::Other(error.iter().map(Json::text).collect())),
    }
}
