//! Writes one run in each format, as the agents do.

use serde_json::{Value, json};

/// A turn: a thought, a shell command and its output.
#[derive(Clone, Copy, Debug)]
pub struct Step(pub &'static str, pub &'static str, pub &'static str);

pub const TASK: &str = "Make the build pass.";
pub const STUCK: Step = Step("Let me build it.", "make all", "error: cannot find -lssl");
/// What each turn reads and writes, in the formats that count it.
pub const TOKENS: u64 = 110;

pub type Writer = fn(&[Step]) -> Vec<Value>;

pub const ALL: [(&str, Writer); 11] = [
    ("claude-code", claude_code),
    ("codex", codex),
    ("gemini", gemini),
    ("gemini", gemini_document),
    ("atif", atif),
    ("swe-agent", swe_agent),
    ("mini-swe-agent", mini_swe_agent),
    ("openhands", openhands),
    ("openhands", |steps| vec![openhands(steps).into()]),
    ("openhands", |steps| vec![json!({"instance_id": "s", "history": openhands(steps)})]),
    ("otel", otel),
];

/// The opening records, and then those of each step, given its number.
fn log<const N: usize>(
    opening: &[Value],
    steps: &[Step],
    records: impl Fn(usize, Step) -> [Value; N],
) -> Vec<Value> {
    let rest = steps.iter().enumerate().flat_map(|(n, &step)| records(n, step));
    opening.iter().cloned().chain(rest).collect()
}

fn arguments(command: &str) -> String {
    json!({"command": command}).to_string()
}

fn usage() -> Value {
    json!({"prompt_tokens": 100, "completion_tokens": 10})
}

pub fn transcript(steps: &[Step]) -> Vec<Value> {
    let messages = log(&[json!({"role": "user", "content": TASK})], steps, |n, step| {
        let function = json!({"name": "bash", "arguments": arguments(step.1)});
        [
            json!({"role": "assistant", "content": step.0,
                "tool_calls": [{"id": format!("c{n}"), "function": function}]}),
            json!({"role": "tool", "tool_call_id": format!("c{n}"), "content": step.2}),
        ]
    });
    vec![json!({"messages": messages})]
}

pub fn claude_user(uuid: &str, content: Value) -> Value {
    json!({"type": "user", "sessionId": "s", "uuid": uuid,
        "message": {"role": "user", "content": content}})
}

pub fn claude_block(uuid: &str, reply: &str, block: Value) -> Value {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 80,
        "cache_creation_input_tokens": 15, "output_tokens": 10});
    json!({"type": "assistant", "sessionId": "s", "uuid": uuid,
        "message": {"id": reply, "role": "assistant", "content": [block], "usage": usage}})
}

pub fn claude_code(steps: &[Step]) -> Vec<Value> {
    let mut records = log(&[claude_user("task", TASK.into())], steps, |n, step| {
        let (id, reply) = (format!("c{n}"), format!("m{n}"));
        let call =
            json!({"type": "tool_use", "id": id, "name": "bash", "input": {"command": step.1}});
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": step.2}]);
        [
            claude_block(&format!("text{n}"), &reply, json!({"type": "text", "text": step.0})),
            claude_block(&format!("call{n}"), &reply, call),
            claude_user(&format!("result{n}"), result),
        ]
    });
    let mut parent = Value::Null;
    for record in &mut records {
        record["parentUuid"] = std::mem::replace(&mut parent, record["uuid"].clone());
    }
    records
}

pub fn codex_record(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload})
}

pub fn codex_message(role: &str, text: &str) -> Value {
    let content = json!([{"type": "input_text", "text": text}]);
    codex_record("response_item", json!({"type": "message", "role": role, "content": content}))
}

pub fn codex(steps: &[Step]) -> Vec<Value> {
    let opening = [codex_record("session_meta", json!({"id": "s"})), codex_message("user", TASK)];
    log(&opening, steps, |n, step| {
        let (id, item) = (format!("c{n}"), |item| codex_record("response_item", item));
        let count = codex_record(
            "event_msg",
            json!({"type": "token_count", "info": {
            "last_token_usage": {"input_tokens": 100, "cached_input_tokens": 80, "output_tokens": 10},
            "total_token_usage": {"input_tokens": 100 * (n + 1), "output_tokens": 10 * (n + 1)}}}),
        );
        [
            codex_record("event_msg", json!({"type": "agent_reasoning", "text": step.0})),
            item(
                json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": step.0}]}),
            ),
            item(json!({"type": "function_call", "call_id": id, "name": "bash",
                "arguments": arguments(step.1)})),
            count.clone(),
            item(json!({"type": "function_call_output", "call_id": id, "output": step.2})),
            count,
        ]
    })
}

fn gemini_reply(n: usize, step: Step) -> Value {
    let result = json!([{"functionResponse": {"response": {"output": step.2}}}]);
    json!({"id": format!("m{n}"), "type": "gemini", "content": step.0,
        "tokens": {"input": 100, "output": 10, "total": 110},
        "toolCalls": [{"id": format!("c{n}"), "name": "bash", "args": {"command": step.1},
            "status": "success", "result": result}]})
}

