//! Sorts requests into those that are screened, passed through, or answered here.

use std::sync::Arc;
use std::time::Instant;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, header};
use leeway::relay::Traffic;
use leeway_formats::{Dialect, StreamEnding};

use crate::Gateway;
use crate::decoding::is_compressed;
use crate::error::GatewayError;
use crate::exchange::SentBody;
use crate::headers::{self, Tenant};
use crate::reading::{Reading, WatchedReply};
use crate::relay::{Outgoing, Relay, own_response, relayed};
use crate::sender::Sender;

/// How the routes end on which a model can be asked in a format that no dialect reads: those of Bedrock,
/// Google, Ollama and Cohere, batches, and OpenAI's and Anthropic's older and other APIs.
const UNSCREENED: [&str; 21] = [
    "/converse",
    "/converse-stream",
    "/invoke",
    "/invoke-with-response-stream",
    ":generateContent",
    ":streamGenerateContent",
    ":batchGenerateContent",
    ":rawPredict",
    ":streamRawPredict",
    "/interactions",
    "/chat",
    "/generate",
    "/batches",
    "/completions",
    "/completion",
    "/complete",
    "/messages",
    "/runs",
    "/submit_tool_outputs",
    "/realtime/calls",
    "/events",
];

impl Gateway {
    pub(crate) async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Response<Outgoing> {
        let (head, body) = request.into_parts();
        if head.uri.path() == "/health" && matches!(head.method, Method::GET | Method::HEAD) {
            return own_response("application/json", r#"{"status":"ok"}"#);
        }
        let since = Instant::now();
        let screened = Dialect::of_route(&head);
        let dialect = screened.unwrap_or_else(|| Dialect::of_client(&head));
        let outcome = match (admit(&head), screened) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(dialect)) => self.exchange(dialect, head, body).await,
            (Ok(()), None) => self.pass_through(dialect, head, body).await,
        };
        let response = outcome.unwrap_or_else(|error| {
            if !matches!(error, GatewayError::Upgrade) {
                tracing::warn!("{error}");
            }
            error.response(dialect)
        });
        self.recorder.count(Traffic::Response(response.status().as_u16(), since.elapsed()));
        response
    }

    async fn pass_through(
        &self,
        dialect: &'static Dialect,
        head: Parts,
        body: Incoming,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let sender = Sender::of(&head.headers);
        let labels = headers::labels(&head.headers)?;
        // A model is also reached on routes that are not screened.
        if head.method == Method::POST {
            self.admit_unread(sender.named_session(), &labels).await?;
            self.note_unscreened(head.uri.path());
        }
        let reply = if let Some(dialect) = Dialect::of_side_route(&head) {
            let received = self.intake.receive(&head.headers, body).await?;
            let tenant = Tenant::of(dialect, &head, &self.secret);
            let edited = self
                .without_own_ids(dialect, tenant, &received.plain.clone().unwrap_or_default())
                .await?;
            self.send(
                dialect,
                head,
                edited.map_or(SentBody::Original(received.raw.clone()), SentBody::Edited),
            )
            .await?
        } else {
            self.providers
                .choose(dialect, &head)?
                .send(head, Either::Right(body), self.idle_timeout)
                .await?
        };
        Ok(relayed(reply.map(|body| Relay::new(body, dialect, self.idle_timeout, None))))
    }

    fn note_unscreened(&self, path: &str) {
        let path = path.trim_end_matches('/');
        if let Some(route) = UNSCREENED.iter().find(|route| path.ends_with(*route)) {
            self.recorder.count(Traffic::Unscreened);
            let unguarded =
                if self.guard.is_some() { ", and their tool calls are not guarded" } else { "" };
            self.warnings
                .once(format!("requests to `…{route}` reach a model unscreened{unguarded}"));
        }
    }

    /// Passes on the reply to a request on a screened route.
    pub(crate) fn relay(
        &self,
        dialect: &'static Dialect,
        mut reply: Response<Incoming>,
        is_stream: bool,
        watcher: Option<WatchedReply>,
        needs_plain_bytes: bool,
    ) -> Response<Relay> {
        let ending = (is_stream && reply.status().is_success()).then(|| StreamEnding::new(dialect));
        let decompresses = needs_plain_bytes && is_compressed(reply.headers());
        if ending.is_some() {
            reply.headers_mut().remove(header::CONTENT_LENGTH);
        }
        let is_read = ending.is_some() || watcher.is_some() || decompresses;
        let reading = is_read.then(|| Reading::new(reply.headers(), ending, watcher, decompresses));
        if decompresses {
            reply.headers_mut().remove(header::CONTENT_ENCODING);
        }
        reply.map(|body| Relay::new(body, dialect, self.idle_timeout, reading))
    }
}

fn admit(head: &Parts) -> Result<(), GatewayError> {
    let climbs =
        |segment: &str| segment.len() <= 6 && segment.to_lowercase().replace("%2e", ".") == "..";
    let path = head.uri.path();
    let leaves_base = path.contains(['.', '%']) && path.split(['/', '\\']).any(climbs);
    if head.method == Method::CONNECT || head.uri.authority().is_some() || leaves_base {
        return Err(GatewayError::NotAProxy);
    }
    // 426 is what makes clients fall back to HTTP. An offer of HTTP/2 is merely ignored.
    match head.headers.get(header::UPGRADE) {
        Some(protocol) if protocol.as_bytes().eq_ignore_ascii_case(b"websocket") => {
            Err(GatewayError::Upgrade)
        }
        _ => Ok(()),
    }
}
