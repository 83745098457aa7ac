//! Leeway's side of `benches/effects/run.py`. Each measurement prints one JSON value.

use std::io::Write;
use std::time::Instant;

use leeway::config::Config;
use leeway::{Arguments, Begin, Call, Cause, EffectKind, Outcome, Run, Supervisor, Tool};
use serde_json::{Value, json};

fn main() -> Result<(), Cause> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [measurement, store, size] = &arguments[..] else {
        return Err("give a measurement, a store and a size".into());
    };
    let receipt = |arguments: Value, _: &_| Ok(json!({"receipt": arguments["invoice"]}));
    let supervisor = (Supervisor::builder().config(Config::default()).store(store))
        .tool(Tool::new("pay").effect(EffectKind::Irreversible).key(["invoice"]).run(receipt))
        .tool(Tool::new("look").effect(EffectKind::ReadOnly).run(receipt))
        .tool(Tool::new("shell"))
        .build()?;
    let size = size.parse()?;
    let figure = match measurement.as_str() {
        "writes" => json!(rate(&supervisor, "pay", 1, size)?),
        "concurrent" => json!(rate(&supervisor, "pay", 64, size)?),
        "reads" => json!(rate(&supervisor, "look", 1, size)?),
        "ageing" => ageing(&supervisor, size)?,
        "session" => json!((0..size).try_for_each(|step| hook(&supervisor, step))?),
        "hook" => json!(hook(&supervisor, size)?),
        other => return Err(format!("there is no measurement `{other}`").into()),
    };
    Ok(writeln!(std::io::stdout(), "{figure}")?)
}

fn call(run: &Run, tool: &str, number: usize) -> Result<(), leeway::Error> {
    run.call(tool, json!({"invoice": format!("inv-{number}"), "amount": 120})).map(drop)
}

/// Calls a second, over `runs` runs with a thread each. Opening and closing them counts.
fn rate(supervisor: &Supervisor, tool: &str, runs: usize, calls: usize) -> Result<f64, Cause> {
    let work = |number: usize| {
        let run = supervisor.run(number.to_string()).open()?;
        (0..calls / runs).try_for_each(|number| call(&run, tool, number))?;
        run.close()
    };
    let started = Instant::now();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..runs).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no call panics"))
    })?;
    Ok((calls / runs * runs) as f64 / started.elapsed().as_secs_f64())
}

/// Median seconds of a call near number 100 and near number `length`, taken in turns so that both
/// meet the same disk, and the least seconds to reopen a run at a tenth of that length and at all of it.
fn ageing(supervisor: &Supervisor, length: usize) -> Result<Value, Cause> {
    let grown = |id: &str, calls: usize| -> Result<Run, Cause> {
        let run = supervisor.run(id).open()?;
        (0..calls).try_for_each(|number| call(&run, "pay", number))?;
        Ok(run)
    };
    let runs = [grown("young", 50)?, grown("old", length)?];
    let mut times = [Vec::new(), Vec::new()];
    for number in length..length + 101 {
        for (run, times) in runs.iter().zip(&mut times) {
            let started = Instant::now();
            call(run, "pay", number)?;
            times.push(started.elapsed());
        }
    }
    drop((runs, grown("tenth", length / 10)?));
    let [young, old] = times.map(|mut times| times.select_nth_unstable(50).1.as_secs_f64());
    let reopen = |id: &str| {
        (0..3).try_fold(f64::MAX, |least, _| {
            let started = Instant::now();
            supervisor.run(id).open().map(|_open| least.min(started.elapsed().as_secs_f64()))
        })
    };
    Ok(
        json!({"young": young, "old": old, "reopen_tenth": reopen("tenth")?, "reopen": reopen("old")?}),
    )
}

/// Joins a run, and records one shell call with 2 KB of output.
fn hook(supervisor: &Supervisor, step: usize) -> Result<(), Cause> {
    let mut random = fastrand::Rng::with_seed(step as u64);
    let mut word = || -> String { (0..6).map(|_| random.lowercase()).chain([' ']).collect() };
    let arguments = Arguments::of(&json!({"command": format!("cat {}", word())}))?;
    let output: String =
        (0..40).map(|_| (0..7).map(|_| word()).collect::<String>() + "\n").collect();
    let run = supervisor.run("session").join().open()?;
    let Begin::Run(permit) = run.begin(&Call::new("shell", arguments).with_id(word()))? else {
        return Err("a new call was not let through".into());
    };
    permit.finish(Outcome::Done(output.as_str().into()))?;
    Ok(run.detach()?)
}
