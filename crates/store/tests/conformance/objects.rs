//! What the stores that are made of objects must do beyond the contract.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use leeway_core::ledger::Timestamp;
use leeway_harness::{Kind, Line, Site};
use leeway_store::Appended::{Moved, Stored};
use leeway_store::{Listing, Store};

use crate::eraser::erasure;
use crate::index::alarmed;
use crate::{Connect, LONG, batch, bodies, id, open, take, worker};

/// Runs each test on S3 and on Restate.
macro_rules! on_both_servers {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use leeway_harness::{Kind, Site};

            #[test]
            fn s3() {
                super::$test(Site::shared(Kind::S3));
            }

            #[test]
            #[cfg(feature = "restate-service")]
            fn restate() {
                super::$test(Site::shared(Kind::Restate));
            }
        }
    )*};
}

on_both_servers!(
    an_append_takes_at_most_four_requests,
    a_listing_reads_only_the_runs_that_it_shows,
    a_write_whose_reply_is_lost_never_passes_for_one_that_was_not_made,
    a_lease_lasts_its_term_by_the_servers_clock,
    a_large_result_follows_a_decision_that_its_worker_has_not_seen,
);

pub fn any_stretch_of_a_long_ledger_comes_back(connect: Connect) {
    let (stores, mut random) = ([connect(), connect()], fastrand::Rng::with_seed(7));
    let epoch = Some(take(&*stores[0], "r"));
    let mut written: Vec<String> = Vec::new();
    for _ in 0..40 {
        let mut body = |number| format!("{number} 9 \n{}", "é".repeat(random.usize(..9_000)));
        let new = Vec::from_iter((written.len()..).take(3).map(&mut body));
        let new = &new[..random.usize(..=3)];
        let texts = Vec::from_iter(new.iter().map(String::as_str));
        let appended =
            stores[random.usize(..2)].append(batch("r", written.len() as u64, epoch, &texts));
        assert_eq!(appended.unwrap(), Stored);
        written.extend_from_slice(new);
    }
    assert!(bodies(&*stores[0], "r") == written);
    for _ in 0..25 {
        let (from, limit) = (random.usize(..written.len() + 2), random.usize(..20));
        let read = stores[1].read(&id("r"), from as u64, limit as u32).unwrap();
        let wanted = written.iter().skip(from).take(limit);
        assert!(read.iter().map(|it| &it.body).eq(wanted), "{limit} from {from}");
    }
}

fn counted(line: &Line, work: impl FnOnce()) -> u64 {
    let before = line.requests();
    work();
    line.requests() - before
}

fn an_append_takes_at_most_four_requests(site: &Site) {
    let line = Line::to(&site.new_store());
    let store = open(&line.url).unwrap();
    let (epoch, body) = (Some(take(&*store, "r")), "x".repeat(3_000));
    let costs = Vec::from_iter((0..40).map(|position| {
        let mut next = batch("r", position, epoch, &[&body]);
        next.summary.in_flight = 1 - position % 2;
        counted(&line, || assert_eq!(store.append(next).unwrap(), Stored))
    }));
    assert!(
        costs.iter().all(|cost| (1..=2).contains(cost)) && costs.iter().sum::<u64>() < 50,
        "{costs:?}"
    );

    // The dearest kind: another process's, which finds a full head and unsettles its run.
    store.append_many(vec![batch("full", 0, None, &[&body.repeat(20)])]).unwrap();
    let other = open(&line.url).unwrap();
    let mut next = batch("full", 1, None, &["a"]);
    next.summary.open_reviews = 1;
    assert_eq!(counted(&line, || assert_eq!(other.append(next).unwrap(), Stored)), 4);
}

fn a_listing_reads_only_the_runs_that_it_shows(site: &Site) {
    let url = site.new_store();
    let store = open(&url).unwrap();
    store
        .append_many(Vec::from_iter(
            (0..40).map(|it| batch(&format!("idle-{it}"), 0, None, &["a"])),
        ))
        .unwrap();
    store.append_many(vec![alarmed("alarmed", &[1])]).unwrap();
    for (run, term) in [("closed", LONG), ("died", Duration::ZERO), ("waiting", LONG)] {
        let epoch = store.acquire(&id(run), &worker("first"), term, None).unwrap();
        for (position, in_flight) in [(0, 1), (1, u64::from(run == "waiting"))] {
            let mut next = batch(run, position, epoch, &["a"]);
            next.summary.in_flight = in_flight;
            store.append(next).unwrap();
        }
        if run != "died" {
            store.release(&id(run), epoch.unwrap()).unwrap();
        }
    }

    let line = Line::to(&url);
    let reader = open(&line.url).unwrap();
    let cost = |listing: &Listing, wanted: &[&str]| {
        counted(&line, || {
            assert_eq!(
                Vec::from_iter(reader.runs(listing).unwrap().iter().map(|it| it.id.as_str())),
                wanted
            );
        })
    };
    let unsettled = Listing { unsettled: true, ..Listing::default() };
    cost(&unsettled, &["waiting"]);
    assert_eq!(cost(&unsettled, &["waiting"]), 2);
    assert_eq!(cost(&Listing { limit: 2, ..Listing::default() }, &["waiting", "died"]), 3);
    assert_eq!(cost(&Listing { alarmed: true, ..Listing::default() }, &["alarmed"]), 2);

    // A search reads each head, and from then on only those that have changed.
    let search = Listing { search: "idle-7".into(), ..Listing::default() };
    assert!(cost(&search, &["idle-7"]) > 44);
    let unchanged = cost(&search, &["idle-7"]);
    store.append(batch("idle-3", 1, None, &["b"])).unwrap();
    assert!(unchanged <= 17 && cost(&search, &["idle-7"]) == unchanged + 1);
}

