//! The process that is killed. Like a model, it never does its job the same way twice.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use leeway::EffectKind::{Compensatable, Idempotent, Irreversible, ReadOnly, ReadThenWrite};
use leeway::config::Config;
use leeway::policy::Limit;
use leeway::{Builder, Context, Error, Refusal, Run, Supervisor, Tool, ToolError};
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::world::{World, operation_of, receipt};

pub const ORDERS: &str = "LEEWAY_CRASH_ORDERS";

/// Exit codes. The run was closed in good order after the first two.
pub const FINISHED: i32 = 10;
pub const UNFINISHED: i32 = 11;
pub const LOST_THE_STORE: i32 = 12;

/// How many times a fleet may pay, which is fewer than it is asked to.
pub const MOST_PAYMENTS: usize = 2;

pub const POINTS: [&str; 9] = [
    "started",
    "opened",
    "before the effect",
    "after the effect",
    "before the undo",
    "after the undo",
    "reconciling",
    "answered",
    "closing",
];

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub store: String,
    pub run: String,
    pub world: World,
    pub operations: usize,
    /// The label of the runs with which it shares its keys and its cap, if it does.
    pub fleet: Option<String>,
    pub seed: u64,
    pub lease: Duration,
    pub blow: Option<Blow>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Blow {
    /// An index into `POINTS`, and how often that is passed first.
    pub point: usize,
    pub passes: u32,
    /// With a delay, it falls on whatever the process is doing by then.
    pub delay: Option<Duration>,
    pub only_pauses: bool,
}

struct Agent {
    orders: Orders,
    passes: AtomicU32,
    random: Mutex<Rng>,
}

pub fn operation(number: usize) -> String {
    format!("{}-{number}", ["pay", "mail", "book", "wire", "put", "bump"][number % 6])
}

/// If this process was started as an agent, plays that and exits.
pub fn take_orders() {
    let Ok(orders) = std::env::var(ORDERS) else { return };
    let orders: Orders = serde_json::from_str(&orders).unwrap();
    let random = Mutex::new(Rng::with_seed(orders.seed));
    std::process::exit(match Arc::new(Agent { orders, passes: 0.into(), random }).work() {
        Ok(true) => FINISHED,
        Ok(false) => UNFINISHED,
        Err(Error::Store(_) | Error::LeaseLost(_) | Error::RunBusy { .. }) => LOST_THE_STORE,
        Err(error) => panic!("{error}"),
    });
}

impl Agent {
    fn work(self: Arc<Self>) -> Result<bool, Error> {
        self.pass("started");
        let Orders { store, run, lease, operations, fleet, .. } = &self.orders;
        let builder = Supervisor::builder().config(Config::default()).store(store).lease(*lease);
        let supervisor = match fleet {
            Some(_) => {
                let cap =
                    Limit::count("payments", "pay", MOST_PAYMENTS as u64)?.per("labels.fleet")?;
                self.tools().map(shared).into_iter().fold(builder.limit(cap), Builder::tool)
            }
            None => self.tools().into_iter().fold(builder, Builder::tool),
        };
        let labels = fleet.as_ref().map(|fleet| ("fleet", fleet));
        let run = supervisor
            .build()?
            .run(run)
            .labels(labels)
            .wait_for_lease(Duration::from_secs(20))
            .open()?;
        self.pass("opened");
        let mut operations: Vec<_> = (0..*operations).map(operation).collect();
        self.random.lock().unwrap().shuffle(&mut operations);
        let (mine, other) = operations.split_at(if self.chance(3) { 3 } else { operations.len() });
        let all = |some: &[String]| {
            some.iter().try_fold(true, |all, it| Ok(self.achieve(&run, it)? && all))
        };
        let done: [Result<bool, Error>; 2] = std::thread::scope(|scope| {
            let beside = scope.spawn(|| all(other));
            [all(mine), beside.join().unwrap()]
        });
        let is_finished = done.into_iter().try_fold(true, |all, it| it.map(|it| it && all))?;
        self.pass("closing");
        run.close().map(|()| is_finished)
    }

