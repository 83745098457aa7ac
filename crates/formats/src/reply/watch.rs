//! Reads the provider's reply as it passes, without holding it back.

use leeway_core::loops::Chant;
use leeway_core::money::Usage;

use super::{Framing, Marks, ReplySummary};
use crate::json::Object;
use crate::message::OWN_TEXT;
use crate::{Dialect, RequestFields};

/// Once watching would hold more than this, the rest of the reply passes unwatched.
const HELD_BYTES: usize = 16 << 20;

/// Watches one reply for its usage and its items and, in a stream, for chanting.
pub struct ReplyWatcher {
    watching: Watching,
    chant: Option<Chant>,
    summary: ReplySummary,
    finished: Option<ProviderReply>,
}

enum Watching {
    Whole(&'static Dialect, Vec<u8>),
    Stream(Box<dyn Framing>, Box<dyn StreamReader>),
    /// The reply was cut, or is too large to watch.
    Over {
        usage: Option<Usage>,
    },
}

/// Reads one streamed reply in a dialect.
pub(crate) trait StreamReader: Send + Sync {
    /// Takes the data of the next event.
    fn read(&mut self, data: &[u8], summary: &mut ReplySummary) -> Option<StreamEvent>;

    /// What the reply has said about itself so far.
    fn reply(&self) -> ProviderReply;

    /// Ends the stream validly, with `notice`, after the event `last`. Returns the events that do
    /// so, and the reply that they make.
    fn cut(&self, last: &[u8], notice: &str, marks: &Marks) -> (Vec<u8>, ProviderReply);

    /// How many bytes of the reply it keeps.
    fn held(&self) -> usize {
        0
    }
}

/// What one event of a stream held.
#[derive(Default)]
pub(crate) struct StreamEvent {
    /// More of the reply's text or reasoning, if the stream could validly be ended after it.
    pub said: Option<String>,
    /// Whether a new block of text or reasoning begins.
    pub begins: bool,
    /// The reply, if this is its last event.
    pub finished: Option<ProviderReply>,
}

/// What a reply said about itself.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ProviderReply {
    /// Its id.
    pub id: Option<String>,
    /// Its items, as a JSON list.
    pub output: Option<String>,
    /// The tokens that were read and written, if the provider reported them.
    pub usage: Option<Usage>,
    /// Whether it says anything, and what it calls.
    pub summary: ReplySummary,
}

/// How to end a stream that has begun to chant.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cut {
    /// How many bytes of the latest chunk to pass on.
    pub keep: usize,
    /// The events to send after them.
    pub ending: Vec<u8>,
    /// The evidence.
    pub why: String,
    /// The text with which the reply now ends.
    pub notice: String,
    /// The reply's id, which the provider will not continue from.
    pub id: Option<String>,
    /// Its items as the client has them, as a JSON list.
    pub output: Option<String>,
}

impl ReplyWatcher {
    /// Watches a reply that is one JSON object.
    pub fn whole(dialect: &'static Dialect) -> Self {
        Self::new(Watching::Whole(dialect, Vec::new()), None)
    }

    /// Watches a stream of events, and listens to it with `chant` if that is given.
    pub fn stream(dialect: &Dialect, chant: Option<Chant>) -> Self {
        Self::stream_for(dialect, &RequestFields::default(), chant)
    }

    /// The same, for the reply to a request with these fields.
    pub fn stream_for(dialect: &Dialect, request: &RequestFields, chant: Option<Chant>) -> Self {
        Self::new(Watching::Stream((dialect.framing)(), (dialect.stream_reader)(request)), chant)
    }

    fn new(watching: Watching, chant: Option<Chant>) -> Self {
        Self { watching, chant, summary: ReplySummary::default(), finished: None }
    }

    /// Has the reply's [`ReplySummary`] keep its calls.
    pub fn keep_calls(&mut self) {
        self.summary.keeps_calls = true;
    }

    /// Has it keep its text.
    pub fn keep_text(&mut self) {
        self.summary.text = Some(String::new());
    }

    /// Takes the next chunk, and says how to end the stream if it has begun to chant.
    pub fn push(&mut self, chunk: &[u8]) -> Option<Cut> {
        match &mut self.watching {
            Watching::Whole(_, body) if body.len() <= HELD_BYTES => body.extend_from_slice(chunk),
            Watching::Whole(..) => self.watching = Watching::Over { usage: None },
            Watching::Stream(events, stream) if events.held() + stream.held() > HELD_BYTES => {
                self.watching = Watching::Over { usage: stream.reply().usage };
            }
            Watching::Stream(..) => return self.read_events(chunk),
            Watching::Over { .. } => {}
        }
        None
    }

    /// Whether the event that ends the reply has passed. A client may act on it at once.
    pub fn is_finished(&self) -> bool {
        self.finished.is_some()
    }

    /// What the reply has said about itself so far.
    pub fn reply(&mut self) -> ProviderReply {
        let reply = self.finished.take().unwrap_or_else(|| match &self.watching {
            Watching::Whole(dialect, body) => {
                let body = Object::parse(body).unwrap_or_default();
                let reply = (dialect.read_reply)(&body, &mut self.summary);
                // Its JSON is whole, and some providers give no reason for the end.
                self.summary.has_ended |= self.summary.answers;
                reply
            }
            Watching::Stream(_, stream) => stream.reply(),
            &Watching::Over { usage } => ProviderReply { usage, ..ProviderReply::default() },
        });
        ProviderReply { summary: self.summary.clone(), ..reply }
    }

    fn read_events(&mut self, chunk: &[u8]) -> Option<Cut> {
        let Watching::Stream(events, stream) = &mut self.watching else { return None };
        let mut rest = chunk;
        while let Some(data) = events.next(&mut rest) {
            let Some(event) = stream.read(&data, &mut self.summary) else { continue };
            if self.finished.is_none() {
                self.finished = event.finished;
            }
            let Some(chant) = &mut self.chant else { continue };
            if event.begins {
                *chant = Chant::default();
            }
            let Some(why) = event.said.and_then(|said| chant.push(&said)) else { continue };
            let notice =
                format!("{OWN_TEXT} This reply was cut short because it kept repeating itself.");
            let (ending, reply) = stream.cut(&data, &notice, &Marks::cut(why));
            self.watching = Watching::Over { usage: stream.reply().usage };
            let keep = chunk.len() - rest.len();
            return Some(Cut {
                keep,
                ending,
                why: why.into(),
                notice,
                id: reply.id,
                output: reply.output,
            });
        }
        None
    }
}
