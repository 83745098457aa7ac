//! The server's tools, which the proxy asks for by itself: a client need not list before it calls.

mod listing;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use leeway::effects::Declaration;
use leeway::{ArgumentCheck, Call, EffectKind, Json, Supervisor, Tool};
use serde_json::Value;

use self::listing::{ListedTool, ToolList};
use crate::call::CallRequest;
use crate::proxy::ProxyState;

/// In the stateless era this may be the first request, to a server that is still starting.
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// For a list that is only checked for changes. A server that is busy with a call may not answer.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Why the tools were not listed, or cannot be used.
pub(crate) enum CatalogueError {
    /// The server's error for the client's version of the protocol. Had the call itself got that,
    /// its outcome would be unknown.
    Version(Json),
    Other(String),
}

#[derive(Default)]
pub(crate) struct Catalogue {
    listing: ToolList,
    /// When the server was last asked, and why it did not list its tools then.
    asked: Option<(Instant, Option<String>)>,
    /// For the tools that have been called.
    checks: HashMap<String, ArgumentCheck>,
}

impl Catalogue {
    /// Makes sure that the supervisor knows the tool that `request` calls. If the arguments do not
    /// fit it, this returns what the model is to be told.
    pub fn prepare(
        &mut self,
        proxy: &ProxyState,
        request: &CallRequest,
        arrival: Instant,
    ) -> Result<Option<String>, CatalogueError> {
        let ProxyState { supervisor, router, .. } = proxy;
        let call = &request.call;
        let has_changed = router.tools_may_have_changed.swap(false, Ordering::Relaxed);
        let tool = supervisor.tool(&call.tool);
        if has_changed || tool.is_none() {
            let listed = self.refresh(proxy, request, LIST_TIMEOUT);
            if !matches!(listed, Ok(true)) {
                router.tools_may_have_changed.store(true, Ordering::Relaxed);
            }
            listed?;
        }
        // A change need not be announced, and these are the calls that an old list would wrong.
        let effect = tool.and_then(|tool| tool.declaration().effect);
        let is_due = effect.is_some_and(|kind| kind != EffectKind::ReadOnly)
            && self.listing.expiry.is_some_and(|expiry| expiry <= arrival);
        let is_fresh = self.asked.as_ref().is_some_and(|(asked, _)| *asked >= arrival);
        let schema_error = self.schema_error(supervisor, call);
        let is_in_doubt = !is_fresh && (is_due || schema_error.is_some());
        if is_in_doubt {
            self.refresh(proxy, request, RECHECK_TIMEOUT)?;
        }
        self.check_settings(proxy, &call.tool).map_err(CatalogueError::Other)?;
        Ok(if is_in_doubt { self.schema_error(supervisor, call) } else { schema_error })
    }

    pub fn output_schema(&self, tool: &str) -> Option<Arc<Value>> {
        self.listing.tools.get(tool)?.output_schema.clone()
    }

    /// False if the server did not list its tools. The last list then holds.
    fn refresh(
        &mut self,
        proxy: &ProxyState,
        request: &CallRequest,
        timeout: Duration,
    ) -> Result<bool, CatalogueError> {
        let listing = match ToolList::fetch(proxy, request, timeout) {
            Ok(listing) => listing,
            Err(CatalogueError::Other(why)) => {
                tracing::warn!(
                    "the server did not list its tools, so only the hints and schemas that it gave before count: {why}"
                );
                self.asked = Some((Instant::now(), Some(why)));
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        if listing.tools != self.listing.tools {
            let tools = listing.tools.values().map(ListedTool::tool);
            if let Err(error) = proxy.supervisor.register(tools) {
                proxy.router.tools_may_have_changed.store(true, Ordering::Relaxed);
                return Err(CatalogueError::Other(error.to_string()));
            }
            self.checks.clear();
        }
        self.listing = listing;
        self.asked = Some((Instant::now(), None));
        Ok(true)
    }

    fn check_settings(&self, proxy: &ProxyState, called: &str) -> Result<(), String> {
        let supervisor = &proxy.supervisor;
        let tools = &self.listing.tools;
        if tools.get(called).is_some_and(|tool| tool.is_ambiguous) {
            return Err(format!(
                "the server lists two different tools called `{called}`, and either might run"
            ));
        }
        if supervisor.tool(called).is_none() {
            // It may exist all the same, and the protocol's defaults hold for it.
            let unlisted = ListedTool::named(called).tool();
            supervisor.register([unlisted]).map_err(|it| it.to_string())?;
        }
        if proxy.options.allow_unknown_tools {
            return Ok(());
        }
        // The supervisor still knows the tools that are gone, and each name that was ever called.
        let exists = |name: &str| name == called || tools.contains_key(name);
        supervisor.check_names_among(exists).map_err(|error| {
            let why = self.asked.as_ref().and_then(|(_, why)| why.as_ref());
            let unlisted = why.map(|why| format!(" (the server did not list its tools: {why})"));
            format!(
                "the settings do not fit this server: {error}{}. If they are also for other tools, \
                 start `leeway mcp` with --allow-unknown-tools",
                unlisted.unwrap_or_default()
            )
        })
    }

    /// A read is left to the server, which may take more than its schema says: no harm can come of it.
    fn schema_error(&mut self, supervisor: &Supervisor, call: &Call) -> Option<String> {
        let schema = self.listing.tools.get(&call.tool)?.input_schema.as_ref()?;
        let tool = supervisor.tool(&call.tool);
        let tool = tool.as_ref().map(Tool::declaration).filter(|tool| !tool.is_read_only())?;
        let check = self.checks.entry(call.tool.clone()).or_insert_with(|| compile(tool, schema));
        let why = check.check(&call.arguments).err()?;
        Some(format!(
            "`{}` was not run, since its arguments do not fit its input schema: {why}. Correct them, \
             and call it again.",
            call.tool
        ))
    }
}

/// Logs what cannot be checked.
fn compile(Declaration { name, key, volatile, .. }: &Declaration, schema: &Json) -> ArgumentCheck {
    let check = ArgumentCheck::new(schema);
    if let Some(flaw) = &check.flaw {
        tracing::warn!(
            "only required names and plain types are checked for `{name}`, since its input schema \
             cannot be used: {flaw}"
        );
    }
    // The supervisor has refused such a name, unless the schema leaves room for any.
    let listed = schema.member("properties");
    let is_listed =
        |argument: &&String| listed.as_ref().is_some_and(|it| it.member(argument).is_some());
    for argument in key.iter().chain(volatile).filter(|argument| !is_listed(argument)) {
        tracing::warn!(
            "`key` or `volatile` names `{argument}`, which is not among the properties in the input \
             schema of `{name}`: check its spelling"
        );
    }
    check
}
