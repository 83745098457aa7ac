//! Three scripted agents go through the real gateway.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Context;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use leeway_gateway::Gateway;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::provider::{self, HEEDS_NOTES, IGNORES_NOTES};
use super::stage::Stage;
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARNING};

/// The title, the model and the task of each scene.
const SCENES: [(&str, &str, &str); 3] = [
    ("A loop is nudged, and the agent recovers", HEEDS_NOTES, "Run `make build`."),
    ("A loop goes on after the nudge, and is stopped", IGNORES_NOTES, "Run `make build`."),
    ("Healthy polling is left alone", IGNORES_NOTES, "Watch `import-status` to the end."),
];
pub const RUNS: [&str; 3] = ["build-recovers", "build-stopped", "import-watch"];
const MOST_TURNS: usize = 20;

pub async fn show(
    out: &mut impl Write,
    stage: &Stage,
    gateway: &Arc<Gateway>,
    upstream: TcpListener,
) -> anyhow::Result<()> {
    let front = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/chat/completions", front.local_addr()?);
    let replies = Arc::new(AtomicUsize::new(0));
    tokio::spawn(provider::serve(upstream, Arc::clone(&replies)));
    tokio::spawn(Arc::clone(gateway).serve(front, std::future::pending()));
    for ((title, model, task), run) in SCENES.into_iter().zip(RUNS) {
        writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
        let requests = agent(out, &url, &stage.run(run), model, task).await?;
        let forwarded = replies.swap(0, Ordering::Relaxed);
        writeln!(out, "  {DIM}{forwarded} of {requests} requests reached the provider.{DIM:#}")?;
    }
    Ok(())
}

/// An ordinary agent loop, which knows nothing of Leeway. Returns how many requests it made.
async fn agent(
    out: &mut impl Write,
    url: &str,
    run: &str,
    model: &str,
    task: &str,
) -> anyhow::Result<usize> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>();
    let mut messages = vec![json!({"role": "user", "content": task})];
    for turn in 1..=MOST_TURNS {
        let body = json!({"model": model, "messages": messages}).to_string();
        let reply = client
            .request(Request::post(url).header("x-leeway-run", run).body(body.into())?)
            .await?;
        let reply: Value = serde_json::from_slice(&reply.collect().await?.to_bytes())?;
        if let Some(note) = reply["note"].as_str() {
            writeln!(out, "  {WARNING}to the model: {note}{WARNING:#}")?;
        }
        let message = &reply["choices"][0]["message"];
        let call = &message["tool_calls"][0];
        let Some(arguments) = call["function"]["arguments"].as_str() else {
            let style = if reply["leeway"].is_null() { GOOD } else { BAD };
            writeln!(
                out,
                "  {style}{}{style:#}",
                message["content"].as_str().context("no reply")?
            )?;
            return Ok(turn);
        };
        let arguments: Value = serde_json::from_str(arguments)?;
        let command = arguments["command"].as_str().context("no command")?;
        let result = shell(command, turn);
        writeln!(out, "  $ {command}  {DIM}{result}{DIM:#}")?;
        messages.push(message.clone());
        messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
    }
    anyhow::bail!("the scripted agent neither finished nor was stopped")
}

/// A scripted shell. Its timings differ each time, as real ones do.
fn shell(command: &str, turn: usize) -> String {
    match command {
        "make build" => format!("error: config.h: no such file ({} ms)", 200 + turn * 37 % 90),
        "import-status" if turn < 8 => format!("imported {} of 8000 rows", turn * 1_000),
        _ => "finished".into(),
    }
}
