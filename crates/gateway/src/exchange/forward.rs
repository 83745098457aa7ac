//! Sends a screened request on, and recovers once if the upstream rejects an edit.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use leeway_formats::{Api, without_thinking};
use memchr::memmem;

use super::Exchange;
use crate::Gateway;
use crate::headers::ANTHROPIC_VERSION;
use crate::refusal::Refusal;
use crate::relay::Outgoing;

/// How much of a rejection is read to learn its cause.
const REJECTION_BYTES: usize = 64 << 10;
const IDENTITY: HeaderValue = HeaderValue::from_static("identity");
/// Anthropic requires a version, which a client of the chat route may not send.
const FIRST_VERSION: HeaderValue = HeaderValue::from_static("2023-06-01");

pub(super) enum Body {
    /// The client's bytes, compressed if they were.
    Original(Bytes),
    Edited(Bytes),
}

impl Gateway {
    pub(super) async fn forward(
        self: &Arc<Self>,
        exchange: Exchange,
        mut head: Parts,
        raw: Bytes,
        plain: &Bytes,
    ) -> Result<Response<Outgoing>, Refusal> {
        let (api, edited) = (exchange.api, exchange.edited(plain));
        // A compressed reply could be passed on, but not read.
        if edited.is_some() || self.reads_reply(&exchange) {
            head.headers.insert(header::ACCEPT_ENCODING, IDENTITY);
        }
        let Some(edited) = edited else {
            let reply = self.send(api, head, Body::Original(raw)).await?;
            return Ok(self.follow(exchange, reply, plain));
        };
        let mut reply = self.send(api, head.clone(), Body::Edited(edited.clone())).await?;
        let rejected =
            matches!(reply.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        if rejected && exchange.screened.has_edits() {
            let stripped = if api == Api::Messages && self.blames_signature(reply).await {
                without_thinking(&edited).ok()
            } else {
                None
            };
            let (without, body) = match stripped {
                Some(stripped) => ("its thinking blocks", Body::Edited(stripped.into())),
                None => (
                    "Leeway's edits",
                    exchange.resumed(plain).map_or(Body::Original(raw), Body::Edited),
                ),
            };
            tracing::warn!(run = %exchange.run, "an edited request was rejected; sending it again without {without}");
            reply = self.send(api, head, body).await?;
        }
        Ok(self.follow(exchange, reply, &edited))
    }

    pub(super) async fn send(
        &self,
        api: Api,
        mut head: Parts,
        body: Body,
    ) -> Result<Response<Incoming>, Refusal> {
        let body = match body {
            Body::Original(body) => body,
            Body::Edited(body) => {
                head.headers.remove(header::CONTENT_ENCODING);
                head.headers.insert(header::CONTENT_LENGTH, body.len().into());
                body
            }
        };
        let upstream = self.providers.choose(api, &head)?;
        upstream.send(head, Either::Left(Full::new(body)), self.idle_timeout).await
    }

    /// Whether a rejection says that thinking was signed for another history, as happens when a
    /// conversation began without the gateway or under other settings.
    async fn blames_signature(&self, rejection: Response<Incoming>) -> bool {
        let body = Limited::new(rejection.into_body(), REJECTION_BYTES).collect();
        let Ok(Ok(body)) = tokio::time::timeout(self.idle_timeout, body).await else {
            return false;
        };
        let body = body.to_bytes();
        ["signature", "different conversation"]
            .iter()
            .any(|cause| memmem::find(&body, cause.as_bytes()).is_some())
    }
}

/// Moves a request in Anthropic's shape from the chat route to its own.
pub(super) fn move_to_route(api: Api, head: &mut Parts) {
    let path = head.uri.path().trim_end_matches('/');
    let Some(prefix) = path.strip_suffix("/chat/completions").filter(|_| api == Api::Messages)
    else {
        return;
    };
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(uri) = format!("{}/v1/messages{query}", prefix.trim_end_matches("/v1")).parse() {
        head.uri = uri;
        head.headers.entry(ANTHROPIC_VERSION).or_insert(FIRST_VERSION);
    }
}
