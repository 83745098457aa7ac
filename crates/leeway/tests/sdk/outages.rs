//! A store that fails: the write does not run, and nothing that was stored is lost.

use std::fs;

use leeway::EffectKind::{Irreversible, ReadOnly};
use leeway::ledger::Record;
use leeway::store::Batch;
use leeway::{Source, Tool};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::Value;

use crate::probe::{Outage, Probe};
use crate::world::{World, code, open, to};

#[test]
fn a_write_whose_intent_may_not_be_stored_does_not_run_until_it_is() {
    for outage in [Outage::Request, Outage::Answer] {
        let (world, store) = (World::new(), Probe::new());
        let run = open(store.builder().tool(world.pay()).tool(world.tool("look", ReadOnly)));
        *store.outage.lock().unwrap() = Some(outage);
        assert_eq!([(); 2].map(|()| run.call("pay", to("a")).is_err()), [true; 2]);
        run.call("look", to("a")).unwrap();
        *store.outage.lock().unwrap() = None;
        run.call("pay", to("a")).unwrap();
        assert_eq!(world.effects(), ["look to:a", "pay to:a"]);
        assert_eq!(run.supervisor().journal(run.id()).unwrap().effects().len(), 1);
    }
}

#[test]
fn a_result_that_could_not_be_stored_is_held_back_and_given_to_the_retry() {
    for outage in [Outage::Request, Outage::Answer] {
        let (world, store) = (World::new(), Probe::new());
        let line = store.clone();
        let pay = world.tool_then("pay", Irreversible, move || {
            (*line.outage.lock().unwrap() = Some(outage), Ok(())).1
        });
        let run = open(store.builder().tool(pay));
        assert_eq!(code(run.call("pay", to("a"))), "store_unavailable");
        *store.outage.lock().unwrap() = None;
        assert!(matches!(run.call("pay", to("a")).unwrap().source, Source::Replayed(_)));
        assert_eq!(world.effects(), ["pay to:a"]);
    }
}

#[test]
fn a_read_waits_for_no_sync() {
    let (world, store) = (World::new(), Probe::new());
    let run = open(store.builder().tool(world.tool("look", ReadOnly)));
    let stalled = store.outage.lock().unwrap();
    (0..100).for_each(|page| drop(run.call("look", to(&page.to_string())).unwrap()));
    drop(stalled);
    assert!(run.history().unwrap().len() > 100);
}

#[test]
fn a_file_that_cannot_grow_stops_writes_and_loses_none() {
    let world = World::new();
    let payees = || (0..200).map(|number| to(&number.to_string()));
    world.killed(|| {
        let run = world.open([world.pay().key(["to"])]);
        // With this signal handled, a write past the limit fails and does not end the process.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let too_large =
            tokio::signal::unix::SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        let _handler = runtime.block_on(async { tokio::signal::unix::signal(too_large).unwrap() });
        setrlimit(Resource::Fsize, Rlimit { current: Some(300_000), maximum: None }).unwrap();
        let error = payees().find_map(|payee| run.call("pay", payee).err()).unwrap();
        assert!(error.to_string().contains("store.db"), "{error}");
        let paid = world.effects();
        assert!(run.call("pay", to("another")).is_err() && world.effects() == paid);
        run
    });
    let (paid, run) = (world.effects().len(), world.open([world.pay().key(["to"])]));
    let replayed = payees().take(paid).filter(|payee| run.call("pay", payee).is_ok()).count();
    assert!(paid > 1 && replayed + run.open_reviews().unwrap().len() == paid);
    assert_eq!(world.effects().len(), paid);
}

#[test]
fn a_ledger_that_was_altered_on_disk_is_not_opened() {
    let world = World::new();
    let pay = || Tool::new("pay").effect(Irreversible).run(|_: Value, _| Ok(()));
    let run = world.open([pay()]);
    run.call("pay", to("alice")).unwrap();
    drop(run);
    let file = world.folder.join("store.db");
    crate::world::eventually(|| !world.folder.join("store.db-wal").exists());
    let mut bytes = fs::read(&file).unwrap();
    let place = bytes.windows(5).position(|it| it == b"alice").unwrap();
    bytes[place] = b'A';
    fs::write(file, bytes).unwrap();
    let error = world.builder().tool(pay()).build().unwrap().run("r").open().unwrap_err();
    assert_eq!(error.code(), "store_corrupt");
    assert!(error.to_string().contains("event 1 does not match its hash"), "{error}");
}

#[test]
fn a_run_with_an_event_of_a_newer_version_is_refused_and_gains_no_event() {
    let store = Probe::new();
    let (supervisor, run) = (store.builder().build().unwrap(), "r".parse().unwrap());
    let body = r#"{"v":2,"seq":0,"at":0,"event":{"invented_later":{}}}"#.to_owned();
    let hash = "3f7d1600f0d79ac99d21313e8dafb37413f7c1d64a96a0dad0df7872aee3fc27";
    let hash = serde_json::from_value(hash.into()).unwrap();
    let worker = leeway::ledger::Worker { name: "later".into(), token: [0; 16], process: None };
    let store: &dyn leeway::store::Store = &*store;
    let epoch = store.acquire(&run, &worker, std::time::Duration::ZERO, None).unwrap();
    let (records, summary) = (vec![Record { hash, body }], Default::default());
    store.append(Batch { run: run.clone(), position: 0, epoch, records, summary }).unwrap();
    for options in [supervisor.run("r"), supervisor.run("r").join()] {
        assert_eq!(code(options.open()), "store_newer_version");
    }
    assert_eq!(supervisor.run_info(&run).unwrap().length, 1);
}
