//! Accepts connections. `axum::serve` would limit neither their number nor the wait for headers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// More than this wait their turn, and so leave a gateway in this process its descriptors.
const CONNECTIONS: usize = 512;
const THREADS: usize = 16;
/// How long a client may take over its headers, and then over its body.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn start(listener: std::net::TcpListener, router: Router) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(THREADS).enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _context = runtime.enter();
        TcpListener::from_std(listener)?
    };
    crate::spawn("console", move || runtime.block_on(accept(listener, router)))
}

async fn accept(mut listener: TcpListener, router: Router) {
    let permits = Arc::new(Semaphore::new(CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(64 << 10);
    while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        let connection = http.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async { drop((connection.await, permit)) });
    }
}
