//! A scripted model provider on loopback. The model's name chooses its script.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Calls until its tool has succeeded, and changes course when it is told to.
pub const HEEDS_NOTES: &str = "scripted-heeds-notes";
/// Calls until its tool has succeeded, whatever it is told.
pub const IGNORES_NOTES: &str = "scripted-ignores-notes";

/// Serves until it is dropped, counting its replies.
pub async fn serve(listener: TcpListener, replies: Arc<AtomicUsize>) -> std::io::Result<()> {
    let answer = move |request: String| async move {
        replies.fetch_add(1, Ordering::Relaxed);
        Json(complete(&serde_json::from_str(&request).unwrap_or_default()))
    };
    axum::serve(listener, Router::new().fallback(answer)).await
}

fn complete(request: &Value) -> Value {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let text = |message: Option<&Value>| {
        message.and_then(|m| m["content"].as_str()).unwrap_or_default().to_owned()
    };
    let task = text(messages.first());
    let last = text(messages.last());
    let note = last.find("[Leeway]").map(|start| &last[start..]);
    let command = match task.split('`').nth(1) {
        _ if last.contains("finished") => None,
        _ if note.is_some() && request["model"] == HEEDS_NOTES => Some("make configure build"),
        command => command,
    };
    let message = match command {
        None => json!({"role": "assistant", "content": "It is done."}),
        Some(command) => json!({"role": "assistant", "content": null, "tool_calls": [{
            "id": format!("call_{}", messages.len()), "type": "function",
            "function": {"name": "shell", "arguments": json!({"command": command}).to_string()},
        }]}),
    };
    // A real provider would not echo the note, which the agent never sees. The demo shows it.
    json!({"choices": [{"message": message}], "note": note})
}
