//! An agent's side of each way in, against the real command and a scripted server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::folder::Folder;

/// A model provider, and an MCP server with the tools `pay` and `look`, which always fails.
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<String>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<String>>::default();
        let log = Arc::clone(&requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client that is being ended may hang up at any point.
                let _ = answer(&stream, &log);
            }
        });
        Self { url, requests }
    }

    /// All that it has been sent.
    pub fn requests(&self) -> String {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut stream: &TcpStream, log: &Mutex<String>) -> anyhow::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let request: Value = serde_json::from_reader(reader.take(length.unwrap_or("0").parse()?))?;
    log.lock().unwrap().push_str(&format!("{head}\n{request}\n"));
    let result = |result| json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    let reply = match request["method"].as_str() {
        Some("tools/list") => result(json!({"tools": [{"name": "pay"}, {"name": "look"}]})),
        Some(_) => result(json!({
            "content": [{"type": "text", "text": "it ran"}],
            "isError": request["params"]["name"] == "look",
        })),
        None => json!({
            "choices": [{"message": {"role": "assistant", "content": "the model's reply"}}],
            "usage": {"prompt_tokens": 90, "completion_tokens": 10},
        }),
    };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
    Ok(write!(stream, "{head}\r\n\r\n{reply}")?)
}

/// A command that runs until this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What the hook of `line` prints before a call to `tool`.
pub fn hook(folder: &Folder, line: &str, tool: &str) -> String {
    folder.run(line, &hook_event(line, tool, false))
}

/// Claude Code's events are Codex's too.
pub fn hook_event(line: &str, tool: &str, is_over: bool) -> String {
    let names = if line.contains("gemini") {
        ["BeforeTool", "AfterTool"]
    } else {
        ["PreToolUse", "PostToolUse"]
    };
    let event = json!({
        "hook_event_name": names[usize::from(is_over)],
        "session_id": "s",
        "tool_name": tool,
        "tool_input": {"item": "tea"},
        "tool_response": "error: not found",
    });
    event.to_string()
}

/// All that the proxy of `line` prints for these calls, each made once the last is answered.
/// It stops at a notice of progress.
pub fn mcp(folder: &Folder, line: &str, server: &Server, tools: &[&str]) -> String {
    let mut command = folder.command(&format!("{line} --url {}", server.url));
    let mut proxy = Running(command.stdin(Stdio::piped()).spawn().unwrap());
    let mut input = proxy.0.stdin.take().unwrap();
    let mut output = BufReader::new(proxy.0.stdout.take().unwrap());
    let mut said = String::new();
    for (id, tool) in tools.iter().enumerate() {
        let params = json!({"name": tool, "arguments": {}, "_meta": {"progressToken": id}});
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        // A proxy that refuses to start has closed its end.
        let _ = writeln!(input, "{call}");
        output.read_line(&mut said).unwrap();
    }
    let mut log = proxy.0.stderr.take().unwrap();
    drop(proxy);
    log.read_to_string(&mut said).unwrap();
    said
}

/// All that the gateway of `line` logs, and its replies to these requests.
pub fn gateway(folder: &Folder, line: &str, requests: &[Value]) -> String {
    let line = format!("{line} --listen 127.0.0.1:0 --console off");
    let mut gateway = Running(folder.command(&line).spawn().unwrap());
    let mut log = BufReader::new(gateway.0.stderr.take().unwrap());
    let mut said = String::new();
    while !said.contains("listening on") && log.read_line(&mut said).unwrap() > 0 {}
    let Some((_, rest)) = said.split_once("listening on http://") else { return said };
    let address = rest.split(['"', '\n']).next().unwrap().to_owned();
    for body in requests.iter().map(Value::to_string) {
        let mut stream = TcpStream::connect(&address).unwrap();
        let head = "POST /v1/chat/completions HTTP/1.1\r\nconnection: close\r\nx-leeway-run: r";
        let length = body.len();
        write!(stream, "{head}\r\nhost: {address}\r\ncontent-length: {length}\r\n\r\n{body}")
            .unwrap();
        stream.read_to_string(&mut said).unwrap();
    }
    // Asked to stop, it first writes what it has yet to record.
    Command::new("sh").args(["-c", &format!("kill {}", gateway.0.id())]).status().unwrap();
    log.read_to_string(&mut said).unwrap();
    said
}

/// A chat request in which `look` has been called so many times, each with the same `result`.
pub fn transcript(calls: usize, result: &str) -> Value {
    let mut messages = vec![json!({"role": "user", "content": "Find the tea."})];
    for id in (0..calls).map(|number| format!("call-{number}")) {
        let function = json!({"name": "look", "arguments": "{}"});
        let call = json!({"id": id, "type": "function", "function": function});
        messages.push(json!({"role": "assistant", "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
    }
    json!({"model": "m", "messages": messages})
}
