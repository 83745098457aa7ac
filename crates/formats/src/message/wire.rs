//! The fields of a Chat message, an Anthropic message or a Responses item.

use std::borrow::Cow;

use serde::Deserialize;

use super::{Message, OWN_ID, Part, Role, blocks, call};
use crate::ReadError;
use crate::json::{Object, as_text, unquote};

#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Wire<'a>(#[serde(borrow)] pub Object<'a>);

impl<'a> Wire<'a> {
    /// `raw` is the text that this was read from, and `index` its position in the transcript.
    pub fn into_message(self, raw: &'a str, index: usize) -> Result<Message<'a>, ReadError> {
        let fields = &self.0;
        let (kind, id) = (fields.string("type"), fields.get("id"));
        let role = match (fields.string("role"), &kind) {
            (Some(role), _) => role_named(&role),
            (None, Some(kind)) => Some(role_of_item(kind)),
            (None, None) => id.map(|_| Role::Model),
        };
        let problem = "has no `role`, or one that is not known";
        let role = role.ok_or(ReadError::Message { index, problem })?;
        let content = fields.first(&["content", "output"]);
        let mut parts = Vec::with_capacity(2);
        let is_reference = match &kind {
            Some(kind) => kind == "item_reference",
            None => fields.first(&["role", "content", "call_id", "tool_calls"]).is_none(),
        };
        match role {
            _ if is_reference => parts.push(Part::Reference(as_text(id))),
            Role::Tool => parts.push(self.result(content)?),
            Role::Model => self.reply(kind.clone(), &mut parts)?,
            Role::System | Role::User => blocks::read(fields.get("content"), &mut parts)?,
        }
        let was_cut = |raw: &str| raw.trim_matches('"') == OWN_ID;
        Ok(Message {
            raw,
            role,
            name: fields.string("name"),
            content,
            is_item: kind.is_some() || is_reference,
            has_own_id: id.is_some_and(|id| id.contains(OWN_ID))
                || fields.get("encrypted_content").is_some_and(was_cut),
            parts,
            stated_tokens: self.stated_tokens()?,
        })
    }

    fn stated_tokens(&self) -> Result<Option<u64>, ReadError> {
        // A reply's `total_tokens` includes its prompt, so the narrower counts come first.
        let usage = Object::of(self.0.get("usage"))?;
        let by_usage = usage.first(&["completion_tokens", "output_tokens", "total_tokens"]);
        let counts = [self.0.first(&["token_count", "tokens"]), by_usage];
        Ok(counts.into_iter().find_map(|count| count?.parse().ok()))
    }

    fn result(&self, content: Option<&'a str>) -> Result<Part<'a>, ReadError> {
        let fields = &self.0;
        let failed = fields.get("is_error") == Some("true")
            || matches!(fields.string("status").as_deref(), Some("error" | "failed" | "failure"));
        let own_id = || fields.get("id").filter(|_| fields.get("role").is_none());
        let id = fields.first(&["tool_call_id", "call_id"]).or_else(own_id);
        blocks::result(as_text(id), content, failed)
    }

    fn reply(
        &self,
        kind: Option<Cow<'a, str>>,
        parts: &mut Vec<Part<'a>>,
    ) -> Result<(), ReadError> {
        let fields = &self.0;
        let reasoning = fields.first(&["reasoning_content", "reasoning"]);
        parts.extend(reasoning.and_then(unquote).map(Part::Reasoning));
        blocks::read(fields.get("summary"), parts)?;
        blocks::read(fields.get("content"), parts)?;
        for entry in Object::list(fields.get("tool_calls")) {
            blocks::add(parts, call::listed(&entry?));
        }
        parts.extend(call::legacy(&fields.object("function_call")));
        // Only the calls that the client runs have a `call_id`, whatever their type.
        if let Some(id) = fields.string("call_id") {
            let built_in =
                kind.filter(|kind| kind != "function_call" && kind != "custom_tool_call");
            let tool = fields.string("name").or(built_in).unwrap_or_default();
            let arguments = fields.first(&["arguments", "input", "action", "operation"]);
            parts.push(call::named(id, tool, arguments));
        }
        Ok(())
    }
}

fn role_named(name: &str) -> Option<Role> {
    let roles = [
        ("assistant", Role::Model),
        ("tool", Role::Tool),
        ("user", Role::User),
        ("system", Role::System),
        ("developer", Role::System),
        ("function", Role::Tool),
    ];
    roles.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, role)| role)
}

fn role_of_item(kind: &str) -> Role {
    match kind {
        _ if kind.ends_with("_output") => Role::Tool,
        "compaction" | "mcp_approval_response" => Role::System,
        // LangChain's messages have a type in place of a role.
        "system" => Role::System,
        "human" => Role::User,
        "tool" => Role::Tool,
        _ => Role::Model,
    }
}
