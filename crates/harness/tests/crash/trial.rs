//! Starts agents, lets them be struck, and checks the promises after each.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use leeway::config::Config;
use leeway::effects::Journal;
use leeway::store::RunInfo;
use leeway::{Error, RunId, Supervisor};
use leeway_harness::{Kind, Line, Site};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::agent::{self, Blow, FINISHED, LOST_THE_STORE, Orders, POINTS, UNFINISHED};
use crate::person;
use crate::promises::{check_nothing_is_hidden, check_results};
use crate::world::World;

/// The agent finds one more operation to do with each of these attempts.
pub const STRUCK_ATTEMPTS: usize = 12;
pub const OPERATIONS: usize = STRUCK_ATTEMPTS + 3;
pub const MOST_ATTEMPTS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Hazard {
    Kills,
    /// One worker is paused past its lease, while a second takes the run and may be killed.
    /// The server also crashes, twice in each run.
    Races,
    /// Kills, with one reply in 40 lost after its commit. Every sixth attempt is a race, and the server
    /// crashes once in each run.
    Storm,
    /// Each attempt has a ledger of its own, which the checks must notice.
    Amnesia,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub kills: u64,
    pub pauses: u64,
    /// The pauses during which a second worker made a call.
    pub overtaken: u64,
    pub server_crashes: u64,
    pub lost_replies: u64,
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
    site: Site,
    /// The workers' way to the server, if it loses replies.
    line: Option<Line>,
    store: String,
    /// None if the store serves one process at a time.
    supervisor: Option<Supervisor>,
}

impl Trial {
    pub fn new(kind: Kind, folder: &Path, hazard: Hazard, seed: u64) -> Self {
        let site = Site::start(kind);
        let store = site.new_store();
        let loses_replies = hazard == Hazard::Storm && site.server().is_some();
        Self {
            tally: Tally::default(),
            folder: folder.into(),
            hazard,
            fleet: None,
            random: Rng::with_seed(seed),
            line: loses_replies.then(|| Line::to(&store)),
            supervisor: (kind != Kind::Rocksdb).then(|| open(&store)),
            site,
            store,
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
            self.check_is_in_the_inbox(&info);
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

    /// A crash between a store's index and its ledger must not hide a run from the people who settle it.
    fn check_is_in_the_inbox(&self, run: &RunInfo) {
        let supervisor = self.supervisor();
        let is_listed = patiently(|| supervisor.unsettled_runs()).iter().any(|it| it.id == run.id);
        let has_moved = || patiently(|| supervisor.run_info(&run.id)).length > run.length;
        assert!(
            is_listed || !run.summary.needs_a_person() || has_moved(),
            "{}: it is not listed",
            run.id
        );
    }

    /// Returns the exit code of the worker that was started last, unless it was killed.
    pub fn attempt(&mut self, run: &RunId, world: &World, attempt: usize) -> Option<i32> {
        let is_struck = attempt < STRUCK_ATTEMPTS;
        let (is_a_race, server_crashes) = match self.hazard {
            Hazard::Races => (true, attempt % 6 == 1),
            Hazard::Storm => (attempt % 6 == 1, attempt == 4),
            Hazard::Kills | Hazard::Amnesia => (false, false),
        };
        if let Some(line) = &self.line {
            line.lose_one_reply_in(if is_struck { 40 } else { 0 });
            self.tally.lost_replies = line.lost();
        }
        let paused = (is_struck && is_a_race).then(|| {
            let blow = self.blow(true);
            let child = self.start(run, world, attempt, Some(blow));
            let change = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let status = waitid(WaitId::Pid(Pid::from_child(&child)), change).unwrap().unwrap();
            self.tally.pauses += u64::from(status.stopped());
            (child, status.stopped())
        });
        let blow = is_struck.then(|| self.blow(false));
        let before = world.notes().len();
        let mut child = self.start(run, world, attempt, blow.clone());
        let mut await_a_call = |patience: Duration| {
            let started = Instant::now();
            while world.notes().len() == before
                && child.try_wait().unwrap().is_none()
                && started.elapsed() < patience
            {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let raced = paused.is_some();
        if let Some(server) = self.site.server().filter(|_| is_struck && server_crashes) {
            await_a_call(Duration::MAX);
            server.crash();
            server.recover();
            self.tally.server_crashes += 1;
        }
        if let Some((mut paused, is_stopped)) = paused {
            if is_stopped {
                // Their clocks tick in seconds, so a lease there lapses up to two late.
                if matches!(self.site.kind, Kind::S3 | Kind::Restate) && self.random.u8(..4) > 0 {
                    await_a_call(Duration::from_secs(5));
                }
                std::thread::sleep(Duration::from_millis(self.random.u64(50..400)));
                self.tally.overtaken += u64::from(world.notes().len() > before);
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
                self.line.as_ref().map_or(&self.store, |line| &line.url).clone()
            },
            run: run.to_string(),
            world: world.clone(),
            operations: OPERATIONS.min(attempt + 4),
            fleet: self.fleet.clone(),
            seed: self.random.u64(..),
            lease: Duration::from_millis(match (self.hazard, self.site.kind) {
                (Hazard::Races | Hazard::Storm, Kind::S3 | Kind::Restate) => 600,
                (Hazard::Races | Hazard::Storm, _) => 100,
                // Where nobody is paused, only the notice of a holder's death frees the run in time.
                (Hazard::Kills | Hazard::Amnesia, _) => 600_000,
            }),
            blow,
        };
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command.env(agent::ORDERS, serde_json::to_string(&orders).unwrap());
        command.stdout(Stdio::null()).spawn().unwrap()
    }

    /// The listing and the journal of one moment. A server may commit a dead client's last append late.
    pub fn look_at(&self, run: &RunId) -> Option<(RunInfo, Journal)> {
        let supervisor = self.supervisor();
        patiently(|| {
            loop {
                let info = match supervisor.run_info(run) {
                    Err(Error::RunNotFound(_)) => return Ok(None),
                    info => info?,
                };
                let journal = supervisor.journal(run)?;
                if supervisor.run_info(run)?.length == info.length {
                    return Ok(Some((info, journal)));
                }
            }
        })
    }

    fn supervisor(&self) -> Supervisor {
        self.supervisor.clone().unwrap_or_else(|| open(&self.store))
    }

    pub fn settle(&mut self, journal: &Journal, world: &World) {
        let answer = |it: &leeway::Review| {
            (it.id.clone(), person::answer(it, journal, world).by("a person"))
        };
        let (ids, rulings): (Vec<_>, Vec<_>) = journal.open_reviews().map(answer).unzip();
        match self.supervisor().decide_all(&ids, rulings) {
            Ok(()) => self.tally.reviews += ids.len() as u64,
            Err(error) => assert_eq!(error.code(), "store_unavailable", "{error}"),
        }
    }
}

fn open(store: &str) -> Supervisor {
    patiently(|| Supervisor::builder().config(Config::default()).store(store).build())
}

fn exit_code(child: &mut Child) -> Option<i32> {
    let status = child.wait().unwrap();
    let is_expected = matches!(status.code(), Some(FINISHED | UNFINISHED | LOST_THE_STORE));
    assert!(is_expected || status.signal() == Some(9), "the agent broke: {status}");
    status.code()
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
