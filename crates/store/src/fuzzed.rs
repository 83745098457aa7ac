//! What must hold for any input to the stores' parsers. `scripts/fuzz` runs it as the target `store`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use leeway_core::ledger::{Digest, Record, RunId, Summary, Timestamp, Worker};

use crate::objects::{self, Backend, Folder, Key, Listed, Moment, Object, Swap, Trouble, Tuning};
use crate::postgres::passfile;
use crate::threads::lock;
use crate::{Appended, Batch, Claim, Fault, Listing, Location, Store, StoreError, settings};

/// Begins the line that names an object. The object's bytes follow that line.
const HEADING: &str = "==> ";
const PASSWORD: &str = "Zq7wJ3xK9v";

/// Panics if the input shows a fault, and says whether it was understood. It may write in `folder`.
pub fn check(input: &[u8], folder: &Path) -> bool {
    let text = String::from_utf8_lossy(input);
    match text.starts_with(HEADING) {
        true => objects(&text),
        false => url(&text) | files(input, &folder.join("settings")),
    }
}

/// A password is never shown, whatever follows it. No store is opened.
fn url(text: &str) -> bool {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    if ["postgres", "restate", "s3"].contains(&scheme) && !text.contains(PASSWORD) {
        let location = format!("{scheme}://user:{PASSWORD}@{rest}").parse::<Location>();
        let shown = location.map_or_else(|error| error.to_string(), |it| it.to_string());
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
    text.parse::<Location>().is_ok()
}

/// The input is tried as AWS's profiles or libpq's services, as a password file, and as a password.
fn files(input: &[u8], file: &Path) -> bool {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true);
    let write = |bytes: &[u8]| {
        options.open(file).and_then(|mut it| it.write_all(bytes)).expect("a writable folder");
    };
    let password = |user| passfile::password(file, ["host", "5432", "db", user]).ok().flatten();

    let word = String::from_utf8_lossy(input).replace(['\r', '\n'], "");
    let escaped = word.replace('\\', r"\\").replace(':', r"\:");
    write(format!("host:*:db:{escaped}:{escaped}\n").as_bytes());
    assert_eq!(password(&word).as_ref(), Some(&word));

    write(input);
    let has_a_section = settings::ini(file).is_ok_and(|it| it.sections().flatten().count() > 0);
    has_a_section | password("user").is_some()
}

/// The input is a store of objects. Whatever they hold, each request succeeds or reports damage.
fn objects(text: &str) -> bool {
    let named = text.split(HEADING).filter_map(|object| object.split_once('\n'));
    let objects = named.map(|(name, bytes)| (name.into(), Bytes::from(bytes.to_owned())));
    let shelf = Arc::new(Shelf(Mutex::new(objects.collect())));
    let Ok(store) = objects::open("shelf".into(), move || Ok(shelf.clone())) else { return false };
    for (unsettled, alarmed, search) in [(true, false, ""), (false, true, ""), (false, false, "r")]
    {
        let listing = Listing { unsettled, alarmed, search: search.into(), ..Listing::default() };
        unless_damaged(store.runs(&listing));
    }
    unless_damaged(store.alarms(Timestamp(0), 10));
    let term = Duration::from_secs(1);
    let claim = Claim { recipient: "hook".into(), since: Timestamp(0), term, limit: 10 };
    for notice in unless_damaged(store.claim(&claim)).unwrap_or_default() {
        unless_damaged(store.settle("hook", &notice, None));
    }
    let is_read = unless_damaged(ledger(&*store, &"run".parse().expect("an id")));
    unless_damaged(store.forget(Timestamp(u64::MAX), 10));
    is_read == Some(true)
}

/// A reading leaves no record out, and a ledger that can be read can be added to.
fn ledger(store: &dyn Store, run: &RunId) -> Result<bool, StoreError> {
    let Some(length) = store.run(run)?.map(|info| info.length) else { return Ok(false) };
    store.delivered(run)?;
    let records = store.read(run, 0, u32::MAX)?;
    assert_eq!(records.len() as u64, length);
    if records.is_empty() {
        return Ok(false);
    }
    let epoch = store.acquire(run, &Worker::bystander([0; 16]), Duration::ZERO, None)?;
    let records = vec![Record { hash: Digest([7; 32]), body: "{\n}".into() }];
    let summary = Summary::default();
    let batch = Batch { run: run.clone(), position: length, epoch, records, summary };
    assert_eq!(store.append(batch.clone())?, Appended::Stored);
    assert_eq!(store.read(run, length, 2)?, batch.records);
    Ok(true)
}

fn unless_damaged<T>(answer: Result<T, StoreError>) -> Option<T> {
    answer.inspect_err(|error| assert_eq!(error.fault, Fault::Corrupt, "{error}")).ok()
}

/// Objects in memory, by their whole names.
struct Shelf(Mutex<BTreeMap<String, Bytes>>);

impl Backend for Shelf {
    fn tuning(&self) -> Tuning {
        Tuning { tail_bytes: 256, at_once: 1, page: 2 }
    }

    fn get(&self, key: &Key) -> Result<Object, Trouble> {
        Ok(Object::tagged(lock(&self.0).get(&key.to_string()).cloned().unwrap_or_default()))
    }

    fn list(&self, folder: &Folder, after: &str, limit: usize) -> Result<Vec<Listed>, Trouble> {
        let prefix = format!("{folder}/");
        let objects = lock(&self.0);
        let listed = objects.iter().filter_map(|(name, bytes)| {
            let name = name.strip_prefix(&prefix).filter(|name| *name > after)?;
            Some(Listed { name: name.into(), tag: Object::tagged(bytes.clone()).tag })
        });
        Ok(listed.take(limit).collect())
    }

    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble> {
        lock(&self.0).insert(key.to_string(), bytes);
        Ok(())
    }

    fn swap(&self, swap: &Swap) -> Result<Option<Object>, Trouble> {
        if self.get(swap.key)?.tag.as_ref() != swap.expected {
            return Ok(None);
        }
        self.put_ahead(swap)?;
        self.put(swap.key, swap.bytes.clone())?;
        self.get(swap.key).map(Some)
    }

    fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), Trouble> {
        for name in names {
            lock(&self.0).remove(&format!("{folder}/{name}"));
        }
        Ok(())
    }

    fn now(&self) -> Moment {
        Moment { millis: 1_000_000, tick: 0 }
    }
}

/// A seed whose name begins with `found` once showed a fault, and need not be understood.
#[test]
fn every_seed_passes_its_check_and_is_understood() {
    let folder = tempfile::tempdir().unwrap();
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds/store");
    for seed in std::fs::read_dir(seeds).unwrap().map(Result::unwrap) {
        let is_understood = check(&std::fs::read(seed.path()).unwrap(), folder.path());
        let is_a_finding = seed.file_name().to_string_lossy().starts_with("found");
        assert!(is_understood || is_a_finding, "{}", seed.path().display());
    }
}
