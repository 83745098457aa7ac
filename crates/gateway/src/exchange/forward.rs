//! Sends a screened request on, and recovers once if the upstream rejects an edit.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use leeway_formats::Dialect;

use super::ScreenedRequest;
use crate::Gateway;
use crate::error::GatewayError;
use crate::relay::Outgoing;

/// How much of a rejection is read to learn its cause.
const REJECTION_BYTES: usize = 64 << 10;
const IDENTITY: HeaderValue = HeaderValue::from_static("identity");

pub(super) enum SentBody {
    /// The client's bytes, compressed if they were.
    Original(Bytes),
    Edited(Bytes),
}

impl Gateway {
    pub(super) async fn forward(
        self: &Arc<Self>,
        exchange: ScreenedRequest,
        mut head: Parts,
        raw: Bytes,
        plain: &Bytes,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let dialect = exchange.screened.dialect;
        let edited = exchange.edited(plain);
        // A compressed reply could be passed on, but not read.
        if edited.is_some() || self.reads_reply(&exchange) {
            head.headers.insert(header::ACCEPT_ENCODING, IDENTITY);
        }
        let Some(edited) = edited else {
            let reply = self.send(dialect, head, SentBody::Original(raw)).await?;
            return Ok(self.follow(exchange, reply, plain));
        };
        let mut reply = self.send(dialect, head.clone(), SentBody::Edited(edited.clone())).await?;
        let rejected =
            matches!(reply.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        if rejected && (exchange.screened.has_edits() || exchange.with_messages.is_some()) {
            let (without, body) = match self.recover(dialect, reply, &edited).await {
                Some((left_out, mended)) => (left_out, SentBody::Edited(mended.into())),
                None => (
                    "Leeway's edits",
                    exchange.resumed(plain).map_or(SentBody::Original(raw), SentBody::Edited),
                ),
            };
            tracing::warn!(run = %exchange.run, "an edited request was rejected; sending it again without {without}");
            reply = self.send(dialect, head, body).await?;
        }
        Ok(self.follow(exchange, reply, &edited))
    }

    pub(super) async fn send(
        &self,
        dialect: &'static Dialect,
        mut head: Parts,
        body: SentBody,
    ) -> Result<Response<Incoming>, GatewayError> {
        let body = match body {
            SentBody::Original(body) => body,
            SentBody::Edited(body) => {
                head.headers.remove(header::CONTENT_ENCODING);
                head.headers.insert(header::CONTENT_LENGTH, body.len().into());
                body
            }
        };
        (dialect.prepare)(&mut head);
        let upstream = self.providers.choose(dialect, &head)?;
        upstream.send(head, Either::Left(Full::new(body)), self.idle_timeout).await
    }

    /// What to leave out of a rejected request, and its body then, if its dialect knows the cause.
    async fn recover(
        &self,
        dialect: &Dialect,
        rejection: Response<Incoming>,
        body: &[u8],
    ) -> Option<(&'static str, Vec<u8>)> {
        let second_try = dialect.second_try.as_ref()?;
        let rejection = Limited::new(rejection.into_body(), REJECTION_BYTES).collect();
        let rejection = tokio::time::timeout(self.idle_timeout, rejection).await.ok()?.ok()?;
        if !(second_try.applies)(&rejection.to_bytes()) {
            return None;
        }
        Some((second_try.leaves_out, (second_try.mend)(body).ok()?))
    }
}
