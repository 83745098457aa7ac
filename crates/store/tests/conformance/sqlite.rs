//! The file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use leeway_core::ledger::Timestamp;
use leeway_store::{Fault, Store, StoreError};
use rusqlite::Connection;

use crate::eraser::erasure;
use crate::{batch, bodies, id, take};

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

#[test]
fn a_purge_leaves_no_byte_of_what_was_replaced_or_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.db");
    let store = open(&file).unwrap();
    let other = open(&file).unwrap();
    // Rows of many sizes take turns, so that pages are split, shared, overflowed and freed.
    let runs = ["gone", "kept", "aged"];
    for step in 0..400 {
        for run in runs {
            let text = format!("<of {run}>").repeat(step * 7919 % 61 * (1 + step % 50 / 49 * 40));
            let mut next = batch(run, step as u64, None, &[&text]);
            next.summary.goal = Some(text.clone());
            next.summary.updated_at = Timestamp(if run == "aged" { 1 } else { 100 });
            store.append_ahead(next).unwrap();
            store.keep_snapshot(&id(run), text).unwrap();
        }
    }
    let kept = bodies(&*other, "kept");
    store.forget(Timestamp(50), 9).unwrap();
    store.replace(erasure("gone", 400, None)).unwrap();
    let traces = || {
        let files = fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().path());
        let bytes = Vec::from_iter(files.flat_map(|path| fs::read(path).unwrap()));
        let text = String::from_utf8_lossy(&bytes).into_owned();
        runs.map(|run| text.contains(&format!("of {run}")))
    };
    assert_eq!(traces(), [true, true, true]);

    store.purge().unwrap();
    assert_eq!(traces(), [false, true, false]);
    assert!(bodies(&*other, "kept") == kept);
    other.append(batch("kept", 400, None, &["more"])).unwrap();
    let check = Connection::open(&file).unwrap();
    let verdict: String = check.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

#[test]
fn a_purge_says_so_when_a_reader_keeps_old_pages_alive() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("store.db");
    let store = open(&file).unwrap();
    take(&*store, "r");
    let reader = Connection::open(&file).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM runs").unwrap();
    assert_eq!(store.purge().unwrap_err().fault, Fault::Locked);
    drop(reader);
    store.purge().unwrap();
}
