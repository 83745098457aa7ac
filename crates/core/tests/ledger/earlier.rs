//! What earlier releases make of each event that this one can write.

use std::collections::{BTreeMap, BTreeSet};

use leeway_core::ledger::audit::SigningKey;
use leeway_core::ledger::{Chain, Entry, Event, FORMAT_VERSION, Record, Timestamp};
use serde_json::Value;

use crate::specimens::{self, Specimen};

/// Every variant and field that the readers of version 1 know. Never edit it.
const VERSION_1: &str = include_str!("version-1.txt");

/// The variants and fields that make a record one of version 2.
const VERSION_2: &str = include_str!("version-2.txt");

/// Later fields that an earlier reader passes over, and decides without as it always did.
const OPTIONAL: &[&str] = &[
    "Alarm.calls",
    "Alarm.observed",
    "Alarm.ongoing",
    "Approval.anyone_records_expiry",
    "Approval.received",
    "Channel::chat",
    "Channel::elicitation",
    "Channel::prompt",
    "Intent.received",
    "Intent.result_schema",
    "Received.masked",
    "Received.values",
    "Relayed.failure",
    "Relayed.hands_back",
    "Relayed.loop_began",
    "Relayed.over_budget",
    "Relayed.replies",
    "Relayed.resent",
    "Relayed.spent",
    "RelayedCall.id",
    "RelayedCall.judged",
    "Ruling.channel",
    "Spent.cost",
    "Spent.unpriced",
    "Step.received",
];

#[derive(Debug, PartialEq)]
enum Reading {
    Whole,
    NewerVersion,
    Corrupt,
    /// It passes over a field that matters.
    Misread,
}

/// A reader of version 1 looks at the version first. It then fails at an unknown variant, and
/// passes over an unknown field.
fn read_by_version_1(Specimen { event, names }: &Specimen) -> Reading {
    let known: BTreeSet<_> = VERSION_1.lines().chain(OPTIONAL.iter().copied()).collect();
    let unknown: Vec<_> = names.iter().filter(|name| !known.contains(name.as_str())).collect();
    match body(event)["v"].as_u64() {
        Some(2..) => Reading::NewerVersion,
        _ if unknown.is_empty() => Reading::Whole,
        _ if unknown.iter().all(|name| name.contains('.')) => Reading::Misread,
        _ => Reading::Corrupt,
    }
}

/// An event of version 1 must stay so for as long as it has none of the later fields.
fn all_specimens() -> Vec<Specimen> {
    let whole = specimens::all(&BTreeSet::new());
    whole.into_iter().chain(specimens::all(&VERSION_2.lines().collect())).collect()
}

fn seal(event: &Event) -> Record {
    Chain::new(&"r".parse().expect("an id")).seal(&Entry { at: Timestamp(7), event: event.clone() })
}

fn body(event: &Event) -> Value {
    serde_json::from_str(&seal(event).body).expect("a body is JSON")
}

#[test]
fn a_reader_of_version_1_reads_what_it_knows_and_calls_the_rest_newer() {
    for specimen in all_specimens() {
        let is_new = VERSION_2.lines().any(|name| specimen.names.contains(name));
        let expected = if is_new { Reading::NewerVersion } else { Reading::Whole };
        assert_eq!(read_by_version_1(&specimen), expected, "{:?}", specimen.event);
    }
}

#[test]
fn every_variant_and_field_has_a_version_and_a_record_has_the_lowest_that_holds_it() {
    let first = VERSION_1.lines().chain(OPTIONAL.iter().copied()).map(|name| (name, 1));
    let versions: BTreeMap<_, _> = first.chain(VERSION_2.lines().map(|name| (name, 2))).collect();
    let specimens = all_specimens();
    let found: BTreeSet<_> =
        specimens.iter().flat_map(|it| &it.names).map(String::as_str).collect();
    let listed: BTreeSet<_> = versions.keys().copied().collect();
    assert_eq!(&found - &listed, BTreeSet::new(), "list these in version-2.txt or OPTIONAL");
    assert_eq!(&listed - &found, BTreeSet::new(), "these were stored, and must still be read");
    // A channel is only ever the value of such a field.
    let is_a_field = |name: &&str| name.contains('.') || name.starts_with("Channel::");
    assert!(OPTIONAL.iter().all(is_a_field), "only a field can be passed over");
    assert_eq!(versions.values().max(), Some(&FORMAT_VERSION.into()));
    for Specimen { event, names } in &specimens {
        let needed = names.iter().map(|name| versions[name.as_str()]).max();
        assert_eq!(body(event)["v"].as_u64(), needed, "{event:?}");
        assert_eq!(seal(event).entry(0).unwrap().event, *event);
    }
}

#[test]
fn records_are_laid_out_as_documented() {
    assert_eq!(
        [Event::PersonSpoke {}, Event::TaskBegan {}].map(|event| seal(&event).body),
        [
            r#"{"v":1,"seq":0,"at":7,"event":{"person_spoke":{}}}"#,
            r#"{"v":2,"seq":0,"at":7,"event":{"task_began":{}},"skippable":true}"#
        ]
    );
}

#[test]
fn an_audit_file_keeps_the_version_that_every_release_verifies() {
    let run = "r".parse().unwrap();
    let head = SigningKey::from_seed(&[7; 32]).sign(&run, &Chain::new(&run), Timestamp(7));
    assert_eq!(serde_json::to_value(head).unwrap()["leeway_audit"], 1);
}
