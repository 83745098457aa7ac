//! Sorts requests into those that are screened, passed through, or answered here.

use std::sync::Arc;
use std::time::Instant;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, header};
use leeway_formats::Api;

use crate::Gateway;
use crate::headers::ANTHROPIC_VERSION;
use crate::providers::is_anthropic_client;
use crate::refusal::Refusal;
use crate::relay::{Outgoing, Relay, Watcher, own_response};
use crate::stream::{Stream, is_event_stream};

impl Gateway {
    pub(crate) async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Response<Outgoing> {
        let (head, body) = request.into_parts();
        if head.uri.path() == "/health" && matches!(head.method, Method::GET | Method::HEAD) {
            return own_response("application/json", r#"{"status":"ok"}"#.into());
        }
        let (screened, since) = (screened_api(&head), Instant::now());
        let is_anthropic =
            is_anthropic_client(&head.headers) || head.uri.path().contains("/v1/messages");
        let api = screened.unwrap_or(if is_anthropic { Api::Messages } else { Api::Chat });
        let outcome = match (admit(&head), screened) {
            (Err(refusal), _) => Err(refusal),
            (Ok(()), Some(api)) => self.exchange(api, head, body).await,
            (Ok(()), None) => self.pass_through(api, head, body).await,
        };
        let response = outcome.unwrap_or_else(|refusal| {
            if !matches!(refusal, Refusal::Upgrade) {
                tracing::warn!("{refusal}");
            }
            refusal.response(api)
        });
        if let Some(witness) = &self.witness {
            witness.response(response.status().as_u16(), since.elapsed());
        }
        response
    }

    async fn pass_through(
        &self,
        api: Api,
        head: Parts,
        body: Incoming,
    ) -> Result<Response<Outgoing>, Refusal> {
        let upstream = self.providers.choose(api, &head)?;
        let reply = upstream.send(head, Either::Right(body), self.idle_timeout).await?;
        Ok(reply.map(|body| Either::Right(Relay::new(body, api, self.idle_timeout, None, None))))
    }

    /// Passes on the reply to a request on a screened route.
    pub(crate) fn relay(
        &self,
        api: Api,
        mut reply: Response<Incoming>,
        watcher: Option<Watcher>,
    ) -> Response<Outgoing> {
        let is_stream = reply.status().is_success() && is_event_stream(reply.headers());
        let stream = is_stream.then(|| Stream::new(api, reply.headers()));
        if is_stream {
            reply.headers_mut().remove(header::CONTENT_LENGTH);
        }
        reply.map(|body| Either::Right(Relay::new(body, api, self.idle_timeout, watcher, stream)))
    }
}

/// Routes are known by their ends, since providers put them under different prefixes.
fn screened_api(head: &Parts) -> Option<Api> {
    let path = head.uri.path().trim_end_matches('/');
    match path {
        _ if head.method != Method::POST => None,
        _ if path.ends_with("/v1/messages") => Some(Api::Messages),
        _ if path.ends_with("/responses") => Some(Api::Responses),
        _ if !path.ends_with("/chat/completions") => None,
        _ if head.headers.contains_key(ANTHROPIC_VERSION) => Some(Api::Messages),
        _ => Some(Api::Chat),
    }
}

fn admit(head: &Parts) -> Result<(), Refusal> {
    let climbs =
        |segment: &str| segment.len() <= 6 && segment.to_lowercase().replace("%2e", ".") == "..";
    let path = head.uri.path();
    let leaves_base = path.contains(['.', '%']) && path.split(['/', '\\']).any(climbs);
    if head.method == Method::CONNECT || head.uri.authority().is_some() || leaves_base {
        return Err(Refusal::NotAProxy);
    }
    // 426 is what makes clients fall back to HTTP. An offer of HTTP/2 is merely ignored.
    match head.headers.get(header::UPGRADE) {
        Some(protocol) if protocol.as_bytes().eq_ignore_ascii_case(b"websocket") => {
            Err(Refusal::Upgrade)
        }
        _ => Ok(()),
    }
}
