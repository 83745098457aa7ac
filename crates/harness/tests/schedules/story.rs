//! Two conversations that race for one order and one cap, and the restarts that follow.
//!
//! Each worker is a real supervisor. A person answers truthfully, once no tool is still to act.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use leeway::config::Config;
use leeway::policy::Limit;
use leeway::reviews::Question;
use leeway::store::Store;
use leeway::{
    Arguments, Begin, Call, Decision, EffectKind, Error, Json, Normalize, Outcome, Permit, Review,
    Run, Supervisor, Tool, Wait,
};
use serde_json::json;

use crate::schedule::{Schedule, Trail};
use crate::wire::{IS_RACING, Wire};
use crate::world::{AMOUNTS, MAX, STUCK, World};

/// The orders that each worker asks to refund, and how it spells them.
const JOBS: [&[(usize, &str)]; 2] = [&[(0, "O-1")], &[(0, "#o-1"), (1, "O-2")]];

/// How often a worker begins one call before it gives that up.
const MOST_BEGINNINGS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Sort {
    pub kind: EffectKind,
    pub reconciles: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Scope,
    Limit,
}

pub struct Setting {
    pub store: Arc<dyn Store>,
    pub sort: Sort,
    pub lacks: Option<Guard>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ToolDoes {
    Works,
    Refuses,
    FailsBeforeActing,
    FailsAfterActing,
}

struct Story<'a> {
    setting: &'a Setting,
    /// Keeps its runs, keys and total apart from those of other stories in the store.
    name: String,
    schedule: Arc<Schedule>,
    world: Mutex<World>,
}

impl Setting {
    /// Returns the choices that were made, and the promise that was broken, if one was.
    pub fn play(&self, planned: Trail) -> (Trail, Result<(), &'static str>) {
        static PLAYED: AtomicU64 = AtomicU64::new(0);
        let name = PLAYED.fetch_add(1, Ordering::Relaxed).to_string();
        let schedule = Arc::new(Schedule::new(planned));
        let story = Story { setting: self, name, schedule, world: Mutex::default() };
        std::thread::scope(|scope| {
            for worker in [0, 1] {
                let story = &story;
                scope.spawn(move || story.race(worker));
            }
        });
        story.restart();
        let broken = story.world().broken;
        (story.schedule.trail(), broken.map_or(Ok(()), Err))
    }
}

/// Hands the turn on even if a worker panics, so that the test fails and does not hang.
struct Racing<'a>(&'a Schedule, usize);

impl Drop for Racing<'_> {
    fn drop(&mut self) {
        self.0.end(self.1);
    }
}

