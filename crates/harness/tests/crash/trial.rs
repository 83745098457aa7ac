//! Starts agents, lets them be struck, and checks the promises after each.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use leeway::config::Config;
use leeway::effects::{EffectState, Journal};
use leeway::store::RunInfo;
use leeway::{Error, RunId, Supervisor};
use leeway_harness::Postgres;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::agent::{self, Blow, FINISHED, LOST_THE_STORE, Orders, POINTS, UNFINISHED};
use crate::person;
use crate::world::{World, receipt};

/// The agent finds one more operation to do with each of these attempts.
pub const STRUCK_ATTEMPTS: usize = 12;
pub const OPERATIONS: usize = STRUCK_ATTEMPTS + 3;
pub const MOST_ATTEMPTS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Hazard {
    Kills,
    /// One worker is paused past its lease, while a second takes the run and may be killed.
    /// PostgreSQL also crashes, twice in each run.
    Races,
    /// Each attempt has a ledger of its own, which the checks must notice.
    Amnesia,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub kills: u64,
    pub pauses: u64,
    pub server_crashes: u64,
    pub reviews: u64,
    pub runs: u64,
    pub effects: usize,
    pub late_results: usize,
    pub kills_by_point: BTreeMap<&'static str, u64>,
}

pub struct Trial {
    pub tally: Tally,
    pub folder: PathBuf,
    pub hazard: Hazard,
    /// The label of the fleet that is at work, if one is.
    pub fleet: Option<String>,
    pub random: Rng,
    server: Option<Postgres>,
    store: String,
    supervisor: Supervisor,
}

impl Trial {
    pub fn new(server: Option<Postgres>, folder: &Path, hazard: Hazard, seed: u64) -> Self {
        let store = match &server {
            Some(server) => format!("{}&sslmode=disable", server.new_schema().0),
            None => format!("sqlite:///{}", folder.join("store.db").display()),
        };
        let supervisor =
            patiently(|| Supervisor::builder().config(Config::default()).store(&store).build());
        let (tally, random) = (Tally::default(), Rng::with_seed(seed));
        Self {
            tally,
            server,
            store,
            folder: folder.into(),
            hazard,
            fleet: None,
            random,
            supervisor,
        }
    }

    pub fn see_a_run_through(&mut self) {
        self.tally.runs += 1;
        let run: RunId = format!("run-{}", self.tally.runs).parse().unwrap();
        let world = World(self.folder.join(run.as_str()));
        for attempt in 0..MOST_ATTEMPTS {
            let code = self.attempt(&run, &world, attempt);
            for operation in (0..OPERATIONS).map(agent::operation) {
                assert!(
                    world.standing(&operation).len() <= 1,
                    "{run}: {operation} happened more than once"
                );
            }
            let Some((info, journal)) = self.look_at(&run) else { continue };
            check_nothing_is_hidden(&journal, &world, matches!(code, Some(FINISHED | UNFINISHED)));
            assert_eq!(&info.summary, journal.summary(), "{run}: its listing is wrong");
            if attempt >= STRUCK_ATTEMPTS && code == Some(FINISHED) && !info.summary.is_unsettled()
            {
                self.tally.effects += OPERATIONS;
                self.tally.late_results +=
                    journal.effects().iter().flat_map(|it| &it.late_result).count();
                return check_results(run.as_str(), &world, (0..OPERATIONS).map(agent::operation));
            }
            // A person is not always there before the next restart.
            if attempt >= STRUCK_ATTEMPTS || self.random.u8(..4) > 0 {
                self.settle(&journal, &world);
            }
        }
        panic!("{run} never finished");
    }

    /// Returns the exit code of the worker that was started last, unless it was killed.
    pub fn attempt(&mut self, run: &RunId, world: &World, attempt: usize) -> Option<i32> {
        let is_struck = attempt < STRUCK_ATTEMPTS;
        let paused = (is_struck && self.hazard == Hazard::Races).then(|| {
            let blow = self.blow(true);
            let child = self.start(run, world, attempt, Some(blow));
            let change = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let status = waitid(WaitId::Pid(Pid::from_child(&child)), change).unwrap().unwrap();
            self.tally.pauses += u64::from(status.stopped());
            (child, status.stopped())
        });
        let blow = is_struck.then(|| self.blow(false));
        let mut child = self.start(run, world, attempt, blow.clone());
        let raced = paused.is_some();
        if let Some(server) = self.server.as_ref().filter(|_| raced && attempt % 6 == 1) {
            // It waits for a sign that the worker is in mid-run.
            let before = world.notes().len();
            while world.notes().len() == before && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            server.crash();
            server.recover();
            self.tally.server_crashes += 1;
        }
        if let Some((mut paused, is_stopped)) = paused {
            if is_stopped {
                std::thread::sleep(Duration::from_millis(self.random.u64(50..400)));
                kill_process(Pid::from_child(&paused), Signal::CONT).unwrap();
            }
            exit_code(&mut paused);
        }
        // Of two workers, either may have had the last word.
        self.await_end(child, blow).filter(|_| !raced)
    }

