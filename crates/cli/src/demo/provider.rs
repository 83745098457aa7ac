//! A scripted model provider on loopback. The model's name chooses its script.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Calls until its tool has succeeded, and changes course when it is told to.
pub const HEEDS_NOTES: &str = "scripted-heeds-notes";
/// Calls until its tool has succeeded, whatever it is told.
pub const IGNORES_NOTES: &str = "scripted-ignores-notes";

/// Serves until it is dropped, counting its replies.
pub async fn serve(listener: TcpListener, replies: Arc<AtomicUsize>) {
    while let Ok((stream, _)) = listener.accept().await {
        let replies = Arc::clone(&replies);
        let service = service_fn(move |request| {
            replies.fetch_add(1, Ordering::Relaxed);
            complete(request)
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn complete(request: Request<Incoming>) -> anyhow::Result<Response<Full<Bytes>>> {
    let request: Value = serde_json::from_slice(&request.collect().await?.to_bytes())?;
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let text = |message: Option<&Value>| {
        message.and_then(|m| m["content"].as_str()).unwrap_or_default().to_owned()
    };
    let (task, last) = (text(messages.first()), text(messages.last()));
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
    Ok(Response::new(json!({"choices": [{"message": message}], "note": note}).to_string().into()))
}
