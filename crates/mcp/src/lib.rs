//! A proxy between an MCP client and an MCP server, in either era of the protocol.
//!
//! Messages are relayed as the text that they arrived in. Only a `tools/call` is held up, until the
//! supervisor has judged it. No call reaches the server unjudged, so what cannot be read is refused.

mod call;
mod catalogue;
mod lines;
mod message;
mod proxy;
mod resuming;
mod router;
mod server;

use std::ffi::OsString;
use std::io;
use std::time::Duration;

pub use proxy::{Proxy, Stopper};

/// The server to stand in front of.
pub enum Target {
    /// A program to start, which speaks on its standard streams.
    Command {
        /// The program.
        program: OsString,
        /// Its arguments.
        arguments: Vec<OsString>,
    },
    /// A Streamable HTTP endpoint.
    Http {
        /// Its address.
        url: String,
        /// Headers for every request, each as `Name: value`.
        headers: Vec<String>,
    },
}

/// How a [`Proxy`] behaves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The run to open or resume. With none, the first call starts a new one, unless an earlier
    /// process for the same server and folder has left one with a review.
    pub run: Option<String>,
    /// What the run is for.
    pub goal: Option<String>,
    /// The labels to give the run.
    pub labels: leeway::Labels,
    /// How long a call waits for a review, or for the end of a pause, before the model is told.
    pub wait: Duration,
    /// Never puts a review to the client's user.
    pub no_elicitation: bool,
    /// Lets the settings name tools that this server lacks.
    pub allow_unknown_tools: bool,
}

/// Why the proxy could not start, or had to end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings, the store or the run cannot be used.
    #[error(transparent)]
    Supervisor(#[from] leeway::Error),
    /// The server's program could not be started.
    #[error("cannot start `{}`", program.display())]
    Start {
        /// The program.
        program: OsString,
        /// The cause.
        source: io::Error,
    },
    /// The URL or a header is malformed. Neither is quoted, since either may hold a credential.
    #[error("{0}")]
    Address(&'static str),
    /// No HTTPS client could be made.
    #[error("cannot set up TLS")]
    Tls(#[source] io::Error),
    /// The server ended before the client did.
    #[error("{0}")]
    ServerEnded(String),
    /// The system refused a thread.
    #[error(transparent)]
    Io(#[from] io::Error),
}
