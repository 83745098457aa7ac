//! Lets a reply through up to its first call that may be guarded, and holds the rest.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::{Draft, Seen, Splice};
use crate::Dialect;
use crate::dialects::{is_done, is_error, sse};
use crate::json::{Object, entries};
use crate::reply::{Framing, StreamProgress};

/// The most of one reply that is kept. What has passed is kept too, for the model to be asked again.
pub const MAX_HELD_BYTES: usize = 64 << 20;

/// Says whether a call to the tool with this name may be guarded.
type MayApply<'a> = &'a dyn Fn(&str) -> bool;

/// Takes a reply's bytes, and gives those that the client may have.
pub struct ReplyHolder {
    dialect: &'static Dialect,
    marks: Vec<Finder<'static>>,
    /// None for a reply that is not streamed.
    framing: Option<Box<dyn Framing>>,
    /// The data of each event.
    events: Vec<Vec<u8>>,
    /// How many of them the client has.
    sent: usize,
    unsent: Vec<u8>,
    received: usize,
    is_holding: bool,
    out_of_reach: Vec<String>,
}

/// Why a reply's calls cannot be judged. None of them may be released.
#[derive(Debug, thiserror::Error)]
pub enum HoldError {
    /// It is not in its API's shape.
    #[error("it has a tool call that may be guarded, and cannot be read")]
    Unreadable,
    /// It is past [`MAX_HELD_BYTES`].
    #[error("it may have a guarded tool call, and is larger than {} MiB", MAX_HELD_BYTES >> 20)]
    TooLarge,
    /// The provider ended it with this event.
    #[error("it ended in an error")]
    Failed(String),
}

impl ReplyHolder {
    /// For a reply that has not begun.
    pub fn new(dialect: &'static Dialect, is_stream: bool) -> Self {
        Self {
            dialect,
            marks: dialect.splicer.marks().iter().map(Finder::new).collect(),
            framing: is_stream.then(dialect.framing),
            events: Vec::new(),
            sent: 0,
            unsent: Vec::new(),
            received: 0,
            is_holding: false,
            out_of_reach: Vec::new(),
        }
    }

    /// The same, for a reply of which nothing is to pass.
    pub fn holding_all(dialect: &'static Dialect, is_stream: bool) -> Self {
        Self { is_holding: true, ..Self::new(dialect, is_stream) }
    }

    /// Whether nothing more will pass until the reply is judged.
    pub fn is_holding(&self) -> bool {
        self.is_holding
    }

    /// The tools that it has seen since the last time, whose work cannot be guarded.
    pub fn take_out_of_reach(&mut self) -> Vec<String> {
        std::mem::take(&mut self.out_of_reach)
    }