    /// Returns its exit code, unless it was killed.
    pub fn await_end(&mut self, mut child: Child, blow: Option<Blow>) -> Option<i32> {
        let code = exit_code(&mut child);
        if let (None, Some(blow)) = (code, blow) {
            let point = if blow.delay.is_some() { "at random" } else { POINTS[blow.point] };
            *self.tally.kills_by_point.entry(point).or_default() += 1;
            self.tally.kills += 1;
        }
        code
    }

    pub fn blow(&mut self, only_pauses: bool) -> Blow {
        let point = if self.random.bool() {
            self.random.usize(2..4)
        } else {
            self.random.usize(..POINTS.len())
        };
        let is_passed_often = POINTS[point].ends_with("effect") || POINTS[point] == "answered";
        let passes = if is_passed_often { self.random.u32(..2) } else { 0 };
        let delay =
            (self.random.u8(..5) < 2).then(|| Duration::from_micros(self.random.u64(..4000)));
        Blow { point, passes, delay, only_pauses }
    }

    pub fn start(
        &mut self,
        run: &RunId,
        world: &World,
        attempt: usize,
        blow: Option<Blow>,
    ) -> Child {
        let orders = Orders {
            store: if self.hazard == Hazard::Amnesia {
                "memory:".into()
            } else {
                self.store.clone()
            },
            run: run.to_string(),
            world: world.clone(),
            operations: OPERATIONS.min(attempt + 4),
            fleet: self.fleet.clone(),
            seed: self.random.u64(..),
            // Where nobody is paused, only the notice of a holder's death frees the run in time.
            lease: Duration::from_millis(if self.hazard == Hazard::Races { 100 } else { 600_000 }),
            blow,
        };
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env(agent::ORDERS, serde_json::to_string(&orders).unwrap());
        command.stdout(Stdio::null()).spawn().unwrap()
    }

    /// The listing and the journal of one moment. A server may commit a dead client's last append late.
    pub fn look_at(&self, run: &RunId) -> Option<(RunInfo, Journal)> {
        patiently(|| {
            loop {
                let info = match self.supervisor.run_info(run) {
                    Err(Error::RunNotFound(_)) => return Ok(None),
                    info => info?,
                };
                let journal = self.supervisor.journal(run)?;
                if self.supervisor.run_info(run)?.length == info.length {
                    return Ok(Some((info, journal)));
                }
            }
        })
    }

    pub fn settle(&mut self, journal: &Journal, world: &World) {
        let answer = |it: &leeway::Review| {
            (it.id.clone(), person::answer(it, journal, world).by("a person"))
        };
        let (ids, rulings): (Vec<_>, Vec<_>) = journal.open_reviews().map(answer).unzip();
        match self.supervisor.decide_all(&ids, rulings) {
            Ok(()) => self.tally.reviews += ids.len() as u64,
            Err(error) => assert_eq!(error.code(), "store_unavailable", "{error}"),
        }
    }
}

fn exit_code(child: &mut Child) -> Option<i32> {
    let status = child.wait().unwrap();
    let is_expected = matches!(status.code(), Some(FINISHED | UNFINISHED | LOST_THE_STORE));
    assert!(is_expected || status.signal() == Some(9), "the agent broke: {status}");
    status.code()
}

/// The journal knows of all that stands, and once the run is closed each doubt has its review.
fn check_nothing_is_hidden(journal: &Journal, world: &World, is_closed: bool) {
    let run = journal.run();
    for operation in (0..OPERATIONS).map(agent::operation) {
        for key in world.standing(&operation) {
            let is_known =
                journal.effects().iter().any(|it| it.intent.idempotency_key == key && it.stands());
            assert!(is_known, "{run}: {operation} happened, and the journal denies it");
        }
    }
    for effect in journal.effects().iter().filter(|it| it.stands() && it.state != EffectState::Done)
    {
        assert!(
            journal.summary().is_unsettled(),
            "{run}: it is listed as settled, with {effect:?}"
        );
        assert!(!is_closed || effect.review.is_some(), "{run}: nobody is asked about {effect:?}");
    }
}

/// Each operation happened, and every result that any attempt got is the receipt of that one time.
pub fn check_results(run: &str, world: &World, operations: impl Iterator<Item = String>) {
    for operation in operations {
        let [key] = &world.standing(&operation)[..] else {
            panic!("{run}: {operation} never happened")
        };
        for [_, _, result] in world.notes().iter().filter(|it| it[0] == "got" && it[1] == operation)
        {
            assert_eq!(*result, receipt(&operation, key), "{run}: a wrong result");
        }
    }
}

/// Waits out a restart of the database.
fn patiently<T>(ask: impl Fn() -> Result<T, Error>) -> T {
    for _ in 0..600 {
        match ask() {
            Err(error) if error.code() == "store_unavailable" => {
                std::thread::sleep(Duration::from_millis(100))
            }
            answer => return answer.unwrap(),
        }
    }
    panic!("the store stayed away");
}
