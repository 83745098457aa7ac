//! What `Eraser` promises.

use leeway_core::ledger::Timestamp;
use leeway_store::Appended::{Fenced, Moved, Stored};
use leeway_store::{Batch, Claim, Epoch, Listing};

use crate::index::{alarmed, places};
use crate::{Connect, LONG, batch, bodies, id, take};

pub fn erasure(run: &str, position: u64, epoch: Option<Epoch>) -> Batch {
    let mut erasure = batch(run, position, epoch, &["erased"]);
    erasure.summary.erased = true;
    erasure.summary.updated_at = Timestamp(100);
    erasure
}

pub fn a_replaced_run_has_nothing_of_what_it_had(connect: Connect) {
    let store = &*connect();
    for run in ["a", "b"] {
        let mut first = alarmed(run, &[5, 10]);
        first.summary.goal = Some(r#"Refund Ann, "erased":true"#.into());
        store.append_many(vec![first]).unwrap();
        store.keep_snapshot(&id(run), "of Ann".into()).unwrap();
    }
    let claim =
        |to: &str| Claim { recipient: to.into(), since: Timestamp(0), term: LONG, limit: 9 };
    store.claim(&claim("pager")).unwrap();

    assert_eq!(store.replace(erasure("a", 4, None)).unwrap(), Stored);
    store.keep_snapshot(&id("a"), "of Ann, by a slow worker".into()).unwrap();
    let snapshots = || ["a", "b"].map(|run| store.snapshot(&id(run)).unwrap());
    assert_eq!(snapshots(), [None, Some("of Ann".into())]);
    store.purge().unwrap();

    assert_eq!(snapshots(), [None, Some("of Ann".into())]);
    assert_eq!(bodies(store, "a"), ["erased"]);
    assert_eq!(bodies(store, "b").len(), 4);
    assert_eq!(store.run(&id("a")).unwrap().unwrap().length, 1);
    assert_eq!(places(&store.alarms(Timestamp(0), 9).unwrap()), ["b3", "b1"]);
    assert_eq!(places(&store.claim(&claim("mail")).unwrap()), ["b1", "b3"]);
    assert_eq!(store.claim(&claim("pager")).unwrap(), []);
    let found = store.runs(&Listing { search: "ann".into(), ..Listing::default() }).unwrap();
    assert_eq!(found.iter().map(|run| run.id.as_str()).collect::<String>(), "b");
    assert_eq!(store.forget(Timestamp(50), 9).unwrap(), 1);
    assert_eq!(bodies(store, "a"), ["erased"]);
}

pub fn a_run_is_replaced_only_at_its_position_and_lease(connect: Connect) {
    let store = &*connect();
    let old = take(store, "r");
    store.append(batch("r", 0, Some(old), &["a", "b"])).unwrap();
    store.release(&id("r"), old).unwrap();
    let held = Some(take(store, "r"));
    let tries = [erasure("r", 1, held), erasure("r", 2, Some(old)), erasure("missing", 0, None)];
    assert_eq!(tries.map(|it| store.replace(it).unwrap()), [Moved, Fenced, Moved]);
    assert_eq!(bodies(store, "r"), ["a", "b"]);
    assert_eq!(store.replace(erasure("r", 2, held)).unwrap(), Stored);
}
