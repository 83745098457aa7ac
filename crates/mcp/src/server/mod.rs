//! The transports to a server. What a server says goes to the router.

mod child;
mod http;

use std::sync::Arc;
use std::sync::mpsc::Sender;

use leeway::Supervisor;

use crate::message::RpcMessage;
use crate::proxy::EndReason;
use crate::router::Router;
use crate::{Error, Target};

pub(crate) trait Transport: Send + Sync {
    /// After an error the server has not got the message.
    fn send(&self, message: &RpcMessage) -> Result<(), String>;

    /// Whether closing now would lose an answer that the server could still give.
    fn is_answering(&self) -> bool;

    /// Returns once the server can be heard no more.
    fn close(&self);
}

pub(crate) fn connect(
    target: Target,
    router: &Arc<Router>,
    supervisor: &Supervisor,
    ends: &Sender<EndReason>,
) -> Result<Box<dyn Transport>, Error> {
    Ok(match target {
        Target::Command { program, arguments } => Box::new(
            child::Child::start(&program, &arguments, router, ends)
                .map_err(|source| Error::Start { program, source })?,
        ),
        Target::Http { url, headers } => {
            Box::new(http::Http::new(&url, &headers, router, supervisor)?)
        }
    })
}
