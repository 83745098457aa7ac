//! Passes the upstream's reply to the client, chunk by chunk as it arrives.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{self, HeaderValue};
use leeway_formats::Dialect;
use tokio::time::{Instant, Sleep, sleep};

use crate::error::GatewayError;
use crate::guard::GuardedBody;
use crate::reading::{Filing, Reading};

/// A body that the gateway made, or the upstream's: as it is, or with its calls held back.
pub(crate) type Outgoing = Either<Full<Bytes>, Either<Relay, Box<GuardedBody>>>;
pub(crate) type Polled = Option<Result<Frame<Bytes>, GatewayError>>;

pub(crate) fn own_response(media_type: &'static str, body: impl Into<Bytes>) -> Response<Outgoing> {
    let mut response = Response::new(Either::Left(Full::new(body.into())));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(crate) fn relayed(reply: Response<Relay>) -> Response<Outgoing> {
    reply.map(|relay| Either::Right(Either::Left(relay)))
}

pub(crate) struct Relay {
    /// `None` once the reply is over. Dropping it cancels the upstream call.
    upstream: Option<Incoming>,
    dialect: &'static Dialect,
    idle_timeout: Duration,
    /// Set only once the upstream has kept us waiting, which most short replies never do.
    timer: Option<Pin<Box<Sleep>>>,
    is_waiting: bool,
    reading: Option<Box<Reading>>,
    /// The end of the reply, which waits until the store has what the reply told.
    delayed: Option<Box<(Filing, Polled)>>,
}

impl Relay {
    pub fn new(
        upstream: Incoming,
        dialect: &'static Dialect,
        idle_timeout: Duration,
        reading: Option<Reading>,
    ) -> Self {
        Self {
            upstream: Some(upstream),
            dialect,
            idle_timeout,
            timer: None,
            is_waiting: false,
            reading: reading.map(Box::new),
            delayed: None,
        }
    }

    fn read(&mut self, frame: Frame<Bytes>) -> Result<Frame<Bytes>, GatewayError> {
        let is_last = self.upstream.as_ref().is_none_or(Body::is_end_stream);
        let Some(reading) = &mut self.reading else { return Ok(frame) };
        let chunk = match frame.into_data() {
            Ok(chunk) => chunk,
            Err(trailers) => return Ok(trailers),
        };
        match reading.push(chunk, is_last) {
            Ok((bytes, is_cut)) => {
                if is_cut || (is_last && reading.is_whole()) {
                    self.upstream = None;
                }
                Ok(Frame::data(bytes))
            }
            Err(error) => self.fail(error),
        }
    }

    /// Ends with an error event if the stream can take one, and else by breaking the connection.
    /// Some SDKs take a stream that merely stops for a finished one.
    fn fail(&mut self, error: GatewayError) -> Result<Frame<Bytes>, GatewayError> {
        tracing::warn!("{error}");
        self.upstream = None;
        let event = self.reading.take().and_then(|mut it| it.error_event(error.body(self.dialect)));
        event.map(|event| Frame::data(event.into())).ok_or(error)
    }

    fn end(&mut self) -> Polled {
        if self.reading.as_mut().is_some_and(|reading| !reading.is_whole()) {
            return Some(self.fail(GatewayError::BrokenOff));
        }
        self.upstream = None;
        self.reading.iter_mut().for_each(|reading| reading.end());
        None
    }

    fn poll_upstream(&mut self, context: &mut Context<'_>) -> Poll<Polled> {
        let Some(upstream) = &mut self.upstream else { return Poll::Ready(None) };
        let Poll::Ready(frame) = Pin::new(upstream).poll_frame(context) else {
            let silence = GatewayError::Silent(self.idle_timeout);
            return self.poll_idle(context).map(|()| Some(self.fail(silence)));
        };
        self.is_waiting = false;
        Poll::Ready(match frame {
            Some(Ok(frame)) => Some(self.read(frame)),
            Some(Err(_)) => Some(self.fail(GatewayError::BrokenOff)),
            None => self.end(),
        })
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

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Polled> {
        let this = self.get_mut();
        loop {
            if let Some(delayed) = &mut this.delayed {
                let _ = ready!(Pin::new(&mut delayed.0).poll(context));
                return Poll::Ready(this.delayed.take().and_then(|it| it.1));
            }
            let polled = ready!(this.poll_upstream(context));
            match this.reading.as_mut().and_then(|reading| reading.take_filing()) {
                Some(filing) => this.delayed = Some((filing, polled).into()),
                None => return Poll::Ready(polled),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        let is_over = |upstream: &Incoming| upstream.is_end_stream() && self.reading.is_none();
        self.delayed.is_none() && self.upstream.as_ref().is_none_or(is_over)
    }

    /// The length is left to the `content-length` header, which a stream that may be cut loses.
    fn size_hint(&self) -> SizeHint {
        SizeHint::default()
    }
}
