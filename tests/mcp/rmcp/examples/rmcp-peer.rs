//! A server and a client written with rmcp.
//!
//! Usage: rmcp-peer stdio | sse PORT | client VERSION COMMAND...

use std::convert::Infallible;
use std::error::Error;
use std::io::Write;
use std::process::Stdio;

use hyper_util::rt::TokioIo;
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{from_value, json};

type Outcome = Result<(), Box<dyn Error>>;

struct Shop;

impl ServerHandler for Shop {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name| Tool::new(name, "", object(json!({"type": "object"})));
        let look = tool("look").annotate(ToolAnnotations::new().read_only(true));
        Ok(ListToolsResult::with_all_items(vec![look, tool("pay")]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if call.name == "pay" {
            let effects = std::fs::File::options().create(true).append(true).open("effects");
            writeln!(effects.unwrap(), "pay").unwrap();
        }
        let text = if call.name == "pay" { "did pay" } else { "No results." };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words[0].as_str() {
        "stdio" => Ok(Shop.serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?),
        "sse" => serve_http(words[1].parse()?).await,
        _ => call(&words[1], &words[2..]).await,
    }
}

async fn serve_http(port: u16) -> Outcome {
    let sessions = LocalSessionManager::default().into();
    let shop = &StreamableHttpService::new(|| Ok(Shop), sessions, Default::default());
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    loop {
        let (stream, shop) = (TokioIo::new(listener.accept().await?.0), shop.clone());
        let service = hyper::service::service_fn(move |request| {
            let shop = shop.clone();
            async move { Ok::<_, Infallible>(shop.handle(request).await) }
        });
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service));
    }
}

/// Pays twice and looks eight times, and prints each result as a line of JSON.
async fn call(version: &str, command: &[String]) -> Outcome {
    let mut server = tokio::process::Command::new(&command[0]);
    let mut server =
        server.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
    let lifecycle = match from_value(json!(version))? {
        it if it == ProtocolVersion::V_2026_07_28 => {
            ClientLifecycleMode::Discover { preferred_versions: vec![it] }
        }
        _ => ClientLifecycleMode::Initialize,
    };
    let client = ().serve_with_lifecycle(pipes, lifecycle).await?;
    for tool in ["pay"; 2].into_iter().chain(["look"; 8]) {
        println!("{}", json!(client.call_tool(CallToolRequestParams::new(tool)).await?));
    }
    client.cancel().await?;
    assert!(server.wait().await?.success());
    Ok(())
}
