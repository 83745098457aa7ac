//! A SQLite store whose files are read, copied or deleted while processes use it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use leeway_store::Fault;
use tempfile::tempdir;

use crate::process::{Agent, sqlite3};
use crate::sqlite::open;
use crate::{batch, bodies, id, take};

const COUNT: &str = "SELECT count(*) FROM events";

#[test]
fn an_agent_that_reads_the_files_loses_nothing_when_it_is_killed() {
    let folder = tempdir().unwrap();
    let mut agent = Agent::at(folder.path());
    agent.tell(&["take r", "append a", "search ."]);
    assert_eq!(sqlite3(folder.path(), COUNT), "1");
    agent.tell(&["append b", "search ."]);
    Agent::at(folder.path()).close();
    agent.tell(&["append c"]);
    drop(agent);
    assert_eq!(Agent::at(folder.path()).ask("read r"), "a b c");
}

#[test]
fn an_agent_that_reads_the_files_still_sees_others_and_is_seen() {
    let folder = tempdir().unwrap();
    let mut agent = Agent::at(folder.path());
    agent.tell(&["take r", "append opened", "search ."]);
    sqlite3(folder.path(), COUNT);
    agent.tell(&["append asked"]);
    let mut person = Agent::at(folder.path());
    assert_eq!(person.ask("read r"), "opened asked");
    person.tell(&["append decided"]);
    person.close();
    agent.tell(&["append closed"]);
    agent.close();
    assert!(!folder.path().join("store.db-wal").exists());
    assert_eq!(Agent::at(folder.path()).ask("read r"), "opened asked decided closed");
}

#[test]
fn closing_one_store_leaves_another_on_the_same_file_safe() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("store.db");
    let store = open(&file).unwrap();
    take(&*store, "r");
    drop(open(&file).unwrap());
    sqlite3(folder.path(), COUNT);
    store.append(batch("r", 0, None, &["a"])).unwrap();
    assert_eq!(sqlite3(folder.path(), COUNT), "1");
}

#[test]
#[cfg(target_os = "linux")]
fn writers_take_turns_while_a_thread_keeps_reading_the_files() {
    let folder = tempdir().unwrap();
    let store = open(&folder.path().join("store.db")).unwrap();
    take(&*store, "r");
    let inserts: String =
        (0..30).map(|n| format!("INSERT INTO events VALUES (0, {n} + ?, x'', '');")).collect();
    std::thread::scope(|scope| {
        let ours = scope.spawn(|| {
            for position in 0..300 {
                store.append(batch("r", position, None, &["a"])).unwrap();
                assert_eq!(store.run(&id("r")).unwrap().unwrap().length, position + 1);
            }
        });
        let theirs = scope.spawn(|| {
            for round in 0..10 {
                sqlite3(folder.path(), &inserts.replace('?', &(round * 30).to_string()));
            }
        });
        while !(ours.is_finished() && theirs.is_finished()) {
            drop(fs::File::open(folder.path().join("store.db")));
            drop(fs::File::open(folder.path().join("store.db-shm")));
            std::thread::yield_now();
        }
    });
    assert_eq!(sqlite3(folder.path(), &format!("PRAGMA integrity_check; {COUNT}")), "ok\n600");
}

#[test]
fn a_store_whose_log_or_index_is_gone_refuses_and_keeps_what_it_had() {
    for (names, is_replaced) in [
        (&["store.db-wal"][..], false),
        (&["store.db-shm"], false),
        (&["store.db-wal", "store.db-shm"], false),
        (&["store.db-wal"], true),
        (&["store.db-shm"], true),
    ] {
        let folder = tempdir().unwrap();
        let store = open(&folder.path().join("store.db")).unwrap();
        store.append(batch("r", 0, Some(take(&*store, "r")), &["a"])).unwrap();
        for file in names.iter().map(|name| folder.path().join(name)) {
            let bytes = fs::read(&file).unwrap();
            fs::remove_file(&file).unwrap();
            if is_replaced {
                fs::write(file, bytes).unwrap();
            }
        }
        let error = store.append(batch("r", 1, None, &["b"])).unwrap_err();
        assert_eq!(error.fault, Fault::Unavailable);
        assert!(error.to_string().contains(&names[0]["store.db".len()..]), "{error}");
        assert!(store.run(&id("r")).is_err());

        let mut next = Agent::at(folder.path());
        next.tell(&["append c"]);
        drop((next, store));
        assert_eq!(Agent::at(folder.path()).ask("read r"), "a c", "{names:?} {is_replaced}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_log_that_was_emptied_takes_no_more_writes() {
    let folder = tempdir().unwrap();
    let store = open(&folder.path().join("store.db")).unwrap();
    store.append(batch("r", 0, Some(take(&*store, "r")), &["a"])).unwrap();
    fs::write(folder.path().join("store.db-wal"), "").unwrap();
    let error = store.append(batch("r", 1, None, &["b"])).unwrap_err();
    assert!(error.to_string().contains("cut short"), "{error}");
}

#[test]
fn a_store_may_be_named_through_a_link() {
    let folder = tempdir().unwrap();
    let other = tempdir().unwrap();
    Agent::at(folder.path()).tell(&["take r"]);
    symlink(folder.path().join("store.db"), other.path().join("link.db")).unwrap();
    let store = open(&other.path().join("link.db")).unwrap();
    store.append(batch("r", 0, None, &["a"])).unwrap();
    assert_eq!(bodies(&*store, "r"), ["a"]);
}

#[test]
fn the_manuals_backup_is_whole_while_an_agent_runs_and_after_it_is_killed() {
    let page = include_str!("../../../../docs/concepts/stores.md").replace("leeway.db", "store.db");
    let (_, page) = page.split_once("\n### Backups\n").unwrap();
    let mut scripts = page.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let back_up = scripts.next().unwrap();
    let restore = scripts.next().unwrap();
    for is_killed in [false, true] {
        let folder = tempdir().unwrap();
        let run = |script| {
            let status = Command::new("sh").current_dir(&folder).args(["-ec", script]).status();
            assert!(status.unwrap().success());
        };
        let mut agent = Agent::at(folder.path());
        agent.tell(&["take r", "append paid"]);
        let agent = (!is_killed).then_some(agent);
        run(back_up);
        drop(agent);
        let mode = fs::metadata(folder.path().join("backup.db")).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);

        Agent::at(folder.path()).tell(&["append later"]);
        run(restore);
        assert_eq!(Agent::at(folder.path()).ask("read r"), "paid");
    }
}
