//! The virtual objects, which `leeway store serve-restate` serves. Restate keeps all of their state.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use restate_sdk::endpoint::ServiceOptions;
use restate_sdk::prelude::*;
use restate_sdk::service::IntoServiceDefinition;

use super::protocol::{BEFORE_TAG, Change, List, Write};
use crate::objects::Tag;

/// What the state key of an object's tag begins with. It is apart, so that a write reads no bytes.
const TAG: &str = "~tag ";

/// One ledger: its head and its parts. Restate runs one `write` at a time for each.
struct LeewayLedger;

#[object]
impl LeewayLedger {
    #[handler]
    async fn get(
        &self,
        ctx: SharedObjectContext<'_>,
        name: String,
    ) -> Result<Bytes, TerminalError> {
        Ok(ctx.get(&name).await?.unwrap_or_default())
    }

    #[handler]
    async fn list(
        &self,
        ctx: SharedObjectContext<'_>,
        list: Json<List>,
    ) -> Result<Json<Vec<String>>, TerminalError> {
        Ok(page(ctx.get_keys().await?, &list.0))
    }

    /// False if the condition does not hold.
    #[handler]
    async fn write(&self, ctx: ObjectContext<'_>, request: Bytes) -> Result<bool, TerminalError> {
        let line = request.split_inclusive(|&it| it == b'\n').next().unwrap_or_default();
        let Write { name, tag, condition } = serde_json::from_slice(line)
            .map_err(|error| TerminalError::new_with_code(400, error.to_string()))?;
        if let Some(condition) = &condition
            && ctx.get(&format!("{TAG}{name}")).await?.map(Tag) != condition.expected
        {
            return Ok(false);
        }
        match &tag {
            Some(tag) => {
                ctx.set(&name, request.slice(line.len()..));
                ctx.set(&format!("{TAG}{name}"), tag.0.clone());
            }
            None => clear(&ctx, &name),
        }
        if let Some(condition) = condition
            && let Some((index, name)) = condition.listed
        {
            let entry = |tag: Option<Tag>| {
                Vec::from_iter(tag.map(|it| format!("{name}{BEFORE_TAG}{}", it.0)))
            };
            let change = Change { remove: entry(condition.expected), add: entry(tag) };
            ctx.object_client::<LeewayIndexClient>(index).change(Json(change)).call().await?;
        }
        Ok(true)
    }

    #[handler]
    async fn delete(
        &self,
        ctx: ObjectContext<'_>,
        names: Json<Vec<String>>,
    ) -> Result<(), TerminalError> {
        names.0.iter().for_each(|name| clear(&ctx, name));
        Ok(())
    }
}

/// A set of names, each of which is a key of its state.
struct LeewayIndex;

#[object]
impl LeewayIndex {
    #[handler]
    async fn list(
        &self,
        ctx: SharedObjectContext<'_>,
        list: Json<List>,
    ) -> Result<Json<Vec<String>>, TerminalError> {
        Ok(page(ctx.get_keys().await?, &list.0))
    }

    #[handler]
    async fn change(
        &self,
        ctx: ObjectContext<'_>,
        change: Json<Change>,
    ) -> Result<(), TerminalError> {
        // A listing sees each step, so a name that changes is there twice for a moment, and never gone.
        change.0.add.iter().for_each(|name| ctx.set(name, true));
        change.0.remove.iter().for_each(|name| ctx.clear(name));
        Ok(())
    }
}

fn clear(ctx: &ObjectContext<'_>, name: &str) {
    ctx.clear(name);
    ctx.clear(&format!("{TAG}{name}"));
}

fn page(mut names: Vec<String>, List { after, limit }: &List) -> Json<Vec<String>> {
    names.retain(|name| name > after && !name.starts_with(TAG));
    names.sort_unstable();
    names.truncate(*limit);
    Json(names)
}

/// Serves on `listener` until `stop` is ready. With `identity_keys`, it answers only a Restate that
/// signs its requests with one of them.
pub async fn serve_restate(
    listener: tokio::net::TcpListener,
    identity_keys: &[String],
    stop: impl Future,
) -> io::Result<()> {
    let options = || {
        ServiceOptions::new()
            // Otherwise each append would carry its whole ledger.
            .enable_lazy_state(true)
            // A journal has what was appended, which must not outlast an erasure.
            .journal_retention(Duration::ZERO)
            // By default Restate backs off to a minute, and then pauses the ledger until a person comes.
            .retry_policy_initial_interval(Duration::from_millis(50))
            .retry_policy_max_interval(Duration::from_secs(1))
            .retry_policy_max_attempts(i32::MAX as u64)
    };
    let mut endpoint = Endpoint::builder()
        .bind(LeewayLedger.into_service_definition().options(options()))
        .bind(LeewayIndex.into_service_definition().options(options()));
    for key in identity_keys {
        let unfit = |error| io::Error::other(format!("an identity key cannot be read: {error}"));
        endpoint = endpoint.identity_key(key).map_err(unfit)?;
    }
    // Restate and a handler exchange many small messages, and each would wait 40 ms for the last one's
    // receipt. The connections inherit this.
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    HttpServer::new(endpoint.build()).serve_with_cancel(listener, stop).await;
    Ok(())
}
