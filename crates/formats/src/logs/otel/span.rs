//! What one GenAI span says.

use leeway_core::speakers;

use super::attributes::Attributes;
use crate::json::Object;
use crate::logs::embedded::content_text;
use crate::logs::node::Node;
use crate::logs::run::{LogCall, LogResult, LogTurn};

pub(super) struct Span {
    pub line: usize,
    pub start: u64,
    pub end: u64,
    pub conversation: Option<String>,
    pub kind: SpanKind,
}

pub(super) enum SpanKind {
    Agent(String),
    Request(Box<ModelRequest>),
    Tool { call: LogCall, outcome: Option<LogResult> },
}

/// A request to a model. Of its input, only what follows the model's previous reply is kept.
#[derive(Default)]
pub(super) struct ModelRequest {
    pub has_history: bool,
    pub input: Vec<String>,
    pub outcomes: Vec<LogResult>,
    pub has_reply: bool,
    pub reply: LogTurn,
}

/// A message's role and content.
type SpanMessage = (String, LogTurn);

impl Span {
    /// `None` if it is not about an agent, a model or a tool.
    pub fn read(span: &Object<'_>, line: usize) -> Option<Self> {
        let attributes = Attributes::of(span);
        let operation = attributes.text(&["gen_ai.operation.name"]);
        let kind = match operation.as_deref() {
            Some("invoke_agent") => SpanKind::Agent(
                attributes.text(&["gen_ai.agent.name"]).unwrap_or_else(|| "agent".into()),
            ),
            Some("execute_tool") => tool(span, &attributes, line),
            Some("chat" | "generate_content" | "text_completion") => {
                SpanKind::Request(request(&attributes, line))
            }
            Some(_) => return None,
            None if attributes.text(&["gen_ai.tool.name"]).is_some() => {
                tool(span, &attributes, line)
            }
            None => SpanKind::Request(Some(request(&attributes, line)).filter(|r| r.has_reply)?),
        };
        let time = |name| span.get(name).number().unwrap_or(0);
        let start = time("startTimeUnixNano");
        let end = time("endTimeUnixNano");
        let conversation = attributes.text(&["gen_ai.conversation.id"]);
        Some(Self { line, start, end, conversation, kind })
    }
}

/// After each standard name come those that Google's ADK and Pydantic AI use.
fn tool(span: &Object<'_>, attributes: &Attributes<'_>, line: usize) -> SpanKind {
    let arguments =
        ["gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments"];
    let result = ["gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response"];
    let call = LogCall::new(
        attributes.text(&["gen_ai.tool.call.id"]).unwrap_or_else(|| span.get("spanId").text()),
        attributes.text(&["gen_ai.tool.name"]).unwrap_or_else(|| span.get("name").text()),
        attributes.text(&arguments).unwrap_or_default(),
    );
    let status = span.get("status").object();
    let failed = status.get("code").number() == Some(2)
        || status.get("code").is("STATUS_CODE_ERROR")
        || attributes.text(&["error.type"]).is_some();
    let text = attributes.text(&result).or_else(|| failed.then(|| status.get("message").text()));
    let outcome = text.map(|text| LogResult::new(line, call.id.clone(), text, failed));
    SpanKind::Tool { call, outcome }
}

fn request(attributes: &Attributes<'_>, line: usize) -> Box<ModelRequest> {
    let mut request = Box::<ModelRequest>::default();
    let input = messages(attributes, "gen_ai.input.messages", "gen_ai.prompt", line);
    for (role, content) in input {
        match role.as_str() {
            "assistant" | "model" => {
                *request = ModelRequest { has_history: true, ..ModelRequest::default() }
            }
            "user" if !content.thoughts.is_empty() => {
                request.input.push(content.thoughts.join("\n"))
            }
            _ => {}
        }
        request.outcomes.extend(content.outcomes);
    }
    // Further messages are alternatives to the first.
    let output = messages(attributes, "gen_ai.output.messages", "gen_ai.completion", line);
    let reply = output.into_iter().next().map(|(_, content)| content);
    request.has_reply = reply.is_some();
    let read = attributes.number(&["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"]);
    let written =
        attributes.number(&["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"]);
    let [cached, kept] =
        ["gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens"]
            .map(|name| attributes.number(&[name]).unwrap_or(0));
    let usage = read.or(written).map(|_| {
        leeway_core::money::Usage::within(read.unwrap_or(0), cached, kept, written.unwrap_or(0))
    });
    let model =
        attributes.text(&["gen_ai.response.model", "gen_ai.request.model"]).unwrap_or_default();
    request.reply = LogTurn { line, usage, model, ..reply.unwrap_or_default() };
    request
}

/// Messages are one attribute of JSON, or in the earlier convention an attribute for each field.
fn messages(
    attributes: &Attributes<'_>,
    name: &str,
    earlier: &str,
    line: usize,
) -> Vec<SpanMessage> {
    match attributes.text(&[name]) {
        Some(json) => {
            Node::parse(&json).list().iter().map(|m| of_parts(&m.object(), line)).collect()
        }
        None => {
            attributes.numbered(earlier).iter().map(|m| of_fields(attributes, m, line)).collect()
        }
    }
}

fn of_parts(message: &Object<'_>, line: usize) -> SpanMessage {
    let mut content = LogTurn::default();
    for part in message.get("parts").list().into_iter().map(Node::object) {
        let [id, tool, arguments] = ["id", "name", "arguments"].map(|name| part.get(name).text());
        match part.get("type").string().as_deref() {
            Some("tool_call") => content.calls.push(LogCall::new(id, tool, arguments)),
            Some("tool_call_response") => {
                let text = content_text(part.get("response").or(part.get("result")));
                content.outcomes.push(LogResult::new(line, id, text, false));
            }
            Some("text" | "reasoning" | "thinking") => content.think(part.get("content").text()),
            Some("blob" | "file" | "uri") => {
                let place = part.get("content").or(part.get("file_id")).or(part.get("uri"));
                content.think(speakers::attachment(place.json().as_bytes()));
            }
            _ => {}
        }
    }
    (message.get("role").text(), content)
}

fn of_fields(attributes: &Attributes<'_>, message: &str, line: usize) -> SpanMessage {
    let mut content = LogTurn::default();
    let [role, text, id] =
        ["role", "content", "tool_call_id"].map(|name| attributes.field(message, name));
    match role.as_str() {
        "tool" => content.outcomes.push(LogResult::new(line, id, text, false)),
        _ => content.think(text),
    }
    for call in attributes.numbered(&format!("{message}.tool_calls")) {
        let [id, tool, arguments] =
            ["id", "name", "arguments"].map(|name| attributes.field(&call, name));
        content.calls.push(LogCall::new(id, tool, arguments));
    }
    (role, content)
}
