//! Real servers for tests, from the scripts `postgres`, `s3` and `restate`, and a line to them that fails.

mod line;
mod postgres;
mod server;
mod site;

pub use line::Line;
pub use postgres::Postgres;
pub use server::Server;
pub use site::{Kind, Site};
