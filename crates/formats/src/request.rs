//! Reads a request body, or a bare list, one message at a time.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::json::Cursor;
use crate::message::{Message, estimate};
use crate::{Dialect, MAX_ITEMS, ReadError};

/// The most alternative replies that any provider gives.
const MOST_CHOICES: usize = 128;

/// The fields of a request, other than its transcript, that Leeway acts on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RequestFields {
    /// The `id` of a line of JSON Lines.
    pub id: Option<String>,
    /// The model that is asked for.
    pub model: String,
    /// Whether the reply is to be streamed.
    pub stream: bool,
    /// Whether a stream is to end with its usage.
    pub include_usage: bool,
    /// Whether the provider is to keep no reply to continue from.
    pub unstored: bool,
    /// Whether it offers the model tools.
    pub has_tools: bool,
    /// Whether it leaves no room for an answer, as one does that warms a cache or tries a key.
    pub is_probe: bool,
    /// Whether the client will parse the reply's text.
    pub is_structured: bool,
    /// Whether the reply is to be fetched later, by a request of another kind.
    pub is_background: bool,
    /// An estimate of the tokens in its tools and its instructions.
    pub tokens: u64,
    /// How many alternative replies it asks for, if it says.
    pub(crate) choices: usize,
    /// Whether a reply that is not streamed is to be a list of frames.
    pub(crate) wants_a_list: bool,
    pub(crate) has_thread: bool,
    /// Whether its client sends the model's reasoning back in a field of that name.
    pub(crate) has_reasoning_content: bool,
    /// A hash of the fields that say what is asked.
    pub(crate) digest: u64,
    pub(crate) has_system: bool,
    pub(crate) has_max_tokens: bool,
}

impl RequestFields {
    /// The order of the fields makes no difference.
    pub(crate) fn add_to_digest(&mut self, name: &str, value: &str) {
        let hash = xxh3_64_with_seed(value.as_bytes(), xxh3_64(name.as_bytes()));
        self.digest = self.digest.wrapping_add(hash);
    }

    pub(crate) fn add_tokens(&mut self, json: &str) {
        self.tokens += estimate(json);
    }

    pub(crate) fn set_choices(&mut self, json: &str) {
        self.choices = json.parse().unwrap_or(0).min(MOST_CHOICES);
    }

    pub(crate) fn choices(&self) -> usize {
        self.choices.max(1)
    }

    pub(crate) fn weight(&self) -> usize {
        self.model.len() + self.id.as_ref().map_or(0, String::len)
    }
}

/// How far a document has been read. It holds for any document with the same bytes up to there.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadPosition {
    pub offset: usize,
    pub fields: RequestFields,
    stage: Stage,
    pub messages: usize,
    is_bare: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Start,
    InList,
    AfterList,
}

pub(crate) struct RequestReader<'a> {
    cursor: Cursor<'a>,
    dialect: &'static Dialect,
    at: ReadPosition,
}

impl<'a> RequestReader<'a> {
    pub fn new(
        dialect: &'static Dialect,
        document: &'a [u8],
        at: ReadPosition,
    ) -> Result<Self, ReadError> {
        Ok(Self { cursor: Cursor::new(document, at.offset)?, dialect, at })
    }

    pub fn offset(&self) -> usize {
        self.cursor.offset()
    }

    /// The position at an earlier `offset`, just after message number `messages` of the list.
    pub fn position_at(&self, offset: usize, messages: usize) -> ReadPosition {
        ReadPosition { offset, messages, stage: Stage::InList, ..self.at.clone() }
    }

    /// The next message. The fields after the list are not read until `finish`.
    pub fn next_message(&mut self) -> Result<Option<Message<'a>>, ReadError> {
        if self.at.stage == Stage::Start
            && let Some(only) = self.open_list()?
        {
            return Ok(Some(only));
        }
        if self.at.stage != Stage::InList {
            return Ok(None);
        }
        if self.cursor.eat(']') {
            self.at.stage = Stage::AfterList;
            return Ok(None);
        }
        let index = self.at.messages;
        match index {
            0 => {}
            MAX_ITEMS => return Err(ReadError::TooMany),
            _ => self.cursor.expect(',')?,
        }
        if self.cursor.peek() != Some(b'{') {
            self.cursor.skip()?;
            return Err(ReadError::Message { index, problem: "is not an object" });
        }
        self.at.messages += 1;
        (self.dialect.read_message)(&self.cursor.object()?, index).map(Some)
    }

    /// Reads what follows the list, and returns all the other fields.
    pub fn finish(mut self) -> Result<RequestFields, ReadError> {
        if !self.at.is_bare && self.at.stage == Stage::AfterList {
            while self.cursor.eat(',') {
                let name = self.cursor.field_name()?;
                self.field(&name)?;
            }
            self.cursor.expect('}')?;
        }
        self.cursor.expect_end().map(|()| self.at.fields)
    }

    /// Reads up to the first message. A transcript that is one string is returned.
    fn open_list(&mut self) -> Result<Option<Message<'a>>, ReadError> {
        self.at.stage = Stage::InList;
        self.at.is_bare = self.cursor.eat('[');
        if self.at.is_bare {
            return Ok(None);
        }
        if !self.cursor.eat('{') {
            self.cursor.skip()?;
            return Err(ReadError::NoMessages(self.dialect.transcript_field));
        }
        while !self.cursor.eat('}') {
            let name = self.cursor.field_name()?;
            let is_transcript = name == self.dialect.transcript_field;
            match (self.cursor.peek(), self.dialect.read_lone_text) {
                (Some(b'['), _) if is_transcript => return self.cursor.expect('[').map(|()| None),
                (Some(b'"'), Some(read)) if is_transcript => {
                    self.at.stage = Stage::AfterList;
                    return Ok(Some(read(self.cursor.skip()?)));
                }
                _ => self.field(&name)?,
            }
            if self.cursor.peek() != Some(b'}') {
                self.cursor.expect(',')?;
            }
        }
        Err(ReadError::NoMessages(self.dialect.transcript_field))
    }

    fn field(&mut self, name: &str) -> Result<(), ReadError> {
        let value = self.cursor.skip()?;
        (self.dialect.read_field)(&mut self.at.fields, name, value);
        Ok(())
    }
}

/// Gives `take` each message that can be read, with its position.
pub(crate) fn each_message<'a>(
    dialect: &'static Dialect,
    body: &'a [u8],
    mut take: impl FnMut(usize, Message<'a>),
) {
    let Ok(mut reader) = RequestReader::new(dialect, body, ReadPosition::default()) else { return };
    let mut position = 0;
    while let Ok(Some(message)) = reader.next_message() {
        take(position, message);
        position += 1;
    }
}
