//! What only PostgreSQL's script offers.

use std::ops::Deref;
use std::sync::LazyLock;

use crate::Server;
use crate::site::new_name;

/// A server whose orders may also be lines of SQL.
pub struct Postgres {
    server: Server,
    /// The file of the certificate that vouches for the server, as 127.0.0.1.
    pub root_certificate: String,
}

impl Postgres {
    /// Starts a server. If that fails, so does the test.
    pub fn start() -> Self {
        let server = Server::start("postgres");
        let (_, root) = server.greeting.split_once(' ').expect("it names its certificate");
        Self { root_certificate: root.into(), server }
    }

    /// The server of all the tests in this process that leave it running.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    /// The URL of a new, empty schema, and its name.
    pub fn new_schema(&self) -> (String, String) {
        new_schema(self)
    }
}

pub(crate) fn new_schema(server: &Server) -> (String, String) {
    let name = new_name();
    server.execute(&format!("CREATE SCHEMA {name}"));
    (format!("{}?options=-csearch_path%3D{name}", server.url()), name)
}

impl Deref for Postgres {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
