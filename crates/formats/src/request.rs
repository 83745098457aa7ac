//! Reads a request body, or a bare list, one message at a time.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::json::{Cursor, Object, Text, as_text, unquote};
use crate::message::{Message, Part, Role, Wire};
use crate::{MAX_ITEMS, ReadError};

/// The fields that a client may change when it sends a request again, and that ask nothing new.
const INCIDENTAL: [&str; 12] = [
    "client_metadata",
    "metadata",
    "prompt_cache_key",
    "request_id",
    "safety_identifier",
    "seed",
    "service_tier",
    "stream",
    "stream_options",
    "temperature",
    "top_p",
    "user",
];

/// The fields of a request, other than its transcript, that Leeway acts on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fields {
    /// The `id` of a line of JSON Lines.
    pub id: Option<String>,
    /// The model that is asked for.
    pub model: String,
    /// Whether the reply is to be streamed.
    pub stream: bool,
    /// Whether a Chat stream is to end with its usage.
    pub include_usage: bool,
    /// Whether `store` is false, so that the provider keeps no response to continue from.
    pub unstored: bool,
    /// Whether it offers the model tools.
    pub has_tools: bool,
    /// Whether it leaves no room for an answer, as one does that warms a cache or tries a key.
    pub is_probe: bool,
    /// A hash of the fields that say what is asked.
    pub(crate) digest: u64,
    pub(crate) has_system: bool,
    pub(crate) has_max_tokens: bool,
}

impl Fields {
    pub(crate) fn weight(&self) -> usize {
        self.model.len() + self.id.as_ref().map_or(0, String::len)
    }
}

/// How far a document has been read. It holds for any document with the same bytes up to there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bookmark {
    pub offset: usize,
    pub fields: Fields,
    place: Place,
    pub messages: usize,
    is_bare: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    InList,
    AfterList,
    End,
}

pub(crate) struct Reader<'a> {
    cursor: Cursor<'a>,
    list_field: &'static str,
    at: Bookmark,
}

impl<'a> Reader<'a> {
    pub fn new(
        document: &'a [u8],
        list_field: &'static str,
        at: Bookmark,
    ) -> Result<Self, ReadError> {
        Ok(Self { cursor: Cursor::new(document, at.offset)?, list_field, at })
    }

    pub fn offset(&self) -> usize {
        self.cursor.offset()
    }

    /// A bookmark for an earlier `offset`, just after message number `messages` of the list.
    pub fn bookmark(&self, offset: usize, messages: usize) -> Bookmark {
        Bookmark { offset, messages, place: Place::InList, ..self.at.clone() }
    }

    pub fn into_fields(self) -> Fields {
        self.at.fields
    }

    /// The next message. The fields after the list are not read until `finish`.
    pub fn next_message(&mut self) -> Result<Option<Message<'a>>, ReadError> {
        if self.at.place == Place::Start
            && let Some(only) = self.open_list()?
        {
            return Ok(Some(only));
        }
        if self.at.place != Place::InList {
            return Ok(None);
        }
        if self.cursor.eat(']') {
            self.at.place = Place::AfterList;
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
        let object = self.cursor.object()?;
        let raw = object.raw;
        Wire(object).into_message(raw, index).map(Some)
    }

    /// Reads what follows the list.
    pub fn finish(&mut self) -> Result<(), ReadError> {
        if !self.at.is_bare && self.at.place == Place::AfterList {
            while self.cursor.eat(',') {
                let name = self.field_name()?;
                self.field(&name.0)?;
            }
            self.cursor.expect('}')?;
        }
        self.at.place = Place::End;
        self.cursor.expect_end()
    }

    /// Reads up to the first message. A Responses `input` may be a string, which is then returned.
    fn open_list(&mut self) -> Result<Option<Message<'a>>, ReadError> {
        self.at.place = Place::InList;
        self.at.is_bare = self.cursor.eat('[');
        if self.at.is_bare {
            return Ok(None);
        }
        if !self.cursor.eat('{') {
            self.cursor.skip()?;
            return Err(ReadError::NoMessages(self.list_field));
        }
        while !self.cursor.eat('}') {
            let name = self.field_name()?;
            match (name.0 == self.list_field, self.cursor.peek()) {
                (true, Some(b'[')) => return self.cursor.expect('[').map(|()| None),
                (true, Some(b'"')) if self.list_field == "input" => {
                    return self.lone_input().map(Some);
                }
                _ => self.field(&name.0)?,
            }
            if self.cursor.peek() != Some(b'}') {
                self.cursor.expect(',')?;
            }
        }
        Err(ReadError::NoMessages(self.list_field))
    }

    fn lone_input(&mut self) -> Result<Message<'a>, ReadError> {
        self.at.place = Place::AfterList;
        let raw = self.cursor.skip()?;
        Ok(Message {
            raw,
            role: Role::User,
            name: None,
            content: Some(raw),
            is_item: true,
            has_own_id: false,
            parts: vec![Part::Text(as_text(Some(raw)))],
            stated_tokens: None,
        })
    }

    fn field_name(&mut self) -> Result<Text<'a>, ReadError> {
        let (name, _) = self.cursor.value()?;
        self.cursor.expect(':').map(|()| name)
    }

    fn field(&mut self, name: &str) -> Result<(), ReadError> {
        let value = self.cursor.skip()?;
        let fields = &mut self.at.fields;
        if !INCIDENTAL.contains(&name) {
            let hash = xxh3_64_with_seed(value.as_bytes(), xxh3_64(name.as_bytes()));
            fields.digest = fields.digest.wrapping_add(hash);
        }
        fields.is_probe |= matches!(
            (name, value),
            ("max_tokens" | "max_completion_tokens" | "max_output_tokens", "0" | "1")
                | ("generate", "false")
        );
        match name {
            "tools" => fields.has_tools = value != "null",
            "id" => fields.id = (value != "null").then(|| as_text(Some(value)).into()),
            "model" => fields.model = unquote(value).unwrap_or_default().into(),
            "stream" => fields.stream = value == "true",
            "stream_options" => {
                fields.include_usage =
                    Object::of(Some(value))?.get("include_usage") == Some("true");
            }
            "store" => fields.unstored = value == "false",
            "system" => fields.has_system = true,
            "max_tokens" => fields.has_max_tokens = true,
            _ => {}
        }
        Ok(())
    }
}
