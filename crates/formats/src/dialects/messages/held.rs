//! Requests that continue a `thread`.

use memchr::memmem;
use serde_json::json;

use super::TEXT_BLOCK;
use crate::dialects::mixed;
use crate::json::{Object, Patch, entries, inside, joined, list};
use crate::{Continues, HeldHistory, RequestFields, Unsent};

#[derive(Debug)]
pub(super) struct Threads;

impl HeldHistory for Threads {
    fn keeps_reply(&self, fields: &RequestFields) -> bool {
        fields.has_thread
    }

    fn continues(&self, body: &[u8]) -> Option<Continues> {
        // Most requests have no such field, and a search is far cheaper than a parse.
        memmem::find(body, br#""previous_message_id""#)?;
        Some(Continues::Reply(parent_in(&Object::parse(body)?)?))
    }

    fn unsent(&self, body: &[u8], reply: &str) -> Option<Unsent> {
        let request = Object::parse(body)?;
        let reply = json!({"role": "assistant", "content": reply}).to_string();
        let items = joined([inside(request.json("messages")?)?, &reply]);
        Some(Unsent { parent: parent_in(&request), items })
    }

    fn results_in(&self, items: &str) -> Vec<(String, String)> {
        let messages = format!("[{items}]");
        let messages = Object::list(Some(&messages)).take(1).flatten();
        let blocks = messages.flat_map(|message| Object::list(message.json("content")).flatten());
        blocks.filter_map(|it| Some((String::new(), it.string("tool_use_id")?.into()))).collect()
    }

    fn stand_ins(&self, results: &[(String, String)], text: &str) -> String {
        let result =
            |(_, id): &_| json!({"type": "tool_result", "tool_use_id": id, "content": text});
        let content = Vec::from_iter(results.iter().map(result));
        let message = json!({"role": "user", "content": content});
        if results.is_empty() { String::new() } else { message.to_string() }
    }

    fn resume(&self, unsent: &Unsent, body: &[u8]) -> Option<Vec<u8>> {
        let request = Object::parse(body)?;
        let owed = format!("[{}]", unsent.items);
        let mut messages = Vec::from_iter(entries(&owed).into_iter().map(String::from));
        let mut new = entries(request.json("messages").filter(|it| it.starts_with('['))?)
            .into_iter()
            .peekable();
        // Every result of a turn must be in one message.
        if let Some(last) = messages.last_mut()
            && let Some(owed) = users_blocks(last)
            && let Some(blocks) = new.peek().and_then(|first| users_blocks(first))
        {
            *last = Patch::of(new.next()?).set("content", list([owed, blocks])).to_string();
        }
        messages.extend(new.map(String::from));
        let thread = match &unsent.parent {
            Some(parent) => json!({"type": "continue", "previous_message_id": parent}),
            None => json!({"type": "create"}),
        };
        Some(
            Patch::of(request.raw)
                .set("thread", thread)
                .set("messages", list(messages))
                .to_string()
                .into(),
        )
    }
}

fn parent_in(request: &Object<'_>) -> Option<String> {
    request.object("thread").string("previous_message_id").map(Into::into)
}

/// The blocks of a message in the user's role, with commas between them.
fn users_blocks(message: &str) -> Option<String> {
    let message = Object::of(Some(message)).ok()?;
    let content = message.json("content").filter(|_| message.json("role") == Some(r#""user""#))?;
    Some(inside(content).map_or_else(|| mixed::text_block(TEXT_BLOCK, content), String::from))
}
