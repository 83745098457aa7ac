//! What `Index` promises.

use leeway_core::ledger::{Chain, Entry, Event, Timestamp};
use leeway_core::loops::{Alarm, Kind, Level};
use leeway_store::Appended::Stored;
use leeway_store::{Batch, Listing, Notice};

use crate::{Connect, batch, id, take};

/// A new run with an alarm at each of `times`, each after an event that only quotes one.
pub fn alarmed(run: &str, times: &[u64]) -> Batch {
    let mut batch = batch(run, 0, None, &[]);
    let mut chain = Chain::new(&id(run));
    for &time in times {
        let call_id = Some(r#","at":1,"event":{"alarm_raised":"#.into());
        let quote = Event::DecisionUsed { review: leeway_core::reviews::ReviewNumber(1), call_id };
        let alarm = Alarm::new(0, Kind::Cycle, Level::Nudge, "why".into(), "advice".into());
        for event in [quote, Event::AlarmRaised(alarm)] {
            batch.records.push(chain.seal(&Entry { at: Timestamp(time), event }));
        }
        batch.summary.alarms = 1;
        batch.summary.updated_at = Timestamp(time);
    }
    batch
}

pub fn places(notices: &[Notice]) -> Vec<String> {
    notices.iter().map(|it| format!("{}{}", it.run, it.seq)).collect()
}

pub fn listings_page_from_the_newest_and_can_keep_to_the_unsettled(connect: Connect) {
    let store = connect();
    for (run, open_reviews) in [("c", 1), ("a", 0), ("d", 1), ("b", 0)] {
        let mut first = batch(run, 0, Some(take(&*store, run)), &["a"]);
        first.summary.open_reviews = open_reviews;
        store.append(first).unwrap();
    }
    let list = |unsettled, after: Option<&str>, limit| {
        let runs = store
            .runs(&Listing { unsettled, after: after.map(id), limit, ..Listing::default() })
            .unwrap();
        runs.iter().map(|run| run.id.as_str()).collect::<String>()
    };
    assert_eq!([list(false, None, 3), list(false, Some("a"), 3)], ["bda", "c"]);
    assert_eq!([list(true, None, 9), list(true, Some("d"), 9)], ["dc", "c"]);
    assert_eq!(list(false, Some("missing"), 9), "");
    store.append(batch("d", 1, None, &["settled"])).unwrap();
    assert_eq!(list(true, None, 9), "c");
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
    assert_eq!([list(" bills  pay ", false), list("pay nothing", false)], ["b", ""]);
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

pub fn only_old_settled_runs_that_nobody_holds_are_forgotten(connect: Connect) {
    let store = &*connect();
    let mut runs = ["review", "unknown", "flying", "held", "x", "y"].map(|it| alarmed(it, &[10]));
    runs[0].summary.open_reviews = 1;
    runs[1].summary.unknown = 1;
    runs[2].summary.in_flight = 1;
    store.append_many([alarmed("new", &[50])].into_iter().chain(runs).collect()).unwrap();
    take(store, "held");
    store.keep_snapshot(&id("x"), "stale".into()).unwrap();
    assert_eq!([1, 9, 9].map(|limit| store.forget(Timestamp(50), limit).unwrap()), [1, 1, 0]);
    let left = store.runs(&Listing::default()).unwrap();
    let left: Vec<_> = left.iter().map(|run| run.id.as_str()).collect();
    assert_eq!(left, ["held", "flying", "unknown", "review", "new"]);

    assert_eq!(store.append_many(vec![alarmed("x", &[60])]).unwrap(), [Stored]);
    assert_eq!(store.snapshot(&id("x")).unwrap(), None);
    assert_eq!(places(&store.alarms(Timestamp(51), 9).unwrap()), ["x1"]);
}

pub fn shared_ledgers_are_in_no_listing_and_age_as_runs_do(connect: Connect) {
    let store = &*connect();
    let share = |name: &str, kept_until| {
        let mut first = batch(&format!("leeway://key/{name}"), 0, None, &["a"]);
        first.summary.updated_at = Timestamp(kept_until);
        assert_eq!(store.append_ahead(first).unwrap(), Stored);
    };
    let list = |after: Option<&str>| {
        let runs = store.runs(&Listing { after: after.map(id), ..Listing::default() }).unwrap();
        runs.iter().map(|run| run.id.as_str()).collect::<String>()
    };
    share("old", 10);
    share("kept", u64::MAX);
    assert_eq!(list(None), "");
    assert_eq!(store.forget(Timestamp(50), 9).unwrap(), 1);

    take(store, "a");
    share("new", 10);
    take(store, "leeway://key/held");
    store.append_many(vec![alarmed("b", &[60]), alarmed("leeway://key/many", &[])]).unwrap();
    assert_eq!([list(None), list(Some("b")), list(Some("a"))], ["ba", "a", ""]);
    let exists = |name| store.run(&id(&format!("leeway://key/{name}"))).unwrap().is_some();
    assert_eq!(["old", "kept", "new"].map(exists), [false, true, true]);
}

pub fn shared_ledgers_are_listed_by_how_their_ids_begin(connect: Connect) {
    let store = &*connect();
    for name in ["leeway://key/a", "leeway://limit/b", "run leeway://key/c"] {
        store.append_ahead(batch(name, 0, None, &["a"])).unwrap();
    }
    let keys = store.shared("leeway://key/").unwrap();
    assert_eq!(
        Vec::from_iter(keys.iter().map(|it| (it.id.as_str(), it.length))),
        [("leeway://key/a", 1)]
    );
}

/// A follower that takes what is said to have changed, and otherwise starts over, misses nothing.
pub fn no_new_event_is_missed_by_whoever_follows_the_changes(connect: Connect) {
    let store = &*connect();
    let mut cursor = store.changes(None).unwrap().cursor;
    let can_tell = cursor.is_some();
    let mut changed = || {
        let changes = store.changes(cursor.as_deref()).unwrap();
        cursor = changes.cursor;
        let mut ids = Vec::from_iter(changes.ledgers?.iter().map(|it| it.id.to_string()));
        ids.sort();
        Some(ids.join(" "))
    };
    let exactly = |ids: &str| can_tell.then(|| ids.to_owned());
    store.append_many(vec![alarmed("a", &[60]), alarmed("leeway://key/k", &[60])]).unwrap();
    assert_eq!(changed(), exactly("a leeway://key/k"));
    assert_eq!(changed(), exactly(""));
    store.append_many(vec![alarmed("old", &[1])]).unwrap();
    assert_eq!(changed(), exactly("old"));

    // The new events may take the very places of those that were deleted.
    assert_eq!(store.forget(Timestamp(50), 9).unwrap(), 1);
    store.append_many(vec![alarmed("new", &[60])]).unwrap();
    assert!(changed().is_none_or(|ids| ids == "new"));
    assert_eq!(store.replace(batch("a", 2, None, &["erased"])).unwrap(), Stored);
    store.purge().unwrap();
    assert!(changed().is_none_or(|ids| ids == "a"));
    store.append(batch("a", 1, None, &["more"])).unwrap();
    assert_eq!(changed(), exactly("a"));
}
