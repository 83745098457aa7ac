//! A ledger, a snapshot and a clock, for attempts to run on.

use std::sync::Arc;

use leeway_core::attempt::{Attempt, Finished, Snapshot};
use leeway_core::effects::{
    Call, Declaration, EffectKind, Fate, Opening, Refusal, Toolset, Verdict,
};
use leeway_core::ledger::{Chain, Entry, Outcome, RunId, Timestamp, Worker};
use leeway_core::loops::{Alarm, Detector};

use crate::{Step, call};

#[derive(Clone, Copy, PartialEq)]
pub enum Processes {
    One,
    /// A new one for each event.
    Many,
    /// The same, on a store that keeps no snapshots.
    Forgetful,
}

pub struct Host {
    processes: Processes,
    attempt: Option<Attempt>,
    ledger: Vec<(Chain, Entry)>,
    chain: Chain,
    snapshot: String,
    now: Timestamp,
}

fn run() -> RunId {
    "run".parse().unwrap()
}

fn blank() -> Attempt {
    let tool = |name, effect, key: &[&str]| {
        let mut tool = Declaration::new(name);
        (tool.effect, tool.key) = (effect, key.iter().map(|&it| it.into()).collect());
        tool
    };
    let tools = Toolset::new([
        tool("shell", None, &[]),
        tool("look", Some(EffectKind::ReadOnly), &[]),
        tool("pay", Some(EffectKind::Irreversible), &[]),
        tool("book", Some(EffectKind::Irreversible), &["command"]),
    ]);
    Attempt::new(run(), Arc::new(tools.unwrap()), Detector::default())
}

pub fn show(attempt: &mut Attempt, finished: Option<Finished>, now: Timestamp) -> Option<Alarm> {
    let alarm = attempt.loops.record(finished?)?;
    Some(attempt.raise(alarm, now))
}

impl Host {
    pub fn new(processes: Processes) -> Self {
        let (chain, now) = (Chain::new(&run()), Timestamp(1_800_000_000_000));
        Self { processes, attempt: None, ledger: Vec::new(), chain, snapshot: String::new(), now }
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now.0 += 1_000 * seconds;
    }

    pub fn with<T>(&mut self, work: impl FnOnce(&mut Attempt, Timestamp) -> T) -> T {
        let mut attempt = self.attempt.take().unwrap_or_else(|| self.join());
        let result = work(&mut attempt, self.now);
        for entry in attempt.take_events() {
            let before = self.chain;
            self.chain.seal(&entry);
            self.ledger.push((before, entry));
        }
        self.attempt = (self.processes == Processes::One).then_some(attempt);
        result
    }

    pub fn begin(&mut self, call: &Call) -> Verdict {
        self.judge(call).0
    }

    /// Makes a call, and returns the alarm that refused it or that it raised.
    pub fn step(&mut self, (tool, command, result, seconds): Step) -> Option<Alarm> {
        let call = call(tool, command);
        self.wait(2);
        match self.judge(&call) {
            (Verdict::Perform(_), _) => self.wait(seconds),
            (Verdict::Refuse(Refusal::LoopBlocked(alarm)), _) => return Some(*alarm),
            (_, alarm) => return alarm,
        }
        let outcome = match result {
            Ok(text) => Outcome::Done(text.into()),
            Err(text) => Outcome::Failed(text.into()),
        };
        self.with(|attempt, now| {
            let task = attempt.effects.facts().task_of(&call);
            let finished = attempt.finish(task, outcome, now);
            show(attempt, finished, now)
        })
    }

    fn judge(&mut self, call: &Call) -> (Verdict, Option<Alarm>) {
        let mut attempt = self.attempt.take().unwrap_or_else(|| self.join());
        if attempt.effects.facts().may_lack(call) {
            let mut whole = blank().effects;
            self.ledger.iter().for_each(|(_, entry)| whole.apply(entry));
            attempt.complete(whole);
        }
        self.attempt = Some(attempt);
        self.with(|attempt, now| {
            let mut proposal = attempt.propose(call, now).unwrap();
            attempt.check_for_loops(&mut proposal, now);
            let (judgement, repeat) = attempt.carry_out(proposal, &[], now);
            (judgement.verdict, show(attempt, repeat, now))
        })
    }

    fn join(&mut self) -> Attempt {
        let after = |snapshot: &Snapshot| &self.ledger[snapshot.chain().length() as usize..];
        let fits = |it: &Snapshot| after(it).iter().all(|(_, entry)| it.admits(&entry.event));
        let stored = Snapshot::parse(&self.snapshot).filter(fits);
        let snapshot = stored.unwrap_or_else(|| Snapshot::new(&run()));
        let tail = after(&snapshot).to_vec();
        let mut attempt = blank();
        let later = attempt.restore(snapshot, tail);
        if let Some(later) = later.filter(|_| self.processes != Processes::Forgetful) {
            self.snapshot = later.text();
        }
        let worker = Worker { name: "hook".into(), token: Default::default(), process: None };
        let opening = Opening { worker, goal: None, predecessor: Fate::Dead, checkpoint: None };
        attempt.join(opening, self.now);
        attempt
    }
}
