//! Restate, and the service behind it.

use leeway_harness::{Kind, Site};
use leeway_store::Appended::{Moved, Stored};
use leeway_store::{Fault, Location};

use crate::{batch, bodies, open, take};

#[test]
fn a_write_that_waited_for_the_service_is_stored_once() {
    let site = Site::start(Kind::Restate);
    let store = open(&site.new_store()).unwrap();
    let epoch = Some(take(&*store, "r"));
    site.server().unwrap().execute("crash objects");
    let error = store.append(batch("r", 0, epoch, &["a"])).unwrap_err();
    assert!(error.to_string().contains("`leeway store serve-restate` is running"), "{error}");

    // Restate has kept the request, and makes it before the next.
    site.server().unwrap().execute("start objects");
    assert_eq!(store.append(batch("r", 0, epoch, &["a"])).unwrap(), Moved);
    assert_eq!(store.append(batch("r", 1, epoch, &["b"])).unwrap(), Stored);
    assert_eq!(bodies(&*store, "r"), ["a", "b"]);
}

#[test]
fn the_largest_result_fits_and_a_batch_past_restates_limit_is_refused() {
    let store = open(&Site::shared(Kind::Restate).new_store()).unwrap();
    let (epoch, largest) = (Some(take(&*store, "r")), "x".repeat(17 << 20));
    for position in 0..2 {
        assert_eq!(store.append(batch("r", position, epoch, &[&largest])).unwrap(), Stored);
    }
    let error = store.append(batch("r", 2, epoch, &[&largest, &largest])).unwrap_err();
    assert!(error.to_string().contains("at most 30 MiB"), "{error}");
    assert_eq!(store.append(batch("r", 2, epoch, &["a"])).unwrap(), Stored);
    assert!(bodies(&*store, "r") == [&largest, &largest, "a"]);
}

#[test]
fn a_url_is_read_or_its_fault_is_named_and_no_message_shows_the_token() {
    let shown = |url: &str| url.parse::<Location>().map(|it| format!("{it:?}"));
    assert_eq!(shown("RESTATE://hunter2@localhost/").unwrap(), "restate://localhost:8080");
    assert_eq!(shown("restate://[::1]/team-a?tls=true").unwrap(), "restate://[::1]:443/team-a");
    for rest in ["", "localhost:port", "localhost:99999", "localhost/a/b", "localhost?hunter2"] {
        let error = shown(&format!("restate://hunter2@{rest}")).unwrap_err();
        assert!(error.fault == Fault::Url && !error.to_string().contains("hunter2"), "{error}");
    }
}
