//! What Leeway must know of a provider's API.

use std::hash::DefaultHasher;

use http::request::Parts;
use serde_json::Value;

use crate::edit::Edit;
use crate::json::Object;
use crate::message::Message;
use crate::reply::{Framing, StreamProgress, StreamReader};
use crate::splice::Splicer;
use crate::{
    HeldHistory, Provider, ProviderReply, ReadError, ReplySummary, RequestFields, Screened,
    StopReply,
};

/// One provider API. Each has a folder in `dialects`, and a line in [`Dialect::ALL`].
#[derive(Debug)]
pub struct Dialect {
    /// Tells it from the others.
    pub name: &'static str,

    /// Whether a `POST` is for its screened route.
    pub(crate) is_route: fn(&Parts) -> bool,
    /// How the routes end that take its transcript for another purpose than a reply.
    pub(crate) side_routes: &'static [&'static str],
    /// Whether a request on any other route comes from one of its clients.
    pub(crate) is_client: fn(&Parts) -> bool,
    /// Where its requests go.
    pub provider: &'static Provider,
    /// Feeds in what says whose a request is. It must be the same for all of a client's requests.
    pub hash_credentials: fn(&Parts, &mut DefaultHasher),
    /// Makes a request's head fit to be sent on.
    pub prepare: fn(&mut Parts),

    /// The field of a request that holds the transcript.
    pub(crate) transcript_field: &'static str,
    /// Reads that field, if it may be a string in place of a list.
    pub(crate) read_lone_text: Option<fn(&str) -> Message<'_>>,
    /// Reads an entry of the transcript, given its position.
    pub(crate) read_message: for<'a> fn(&Object<'a>, usize) -> Result<Message<'a>, ReadError>,
    /// Takes the name and the JSON of any other field.
    pub(crate) read_field: fn(&mut RequestFields, &str, &str),
    /// Adds what only the whole request tells, with its head.
    pub complete: fn(&Parts, &mut Screened),
    /// Set if the provider can hold the history, so that a request has only what is new.
    pub held_history: Option<&'static dyn HeldHistory>,

    /// Adds text to the end of a message in a body. It must add no system message, and separate no
    /// call from its result.
    pub(crate) note: fn(&[u8], &Message<'_>, &str) -> Option<Edit>,
    /// Puts text in the place of a result's content, which comes first.
    pub(crate) replace_result: fn(&[u8], &Message<'_>, &str, &str) -> Option<Edit>,
    /// Makes one of Leeway's own replies fit to be sent back to the provider.
    pub(crate) repair: fn(&[u8], &Message<'_>) -> Option<Edit>,
    /// Whether a message has a signature that an edit of any earlier one would break.
    pub(crate) is_signed: fn(&Message<'_>) -> bool,
    /// Set if a rejection of an edited request can show how to keep the edits.
    pub second_try: Option<SecondTry>,

    /// An error with this status, code and message, in a shape that the provider's SDKs show.
    pub error_body: fn(u16, &str, &str) -> Value,
    /// Whether a reply can be a refusal, which a client does not parse.
    pub has_refusals: bool,
    /// How the id of a reply begins.
    pub(crate) reply_id_prefix: &'static str,
    pub(crate) stop: fn(&StopReply<'_>) -> Value,
    pub(crate) streamed_stop: fn(&StopReply<'_>) -> Vec<u8>,

    /// Reads a reply that is not streamed.
    pub(crate) read_reply: fn(&Object<'_>, &mut ReplySummary) -> ProviderReply,
    /// The media type of a streamed reply.
    pub stream_type: &'static str,
    pub(crate) framing: fn() -> Box<dyn Framing>,
    pub(crate) stream_reader: fn(&RequestFields) -> Box<dyn StreamReader>,
    /// Takes an event of a stream, only to learn whether the reply is over.
    pub(crate) read_progress: fn(&[u8], &mut StreamProgress),
    /// An error's body as the next event of a stream.
    pub(crate) error_event: fn(Value, &StreamProgress) -> Vec<u8>,
    pub(crate) splicer: &'static dyn Splicer,
}

/// A second try for an edited request that the provider rejected.
#[derive(Clone, Copy, Debug)]
pub struct SecondTry {
    /// Whether the body of a rejection names the cause that this mends.
    pub applies: fn(&[u8]) -> bool,
    /// The request without that cause in as many of its messages, counting from the first.
    pub mend: fn(&[u8], usize) -> Result<Vec<u8>, ReadError>,
    /// What is left out, for the log.
    pub leaves_out: &'static str,
}

impl Dialect {
    /// The dialect in which a request is screened, if it is.
    pub fn of_route(request: &Parts) -> Option<&'static Self> {
        let is_post = request.method == http::Method::POST;
        Self::ALL.iter().copied().find(|dialect| is_post && (dialect.is_route)(request))
    }

    /// The dialect of a request that has a transcript and asks for no reply, as one does that counts tokens.
    pub fn of_side_route(request: &Parts) -> Option<&'static Self> {
        let is_its = |route: &&str| path_before(request, route).is_some();
        let is_post = request.method == http::Method::POST;
        Self::ALL.iter().copied().find(|dialect| is_post && dialect.side_routes.iter().any(is_its))
    }

    /// The dialect that the sender of a request on any other route seems to speak.
    pub fn of_client(request: &Parts) -> &'static Self {
        let known = Self::ALL.iter().copied().find(|dialect| (dialect.is_client)(request));
        known.unwrap_or(Self::DEFAULT)
    }
}

/// Routes are known by their ends, since providers put them under different prefixes.
pub(crate) fn path_before<'a>(request: &'a Parts, route: &str) -> Option<&'a str> {
    request.uri.path().trim_end_matches('/').strip_suffix(route)
}
