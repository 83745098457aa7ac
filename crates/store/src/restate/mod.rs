//! Virtual objects in Restate, reached through its ingress.
//!
//! A ledger is one `LeewayLedger`, and a folder of markers one `LeewayIndex`. The `Date` of the
//! ingress's replies is the clock.

mod address;
mod protocol;
#[cfg(feature = "restate-service")]
mod service;

use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{StatusCode, Uri};

pub(crate) use self::address::SCHEME;
use self::address::Url;
use self::protocol::{BEFORE_TAG, Change, Condition, List, Write};
#[cfg(feature = "restate-service")]
pub use self::service::serve_restate;
use crate::objects::{
    self, Backend, Folder, Key, Listed, Moment, Object, ServerClock, Swap, Tag, Trouble, Tuning,
};
use crate::threads::side_by_side;
use crate::{Fault, row};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Below Restate's limit on a message. It would take a request that it could then never finish, and
/// that would block its ledger.
const MAX_OBJECT_MIB: usize = 30;
/// The heads' tags are spread over this many indexes, by the last digit of a ledger's name, since each
/// takes one change at a time.
const SHARDS: &str = "0123456789abcdef";
/// A head's name within its ledger's object.
const HEAD: &str = "head";
const JSON: &str = "application/json";

struct Ingress {
    agent: Agent,
    base: String,
    /// What the key of each of its virtual objects begins with.
    prefix: String,
    token: Option<String>,
    clock: ServerClock,
}

impl Ingress {
    fn new(url: &Url) -> Result<Self, Trouble> {
        let base = format!("{}://{}", if url.has_tls { "https" } else { "http" }, url.server);
        let uri: Uri = base.parse().map_err(|cause| Trouble::lasting(Fault::Url, cause))?;
        Ok(Self {
            agent: objects::agent(&uri, TIMEOUT),
            base,
            prefix: format!("{}:", url.name),
            token: url.token.clone(),
            clock: ServerClock::default(),
        })
    }

    /// The service of the virtual object that has the names in `folder`, and its key.
    fn holder(&self, folder: &Folder) -> String {
        match folder {
            Folder::Parts(ledger) => self.ledger(ledger),
            _ => format!("LeewayIndex/{}{folder}", self.prefix),
        }
    }

    fn ledger(&self, name: impl std::fmt::Display) -> String {
        format!("LeewayLedger/{}{name}", self.prefix)
    }

    /// The key of the index that has the tags of the ledgers whose names end with `digit`.
    fn shard(&self, digit: char) -> String {
        format!("{}{}-{digit}", self.prefix, Folder::Heads)
    }

    /// The virtual object that has the bytes of `key`, and their name there.
    fn locate<'a>(&self, key: &'a Key) -> (String, &'a str) {
        match key.folder {
            Folder::Heads => (self.ledger(&key.name), HEAD),
            _ => (self.holder(&key.folder), &key.name),
        }
    }

    fn write(
        &self,
        key: &Key,
        object: &Object,
        condition: Option<Condition>,
    ) -> Result<bool, Trouble> {
        if object.bytes.len() > MAX_OBJECT_MIB << 20 {
            let why = format!("Restate takes at most {MAX_OBJECT_MIB} MiB of events at a time");
            return Err(Trouble::lasting(Fault::Unavailable, why));
        }
        let (holder, name) = self.locate(key);
        let line = row::json(&Write { name: name.into(), tag: object.tag.clone(), condition });
        let request = [line.as_bytes(), b"\n", &object.bytes].concat();
        decode(&self.call(&holder, "write", "application/octet-stream", &request)?)
    }

    fn names(&self, holder: &str, after: String, limit: usize) -> Result<Vec<String>, Trouble> {
        decode(&self.ask(holder, "list", &List { after, limit })?)
    }

    fn ask(
        &self,
        holder: &str,
        handler: &str,
        request: &impl Serialize,
    ) -> Result<Vec<u8>, Trouble> {
        self.call(holder, handler, JSON, row::json(request).as_bytes())
    }

    fn call(
        &self,
        holder: &str,
        handler: &str,
        kind: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Trouble> {
        let mut request =
            self.agent.post(format!("{}/{holder}/{handler}", self.base)).content_type(kind);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut reply = request.send(body).map_err(unanswered)?;
        self.clock.note(reply.headers());
        let body = reply.body_mut().with_config().read_to_vec().map_err(unanswered)?;
        let status = reply.status();
        let said = || {
            let text = String::from_utf8_lossy(&body);
            format!("it answered {status}: {}", &text[..text.floor_char_boundary(300)])
        };
        match status {
            _ if status.is_success() => Ok(body),
            StatusCode::NOT_FOUND => Err(Trouble::lasting(
                Fault::Unavailable,
                "it is not the ingress of a Restate that has Leeway's objects; start \
                 `leeway store serve-restate`, and register it with `restate deployments register`",
            )),
            StatusCode::TOO_MANY_REQUESTS => Err(Trouble::passing(said())),
            _ if status.is_server_error() => Err(Trouble::passing(said())),
            _ => Err(Trouble::lasting(Fault::Unavailable, said())),
        }
    }
}