    /// Takes the next chunk, and gives what may pass now. That is borrowed if it is the very chunk.
    pub fn push<'a>(
        &mut self,
        chunk: &'a [u8],
        may_apply: MayApply<'_>,
    ) -> Result<Cow<'a, [u8]>, HoldError> {
        self.received += chunk.len();
        let had_none = self.unsent.is_empty();
        self.unsent.extend_from_slice(chunk);
        let mut rest = chunk;
        let mut passes = 0;
        while let Some(framing) = &mut self.framing
            && !rest.is_empty()
        {
            // A line at a time, so that what passes does not depend on how the network cuts it up.
            let mut line;
            (line, rest) =
                rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
            self.events.extend(framing.next(&mut line));
            let end = self.unsent.len() - rest.len();
            if !self.is_holding
                && framing.is_between_events()
                && self.may_pass(passes..end, may_apply)
            {
                (passes, self.sent) = (end, self.events.len());
            }
        }
        if self.received > MAX_HELD_BYTES {
            if self.is_holding || self.unsent.len() > MAX_HELD_BYTES {
                return Err(HoldError::TooLarge);
            }
            self.events.drain(..std::mem::take(&mut self.sent));
        }
        let is_the_chunk = had_none && passes == chunk.len();
        let passed = self.unsent.drain(..passes);
        Ok(if is_the_chunk { chunk.into() } else { Vec::from(passed.as_slice()).into() })
    }

    /// Takes the end of the reply, and gives the rest of it unless that must be held.
    pub fn end(&mut self, may_apply: MayApply<'_>) -> Option<Vec<u8>> {
        let is_to_be_read = self.is_holding || self.has_mark(&self.unsent);
        match &mut self.framing {
            Some(framing) => {
                self.events.extend(framing.unclosed_event());
                framing.forget();
            }
            None if is_to_be_read => {
                self.events = objects_in(&self.unsent);
            }
            None => {}
        }
        if !self.is_holding {
            self.may_pass(0..self.unsent.len(), may_apply);
        }
        (!self.is_holding).then(|| std::mem::take(&mut self.unsent))
    }

    /// What keeps the client waiting, without adding to the reply.
    pub fn keep_alive(&self) -> String {
        if self.framing.is_none() {
            return " ".into();
        }
        let sent = &self.events[..self.sent];
        let [first, last] = [sent.first(), sent.last()].map(|it| Object::parse(it?));
        self.dialect.splicer.keep_alive(&first.unwrap_or_default(), &last.unwrap_or_default())
    }

    /// Gives the event with an error's body that can follow what the client has had.
    pub fn failure(&self) -> impl FnOnce(serde_json::Value) -> Vec<u8> + use<> {
        let (dialect, mut progress) = (self.dialect, StreamProgress::default());
        if let Some(last) = self.events[..self.sent].last() {
            (dialect.read_progress)(last, &mut progress);
        }
        move |error| (dialect.error_event)(error, &progress)
    }

    /// Reads the reply, once it has [ended](Self::end).
    pub fn into_splice(self, may_apply: MayApply<'_>) -> Result<Splice, HoldError> {
        let draft = self.read()?;
        let leftovers =
            Vec::from_iter(draft.leftovers.iter().filter_map(|it| Object::parse(it.as_bytes())));
        let mut unjudged = Seen::default();
        self.dialect.splicer.look(&leftovers, &mut unjudged);
        // A name may have grown since it was let through, or the settings may have changed.
        let sent = draft.pieces[..draft.sent].iter().filter_map(|it| Some(&it.call()?.tool));
        if sent.chain(&unjudged.tools).any(|tool| may_apply(tool)) {
            return Err(HoldError::Unreadable);
        }
        Ok(Splice::new(self.dialect, draft, self.unsent, self.framing.is_some()))
    }

    fn read(&self) -> Result<Draft, HoldError> {
        let (sent, held) = self.events.split_at(self.sent);
        let sent = Vec::from_iter(sent.iter().filter_map(|data| Object::parse(data)));
        let held = parsed(held).ok_or(HoldError::Unreadable)?;
        let splicer = self.dialect.splicer;
        if self.framing.is_none() {
            let is_a_list = self.unsent.trim_ascii_start().starts_with(b"[");
            let draft = splicer.read_whole(&held).ok_or(HoldError::Unreadable)?;
            return Ok(Draft { is_a_list, ..draft });
        }
        if let Some(error) = held.iter().find(|event| is_error(event)) {
            return Err(HoldError::Failed(sse::event(error.raw)));
        }
        splicer.read_stream(&sent, &held).ok_or(HoldError::Unreadable)
    }

    /// Whether the events that are not yet sent, which take up these bytes, may be. It may start to hold.
    fn may_pass(&mut self, bytes: std::ops::Range<usize>, may_apply: MayApply<'_>) -> bool {
        if !self.has_mark(&self.unsent[bytes]) {
            return true;
        }
        let events = &self.events[self.sent..];
        let mut seen = Seen::default();
        match parsed(events).filter(|_| events.iter().any(|data| self.has_mark(data))) {
            Some(events) => self.dialect.splicer.look(&events, &mut seen),
            None => seen.is_in_doubt = true,
        }
        self.out_of_reach.append(&mut seen.out_of_reach);
        // A name that stays unfinished would have the same events read again and again.
        seen.is_in_doubt |= seen.is_unfinished && events.len() > UNFINISHED_EVENTS;
        self.is_holding = seen.is_in_doubt || seen.tools.iter().any(|tool| may_apply(tool));
        !self.is_holding && !seen.is_unfinished
    }

    fn has_mark(&self, bytes: &[u8]) -> bool {
        self.marks.iter().any(|mark| mark.find(bytes).is_some())
    }
}

/// How many events the name of a call may take.
const UNFINISHED_EVENTS: usize = 32;

/// Nothing unless each is one object, and no more.
fn parsed(events: &[Vec<u8>]) -> Option<Vec<Object<'_>>> {
    let events = events.iter().map(|data| data.trim_ascii());
    let events = events.filter(|data| !data.is_empty() && !is_done(data));
    events
        .map(|data| Object::parse(data).filter(|it| it.raw.len() == data.len() && data[0] == b'{'))
        .collect()
}

fn objects_in(body: &[u8]) -> Vec<Vec<u8>> {
    match Object::parse(body) {
        Some(list) if list.raw.starts_with('[') && list.raw.len() == body.trim_ascii().len() => {
            entries(list.raw).into_iter().map(Vec::from).collect()
        }
        _ => vec![body.into()],
    }
}
