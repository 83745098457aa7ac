//! New stores of any kind.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::{Server, postgres};

/// A kind of store that outlasts a process.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is the store of that name")]
pub enum Kind {
    Sqlite,
    Postgres,
    S3,
    Restate,
    Rocksdb,
}

/// Where stores of one kind are made.
pub struct Site {
    /// Their kind.
    pub kind: Kind,
    home: Home,
}

enum Home {
    Server(Server),
    Folder(TempDir),
}

impl Site {
    /// Starts its server, if it needs one.
    pub fn start(kind: Kind) -> Self {
        let home = match kind {
            Kind::Sqlite | Kind::Rocksdb => Home::Folder(TempDir::new().expect("there is room")),
            Kind::Postgres => Home::Server(Server::start("postgres")),
            Kind::S3 => Home::Server(Server::start("s3")),
            Kind::Restate => Home::Server(Server::start("restate")),
        };
        Self { kind, home }
    }

    /// That of all the tests in this process that leave its server running.
    ///
    /// Nothing would remove a folder that it kept until the end, so a test starts its own for those.
    pub fn shared(kind: Kind) -> &'static Self {
        static SHARED: [OnceLock<Site>; 5] = [const { OnceLock::new() }; 5];
        assert!(!matches!(kind, Kind::Sqlite | Kind::Rocksdb), "only a server is shared");
        SHARED[kind as usize].get_or_init(|| Self::start(kind))
    }

    /// Its server, if it has one.
    pub fn server(&self) -> Option<&Server> {
        match &self.home {
            Home::Server(server) => Some(server),
            Home::Folder(_) => None,
        }
    }

    /// The URL of a new, empty store.
    pub fn new_store(&self) -> String {
        let name = new_name();
        match (&self.home, self.kind) {
            (Home::Folder(it), Kind::Sqlite) => {
                format!("sqlite:///{}/{name}.db", it.path().display())
            }
            (Home::Folder(it), _) => format!("rocksdb:///{}/{name}", it.path().display()),
            (Home::Server(it), Kind::Postgres) => postgres::new_schema(it).0 + "&sslmode=disable",
            (Home::Server(it), Kind::S3) => it.url().replace('?', &format!("/{name}?")),
            (Home::Server(it), _) => format!("{}/{name}", it.url()),
        }
    }
}

pub(crate) fn new_name() -> String {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    format!("test_{}", MADE.fetch_add(1, Ordering::Relaxed))
}
