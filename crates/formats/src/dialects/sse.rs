//! Server-sent events.

use crate::json::Object;
use crate::reply::Framing;

pub(super) const MEDIA_TYPE: &str = "text/event-stream";

pub(super) fn framing() -> Box<dyn Framing> {
    Box::<Events>::default()
}

#[derive(Clone, Default)]
struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    mid_event: bool,
}

impl Framing for Events {
    fn next(&mut self, bytes: &mut &[u8]) -> Option<Vec<u8>> {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.line.extend_from_slice(&bytes[..end]);
            *bytes = &bytes[end + 1..];
            let line = self.line.strip_suffix(b"\r").unwrap_or(&self.line);
            self.mid_event = !line.is_empty();
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            }
            self.line.clear();
            if !self.mid_event && !self.data.is_empty() {
                return Some(std::mem::take(&mut self.data));
            }
        }
        self.line.extend_from_slice(std::mem::take(bytes));
        None
    }

    fn held(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn forget(&mut self) {
        // The rest of the line is then read as a comment.
        self.line = if self.line.is_empty() { Vec::new() } else { b":".into() };
        self.data = Vec::new();
    }

    fn is_between_events(&self) -> bool {
        self.line.is_empty() && !self.mid_event
    }

    /// Some providers leave out the blank line after the last event.
    fn unclosed_event(&self) -> Option<Vec<u8>> {
        self.clone().next(&mut &b"\n\n"[..])
    }
}

/// An event with no name.
pub(super) fn unnamed(data: impl std::fmt::Display) -> String {
    format!("data: {data}\n\n")
}

/// An event with this JSON, named after its `type` if it has one, as in Messages and Responses.
pub(crate) fn event(json: impl std::fmt::Display) -> String {
    let json = json.to_string().replace(['\n', '\r'], " ");
    let kind = Object::parse(json.as_bytes()).and_then(|it| it.json("type"));
    let name = kind.map(|kind| format!("event: {}\n", kind.trim_matches('"')));
    name.unwrap_or_default() + &unnamed(&json)
}
