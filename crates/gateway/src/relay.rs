//! Passes the upstream's reply to the client, chunk by chunk as it arrives.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{self, HeaderValue};
use leeway_formats::{Cut, Dialect, ProviderReply, ReplyWatcher};
use tokio::time::{Instant, Sleep, sleep};

use crate::error::GatewayError;
use crate::stream_end::StreamEnd;

/// A body that the gateway made, or the upstream's.
pub(crate) type Outgoing = Either<Full<Bytes>, Relay>;

pub(crate) fn own_response(media_type: &'static str, body: impl Into<Bytes>) -> Response<Outgoing> {
    let mut response = Response::new(Either::Left(Full::new(body.into())));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(crate) struct Relay {
    /// `None` once the reply is over. Dropping it cancels the upstream call.
    upstream: Option<Incoming>,
    dialect: &'static Dialect,
    idle_timeout: Duration,
    /// Set only once the upstream has kept us waiting, which most short replies never do.
    timer: Option<Pin<Box<Sleep>>>,
    is_waiting: bool,
    watcher: Option<Box<WatchedReply>>,
    /// Set if the reply is a stream of one of the APIs.
    stream: Option<Box<StreamEnd>>,
}

/// Watches a reply, and reports once how it ended, even if the client hangs up.
pub(crate) struct WatchedReply {
    watch: ReplyWatcher,
    report: Option<OnEnd>,
}

type OnEnd = Box<dyn FnOnce(ProviderReply, Option<&Cut>) + Send + Sync>;

impl WatchedReply {
    pub fn new(
        watch: ReplyWatcher,
        report: impl FnOnce(ProviderReply, Option<&Cut>) + Send + Sync + 'static,
    ) -> Self {
        Self { watch, report: Some(Box::new(report)) }
    }

    fn report(&mut self, cut: Option<&Cut>) {
        if let Some(report) = self.report.take() {
            report(self.watch.reply(), cut);
        }
    }
}

impl Drop for WatchedReply {
    fn drop(&mut self) {
        self.report(None);
    }
}

impl Relay {
    pub fn new(
        upstream: Incoming,
        dialect: &'static Dialect,
        idle_timeout: Duration,
        watcher: Option<WatchedReply>,
        stream: Option<StreamEnd>,
    ) -> Self {
        Self {
            upstream: Some(upstream),
            dialect,
            idle_timeout,
            timer: None,
            is_waiting: false,
            watcher: watcher.map(Box::new),
            stream: stream.map(Box::new),
        }
    }

    /// The report is made before the bytes that end the reply go out, since the client's next
    /// request may depend on it.
    fn watch(&mut self, chunk: Bytes) -> Bytes {
        if let Some(stream) = &mut self.stream {
            stream.push(&chunk);
        }
        let is_last = self.upstream.as_ref().is_none_or(Body::is_end_stream);
        let Some(watcher) = &mut self.watcher else { return chunk };
        let Some(cut) = watcher.watch.push(&chunk) else {
            if is_last || watcher.watch.is_finished() {
                watcher.report(None);
            }
            return chunk;
        };
        watcher.report(Some(&cut));
        self.upstream = None;
        [&chunk[..cut.keep], &cut.ending[..]].concat().into()
    }

    /// Ends with an error event if the stream can take one, and else by breaking the connection.
    /// Some SDKs take a stream that merely stops for a finished one.
    fn fail(&mut self, error: GatewayError) -> Result<Frame<Bytes>, GatewayError> {
        tracing::warn!("{error}");
        self.upstream = None;
        self.watcher = None;
        let event = self.stream.take().and_then(|it| it.error_event(error.body(self.dialect)));
        event.map(|event| Frame::data(event.into())).ok_or(error)
    }

    fn may_end(&self) -> bool {
        self.stream.as_ref().is_none_or(|stream| stream.is_whole())
    }

    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.idle_timeout)));
        if !std::mem::replace(&mut self.is_waiting, true) {
            timer.as_mut().reset(Instant::now() + self.idle_timeout);
        }
        timer.as_mut().poll(context)
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = GatewayError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, GatewayError>>> {
        let this = self.get_mut();
        let Some(upstream) = &mut this.upstream else { return Poll::Ready(None) };
        let Poll::Ready(frame) = Pin::new(upstream).poll_frame(context) else {
            let silence = GatewayError::Silent(this.idle_timeout);
            return this.poll_idle(context).map(|()| Some(this.fail(silence)));
        };
        this.is_waiting = false;
        Poll::Ready(match frame {
            Some(Ok(frame)) => Some(Ok(frame.map_data(|chunk| this.watch(chunk)))),
            Some(Err(_)) => Some(this.fail(GatewayError::BrokenOff)),
            None if !this.may_end() => Some(this.fail(GatewayError::BrokenOff)),
            None => {
                this.upstream = None;
                this.watcher = None;
                None
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        self.upstream.as_ref().is_none_or(|upstream| upstream.is_end_stream() && self.may_end())
    }

    /// The length is left to the `content-length` header, which a stream that may be cut loses.
    fn size_hint(&self) -> SizeHint {
        SizeHint::default()
    }
}