impl Backend for Ingress {
    /// Restate reads all of an object's names for any listing, so they are asked for at once.
    fn tuning(&self) -> Tuning {
        Tuning { tail_bytes: 16 << 10, at_once: 16, page: 100_000 }
    }

    fn get(&self, key: &Key) -> Result<Object, Trouble> {
        let (holder, name) = self.locate(key);
        Ok(Object::tagged(self.ask(&holder, "get", &name)?.into()))
    }

    fn list(&self, folder: &Folder, after: &str, limit: usize) -> Result<Vec<Listed>, Trouble> {
        if *folder != Folder::Heads {
            let names = self.names(&self.holder(folder), after.into(), limit)?;
            return Ok(names.into_iter().map(|name| Listed { name, tag: None }).collect());
        }
        let shard = |digit: &char| {
            let index = format!("LeewayIndex/{}", self.shard(*digit));
            self.names(&index, format!("{after}{BEFORE_TAG}~"), limit)
        };
        let shards = Vec::from_iter(SHARDS.chars());
        let mut entries = side_by_side(&shards, shards.len(), shard)?.concat();
        entries.sort_unstable();
        let entries = entries.iter().take(limit).filter_map(|entry| entry.split_once(BEFORE_TAG));
        Ok(entries
            .map(|(name, tag)| Listed { name: name.into(), tag: Some(Tag(tag.into())) })
            .collect())
    }

    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble> {
        if let Folder::Parts(_) = key.folder {
            return self.write(key, &Object::tagged(bytes), None).map(drop);
        }
        let change = Change { add: vec![key.name.clone()], ..Change::default() };
        self.ask(&self.holder(&key.folder), "change", &change).map(drop)
    }

    fn swap(&self, swap @ Swap { key, expected, .. }: &Swap) -> Result<Option<Object>, Trouble> {
        self.put_ahead(swap)?;
        let digit = key.name.chars().next_back().filter(|_| key.folder == Folder::Heads);
        let listed = digit.map(|digit| (self.shard(digit), key.name.clone()));
        let object = Object::tagged(swap.bytes.clone());
        let condition = Condition { expected: expected.cloned(), listed };
        Ok(self.write(key, &object, Some(condition))?.then_some(object))
    }

    fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), Trouble> {
        let holder = self.holder(folder);
        match folder {
            Folder::Parts(_) => self.ask(&holder, "delete", &names),
            _ => self.ask(&holder, "change", &Change { remove: names.into(), ..Change::default() }),
        }
        .map(drop)
    }

    fn now(&self) -> Moment {
        self.clock.now()
    }
}

fn decode<T: DeserializeOwned>(reply: &[u8]) -> Result<T, Trouble> {
    let unfit = |cause| format!("its answer is not that of Leeway's objects: {cause}");
    serde_json::from_slice(reply)
        .map_err(|cause| Trouble::lasting(Fault::Unavailable, unfit(cause)))
}

fn unanswered(error: ureq::Error) -> Trouble {
    match error {
        // Restate holds a request for as long as it cannot reach the service.
        ureq::Error::Timeout(ureq::Timeout::Global) => Trouble::passing(format!(
            "it gave no answer in {} seconds; check that `leeway store serve-restate` is running",
            TIMEOUT.as_secs()
        )),
        _ => Trouble::passing(error),
    }
}
