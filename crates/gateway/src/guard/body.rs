//! A reply that passes up to its first call that may be guarded, and is then kept alive until that is decided.

use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Frame};
use hyper::{Response, header};
use leeway_formats::{HoldError, ReplyHolder, Splice};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};

use super::Guarding;
use crate::error::GatewayError;
use crate::relay::{Outgoing, Polled, Relay};

/// Far below any client's patience, and what it costs is a few bytes.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

type Rest = Pin<Box<dyn Future<Output = Result<Bytes, GatewayError>> + Send>>;
/// Makes the event that ends a stream in an error. A reply that is not streamed can only break off.
type Failure = Box<dyn FnOnce(&GatewayError) -> Bytes + Send>;

pub(crate) enum GuardedBody {
    Passing(Box<Passing>),
    Held { rest: Rest, keep_alive: Bytes, ticks: Interval, failure: Option<Failure> },
    Over,
}

pub(crate) struct Passing {
    guarding: Box<Guarding>,
    /// The request that it answers, as the provider got it.
    request: Bytes,
    relay: Relay,
    holder: ReplyHolder,
}

impl Guarding {
    /// The client's reply, from the provider's to `request`. Its `relay` must give plain bytes.
    pub async fn guard(
        self: Box<Self>,
        reply: Response<Relay>,
        request: Bytes,
        is_stream: bool,
    ) -> Result<Response<Outgoing>, GatewayError> {
        let (mut head, relay) = reply.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        let holder = ReplyHolder::new(self.scene.dialect, is_stream);
        let mut passing = Box::new(Passing { guarding: self, request, relay, holder });
        if is_stream {
            let body = GuardedBody::Passing(passing);
            return Ok(Response::from_parts(head, Either::Right(Either::Right(body.into()))));
        }
        let whole = |bytes| Either::Left(Full::new(bytes));
        if let Some(bytes) =
            passing.guarding.read_to_end(&mut passing.relay, &mut passing.holder).await?
        {
            return Ok(Response::from_parts(head, whole(bytes.into())));
        }
        let Passing { guarding, request, holder, .. } = *passing;
        let keep_alive = holder.keep_alive();
        let splice = guarding.splice_of(holder)?;
        let mut rest: Rest = Box::pin(guarding.decide(splice, request));
        let body = match timeout(KEEP_ALIVE, &mut rest).await {
            Ok(bytes) => whole(bytes?),
            Err(_) => {
                Either::Right(Either::Right(GuardedBody::held(rest, keep_alive, None).into()))
            }
        };
        Ok(Response::from_parts(head, body))
    }

    /// Gives what is left of the reply, unless that must be held. Nothing may have passed meanwhile.
    pub(super) async fn read_to_end(
        &self,
        relay: &mut Relay,
        holder: &mut ReplyHolder,
    ) -> Result<Option<Vec<u8>>, GatewayError> {
        while let Some(frame) = relay.frame().await {
            self.push(holder, &frame?.into_data().unwrap_or_default())?;
        }
        Ok(self.end(holder))
    }

    pub(super) fn splice_of(&self, holder: ReplyHolder) -> Result<Splice, HoldError> {
        holder.into_splice(&|tool| self.may_apply(tool))
    }

    fn push(&self, holder: &mut ReplyHolder, chunk: &Bytes) -> Result<Bytes, HoldError> {
        let passed = holder.push(chunk, &|tool| self.may_apply(tool))?;
        self.warn_of(holder);
        Ok(match passed {
            Cow::Borrowed(_) => chunk.clone(),
            Cow::Owned(bytes) => bytes.into(),
        })
    }

    fn end(&self, holder: &mut ReplyHolder) -> Option<Vec<u8>> {
        let rest = holder.end(&|tool| self.may_apply(tool));
        self.warn_of(holder);
        rest
    }

    fn warn_of(&self, holder: &mut ReplyHolder) {
        for tool in holder.take_out_of_reach() {
            let why = "it runs at the provider, or is a script whose commands no gateway can read";
            self.gateway.warnings.once(format!("what `{tool}` does is not guarded: {why}"));
        }
    }
}

impl Passing {
    fn failure(&self) -> Failure {
        let (event, dialect) = (self.holder.failure(), self.guarding.scene.dialect);
        Box::new(move |error| event(error.body(dialect)).into())
    }

    fn hold(self) -> GuardedBody {
        let failure = self.failure();
        let Self { guarding, request, mut relay, mut holder } = self;
        let keep_alive = holder.keep_alive();
        let rest = async move {
            guarding.read_to_end(&mut relay, &mut holder).await?;
            match guarding.splice_of(holder) {
                Err(HoldError::Failed(event)) => Ok(event.into()),
                splice => guarding.decide(splice?, request).await,
            }
        };
        GuardedBody::held(Box::pin(rest), keep_alive, Some(failure))
    }
}

impl GuardedBody {
    fn held(rest: Rest, keep_alive: String, failure: Option<Failure>) -> Self {
        let mut ticks = interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self::Held { rest, keep_alive: keep_alive.into(), ticks, failure }
    }

    /// Gives the bytes that pass now, which may be none.
    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, GatewayError>> {
        let (bytes, is_over) = match self {
            Self::Over => (Bytes::new(), true),
            Self::Held { rest, keep_alive, ticks, .. } => match rest.as_mut().poll(context) {
                Poll::Ready(bytes) => (bytes?, true),
                Poll::Pending => return ticks.poll_tick(context).map(|_| Ok(keep_alive.clone())),
            },
            Self::Passing(passing) => {
                let Passing { guarding, relay, holder, .. } = &mut **passing;
                match ready!(Pin::new(&mut *relay).poll_frame(context)) {
                    Some(frame) => {
                        (guarding.push(holder, &frame?.into_data().unwrap_or_default())?, false)
                    }
                    None => guarding
                        .end(holder)
                        .map_or((Bytes::new(), false), |rest| (rest.into(), true)),
                }
            }
        };
        *self = match std::mem::replace(self, Self::Over) {
            _ if is_over => Self::Over,
            Self::Passing(passing) if passing.holder.is_holding() => passing.hold(),
            same => same,
        };
        Poll::Ready(Ok(bytes))
    }
}

impl Body for GuardedBody {
    type Data = Bytes;
    type Error = GatewayError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Polled> {
        let this = self.get_mut();
        while !this.is_end_stream() {
            match ready!(this.poll_bytes(context)) {
                Ok(bytes) if bytes.is_empty() => {}
                Ok(bytes) => return Poll::Ready(Some(Ok(Frame::data(bytes)))),
                Err(error) => {
                    tracing::warn!("{error}");
                    let failure = match std::mem::replace(this, Self::Over) {
                        Self::Passing(passing) => Some(passing.failure()),
                        Self::Held { failure, .. } => failure,
                        Self::Over => None,
                    };
                    let event = failure.map(|failure| Frame::data(failure(&error)));
                    return Poll::Ready(Some(event.ok_or(error)));
                }
            }
        }
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Over)
    }
}
