//! The part of the contract that a console relies on.

use std::time::Duration;

use leeway_core::ledger::{Chain, Entry, Event, Timestamp};
use leeway_core::loops::{Alarm, Kind, Level};
use leeway_store::Appended::{Moved, Stored};
use leeway_store::{Batch, Claim, Listing, Notice, Store};

use super::{Connect, LONG, batch, bodies, id, take};

/// A new run with an alarm at each of `times`, each after an event that only quotes one.
fn alarmed(run: &str, times: &[u64]) -> Batch {
    let (mut batch, mut chain) = (batch(run, 0, None, &[]), Chain::new(&id(run)));
    for &time in times {
        let call_id = Some(r#","at":1,"event":{"alarm_raised":"#.into());
        let quote = Event::DecisionUsed { review: leeway_core::reviews::ReviewNumber(1), call_id };
        let alarm = Alarm::new(0, Kind::Cycle, Level::Nudge, "why".into(), "advice".into());
        for event in [quote, Event::AlarmRaised(alarm)] {
            batch.records.push(chain.seal(&Entry { at: Timestamp(time), event }));
        }
        (batch.summary.alarms, batch.summary.updated_at) = (1, Timestamp(time));
    }
    batch
}

fn places(notices: &[Notice]) -> Vec<String> {
    notices.iter().map(|it| format!("{}{}", it.run, it.seq)).collect()
}

fn claim(store: &dyn Store, recipient: &str, term: Duration, limit: u32) -> Vec<Notice> {
    store.claim(&Claim { recipient: recipient.into(), since: Timestamp(10), term, limit }).unwrap()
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

pub fn listings_search_ids_and_goals_and_can_keep_to_the_alarmed(connect: Connect) {
    let store = connect();
    let mut with_goal = alarmed("b", &[]);
    with_goal.summary.goal = Some("Pay 100% of ÉTÉ's\0bills".into());
    store.append_many(vec![alarmed("a-Pay", &[1]), with_goal, alarmed("c", &[1])]).unwrap();
    let list = |search: &str, alarmed| {
        let runs = store.runs(&Listing { alarmed, search: search.into(), ..Listing::default() });
        runs.unwrap().iter().map(|run| &run.id.as_str()[..1]).collect::<String>()
    };
    assert_eq!([list("pAY", false), list("pay", true), list("", true)], ["ba", "a", "ca"]);
    assert_eq!(["%", "été's", "_", "\0"].map(|text| list(text, false)), ["b", "b", "", "b"]);
}

pub fn alarms_of_all_runs_come_latest_first(connect: Connect) {
    let store = connect();
    store.append_many(vec![alarmed("a", &[5, 10, 30]), alarmed("b", &[20])]).unwrap();
    assert_eq!(places(&store.alarms(Timestamp(10), 9).unwrap()), ["a5", "b1", "a3"]);
    let latest = store.alarms(Timestamp(0), 1).unwrap();
    assert_eq!((latest.len(), latest[0].summary.alarms), (1, 1));
    assert_eq!([latest[0].record.clone()], *store.read(&id("a"), 5, 1).unwrap());
}

pub fn each_recipient_is_owed_each_notice_until_it_is_settled(connect: Connect) {
    let store = &*connect();
    store.append_many(vec![alarmed("a", &[5, 10, 20, 30])]).unwrap();
    assert_eq!(places(&claim(store, "pager", Duration::ZERO, 1)), ["a3"]);
    let held = claim(store, "pager", LONG, 9);
    assert_eq!(held.iter().map(|it| it.tries).collect::<Vec<_>>(), [2, 1, 1]);
    assert_eq!(claim(store, "pager", LONG, 9), []);
    store.settle("pager", &held[0], None).unwrap();
    for notice in &held[..2] {
        store.settle("pager", notice, Some(Duration::ZERO)).unwrap();
    }
    assert_eq!(places(&claim(store, "pager", LONG, 9)), ["a5"]);
    assert_eq!(places(&claim(store, "chat", LONG, 9)), ["a3", "a5", "a7"]);
}

pub fn racing_claims_share_no_notice(connect: Connect) {
    connect().append_many(vec![alarmed("a", &[10; 60])]).unwrap();
    let drain = || {
        let store = connect();
        let pages = std::iter::repeat_with(|| claim(&*store, "pager", LONG, 3));
        pages.take_while(|page| !page.is_empty()).flatten().map(|it| it.seq).collect::<Vec<_>>()
    };
    let mut claimed = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(drain)).map(|it| it.join().unwrap()).concat()
    });
    claimed.sort_unstable();
    assert_eq!(claimed, (1..120).step_by(2).collect::<Vec<_>>());
}

pub fn only_old_settled_runs_that_nobody_holds_are_forgotten(connect: Connect) {
    let store = &*connect();
    let mut runs = ["review", "unknown", "flying", "held", "x", "y"].map(|it| alarmed(it, &[10]));
    runs[0].summary.open_reviews = 1;
    runs[1].summary.unknown = 1;
    runs[2].summary.in_flight = 1;
    store.append_many([alarmed("new", &[50])].into_iter().chain(runs).collect()).unwrap();
    take(store, "held");
    store.keep_snapshot(&id("x"), "stale".into()).unwrap();
    claim(store, "pager", LONG, 9);
    assert_eq!([1, 9, 9].map(|limit| store.forget(Timestamp(50), limit).unwrap()), [1, 1, 0]);
    let left = store.runs(&Listing::default()).unwrap();
    let left: Vec<_> = left.iter().map(|run| run.id.as_str()).collect();
    assert_eq!(left, ["held", "flying", "unknown", "review", "new"]);

    assert_eq!(store.append_many(vec![alarmed("x", &[60])]).unwrap(), [Stored]);
    assert_eq!(store.snapshot(&id("x")).unwrap(), None);
    assert_eq!(places(&claim(store, "pager", LONG, 9)), ["x1"]);
}