    /// Whether it got the operation's result, or was told that the cap is reached.
    fn achieve(&self, run: &Run, operation: &str) -> Result<bool, Error> {
        let tool = operation.split('-').next().unwrap();
        let is_reworded = matches!(tool, "pay" | "mail" | "wire" | "bump") && self.chance(4);
        let words = if is_reworded { self.random.lock().unwrap().u8(1..4) } else { 0 };
        let arguments = json!({"operation": operation, "memo": format!("wording {words}")});
        if self.chance(3) {
            run.call("look", &arguments)?;
        }
        let mut is_done = false;
        for tries in 1.. {
            match run.call(tool, &arguments) {
                Ok(leeway::Reply { result, .. })
                | Err(Error::Refused(Refusal::Duplicate { result, .. })) => {
                    self.pass("answered");
                    self.orders.world.note("got", operation, &result.as_prose());
                    is_done = true;
                    // A repeat of any other kind is meant to run again.
                    if !(matches!(tool, "pay" | "mail" | "wire") && self.chance(4)) {
                        break;
                    }
                }
                Err(Error::Refused(Refusal::Denied { .. })) => return Ok(true),
                Err(Error::Store(_)) if tries < 50 => std::thread::sleep(Duration::from_millis(50)),
                Err(Error::Tool(_) | Error::NeedsReview(_)) if tries < 3 => {}
                Err(
                    Error::Tool(_)
                    | Error::NeedsReview(_)
                    | Error::Refused(Refusal::LoopBlocked(_) | Refusal::KeyHeld { .. }),
                ) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(is_done)
    }

    fn tools(self: &Arc<Self>) -> [Tool; 7] {
        let tool = |name, kind| {
            let agent = Arc::clone(self);
            Tool::new(name).effect(kind).run(move |_: Value, call| agent.perform(call))
        };
        let (undoer, finder) = (Arc::clone(self), Arc::clone(self));
        [
            Tool::new("look").effect(ReadOnly).run(|arguments: Value, _| Ok(arguments)),
            tool("pay", Irreversible).key(["operation"]).volatile(["memo"]),
            tool("mail", Irreversible),
            tool("bump", ReadThenWrite),
            tool("put", Idempotent),
            tool("book", Compensatable).compensate(move |_: Value, call| {
                let (operation, key) = subject(call);
                undoer.pass("before the undo");
                undoer.orders.world.note("undid", &operation, key);
                undoer.pass("after the undo");
                Ok(())
            }),
            tool("wire", Irreversible).reconcile(move |_: Value, call| {
                let (operation, key) = subject(call);
                finder.pass("reconciling");
                Ok(finder.orders.world.look_up(&operation, key))
            }),
        ]
    }

    fn perform(&self, call: &Context) -> Result<String, ToolError> {
        let (operation, key) = subject(call);
        self.pass("before the effect");
        if self.chance(8) {
            return Err(if self.chance(2) {
                ToolError::not_applied("refused")
            } else {
                "reset".into()
            });
        }
        self.orders.world.note("did", &operation, key);
        self.pass("after the effect");
        if self.chance(8) { Err("reset".into()) } else { Ok(receipt(&operation, key)) }
    }

    fn pass(&self, point: &str) {
        let Some(blow) = self.orders.blow.as_ref().filter(|it| POINTS[it.point] == point) else {
            return;
        };
        if self.passes.fetch_add(1, Ordering::SeqCst) != blow.passes {
            return;
        }
        let signal = if blow.only_pauses { Signal::STOP } else { Signal::KILL };
        let strike = move || kill_process(getpid(), signal).unwrap();
        match blow.delay {
            Some(delay) => drop(std::thread::spawn(move || (std::thread::sleep(delay), strike()))),
            None => strike(),
        }
    }

    fn chance(&self, one_in: u8) -> bool {
        self.random.lock().unwrap().u8(..one_in) == 0
    }
}

fn shared(tool: Tool) -> Tool {
    match tool.declaration().is_read_only() {
        true => tool,
        false => tool.key(["operation"]).volatile(["memo"]).scope("fleet"),
    }
}

fn subject(call: &Context) -> (String, &str) {
    (operation_of(call.arguments()), call.idempotency_key().unwrap())
}
