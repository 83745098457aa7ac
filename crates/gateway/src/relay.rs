//! Passes the upstream's reply to the client, chunk by chunk as it arrives.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{self, HeaderValue};
use leeway_formats::{Api, Cut, Reply, Watch};
use tokio::time::{Instant, Sleep, sleep};

use crate::refusal::Refusal;
use crate::stream::Stream;

/// A body that the gateway made, or the upstream's.
pub(crate) type Outgoing = Either<Full<Bytes>, Relay>;

pub(crate) fn own_response(media_type: &'static str, body: String) -> Response<Outgoing> {
    let mut response = Response::new(Either::Left(Full::from(body)));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(crate) struct Relay {
    /// `None` once the reply is over. Dropping it cancels the upstream call.
    upstream: Option<Incoming>,
    api: Api,
    idle_timeout: Duration,
    /// Set only once the upstream has kept us waiting, which most short replies never do.
    timer: Option<Pin<Box<Sleep>>>,
    is_waiting: bool,
    watcher: Option<Box<Watcher>>,
    /// Set if the reply is a stream of one of the APIs.
    stream: Option<Box<Stream>>,
}

/// Watches a reply, and reports once how it ended, even if the client hangs up.
pub(crate) struct Watcher {
    watch: Watch,
    report: Option<Report>,
}

type Report = Box<dyn FnOnce(Reply, Option<&Cut>) + Send + Sync>;

impl Watcher {
    pub fn new(
        watch: Watch,
        report: impl FnOnce(Reply, Option<&Cut>) + Send + Sync + 'static,
    ) -> Self {
        Self { watch, report: Some(Box::new(report)) }
    }

    fn report(&mut self, cut: Option<&Cut>) {
        if let Some(report) = self.report.take() {
            report(self.watch.reply(), cut);
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.report(None);
    }
}

impl Relay {
    pub fn new(
        upstream: Incoming,
        api: Api,
        idle_timeout: Duration,
        watcher: Option<Watcher>,
        stream: Option<Stream>,
    ) -> Self {
        let (watcher, stream) = (watcher.map(Box::new), stream.map(Box::new));
        Self {
            upstream: Some(upstream),
            api,
            idle_timeout,
            timer: None,
            is_waiting: false,
            watcher,
            stream,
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
        [&chunk[..cut.keep], cut.ending.as_bytes()].concat().into()
    }

    /// Ends with an error event if the stream can take one, and else by breaking the connection.
    /// Some SDKs take a stream that merely stops for a finished one.
    fn fail(&mut self, refusal: Refusal) -> Result<Frame<Bytes>, Refusal> {
        tracing::warn!("{refusal}");
        (self.upstream, self.watcher) = (None, None);
        let event = self.stream.take().and_then(|it| it.error_event(refusal.body(self.api)));
        event.map(|event| Frame::data(event.into())).ok_or(refusal)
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
    type Error = Refusal;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Refusal>>> {
        let this = self.get_mut();
        let Some(upstream) = &mut this.upstream else { return Poll::Ready(None) };
        let Poll::Ready(frame) = Pin::new(upstream).poll_frame(context) else {
            let silence = Refusal::Silent(this.idle_timeout);
            return this.poll_idle(context).map(|()| Some(this.fail(silence)));
        };
        this.is_waiting = false;
        Poll::Ready(match frame {
            Some(Ok(frame)) => Some(Ok(frame.map_data(|chunk| this.watch(chunk)))),
            Some(Err(_)) => Some(this.fail(Refusal::BrokenOff)),
            None if !this.may_end() => Some(this.fail(Refusal::BrokenOff)),
            None => {
                (this.upstream, this.watcher) = (None, None);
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
