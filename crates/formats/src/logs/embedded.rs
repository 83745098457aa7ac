//! A provider's message inside a log's record, read by the reader of transcripts.

use leeway_core::speakers;

use super::node::Node;
use super::run::{LogCall, LogResult, LogTurn};
use crate::json::Cursor;
use crate::message::{Output, Part, Role};
use crate::{Dialect, ReadError};

pub(super) struct Embedded {
    pub role: Role,
    /// Its texts, calls and results, whoever speaks.
    pub content: LogTurn,
}

impl Embedded {
    /// `None` if it is of a kind that is not known.
    pub fn read(message: Node<'_>, line: usize) -> Option<Self> {
        Self::try_read(message.json(), line).ok()
    }

    fn try_read(json: &str, line: usize) -> Result<Self, ReadError> {
        let fields = Cursor::new(json.as_bytes(), 0)?.object()?;
        let message = (Dialect::DEFAULT.read_message)(&fields, 0)?;
        let mut content = LogTurn { line, ..LogTurn::default() };
        for part in message.parts {
            match part {
                Part::Text(text)
                | Part::Context(text)
                | Part::Reasoning(text)
                | Part::Thinking { text, .. } => {
                    content.think(text.into());
                }
                Part::Call { id, tool, arguments, .. } => {
                    content.calls.push(LogCall::new(id.into(), tool.into(), arguments.into()));
                }
                Part::Result(Output { id, text, failed, .. }) => {
                    content.outcomes.push(LogResult::new(line, id.into(), text.into(), failed));
                }
                Part::Attachment(raw) if message.role == Role::User => {
                    content.think(speakers::attachment(raw.as_bytes()));
                }
                Part::Nameless => content.calls.push(LogCall::default()),
                Part::Attachment(_) | Part::Reference(_) => {}
            }
        }
        Ok(Self { role: message.role, content })
    }

    pub fn text(&self) -> String {
        self.content.thoughts.join("\n")
    }
}

/// The text of a string or of a list of content blocks, with a line for each attachment.
pub(super) fn content_text(content: Node<'_>) -> String {
    if content.json() == "[]" {
        return String::new();
    }
    if !content.is_list() {
        return content.text();
    }
    let as_result = format!(r#"{{"role":"tool","content":{}}}"#, content.json());
    let result = Embedded::try_read(&as_result, 0).ok();
    let outcome = result.and_then(|mut result| result.content.outcomes.pop());
    outcome.map_or_else(|| content.text(), |outcome| outcome.text)
}
