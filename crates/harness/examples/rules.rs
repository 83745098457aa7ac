//! Leeway's side of `benches/rules/run.py`. Each measurement prints one JSON value.

use std::io::Write;
use std::time::{Duration, Instant};

use leeway::config::Config;
use leeway::policy::{Limit, Rule};
use leeway::{Builder, Cause, EffectKind, Run, Supervisor, Tool};
use serde_json::{Value, json};

const RULES: usize = 100;
const CUSTOMERS: usize = 100;

fn main() -> Result<(), Cause> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [measurement, store, size] = &arguments[..] else {
        return Err("give a measurement, a store and a size".into());
    };
    let size = size.parse()?;
    let figure = match measurement.as_str() {
        "rules" => rules(store, size)?,
        "fill" => json!(fill(store, size)?),
        "writes" => writes(store, size)?,
        other => return Err(format!("there is no measurement `{other}`").into()),
    };
    Ok(writeln!(std::io::stdout(), "{figure}")?)
}

fn builder(store: &str) -> Builder {
    let tool = |name, kind| {
        Tool::new(name).effect(kind).run(|it: Value, _| Ok(json!({"receipt": it["order"]})))
    };
    (Supervisor::builder().config(Config::default()).store(store))
        .tool(tool("look", EffectKind::ReadOnly))
        .tool(tool("pay", EffectKind::Irreversible).key(["order"]))
        .tool(tool("refund", EffectKind::Irreversible).key(["order"]).scope("store"))
}

fn call(run: &Run, tool: &str, number: usize) -> Result<(), leeway::Error> {
    let customer = format!("c-{}", number % CUSTOMERS);
    let order = format!("{}-{number}", run.id());
    run.call(tool, json!({"order": order, "customer": customer, "amount": 120.5})).map(drop)
}

/// The mean seconds of a call of each contender. They take turns, so that all meet the same machine.
fn race<const N: usize>(contenders: [(&Run, &str); N], calls: usize) -> Result<[f64; N], Cause> {
    let mut totals = [0.0; N];
    for number in 0..calls {
        for ((run, tool), total) in contenders.iter().zip(&mut totals) {
            let started = Instant::now();
            call(run, tool, number)?;
            *total += started.elapsed().as_secs_f64();
        }
    }
    Ok(totals.map(|total| total / calls as f64))
}

/// Every rule selects the tool that is called, and none matches, so each condition is worked out.
fn rules(store: &str, calls: usize) -> Result<Value, Cause> {
    let mut guarded = builder(store);
    for number in 0..RULES {
        let condition = match number % 4 {
            0 => format!("args.amount > {}", 5000 + number),
            1 => format!("args.customer == 'blocked-{number}'"),
            2 => format!("labels.tenant == 'acme' && args.amount >= {}.5", 1000 + number),
            _ => format!("args.order.startsWith('test-{number}')"),
        };
        guarded = guarded.rule(Rule::deny(format!("rule-{number}"), "look")?.when(&condition)?);
    }
    let open =
        |builder: Builder, id: &str| builder.build()?.run(id).labels([("tenant", "acme")]).open();
    let plain = open(builder(store), "plain")?;
    let guarded = open(guarded, "guarded")?;
    let [plain, guarded] = race([(&plain, "look"), (&guarded, "look")], calls)?;
    Ok(json!({"plain": plain, "guarded": guarded}))
}

/// Makes real calls with keys across runs, a thousand to a run.
fn fill(store: &str, keys: usize) -> Result<(), Cause> {
    const THREADS: usize = 8;
    let supervisor = builder(store).build()?;
    let work = |thread: usize| {
        (thread..keys / 1000).step_by(THREADS).try_for_each(|run| {
            let run = supervisor.run(format!("filler-{run}")).open()?;
            (0..1000).try_for_each(|number| call(&run, "refund", number))
        })
    };
    Ok(std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|it| scope.spawn(move || work(it))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no call panics"))
    })?)
}

fn writes(store: &str, calls: usize) -> Result<Value, Cause> {
    let id = std::process::id();
    let limit = Limit::sum(format!("daily-{id}"), "refund", "args.amount", "1000000")?;
    let limit = limit.per("args.customer")?.window(Duration::from_secs(86_400));
    let supervisor = builder(store).limit(limit).build()?;
    let plain = supervisor.run(format!("plain-{id}")).open()?;
    let guarded = supervisor.run(format!("guarded-{id}")).open()?;
    let [plain, guarded] = race([(&plain, "pay"), (&guarded, "refund")], calls)?;
    Ok(json!({"plain": plain, "guarded": guarded}))
}
