//! The blocks of a message. All that comes from a run goes in `plain_text`, where Slack makes no
//! link, mention or markup.

use leeway::oversight::visible;
use serde_json::{Value, json};

/// Slack refuses a text of more than 3,000 characters.
const LONGEST_TEXT: usize = 3_000;
/// An escape takes up to five.
const BRIEF_CHARS: usize = 580;

/// Leeway's own words, with a link to the console if that has an address.
pub(crate) fn heading(title: &str, link: Option<&str>, action: &str) -> Value {
    let link = link.map(|link| format!("  <{}|{action}>", escaped(link)));
    let text = format!("*{title}*{}", link.unwrap_or_default());
    json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
}

/// The start of `text`.
pub(crate) fn brief(text: &str) -> Value {
    json!({"type": "section", "text": plain(&start_of(text))})
}

/// The same, in small print.
pub(crate) fn aside(text: &str) -> Value {
    json!({"type": "context", "elements": [plain(&start_of(text))]})
}

/// All of `text`, in as many sections as it takes.
pub(super) fn whole(text: &str) -> Vec<Value> {
    let mut pieces = vec![String::new()];
    for c in visible(text).chars() {
        let c = escaped(c.encode_utf8(&mut [0; 4]));
        match pieces.last_mut().filter(|piece| piece.len() + c.len() <= LONGEST_TEXT) {
            Some(piece) => *piece += &c,
            None => pieces.push(c),
        }
    }
    let pieces = pieces.iter().filter(|piece| !piece.trim().is_empty());
    pieces.map(|piece| json!({"type": "section", "text": plain(piece)})).collect()
}

pub(super) fn button(action: &str, label: &str, style: &str, value: &str) -> Value {
    json!({"type": "button", "action_id": action, "text": plain(label), "style": style, "value": value})
}

fn start_of(text: &str) -> String {
    let text = visible(&text[..text.floor_char_boundary(4 * BRIEF_CHARS + 4)]);
    match text.char_indices().nth(BRIEF_CHARS) {
        Some((end, _)) => escaped(&text[..end]) + "…",
        None => escaped(&text),
    }
}

fn plain(escaped: &str) -> Value {
    json!({"type": "plain_text", "text": escaped, "emoji": false})
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
