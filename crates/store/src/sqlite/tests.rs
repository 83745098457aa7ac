//! The process loses its locks at an exact point of a transaction, with `sqlite3` as the rival.

use std::fs;
use std::process::Command;

use rusqlite::Connection;
use tempfile::TempDir;

use super::file::File;
use super::handle::Handle;
use super::locks::Locks;
use crate::log::Durability;

struct Scene {
    folder: TempDir,
    writer: Handle,
}

impl Scene {
    /// The table has a page for each row, all of them in the database and none in the log.
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let writer = Handle::writer(&File::create(&folder.path().join("db")).unwrap()).unwrap();
        let scene = Self { folder, writer };
        let sql = "CREATE TABLE t AS SELECT 0 AS n, zeroblob(3000) FROM generate_series(1, 20);
                   PRAGMA wal_checkpoint(TRUNCATE)";
        assert!(rival(&scene.folder, sql));
        scene
    }
}

fn rival(folder: &TempDir, sql: &str) -> bool {
    let output = Command::new("sqlite3").current_dir(folder).args(["db", sql]).output();
    output.expect("sqlite3 is installed").status.success()
}

fn read_every_file(folder: &TempDir) {
    for entry in fs::read_dir(folder).unwrap() {
        fs::read(entry.unwrap().path()).unwrap();
    }
}

#[test]
fn no_rival_gets_into_a_write_during_which_the_files_are_read() {
    let Scene { folder, mut writer } = Scene::new();
    let written = writer.write(Durability::Synced, |_, _| {
        read_every_file(&folder);
        assert!(!rival(&folder, "UPDATE t SET n = 1"));
        Ok(())
    });
    written.unwrap();
    assert!(rival(&folder, "UPDATE t SET n = 1"));
}

#[test]
fn a_write_lock_that_was_dropped_is_taken_over_only_if_nobody_got_in() {
    let Scene { folder, writer: _open } = Scene::new();
    let take = || Locks::take(&folder.path().join("db"), &folder.path().join("db-shm")).unwrap();
    let ours = take();
    let theirs = take();
    let canary = ours.canary();
    let before = ours.head();
    let is_taken_over = || {
        read_every_file(&folder);
        ours.take_over_writing(&canary, &before).is_some()
    };
    assert!(is_taken_over());
    let writing = theirs.hold_off_writers();
    assert!(!is_taken_over());
    drop(writing);
    assert!(rival(&folder, "UPDATE t SET n = 1"));
    assert!(!is_taken_over());
}

#[test]
fn a_query_during_which_the_files_are_read_sees_one_moment() {
    let Scene { folder, writer } = Scene::new();
    let query = |db: &Connection| {
        let mut select = db.prepare("SELECT n FROM t")?;
        let mut seen = Vec::<i64>::new();
        for n in select.query_map([], |row| row.get(0))? {
            if seen.is_empty() {
                read_every_file(&folder);
                assert!(rival(&folder, "UPDATE t SET n = n + 1; PRAGMA wal_checkpoint(TRUNCATE)"));
            }
            seen.push(n?);
        }
        Ok(seen)
    };
    let seen = writer.reader().unwrap().read(query).unwrap();
    assert_eq!(seen, [seen[0]; 20]);
}

#[test]
fn a_write_during_which_the_log_is_deleted_is_not_reported_as_stored() {
    let Scene { folder, mut writer } = Scene::new();
    let written = writer.write(Durability::Synced, |db, _| {
        db.execute("UPDATE t SET n = 1", []).unwrap();
        fs::remove_file(folder.path().join("db-wal")).unwrap();
        Ok(())
    });
    assert!(written.unwrap_err().to_string().contains("its -wal file was moved or deleted"));
}