pub fn gemini(steps: &[Step]) -> Vec<Value> {
    let task = json!({"id": "task", "type": "user", "content": [{"text": TASK}]});
    log(&[json!({"sessionId": "s", "projectHash": "p"}), task], steps, |n, step| {
        [
            json!({"id": format!("m{n}"), "type": "gemini", "content": step.0}),
            json!({"$set": {"lastUpdated": "2026-01-01T00:00:00Z"}}),
            gemini_reply(n, step),
        ]
    })
}

fn gemini_document(steps: &[Step]) -> Vec<Value> {
    let task = json!({"id": "task", "type": "user", "content": TASK});
    let messages = log(&[task], steps, |n, step| [gemini_reply(n, step)]);
    vec![json!({"sessionId": "older", "projectHash": "p", "messages": messages})]
}

pub fn atif(steps: &[Step]) -> Vec<Value> {
    let steps = log(&[json!({"source": "user", "message": TASK})], steps, |n, step| {
        let id = format!("c{n}");
        [json!({"source": "agent", "message": step.0, "metrics": usage(),
            "tool_calls": [{"tool_call_id": id, "function_name": "bash",
                "arguments": {"command": step.1}}],
            "observation": {"results": [{"source_call_id": id, "content": step.2}]}})]
    });
    vec![json!({"schema_version": "ATIF-v1.8", "session_id": "s", "steps": steps})]
}

pub fn swe_agent(steps: &[Step]) -> Vec<Value> {
    let history = log(&[json!({"role": "user", "content": TASK})], steps, |_, step| {
        let content = format!("{}\n```\n{}\n```", step.0, step.1);
        [
            json!({"role": "assistant", "content": content, "thought": step.0, "action": step.1}),
            json!({"role": "user", "content": step.2}),
        ]
    });
    let stats = json!({"tokens_sent": 100 * steps.len(), "tokens_received": 10 * steps.len()});
    vec![json!({"history": history, "info": {"model_stats": stats}})]
}

fn mini_swe_agent(steps: &[Step]) -> Vec<Value> {
    let messages = log(&[json!({"role": "user", "content": TASK})], steps, |_, step| {
        let content = format!("{}\n\n```bash\n{}\n```", step.0, step.1);
        [
            json!({"role": "assistant", "content": content, "extra": {"response": {"usage": usage()}}}),
            json!({"role": "user", "content": step.2}),
        ]
    });
    vec![json!({"messages": messages, "trajectory_format": "mini-swe-agent-1"})]
}

fn openhands(steps: &[Step]) -> Vec<Value> {
    let opening = [
        json!({"id": 0, "source": "user", "action": "message", "args": {"content": TASK}}),
        json!({"id": 1, "source": "user", "action": "recall", "args": {"query": TASK}}),
    ];
    log(&opening, steps, |n, step| {
        let metadata = json!({"function_name": "bash", "tool_call_id": format!("c{n}"),
            "model_response": {"id": format!("m{n}"), "usage": usage()}});
        [
            json!({"source": "agent", "action": "run", "tool_call_metadata": metadata,
                "args": {"command": step.1, "thought": step.0}}),
            json!({"source": "agent", "observation": "run", "tool_call_metadata": metadata,
                "content": step.2, "extras": {}}),
        ]
    })
}

/// A span of trace `t`. Its attributes are given without their `gen_ai.` prefix.
pub fn span(id: &str, parent: &str, start: usize, attributes: Value) -> Value {
    let attribute = |(name, value): (&String, &Value)| {
        let value = match value {
            Value::Number(number) => json!({"intValue": number.to_string()}),
            Value::String(text) => json!({"stringValue": text}),
            Value::Object(typed) => typed.clone().into(),
            list => json!({"stringValue": list.to_string()}),
        };
        json!({"key": format!("gen_ai.{name}"), "value": value})
    };
    let attributes: Vec<_> = attributes.as_object().into_iter().flatten().map(attribute).collect();
    json!({"traceId": "t", "spanId": id, "parentSpanId": parent, "attributes": attributes,
        "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 1).to_string()})
}

pub fn export(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
}

/// A batch for each span, latest first.
fn otel(steps: &[Step]) -> Vec<Value> {
    let spans = log(&[], steps, |n, step| {
        let id = format!("c{n}");
        let task = json!([{"role": "user", "parts": [{"type": "text", "content": TASK}]}]);
        let reply = json!([{"role": "assistant", "parts": [{"type": "text", "content": step.0},
            {"type": "tool_call", "id": id, "name": "bash", "arguments": {"command": step.1}}]}]);
        let chat = json!({"operation.name": "chat", "input.messages": task, "output.messages": reply,
            "usage.input_tokens": 100, "usage.output_tokens": 10});
        let tool = json!({"operation.name": "execute_tool", "tool.name": "bash", "tool.call.id": id,
            "tool.call.result": step.2});
        [span(&format!("chat{n}"), "", 2 * n, chat), span(&format!("tool{n}"), "", 2 * n + 1, tool)]
    });
    spans.into_iter().rev().map(|span| export(&[span])).collect()
}
