//! What `Outbox` promises.

use std::time::Duration;

use leeway_core::effects::EffectId;
use leeway_core::json::Arguments;
use leeway_core::ledger::{Chain, Entry, Event, Timestamp};
use leeway_core::reviews::{Question, ReviewNumber};
use leeway_store::{Claim, Delivered, Notice, Store};

use crate::index::{alarmed, places};
use crate::{Connect, LONG, batch, id};

fn claim(store: &dyn Store, recipient: &str, term: Duration, limit: u32) -> Vec<Notice> {
    store.claim(&Claim { recipient: recipient.into(), since: Timestamp(10), term, limit }).unwrap()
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

pub fn a_review_is_a_notice_however_long_its_numbers(connect: Connect) {
    let question = Question::UnknownOutcome {
        effect: EffectId(1),
        tool: "pay".into(),
        arguments: Arguments::from_text("{}").unwrap(),
        idempotency_key: "key".into(),
        why: "é".repeat(200),
    };
    let event = Event::ReviewOpened { review: ReviewNumber(u64::MAX), question };
    let mut opening = batch("a", 0, None, &[]);
    opening.records.push(Chain::new(&id("a")).seal(&Entry { at: Timestamp(u64::MAX), event }));
    let store = &*connect();
    store.append_many(vec![opening]).unwrap();
    assert_eq!(places(&claim(store, "pager", LONG, 9)), ["a0"]);
}

/// It takes an index too.
pub fn a_forgotten_run_takes_its_deliveries_with_it(connect: Connect) {
    let store = &*connect();
    for _ in 0..2 {
        store.append_many(vec![alarmed("a", &[10])]).unwrap();
        assert_eq!(places(&claim(store, "pager", LONG, 9)), ["a1"]);
        assert_eq!(store.forget(Timestamp(50), 9).unwrap(), 1);
    }
}

pub fn the_deliveries_that_are_over_can_be_read_and_set(connect: Connect) {
    let store = &*connect();
    store.append_many(vec![alarmed("a", &[10, 20]), alarmed("b", &[10, 20])]).unwrap();
    let held = claim(store, "pager", LONG, 9);
    let first_of_a = held.iter().find(|it| it.run == id("a")).unwrap();
    store.settle("pager", first_of_a, None).unwrap();
    let over = |recipient: &str, seq| Delivered { recipient: recipient.into(), seq };
    assert_eq!(store.delivered(&id("a")).unwrap(), [over("pager", 1)]);

    store.mark_delivered(&id("b"), vec![over("chat", 1), over("chat", 3)]).unwrap();
    assert_eq!(places(&claim(&*connect(), "chat", LONG, 9)), ["a1", "a3"]);
}
