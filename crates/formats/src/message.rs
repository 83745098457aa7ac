//! One message of a transcript, as every dialect reads it.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use leeway_core::money::tokens_in;

use crate::json::as_text;

/// Marks the ids that Leeway gives to its own replies.
pub(crate) const OWN_ID: &str = "_leeway_";
/// Opens all text that Leeway adds to a conversation.
pub(crate) const OWN_TEXT: &str = "[Leeway]";
/// What an image or a file is taken to cost, since its size in bytes says little.
const ATTACHMENT_TOKENS: u64 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    System,
    User,
    Model,
    Tool,
}

#[derive(Debug)]
pub(crate) struct Message<'a> {
    pub raw: &'a str,
    pub role: Role,
    pub name: Option<Cow<'a, str>>,
    /// Its `content` or `output`, as raw JSON.
    pub content: Option<&'a str>,
    /// Whether it is an item, several of which make up one reply.
    pub is_item: bool,
    /// Whether it carries an id that Leeway made up, or is reasoning that Leeway cut.
    pub has_own_id: bool,
    /// Whether its calls are those of a program that the provider runs, which gets their results.
    pub is_programmatic: bool,
    /// Whether results answer calls in their order, since either may lack an id.
    pub pairs_by_order: bool,
    pub parts: Vec<Part<'a>>,
    /// Its size in tokens, if it states one.
    pub stated_tokens: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Part<'a> {
    Text(Cow<'a, str>),
    Reasoning(Cow<'a, str>),
    /// What a runtime says of its surroundings, in words that change while the conversation does not.
    Context(Cow<'a, str>),
    /// A block of reasoning whose signature binds it to everything before it.
    Thinking {
        text: Cow<'a, str>,
        signed: bool,
        raw: &'a str,
    },
    Call {
        id: Cow<'a, str>,
        tool: Cow<'a, str>,
        arguments: Cow<'a, str>,
    },
    Result(Output<'a>),
    /// The data of an image or a file, or a block of a type that is not known.
    Attachment(&'a str),
    /// A call that names no tool.
    Nameless,
    /// The id of an item that the provider holds.
    Reference(Cow<'a, str>),
}

/// A tool's result.
#[derive(Clone, Debug)]
pub(crate) struct Output<'a> {
    pub id: Cow<'a, str>,
    pub text: Cow<'a, str>,
    pub failed: bool,
    pub attachments: u64,
    /// The raw JSON that holds it, if that is a string or a list of blocks and so can be edited.
    pub content: Option<&'a str>,
}

impl<'a> Message<'a> {
    /// Its own count if it has one, else an estimate.
    pub fn tokens(&self) -> u64 {
        self.stated_tokens.unwrap_or_else(|| self.parts.iter().map(Part::tokens).sum())
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_ref()),
            _ => None,
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Output<'a>> {
        self.parts.iter().filter_map(|part| match part {
            Part::Result(output) => Some(output),
            _ => None,
        })
    }

    pub fn calls(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Call { .. } | Part::Nameless)).count()
    }
}

impl<'a> Part<'a> {
    pub fn call(id: Cow<'a, str>, tool: Cow<'a, str>, arguments: Option<&'a str>) -> Self {
        if tool.trim().is_empty() {
            return Self::Nameless;
        }
        Self::Call { id, tool, arguments: as_text(arguments) }
    }

    pub fn tokens(&self) -> u64 {
        match self {
            Self::Text(text)
            | Self::Context(text)
            | Self::Reasoning(text)
            | Self::Thinking { text, .. } => estimate(text),
            Self::Call { tool, arguments, .. } => estimate(tool) + estimate(arguments),
            Self::Result(output) => output.tokens(),
            Self::Attachment(raw) => estimate(raw).min(ATTACHMENT_TOKENS),
            Self::Nameless | Self::Reference(_) => 0,
        }
    }
}

impl Output<'_> {
    pub fn tokens(&self) -> u64 {
        estimate(&self.text) + self.attachments * ATTACHMENT_TOKENS
    }
}

/// Stands for the id of a call.
pub fn id_hash(id: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// The same, or for a call that has no id its tool.
pub(crate) fn call_hash(id: &str, tool: &str) -> u64 {
    id_hash(if id.is_empty() { tool } else { id })
}

pub(crate) fn note_text(advice: &str) -> String {
    format!("{OWN_TEXT} {advice}")
}

/// An id for something that Leeway has made. It carries `payload`, so that any replica can read that.
pub(crate) fn own_id(prefix: &str, unique: u64, payload: &str) -> String {
    format!("{prefix}{OWN_ID}{unique:016x}{}", BASE64.encode(payload))
}

pub(crate) fn own_payload(id: &str) -> Option<String> {
    String::from_utf8(BASE64.decode(id.split_once(OWN_ID)?.1.get(16..)?).ok()?).ok()
}

pub(crate) fn estimate(text: &str) -> u64 {
    tokens_in(text.len())
}
