//! A pause stops every store in the process, so this has a process of its own.

use std::thread;
use std::time::Duration;

use leeway_store::{Location, fork};

#[test]
fn no_other_thread_closes_a_store_during_a_pause() {
    let folder = tempfile::tempdir().unwrap();
    let open = |name| {
        let address = format!("sqlite:///{}/{name}", folder.path().display());
        address.parse::<Location>().unwrap().open().unwrap()
    };
    // The last connection to close deletes the log.
    let is_open = |name| folder.path().join(format!("{name}-wal")).exists();
    let mine = open("mine");
    let theirs = open("theirs");

    let pause = fork::pause();
    drop(mine);
    let closing = thread::spawn(move || drop(theirs));
    thread::sleep(Duration::from_millis(200));
    assert_eq!([is_open("mine"), is_open("theirs")], [false, true]);
    drop(pause);
    closing.join().unwrap();
    assert!(!is_open("theirs"));
}
