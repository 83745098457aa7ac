//! Reads the provider's reply as it passes, without holding it back.

use leeway_core::loops::Chant;

use super::sse::Events;
use super::{Gist, Marks, Usage, chat, messages, responses};
use crate::Api;
use crate::json::Object;
use crate::message::OWN_TEXT;

/// Once watching would hold more than this, the rest of the reply passes unwatched.
const HELD_BYTES: usize = 16 << 20;

/// Watches one reply for its usage and its items and, in a stream, for chanting.
#[derive(Debug)]
pub struct Watch {
    reading: Reading,
    events: Events,
    chant: Option<Chant>,
    usage: Usage,
    gist: Gist,
    finished: Option<Reply>,
}

#[derive(Debug)]
enum Reading {
    Whole(Vec<u8>),
    Chat(chat::Stream),
    Messages(messages::Stream),
    Responses(responses::Stream),
    Nothing,
}

/// What a reply said about itself.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// A response's id.
    pub id: Option<String>,
    /// A response's items, as a JSON list.
    pub output: Option<String>,
    /// The tokens that were read and written, if the provider reported them.
    pub tokens: Option<u64>,
    /// Whether it says anything, and what it calls.
    pub gist: Gist,
}

impl Reply {
    pub(super) fn of(reply: &Object<'_>) -> Self {
        Self {
            id: reply.string("id").map(Into::into),
            output: reply.get("output").map(Into::into),
            tokens: Usage::of(reply.get("usage")).and_then(|usage| usage.total()),
            gist: Gist::default(),
        }
    }
}

/// How to end a stream that has begun to chant.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cut {
    /// How many bytes of the latest chunk to pass on.
    pub keep: usize,
    /// The events to send after them.
    pub ending: String,
    /// The evidence.
    pub why: String,
    /// The text with which the reply now ends.
    pub notice: String,
    /// A response's id, which the provider will not continue from.
    pub id: Option<String>,
    /// Its items as the client has them, as a JSON list.
    pub output: Option<String>,
}

impl Watch {
    /// Watches a reply that is one JSON object.
    pub fn whole() -> Self {
        Self::new(Reading::Whole(Vec::new()), None)
    }

    /// Watches a stream of events, and listens to it with `chant` if that is given.
    pub fn stream(api: Api, chant: Option<Chant>) -> Self {
        let reading = match api {
            Api::Chat => Reading::Chat(chat::Stream::default()),
            Api::Messages => Reading::Messages(messages::Stream::default()),
            Api::Responses => Reading::Responses(responses::Stream::default()),
        };
        Self::new(reading, chant)
    }

    fn new(reading: Reading, chant: Option<Chant>) -> Self {
        let (events, usage, gist) = Default::default();
        Self { reading, events, chant, usage, gist, finished: None }
    }

    /// Has the reply's [`Gist`] keep its calls.
    pub fn keep_calls(&mut self) {
        self.gist.keep_calls();
    }

    /// Takes the next chunk, and says how to end the stream if it has begun to chant.
    pub fn push(&mut self, chunk: &[u8]) -> Option<Cut> {
        let held = match &mut self.reading {
            Reading::Nothing => return None,
            Reading::Whole(body) if body.len() <= HELD_BYTES => {
                body.extend_from_slice(chunk);
                return None;
            }
            Reading::Whole(body) => body.len(),
            Reading::Responses(stream) => stream.held(),
            Reading::Chat(_) | Reading::Messages(_) => 0,
        };
        if held + self.events.held() > HELD_BYTES {
            (self.reading, self.events) = (Reading::Nothing, Events::default());
            return None;
        }
        let mut rest = chunk;
        while let Some(data) = self.events.next(&mut rest) {
            if let Some(why) = self.listen(&data) {
                return Some(self.cut(&data, chunk.len() - rest.len(), why));
            }
        }
        None
    }

    /// Whether the event that ends the reply has passed. A client may act on it at once.
    pub fn is_finished(&self) -> bool {
        self.finished.is_some()
    }

    /// What the reply has said about itself so far.
    pub fn reply(&mut self) -> Reply {
        let reply = self.finished.take().unwrap_or_else(|| match &self.reading {
            Reading::Whole(body) => {
                let reply = Object::parse(body).unwrap_or_default();
                self.gist.reply(&reply);
                for choice in Object::list(reply.get("choices")).flatten() {
                    self.gist.choice(&choice, &choice.object("message"));
                }
                Reply::of(&reply)
            }
            Reading::Responses(stream) => {
                Reply { output: Some(stream.items()), ..Reply::default() }
            }
            _ => Reply { tokens: self.usage.total(), ..Reply::default() },
        });
        Reply { gist: self.gist.clone(), ..reply }
    }

    fn listen(&mut self, data: &[u8]) -> Option<String> {
        let heard = match &mut self.reading {
            Reading::Chat(stream) => stream.read(data, &mut self.usage, &mut self.gist),
            Reading::Messages(stream) => stream.read(data, &mut self.usage, &mut self.gist),
            Reading::Responses(stream) => stream.read(data, &mut self.finished, &mut self.gist),
            Reading::Whole(_) | Reading::Nothing => None,
        }?;
        if heard.ends {
            self.finished = Some(self.reply());
        }
        let chant = self.chant.as_mut()?;
        if heard.begins {
            *chant = Chant::default();
        }
        chant.push(&heard.said?).map(Into::into)
    }

    fn cut(&mut self, last: &[u8], keep: usize, why: String) -> Cut {
        let notice =
            format!("{OWN_TEXT} This reply was cut short because it kept repeating itself.");
        let marks = Marks::cut(&why);
        let (ending, Reply { id, output, .. }) =
            match std::mem::replace(&mut self.reading, Reading::Nothing) {
                Reading::Chat(_) => (chat::Stream::cut(last, &notice, &marks), Reply::default()),
                Reading::Messages(stream) => {
                    (stream.cut(&notice, &self.usage, &marks), Reply::default())
                }
                Reading::Responses(stream) => stream.cut(last, &notice, &marks),
                Reading::Whole(_) | Reading::Nothing => Default::default(),
            };
        Cut { keep, ending, why, notice, id, output }
    }
}
