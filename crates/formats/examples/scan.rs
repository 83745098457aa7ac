//! `scan SETTINGS < RUNS.jsonl`: the alarms of each transcript, under `[loops]` settings in JSON.
//!
//! It builds in seconds, where `leeway scan` takes minutes, so `benches/loops/ablate.py` uses it.

use std::error::Error;
use std::io::{BufRead, Write};

use leeway_core::loops::{Detector, Settings};

fn main() -> Result<(), Box<dyn Error>> {
    let settings = std::env::args().nth(1).unwrap_or_else(|| "{}".into());
    let detector = Detector::new(serde_json::from_str::<Settings>(&settings)?);
    let mut out = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let run = leeway_formats::scan(line?.as_bytes(), &detector)?;
        writeln!(out, "{}", serde_json::json!({"id": run.id, "alarms": run.alarms}))?;
    }
    Ok(())
}