impl Story<'_> {
    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    fn race(&self, worker: usize) {
        self.schedule.await_turn(worker);
        let _racing = Racing(&self.schedule, worker);
        match self.work(&self.supervisor(Some(worker)), worker, JOBS[worker], Some(worker)) {
            Ok(()) | Err(Error::Store(_) | Error::LeaseLost(_) | Error::RunBusy { .. }) => {}
            Err(error) => panic!("{error}{}", self.schedule.trail()),
        }
    }

    /// The queue delivers both jobs again, and then a third conversation asks for both orders.
    fn restart(&self) {
        let supervisor = self.supervisor(None);
        for (run, job) in [JOBS[0], JOBS[1], &[(1, "o2"), (0, "o1")]].into_iter().enumerate() {
            let worked = self.work(&supervisor, run, job, None);
            worked.unwrap_or_else(|error| panic!("{error}{}", self.schedule.trail()));
        }
        let mut world = self.world();
        let is_made = !world.standing.is_empty();
        world.check(is_made, STUCK);
    }

    fn supervisor(&self, worker: Option<usize>) -> Supervisor {
        let Setting { store, sort, lacks } = self.setting;
        let wire = Wire { store: Arc::clone(store), schedule: Arc::clone(&self.schedule), worker };
        let mut tool = Tool::new("refund")
            .effect(sort.kind)
            .key(["order"])
            .normalize([Normalize::Case, Normalize::Punctuation]);
        if sort.reconciles {
            tool = tool.reconciled_by_caller();
        }
        if *lacks != Some(Guard::Scope) {
            tool = tool.scope("story");
        }
        let mut builder = Supervisor::builder().config(Config::default()).own_store(Arc::new(wire));
        if *lacks != Some(Guard::Limit) {
            let limit =
                Limit::sum(format!("cap-{}", self.name), "refund", "args.amount", &MAX.to_string());
            builder = builder.limit(limit.unwrap());
        }
        builder.lease(Duration::from_secs(600)).tool(tool).build().unwrap()
    }

    /// `worker` is nobody once the race is over.
    fn work(
        &self,
        supervisor: &Supervisor,
        run: usize,
        job: &[(usize, &str)],
        worker: Option<usize>,
    ) -> Result<(), Error> {
        let run = supervisor
            .run(format!("{}-{run}", self.name))
            .labels([("story", &self.name)])
            .open()?;
        IS_RACING.set(worker.is_some());
        for &(order, spelling) in job {
            let arguments = Arguments::of(&json!({"order": spelling, "amount": AMOUNTS[order]}))?;
            let call = Call::new("refund", arguments);
            for _ in 0..MOST_BEGINNINGS {
                match self.begin(&run, &call, order, worker) {
                    Ok(true) => break,
                    Ok(false) | Err(Error::Store(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        run.close()
    }

    /// Says whether the call is over.
    fn begin(
        &self,
        run: &Run,
        call: &Call,
        order: usize,
        worker: Option<usize>,
    ) -> Result<bool, Error> {
        let result = match run.begin(call)? {
            Begin::Reply(reply) => Some(reply.result),
            Begin::Refused(_) => return Ok(true),
            Begin::Run(permit) => self.refund(permit, order, worker)?,
            Begin::Reconcile(permit) => {
                let found = self.world().receipt(permit.idempotency_key().unwrap());
                let outcome = found.map_or(Outcome::NotApplied("not found".into()), |it| {
                    Outcome::Done(it.as_str().into())
                });
                permit.finish(outcome).map(|_| None)?
            }
            Begin::Compensate(permit) => {
                self.world().standing.retain(|it| Some(it.1.as_str()) != permit.idempotency_key());
                permit.finish(Outcome::Done("undone".into())).map(|_| None)?
            }
            Begin::Wait(Wait::Review(review)) if self.answer(run, &review)? => None,
            Begin::Wait(_) => {
                worker.inspect(|&worker| self.schedule.give_way(worker));
                None
            }
        };
        Ok(result.inspect(|result| self.world().note_result(order, &result.as_prose())).is_some())
    }

    fn refund(
        &self,
        permit: Permit,
        order: usize,
        worker: Option<usize>,
    ) -> Result<Option<Json>, Error> {
        use ToolDoes::{FailsAfterActing, FailsBeforeActing, Refuses, Works};
        let key = permit.idempotency_key().unwrap().to_owned();
        self.world().under_way.push(key.clone());
        let does = match worker {
            None => Works,
            Some(worker) if !self.schedule.step(worker, "runs its tool") => FailsBeforeActing,
            Some(worker) => self.schedule.choose(
                worker,
                "its tool",
                &[Works, Refuses, FailsBeforeActing, FailsAfterActing],
            ),
        };
        let mut world = self.world();
        let place = world.under_way.iter().position(|it| *it == key).unwrap();
        world.under_way.remove(place);
        let is_dropped =
            self.setting.sort.kind == EffectKind::Idempotent && world.receipt(&key).is_some();
        if matches!(does, Works | FailsAfterActing) && !is_dropped {
            world.refund(order, &key);
        }
        let receipt =
            world.receipt(&key).filter(|_| does == Works).map(|it| Json::from(it.as_str()));
        drop(world);
        permit.finish(match (&receipt, does) {
            (Some(receipt), _) => Outcome::Done(receipt.clone()),
            (None, Refuses) => Outcome::NotApplied("it was refused".into()),
            (None, _) => Outcome::Failed("it broke".into()),
        })?;
        Ok(receipt)
    }

    /// Says whether the person could tell.
    fn answer(&self, run: &Run, review: &Review) -> Result<bool, Error> {
        let Question::UnknownOutcome { idempotency_key: key, .. } = &review.question else {
            panic!("nobody should be asked {review:?}");
        };
        if self.world().under_way.contains(key) {
            return Ok(false);
        }
        let found = self.world().receipt(key);
        let decision = found
            .map_or(Decision::DidNotHappen, |it| Decision::Happened { result: it.as_str().into() });
        match run.supervisor().decide(&review.id, decision.by("ann")) {
            Ok(()) | Err(Error::Decision(_)) => Ok(true),
            Err(error) => Err(error),
        }
    }
}
