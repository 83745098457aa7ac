//! What `Log` promises.

use std::sync::Barrier;
use std::time::Duration;

use leeway_store::Appended::{Fenced, Moved, Stored};
use leeway_store::Epoch;

use crate::{Connect, LONG, batch, bodies, id, take, worker};

fn at_once<T: Send>(workers: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = Barrier::new(workers);
    let work = &|number| (start.wait(), work(number)).1;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|it| scope.spawn(move || work(it))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn records_come_back_byte_for_byte_and_in_pages(connect: Connect) {
    let store = connect();
    let large = "é".repeat(2 << 20);
    let texts = [r#"{"b": 1.0,  "a": 100000000000000000001}"#, r#""\u0000 \ud800""#, "", &large];
    let mut written = batch("r", 0, Some(take(&*store, "r")), &texts);
    written.summary.goal = Some("a NUL, \0, and 日本語".into());
    assert_eq!(store.append(written.clone()).unwrap(), Stored);

    let other = connect();
    assert!(other.read(&id("r"), 0, 10).unwrap() == written.records);
    assert_eq!(other.read(&id("r"), 1, 2).unwrap(), written.records[1..3]);
    assert_eq!(other.read(&id("r"), u64::MAX, 10).unwrap(), []);
    let info = other.run(&id("r")).unwrap().unwrap();
    assert_eq!((info.length, info.summary), (4, written.summary));
}

pub fn a_run_that_was_never_acquired_does_not_exist(connect: Connect) {
    let store = connect();
    assert_eq!(store.append(batch("r", 0, None, &["a"])).unwrap(), Moved);
    assert_eq!(store.append(batch("r", 0, Some(Epoch(1)), &["a"])).unwrap(), Fenced);
    assert!(!store.renew(&id("r"), Epoch(1), LONG).unwrap());
    store.release(&id("r"), Epoch(1)).unwrap();
    assert_eq!(store.run(&id("r")).unwrap(), None);
    assert!(bodies(&*store, "r").is_empty());
}

pub fn an_append_at_another_position_stores_nothing(connect: Connect) {
    let store = connect();
    let epoch = Some(take(&*store, "r"));
    store.append(batch("r", 0, epoch, &["a"])).unwrap();
    for position in [0, 2, u64::MAX] {
        let mut misplaced = batch("r", position, epoch, &["b", "c"]);
        misplaced.summary.calls = 9;
        assert_eq!(store.append(misplaced).unwrap(), Moved);
    }
    assert_eq!(store.run(&id("r")).unwrap().unwrap().summary.calls, 0);
    assert_eq!(connect().append(batch("r", 1, None, &["a decision"])).unwrap(), Stored);
    assert_eq!(bodies(&*store, "r"), ["a", "a decision"]);
}

pub fn a_running_lease_is_taken_only_over_its_own_epoch(connect: Connect) {
    let first = connect();
    let second = connect();
    let run = id("r");
    let old = take(&*first, "r");
    for over in [None, Some(Epoch(old.0 + 1))] {
        assert_eq!(second.acquire(&run, &worker("second"), LONG, over).unwrap(), None);
    }
    let new = second.acquire(&run, &worker("second"), LONG, Some(old)).unwrap().unwrap();
    assert!(new > old);
    assert_eq!(first.append(batch("r", 0, Some(old), &["stale"])).unwrap(), Fenced);
    assert!(!first.renew(&run, old, LONG).unwrap());
    first.release(&run, old).unwrap();
    let lease = first.run(&run).unwrap().unwrap().lease.unwrap();
    assert_eq!((lease.epoch, lease.holder), (new, worker("second")));
    assert!((LONG / 2..=LONG).contains(&lease.remaining));
}

pub fn a_lapsed_lease_is_renewed_or_taken_by_whoever_comes_first(connect: Connect) {
    let store = connect();
    let run = id("r");
    let old = store.acquire(&run, &worker("first"), Duration::ZERO, None).unwrap().unwrap();
    assert!(store.run(&run).unwrap().unwrap().lease.unwrap().remaining.is_zero());
    assert!(store.renew(&run, old, Duration::MAX).unwrap());
    assert_eq!(store.acquire(&run, &worker("second"), LONG, None).unwrap(), None);
    assert!(store.renew(&run, old, Duration::ZERO).unwrap());
    assert_eq!(store.append(batch("r", 0, Some(old), &["in time"])).unwrap(), Stored);
    assert!(take(&*connect(), "r") > old);
    assert_eq!(store.append(batch("r", 1, Some(old), &["too late"])).unwrap(), Fenced);
}

pub fn a_released_lease_is_worth_nothing(connect: Connect) {
    let store = connect();
    let run = id("r");
    let old = take(&*store, "r");
    store.release(&run, old).unwrap();
    assert_eq!(store.run(&run).unwrap().unwrap().lease, None);
    assert!(!store.renew(&run, old, LONG).unwrap());
    assert_eq!(store.append(batch("r", 0, Some(old), &["a"])).unwrap(), Fenced);
    assert!(take(&*store, "r") > old);
}

/// They also race to set the store up.
pub fn of_ten_workers_that_start_at_once_one_gets_the_run(connect: Connect) {
    let leases = at_once(10, |_| connect().acquire(&id("r"), &worker("any"), LONG, None).unwrap());
    assert_eq!(leases.iter().flatten().count(), 1);
}

pub fn racing_appends_leave_no_gap_and_no_half_batch(connect: Connect) {
    let stores = [connect(), connect()];
    take(&*stores[0], "r");
    at_once(6, |writer| {
        let store = &stores[writer % 2];
        for turn in 0..10 {
            let body = format!("{writer} {turn}");
            let end = || store.run(&id("r")).unwrap().unwrap().length;
            while store.append(batch("r", end(), None, &[&body, &body])).unwrap() != Stored {}
        }
    });
    let mut stored = bodies(&*stores[1], "r");
    assert!(stored.chunks(2).all(|pair| pair[0] == pair[1]));
    stored.dedup();
    assert_eq!(stored.len(), 60);
}

pub fn an_id_is_only_text(connect: Connect) {
    let store = connect();
    let longest = "x".repeat(256);
    let ids = ["a", "A", "a ", "%", "o'brien\"; --", "../b", "é", "e\u{301}", "1", "1.0", &longest];
    for run in ids {
        store.append(batch(run, 0, Some(take(&*store, run)), &[run])).unwrap();
    }
    ids.iter().for_each(|run| assert_eq!(bodies(&*store, run), [*run]));
}

pub fn many_batches_create_their_runs_and_each_stands_alone(connect: Connect) {
    let store = connect();
    let batches = [("a", 0, "1"), ("b", 3, "2"), ("a", 0, "3"), ("a", 1, "4")];
    let batches = batches.map(|(run, position, body)| batch(run, position, None, &[body]));
    assert_eq!(store.append_many(batches.into()).unwrap(), [Stored, Moved, Moved, Stored]);
    assert_eq!(bodies(&*store, "a"), ["1", "4"]);
    assert_eq!(store.run(&id("a")).unwrap().unwrap().lease, None);
    assert_eq!(store.run(&id("b")).unwrap(), None);
}

pub fn a_snapshot_is_replaced_and_belongs_to_one_run(connect: Connect) {
    let store = connect();
    take(&*store, "r");
    take(&*store, "other");
    for (run, text) in [("r", "old"), ("r", "new"), ("missing", "lost")] {
        store.keep_snapshot(&id(run), text.into()).unwrap();
    }
    let kept = ["r", "other", "missing"].map(|run| connect().snapshot(&id(run)).unwrap());
    assert_eq!(kept, [Some("new".into()), None, None]);
}

pub fn an_append_ahead_creates_its_ledger_only_at_the_start(connect: Connect) {
    let store = connect();
    for ledger in ["leeway://key/a", "a"] {
        let append = |position, body| store.append_ahead(batch(ledger, position, None, &[body]));
        assert_eq!(append(1, "early").unwrap(), Moved);
        assert_eq!(store.run(&id(ledger)).unwrap(), None);
        let answers = [(0, "1"), (0, "again"), (1, "2"), (1, "again"), (3, "gap")];
        let answers = answers.map(|(position, body)| append(position, body).unwrap());
        assert_eq!(answers, [Stored, Moved, Stored, Moved, Moved]);
        assert_eq!(bodies(&*connect(), ledger), ["1", "2"]);
        let info = store.run(&id(ledger)).unwrap().unwrap();
        assert_eq!((info.length, info.lease), (2, None));
    }
}

pub fn of_ten_first_appends_ahead_one_is_stored(connect: Connect) {
    let store = connect();
    let start = std::sync::Barrier::new(10);
    let claim = |name: String| {
        start.wait();
        let appended = store.append_ahead(batch("leeway://key/a", 0, None, &[&name])).unwrap();
        (appended == Stored).then_some(name)
    };
    let winners: Vec<_> = std::thread::scope(|scope| {
        let racers = Vec::from_iter((0..10).map(|n| scope.spawn(move || claim(n.to_string()))));
        racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!(winners.len(), 1);
    assert_eq!(bodies(&*store, "leeway://key/a"), winners);
}
