//! Takes the word of a proxy that signs people in.
//!
//! An address proves nothing, since an agent with a shell can reach the console from the proxy's own
//! machine. So the proxy sends a secret.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderName};
use leeway::config::ProxyConfig;
use leeway::ledger::Digest;

use super::{Holder, sha256};
use crate::SetupError;
use crate::problem::Problem;

const SECRET: &str = "leeway-proxy-secret";
const SHORTEST_SECRET: usize = 24;

pub(super) struct Proxy {
    header: HeaderName,
    /// Of the secret.
    digest: Digest,
    /// By the header's value in lower case.
    people: Option<HashMap<String, String>>,
}

impl Proxy {
    pub fn new(config: &ProxyConfig) -> Result<Self, SetupError> {
        let invalid = |why: &str| SetupError::Setting(format!("`proxy` needs {why}"));
        let secret = crate::secret("`proxy`", "secret_env", &config.secret_env)?;
        if secret.len() < SHORTEST_SECRET {
            return Err(invalid("a secret of 24 characters or more: try `openssl rand -hex 32`"));
        }
        let header = config.header.trim().parse().ok().filter(|name| name != SECRET);
        let entry = |(id, name): (&String, &String)| (id.trim().to_lowercase(), name.clone());
        Ok(Self {
            header: header
                .ok_or_else(|| invalid("the name of a `header` that names the person"))?,
            digest: sha256(secret.as_bytes()),
            people: config.people.as_ref().map(|people| people.iter().map(entry).collect()),
        })
    }

    /// Nobody, if the request did not come through the proxy or that has signed nobody in.
    pub fn identify(&self, headers: &HeaderMap) -> Result<Option<Holder>, Problem> {
        let Some(secret) = headers.get(SECRET) else { return Ok(None) };
        if sha256(secret.as_bytes()) != self.digest {
            return Err(Problem::unauthorized("the proxy's secret is not this console's"));
        }
        // A proxy that adds its header to the client's would let the client choose a name.
        let id = match Vec::from_iter(headers.get_all(&self.header))[..] {
            [] => return Ok(None),
            [id] => String::from_utf8_lossy(id.as_bytes()).trim().to_owned(),
            _ => return Err(Problem::unauthorized("the proxy has named several people")),
        };
        let name = self.people.as_ref().map_or(Some(&id), |people| people.get(&id.to_lowercase()));
        let holder = Holder { name: name.unwrap_or(&id).clone(), read_only: name.is_none() };
        Ok((!id.is_empty()).then_some(holder))
    }
}
