//! Measures synced calls on each store, and prints a table for `docs/reference/figures.md`.
//!
//! ```sh
//! scripts/cargo build --release --bin leeway --example stores
//! LEEWAY=target/release/leeway target/release/examples/stores [sqlite] [rocksdb] [postgres] [s3] [restate]
//! ```

use std::io::Write;
use std::time::{Duration, Instant};

use leeway::config::Config;
use leeway::{Cause, EffectKind, Error, Run, Supervisor, Tool};
use leeway_harness::{Kind, Line, Site};
use serde_json::{Value, json};

const KINDS: [Kind; 5] = [Kind::Sqlite, Kind::Rocksdb, Kind::Postgres, Kind::S3, Kind::Restate];
const ROUNDS: usize = 5;
const MEASURED_FOR: Duration = Duration::from_secs(3);
const COUNTED_CALLS: usize = 200;

fn main() -> Result<(), Cause> {
    let named = Vec::from_iter(std::env::args().skip(1));
    let is_named =
        |kind: &Kind| named.iter().any(|it| it.eq_ignore_ascii_case(&format!("{kind:?}")));
    let mut out = std::io::stdout();
    writeln!(out, "| Store | 1 run | 64 runs | Requests a call | With a key across runs |")?;
    for kind in KINDS.into_iter().filter(|kind| named.is_empty() || is_named(kind)) {
        let site = Site::start(kind);
        let [one, many] = [1, 64].map(|runs| median(|| rate(&site.new_store(), runs)));
        let [plain, keyed] = ["pay", "refund"].map(|tool| match site.server() {
            Some(_) => requests(&site.new_store(), tool).map(|count| format!("{count:.1}")),
            None => Ok("None".into()),
        });
        writeln!(out, "| {kind:?} | {:.0} | {:.0} | {} | {} |", one?, many?, plain?, keyed?)?;
    }
    Ok(())
}

fn median(measure: impl Fn() -> Result<f64, Error>) -> Result<f64, Error> {
    let mut figures = (0..ROUNDS).map(|_| measure()).collect::<Result<Vec<_>, _>>()?;
    figures.sort_by(f64::total_cmp);
    Ok(figures[ROUNDS / 2])
}

fn supervisor(store: &str) -> Result<Supervisor, Error> {
    let receipt = |arguments: Value, _: &_| Ok(json!({"receipt": arguments["invoice"]}));
    let tool =
        |name| Tool::new(name).effect(EffectKind::Irreversible).key(["invoice"]).run(receipt);
    let builder = Supervisor::builder().config(Config::default()).store(store);
    builder.tool(tool("pay")).tool(tool("refund").scope("store")).build()
}

fn call(run: &Run, tool: &str, number: usize) -> Result<(), Error> {
    run.call(tool, json!({"invoice": format!("inv-{number}"), "amount": 120})).map(drop)
}

/// Calls a second, over `runs` open runs with a thread each.
fn rate(store: &str, runs: usize) -> Result<f64, Error> {
    let supervisor = supervisor(store)?;
    let runs = (0..runs).map(|it| supervisor.run(it.to_string()).open());
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    let started = Instant::now();
    let work = |run| {
        let mut numbers = (0..).take_while(|_| started.elapsed() < MEASURED_FOR);
        numbers.try_fold(0, |made, number| call(run, "pay", number).map(|()| made + 1))
    };
    let calls: u32 = std::thread::scope(|scope| {
        let threads = Vec::from_iter(runs.iter().map(|run| scope.spawn(move || work(run))));
        threads.into_iter().map(|it| it.join().expect("no call panics")).sum::<Result<_, _>>()
    })?;
    Ok(f64::from(calls) / started.elapsed().as_secs_f64())
}

/// The mean over the calls of one open run.
fn requests(store: &str, tool: &str) -> Result<f64, Error> {
    let line = Line::to(store);
    let run = supervisor(&line.url)?.run("counted").open()?;
    let before = line.requests();
    (0..COUNTED_CALLS).try_for_each(|number| call(&run, tool, number))?;
    Ok((line.requests() - before) as f64 / COUNTED_CALLS as f64)
}
