//! The file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use leeway_store::{Fault, Store, StoreError};
use rusqlite::Connection;

use crate::{batch, bodies, take};

pub fn open(file: &Path) -> Result<Arc<dyn Store>, StoreError> {
    crate::open(&format!("sqlite:///{}", file.display()))
}

#[test]
fn the_file_its_log_and_its_folder_are_private() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("new");
    let store = open(&folder.join("store.db")).unwrap();
    take(&*store, "r");
    let mode = |name| fs::metadata(folder.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "store.db", "store.db-wal"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn a_file_that_cannot_be_used_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, foreign, text] = ["newer", "foreign", "text"].map(|it| folder.path().join(it));
    drop(open(&newer).unwrap());
    Connection::open(&newer).unwrap().pragma_update(None, "user_version", 2).unwrap();
    Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE songs (title)").unwrap();
    fs::write(&text, "Dear diary, ".repeat(100)).unwrap();
    for (file, fault) in
        [(newer, Fault::NewerVersion), (foreign, Fault::Corrupt), (text, Fault::Corrupt)]
    {
        let before = fs::read(&file).unwrap();
        let error = open(&file).err().unwrap();
        assert_eq!(error.fault, fault, "{error}");
        assert!(error.to_string().contains(file.to_str().unwrap()));
        assert!(fs::read(&file).unwrap() == before);
    }
}

#[test]
fn a_file_that_was_deleted_takes_no_more_writes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.db");
    let store = open(&file).unwrap();
    let epoch = take(&*store, "r");
    fs::remove_file(file).unwrap();
    let error = store.append(batch("r", 0, Some(epoch), &["a"])).unwrap_err();
    assert!(error.to_string().contains("moved or deleted"), "{error}");
}

#[test]
fn a_locked_file_can_be_read_and_is_written_once_it_is_free() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.db");
    let store = open(&file).unwrap();
    let next = batch("r", 0, Some(take(&*store, "r")), &["a"]);
    let other = Connection::open(file).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let error = store.append(next.clone()).unwrap_err();
    assert_eq!(error.fault, Fault::Locked);
    let pid = std::process::id();
    let who = if cfg!(target_os = "linux") { format!("process {pid}") } else { "process".into() };
    assert!(error.to_string().contains(&format!("{who} has held it")), "{error}");
    assert!(error.to_string().contains("may be stopped"), "{error}");
    assert!(bodies(&*store, "r").is_empty());
    drop(other);
    store.append(next).unwrap();
    assert_eq!(bodies(&*store, "r"), ["a"]);
}
