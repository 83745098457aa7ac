//! Accepts connections until told to stop, then lets open requests finish.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

use crate::intake::LINGER;
use crate::{Gateway, SetupError};

/// A failure to accept is mostly a lack of file descriptors, which takes a moment to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A connection keeps its buffer for as long as its stream is open. This also limits the headers.
const BUFFER_BYTES: usize = 48 << 10;

impl Gateway {
    /// Listens on `address`, unless an upstream is there too, since every request would then come
    /// back for ever.
    pub async fn listen(&self, address: &str) -> Result<TcpListener, SetupError> {
        let failed = |source| SetupError::Listen { address: address.into(), source };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        for upstream in self.providers.upstreams() {
            if upstream.is_at(bound).await {
                return Err(SetupError::Upstream("is the gateway's own address"));
            }
        }
        Ok(listener)
    }

    /// Serves until `shutdown` completes, and then until open requests finish or the time to drain
    /// them runs out. It needs Tokio's multi-threaded runtime.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let open = watch::Sender::new(());
        let mut shutdown = pin!(shutdown);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut shutdown => break,
            };
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => {
                    tokio::spawn(Arc::clone(&self).serve_connection(stream, open.subscribe()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop(listener);
        self.control.close();
        open.send_replace(());
        if timeout(self.drain, open.closed()).await.is_err() {
            tracing::warn!("requests were still open after {:?} (`drain_secs`)", self.drain);
        }
    }

    /// Serves one connection. The gateway drains for as long as `stopping` is held.
    async fn serve_connection(
        self: Arc<Self>,
        mut stream: TcpStream,
        mut stopping: watch::Receiver<()>,
    ) {
        let service = service_fn(|request| {
            // The future is large, and would be copied at each move.
            let response = Box::pin(Arc::clone(&self).handle(request));
            async { Ok::<_, Infallible>(response.await) }
        });
        let served = {
            // A client that stops reading would keep its provider's call open for ever.
            let mut stream = TimeoutWriter::new(&mut stream);
            stream.set_timeout(Some(self.idle_timeout));
            let stream = pin!(stream);
            let mut connection = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(self.idle_timeout)
                    .max_buf_size(BUFFER_BYTES)
                    .serve_connection(TokioIo::new(stream), service)
            );
            tokio::select! {
                served = &mut connection => served,
                _ = stopping.changed() => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        drop(stopping);
        // Hyper has refused the head. To close with bytes unread would reset the connection.
        if served.is_err_and(|error| error.is_parse()) {
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    }
}
