//! Sends a screened request on, and recovers if the upstream rejects an edit.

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
use crate::guard::GuardedTurn;
use crate::relay::{Outgoing, Relay, relayed};
use crate::report::Report;

/// How much of a rejection is read to learn its cause.
const REJECTION_BYTES: usize = 64 << 10;
pub(super) const IDENTITY: HeaderValue = HeaderValue::from_static("identity");

pub(crate) enum SentBody {
    /// The client's bytes, compressed if they were.
    Original(Bytes),
    Edited(Bytes),
}

impl Gateway {
    pub(super) async fn forward(
        self: &Arc<Self>,
        mut exchange: ScreenedRequest,
        mut head: Parts,
        raw: Bytes,
        plain: &Bytes,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let mut edited = exchange.edited(plain);
        // A compressed reply can be read, and cannot be cut.
        if edited.is_some() || self.reads_reply(&exchange) {
            head.headers.insert(header::ACCEPT_ENCODING, IDENTITY);
        }
        let body = |edited: &Option<Bytes>| {
            edited.clone().map_or(SentBody::Original(raw.clone()), SentBody::Edited)
        };
        let reply = if edited.is_none() {
            self.send_for(&mut exchange, head, body(&edited)).await?
        } else {
            let mut reply = self.send_for(&mut exchange, head.clone(), body(&edited)).await?;
            let mut tries = 0;
            while is_a_rejection(&reply) && exchange.can_do_with_less() {
                let without = self.do_with_less(&mut exchange, reply, tries == 0).await;
                tracing::warn!(run = %exchange.run, "an edited request was rejected; sending it again without {without}");
                edited = exchange.edited(plain);
                reply = self.send_for(&mut exchange, head.clone(), body(&edited)).await?;
                tries += 1;
            }
            // The numbers of a held history's edits begin anew with each request.
            if tries > 0 && reply.status().is_success() && exchange.continues.is_none() {
                self.remedies.keep(exchange.tenant, &exchange.screened, exchange.remedy.clone());
            }
            reply
        };
        let request = edited.unwrap_or_else(|| plain.clone());
        let guarding = exchange.guarding.take().filter(|_| reply.status().is_success());
        let (reply, is_stream) = self.follow(exchange, reply, &request, guarding.is_some());
        match guarding {
            Some(guarding) => guarding.guard(reply, request, is_stream).await,
            None => Ok(relayed(reply)),
        }
    }

    /// Sends a request that the gateway has made, as one more turn of `turn`'s run. Gives its reply
    /// in plain bytes, and whether that is a stream.
    pub(crate) async fn follow_up(
        self: &Arc<Self>,
        dialect: &'static Dialect,
        head: &Parts,
        body: &Bytes,
        turn: &GuardedTurn,
    ) -> Result<(Relay, bool), String> {
        let held = self.held_before(dialect, body);
        let exchange = self.screen(dialect, head, body, held).map_err(|error| error.to_string())?;
        let mut exchange = exchange.ok_or("the request cannot be read")?;
        if let Some(account) = &turn.account
            && let Some(alarm) = self.budgets.check(account, exchange.screened.conversation()).await
            && !self.detector.settings().observe_only
        {
            return Err(alarm.why);
        }
        (exchange.run, exchange.account) = (turn.run.clone(), turn.account.clone());
        // The client's own request has brought these, and a call that was withheld is in the journal.
        exchange.screened.alarms.clear();
        exchange.screened.calls.clear();
        exchange.report =
            Some(Report::new(&self.recorder, &exchange.run, &mut exchange.screened, None).into());
        let mut head = head.clone();
        head.headers.insert(header::ACCEPT_ENCODING, IDENTITY);
        let reply = self
            .send_for(&mut exchange, head, SentBody::Edited(body.clone()))
            .await
            .map_err(|it| it.to_string())?;
        if !reply.status().is_success() {
            let why = format!("the upstream answered {}", reply.status());
            exchange.note_failure(&why);
            return Err(why);
        }
        let (reply, is_stream) = self.follow(exchange, reply, body, true);
        Ok((reply.into_body(), is_stream))
    }

    async fn send_for(
        &self,
        exchange: &mut ScreenedRequest,
        head: Parts,
        body: SentBody,
    ) -> Result<Response<Incoming>, GatewayError> {
        let sent = self.send(exchange.screened.dialect, head, body).await;
        sent.inspect_err(|error| exchange.note_failure(error))
    }

    pub(crate) async fn send(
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

    /// Takes out of a rejected request what is likeliest to be the cause, and says what that is.
    async fn do_with_less(
        &self,
        exchange: &mut ScreenedRequest,
        rejection: Response<Incoming>,
        is_first: bool,
    ) -> &'static str {
        let messages = exchange.screened.conversation().messages();
        if let Some(second_try) =
            exchange.screened.dialect.second_try.filter(|_| exchange.remedy.mended < messages)
        {
            let rejection = Limited::new(rejection.into_body(), REJECTION_BYTES).collect();
            if let Ok(Ok(rejection)) = tokio::time::timeout(self.idle_timeout, rejection).await
                && (second_try.applies)(&rejection.to_bytes())
            {
                exchange.remedy.mended = messages;
                return second_try.leaves_out;
            }
        }
        // The provider has taken the older edits before, and may have signed its reasoning over them.
        let new = exchange.screened.edit_numbers(true);
        let only_the_new =
            is_first && exchange.with_messages.is_none() && new.start > 0 && !new.is_empty();
        let numbers = exchange.screened.edit_numbers(only_the_new);
        exchange.screened.leave_out(numbers.clone());
        exchange.remedy.left_out.push(numbers);
        exchange.with_messages = None;
        if only_the_new { "Leeway's latest edits" } else { "Leeway's edits" }
    }
}

fn is_a_rejection(reply: &Response<Incoming>) -> bool {
    matches!(reply.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY)
}
