//! Sorts requests into those that are screened, passed through, or answered here.

use std::sync::Arc;
use std::time::Instant;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, header};
use leeway::relay::Traffic;
use leeway_formats::Dialect;

use crate::Gateway;
use crate::error::GatewayError;
use crate::headers::{self, RunName};
use crate::relay::{Outgoing, Relay, WatchedReply, own_response};
use crate::stream_end::{StreamEnd, is_stream};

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
        let labels = headers::labels(&head.headers)?;
        // A model is also reached on routes that are not screened.
        if head.method == Method::POST {
            self.admit_unread(RunName::in_headers(&head.headers), &labels).await?;
        }
        let upstream = self.providers.choose(dialect, &head)?;
        let reply = upstream.send(head, Either::Right(body), self.idle_timeout).await?;
        Ok(reply
            .map(|body| Either::Right(Relay::new(body, dialect, self.idle_timeout, None, None))))
    }

    /// Passes on the reply to a request on a screened route.
    pub(crate) fn relay(
        &self,
        dialect: &'static Dialect,
        mut reply: Response<Incoming>,
        watcher: Option<WatchedReply>,
    ) -> Response<Outgoing> {
        let is_streamed = reply.status().is_success() && is_stream(dialect, reply.headers());
        let stream = is_streamed.then(|| StreamEnd::new(dialect, reply.headers()));
        if is_streamed {
            reply.headers_mut().remove(header::CONTENT_LENGTH);
        }
        reply.map(|body| {
            Either::Right(Relay::new(body, dialect, self.idle_timeout, watcher, stream))
        })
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