fn a_write_whose_reply_is_lost_never_passes_for_one_that_was_not_made(site: &Site) {
    let url = site.new_store();
    let (direct, line) = (open(&url).unwrap(), Line::to(&url));
    take(&*direct, "r");
    let stores = [(); 2].map(|()| open(&line.url).unwrap());
    line.lose_one_reply_in(3);
    let write = |name: usize, store: &dyn Store| {
        Vec::from_iter((0..30).map(|turn| {
            let body = format!("{name} {turn}");
            let end = direct.run(&id("r")).unwrap().unwrap().length;
            (store.append(batch("r", end, None, &[&body])).ok(), body)
        }))
    };
    let answers = std::thread::scope(|scope| {
        let other = scope.spawn(|| write(1, &*stores[1]));
        [write(0, &*stores[0]), other.join().unwrap()].concat()
    });
    let stored = bodies(&*direct, "r");
    for (answer, body) in &answers {
        let times = stored.iter().filter(|it| *it == body).count();
        let is_true = match answer {
            Some(Stored) => times == 1,
            Some(Moved) => times == 0,
            _ => times <= 1,
        };
        assert!(is_true, "{body} was {answer:?}, and is there {times} times");
    }
    assert!(line.lost() > 0 && answers.iter().any(|(answer, _)| *answer == Some(Stored)));
}

fn a_lease_lasts_its_term_by_the_servers_clock(site: &Site) {
    const TERM: Duration = Duration::from_millis(1_200);
    let url = site.new_store();
    let (first, second) = (open(&url).unwrap(), open(&url).unwrap());
    let started = Instant::now();
    first.acquire(&id("r"), &worker("first"), TERM, None).unwrap().unwrap();
    for position in 0.. {
        if second.acquire(&id("r"), &worker("second"), LONG, None).unwrap().is_some() {
            break;
        }
        // What others append does not keep a dead worker's lease alive.
        second.append(batch("r", position, None, &["a decision"])).unwrap();
        assert!(started.elapsed() < LONG / 10);
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(started.elapsed() >= TERM);
}

/// A server may hang up on a large request whose condition fails, and that must not pass for an outage.
fn a_large_result_follows_a_decision_that_its_worker_has_not_seen(site: &Site) {
    let url = site.new_store();
    let (worker, console) = (open(&url).unwrap(), open(&url).unwrap());
    let (epoch, large) = (Some(take(&*worker, "r")), "x".repeat(8 << 20));
    console.append(batch("r", 0, None, &["a decision"])).unwrap();
    let answers =
        [0, 1].map(|position| worker.append(batch("r", position, epoch, &[&large])).unwrap());
    assert_eq!(answers, [Moved, Stored]);
}

/// Erases one run and forgets another, and looks for their text in the files below `folder`.
pub fn check_nothing_is_left_in(folder: &Path, store: &dyn Store) {
    // Random letters, so that a file which is compressed still shows them.
    let mut random = fastrand::Rng::with_seed(1);
    let texts = [(); 3].map(|()| String::from_iter((0..40_000).map(|_| random.alphanumeric())));
    for (run, text) in ["erased", "forgotten", "kept"].into_iter().zip(&texts) {
        let mut first = alarmed(run, &[if run == "kept" { 90 } else { 10 }]);
        first.summary.goal = Some(text[..100].into());
        store.append_many(vec![first.clone()]).unwrap();
        for position in 2..5 {
            let next = batch(run, position, None, &[text]);
            store.append(leeway_store::Batch { summary: first.summary.clone(), ..next }).unwrap();
        }
        store.keep_snapshot(&id(run), text.clone()).unwrap();
    }
    let found = || {
        let bytes = String::from_utf8_lossy(&all_bytes(folder)).into_owned();
        texts.each_ref().map(|text| bytes.contains(&text[40..70]))
    };
    assert_eq!(found(), [true; 3]);
    assert_eq!(store.replace(erasure("erased", 5, None)).unwrap(), Stored);
    assert_eq!(store.forget(Timestamp(50), 9).unwrap(), 1);
    store.purge().unwrap();
    assert_eq!(found(), [false, false, true]);
}

fn all_bytes(path: &Path) -> Vec<u8> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|it| all_bytes(&it.unwrap().path())).collect(),
        Err(_) => fs::read(path).unwrap_or_default(),
    }
}

#[test]
fn nothing_is_left_in_a_bucket_of_a_run_that_is_erased_or_forgotten() {
    let site = Site::shared(Kind::S3);
    let url = site.new_store();
    let prefix = url.split(['/', '?']).nth(3).unwrap();
    let folder = Path::new(&site.server().unwrap().execute("folder")).join("bucket").join(prefix);
    check_nothing_is_left_in(&folder, &*open(&url).unwrap());
    let count = |name| fs::read_dir(folder.join(name)).map_or(0, Iterator::count);
    assert_eq!(["created", "notices", "leftovers", "parts"].map(count), [2, 1, 0, 1]);
}
