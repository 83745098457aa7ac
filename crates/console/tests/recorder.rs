//! The recorder's queue, while the store is down.

#![cfg(test)]

use std::io::{Read, Write};
use std::net::TcpStream;

use leeway::Supervisor;
use leeway::config::{Config, WayIn};
use leeway::ledger::{Relayed, RelayedCall};
use leeway::relay::Recorder;
use leeway_console::Console;

#[test]
fn turns_past_the_queues_size_are_dropped_and_counted() {
    // No store can be made beneath a file.
    let store = format!("sqlite:///{}/Cargo.toml/leeway.db", env!("CARGO_MANIFEST_DIR"));
    let builder = Supervisor::builder().config(Config::default()).via(WayIn::Gateway);
    let supervisor = builder.store(store).build().unwrap();
    let console = Console::new(&supervisor, Default::default()).unwrap();
    let recorder = Recorder::start(&supervisor, console.observer().unwrap()).unwrap();
    let served = console.serve("127.0.0.1:0").unwrap();

    let (mut turn, mut call) = (Relayed::default(), RelayedCall::default());
    call.result = Some("x".repeat(1 << 20));
    turn.calls.push(call);
    (0..40).for_each(|_| recorder.record("gateway/r".parse().unwrap(), turn.clone(), Vec::new()));

    let (mut stream, mut metrics) = (TcpStream::connect(served.address).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\nhost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut metrics).unwrap();
    for line in ["recorder_dropped_total 9", "recorder_stored_total 0", "store_up 0"] {
        assert!(metrics.contains(&format!("\nleeway_{line}\n")), "{line} in {metrics}");
    }
}
