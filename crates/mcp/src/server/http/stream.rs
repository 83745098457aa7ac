//! The body of a response: one message, or a stream of events.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use sse_stream::SseStream;

use super::connection::Response;
use crate::lines::MAX_MESSAGE_BYTES;
use crate::message::{RpcId, RpcMessage};
use crate::router::Router;

pub(super) const EVENTS: &str = "text/event-stream";

/// Where a stream can be taken up again, and how soon.
pub(super) struct StreamPosition {
    pub last_event: Option<HeaderValue>,
    pub pause: Duration,
}

impl Default for StreamPosition {
    fn default() -> Self {
        Self { last_event: None, pause: Duration::from_secs(1) }
    }
}

/// Returns the answer to `id`, and gives the router every message before it.
pub(super) async fn read(
    response: Response,
    id: Option<&RpcId>,
    router: &Router,
    position: &mut StreamPosition,
) -> Option<RpcMessage> {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    if !kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENTS)) {
        return answer_to(id, whole(response).await?).ok();
    }
    let mut events = pin!(SseStream::new(limited(response)));
    while let Some(Ok(event)) = events.next().await {
        position.last_event =
            event.id.and_then(|id| id.parse().ok()).or(position.last_event.take());
        position.pause = event.retry.map_or(position.pause, Duration::from_millis);
        match event.data.as_deref().and_then(parse).map(|message| answer_to(id, message)) {
            Some(Ok(answer)) => return Some(answer),
            Some(Err(other)) => router.route(*other),
            None => {}
        }
    }
    None
}

pub(super) async fn whole(response: Response) -> Option<RpcMessage> {
    parse(&String::from_utf8_lossy(&limited(response).collect().await.ok()?.to_bytes()))
}

fn limited(response: Response) -> BoxBody<Bytes, io::Error> {
    Limited::new(response.into_body(), MAX_MESSAGE_BYTES).map_err(io::Error::other).boxed()
}

/// The client takes a message a line. In JSON, a line break can only be spacing.
fn parse(text: &str) -> Option<RpcMessage> {
    RpcMessage::parse(&text.trim_start_matches('\u{FEFF}').replace(['\r', '\n'], "")).ok()
}

fn answer_to(id: Option<&RpcId>, message: RpcMessage) -> Result<RpcMessage, Box<RpcMessage>> {
    match &message.error {
        _ if id.is_some() && message.answers() == id => Ok(message),
        Some(error) if id.is_some() && message.id.is_none() => Ok(RpcMessage::error(id, error)),
        _ => Err(message.into()),
    }
}
