//! Takes requests, within limits, and hands each to a thread that may wait for the store.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::reply::{Problem, Reply};
use crate::routes::Site;

/// Room for the largest arguments that an edit may have.
const MAX_BODY_BYTES: usize = leeway::json::MAX_BYTES + (1 << 20);
/// More than this wait their turn, and so leave a gateway in this process its descriptors.
const CONNECTIONS: usize = 512;
const THREADS: usize = 16;
/// How long a client may take over its headers, and then over its body.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn start(listener: std::net::TcpListener, site: Site) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(THREADS).enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _context = runtime.enter();
        TcpListener::from_std(listener)?
    };
    crate::spawn("console", move || runtime.block_on(accept(listener, Arc::new(site))))
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let (places, mut http) = (Arc::new(Semaphore::new(CONNECTIONS)), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (_, site) = (stream.set_nodelay(true), Arc::clone(&site));
        let service = service_fn(move |request| {
            let reply = handle(Arc::clone(&site), request);
            async { Ok::<_, Infallible>(reply.await.unwrap_or_else(|it| it.to_json())) }
        });
        let connection = http.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async { drop((connection.await, place)) });
    }
}

async fn handle(site: Arc<Site>, request: Request<Incoming>) -> Result<Reply, Problem> {
    let (head, body) = request.into_parts();
    if let Some(reply) = crate::routes::health(&head) {
        return Ok(reply);
    }
    let visitor = site.access.admit(&head)?;
    let body = if visitor.decider().is_ok() { read(body).await? } else { Bytes::new() };
    let answer = tokio::task::spawn_blocking(move || site.answer(&head, &visitor, &body));
    answer.await.map_err(|_| {
        Problem::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal",
            "the console failed; see its log",
        )
    })
}

async fn read(body: Incoming) -> Result<Bytes, Problem> {
    let too_large = || {
        let why = format!("a request may take {MAX_BODY_BYTES} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(PATIENCE, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<http_body_util::LengthLimitError>() => Err(too_large()),
        _ => Err(Problem::invalid("the request's body did not arrive")),
    }
}
