//! Two workers, a store, the world and a person, and what each step does to them.
//!
//! Every verdict and every event comes from the core. This only plays its host: it stores events
//! before it acts on them, and stops when the store says that the lease is gone.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use leeway_core::attempt::Attempt;
use leeway_core::effects::{
    Checkpoint, EffectId, Fate, Journal, Opening, Refusal, Task, Verdict, Work,
};
use leeway_core::json::Json;
use leeway_core::ledger::{self, Entry, Event, Outcome, Timestamp};
use leeway_core::loops::Detector;
use leeway_core::reviews::{Question, ReviewNumber};

use crate::person;
use crate::setting::{HostBug, Operation, Setting, Sort, operation_of};
use crate::steps::{Step, Trouble};
use crate::worker::{Pending, Stage, Worker, hash_of};
use crate::world::{World, receipt};

const NOW: Timestamp = Timestamp(1);

#[derive(Clone, Debug)]
pub struct System {
    pub world: World,
    ledger: Arc<Vec<Entry>>,
    ledger_hash: u64,
    /// What the stored events add up to.
    pub journal: Arc<Journal>,
    pub workers: Vec<Arc<Worker>>,
    /// The latest checkpoint, and the results that its agent had.
    pub saved: Option<(Checkpoint, BTreeSet<Operation>)>,
    pub calls: u8,
    pub faults: u8,
}

impl System {
    pub fn new() -> Self {
        let journal = Arc::new(Journal::new("run".parse().unwrap()));
        let (world, ledger, ledger_hash, workers, saved, calls, faults) = Default::default();
        Self { world, ledger, ledger_hash, journal, workers, saved, calls, faults }
    }

    pub fn take(&mut self, step: Step, setting: &Setting) {
        match step {
            Step::Open { remembers } => self.open(remembers, setting),
            Step::Call { worker, operation, is_reworded } => {
                self.calls += 1;
                self.worker(worker).worded.insert((operation, is_reworded));
                let stage = Stage::Finished { result: None, begins_again: true };
                let (ticket, is_cancelled, has_timed_out) = (self.calls.into(), false, false);
                let call =
                    Pending { operation, is_reworded, ticket, stage, is_cancelled, has_timed_out };
                self.begin(worker, call, setting);
            }
            Step::Advance { worker, call } => {
                let call = self.worker(worker).calls.remove(call);
                self.advance(worker, call, setting);
            }
            Step::Trouble { worker, call, trouble } => {
                self.faults += 1;
                let call = self.worker(worker).calls.remove(call);
                self.strike(worker, call, trouble, setting);
            }
            Step::Crash { worker } => {
                self.faults += 1;
                self.workers.remove(worker);
            }
            Step::Close { worker } => {
                self.worker(worker).attempt("close").effects.close(NOW);
                self.flush(worker);
                self.workers.remove(worker);
            }
            Step::Decide { review, approves } => self.decide(review, approves),
        }
        self.workers.retain(|it| !(it.has_lost_the_run && it.calls.is_empty()));
    }

    fn worker(&mut self, place: usize) -> &mut Worker {
        Arc::make_mut(&mut self.workers[place])
    }

    fn open(&mut self, remembers: bool, setting: &Setting) {
        let last = self.journal.summary().attempts;
        let is_alive = self.workers.iter().any(|it| it.number == last);
        self.faults += u8::from(is_alive);
        let is_sure = !is_alive || setting.bug == Some(HostBug::TakesAPausedWorkerForDead);
        let (checkpoint, got) = self.saved.clone().filter(|_| remembers).unzip();
        let opening = Opening {
            worker: ledger::Worker { name: "a worker".into(), token: [0; 16], process: None },
            goal: None,
            predecessor: if is_sure { Fate::Dead } else { Fate::Unknown },
            checkpoint,
        };
        let run = self.journal.run().clone();
        let mut attempt = Attempt::new(run, Arc::clone(&setting.tools), Detector::default());
        self.ledger.iter().for_each(|entry| attempt.apply(entry));
        let history = hash_of(self.ledger_hash, &opening);
        attempt.open(opening, NOW);
        self.append(attempt.take_events());
        self.workers.push(Arc::new(Worker {
            attempt,
            number: last + 1,
            position: self.ledger.len(),
            has_lost_the_run: false,
            calls: Vec::new(),
            got: got.unwrap_or_default(),
            worded: BTreeSet::new(),
            history,
        }));
    }

    fn begin(&mut self, place: usize, mut pending: Pending, setting: &Setting) {
        let expects_news = self.workers[place].attempt.journal().expects_news();
        if pending.is_cancelled || (expects_news && !self.flush(place)) {
            return;
        }
        let mut call = setting.call(pending.operation, pending.is_reworded);
        call.ticket = Some(pending.ticket);
        let worker = self.worker(place);
        let (judgement, _) = {
            let attempt = worker.attempt(&call);
            let mut proposal = attempt.propose(&call, NOW).unwrap();
            attempt.check_for_loops(&mut proposal, NOW);
            attempt.carry_out(proposal, setting.ask().as_slice(), NOW)
        };
        assert!(judgement.needs_sync || matches!(judgement.verdict, Verdict::Busy(_)));
        pending.stage = Stage::Judged(judgement.verdict.into());
        worker.calls.push(pending);
    }

    fn advance(&mut self, place: usize, mut call: Pending, setting: &Setting) {
        call.stage = match call.stage.clone() {
            Stage::Judged(verdict) => {
                let is_rash = setting.bug == Some(HostBug::RunsBeforeTheIntentIsStored);
                match *verdict {
                    _ if !is_rash && !self.flush(place) => return,
                    Verdict::Perform(task) => {
                        let journal = self.workers[place].attempt.journal();
                        let effect = journal.effect(task.work.effect().unwrap()).unwrap();
                        Stage::Started(task, effect.intent.idempotency_key.clone())
                    }
                    Verdict::Answer(result, _)
                    | Verdict::Refuse(Refusal::Duplicate { result, .. }) => {
                        return self.deliver(place, &call, &result, setting);
                    }
                    Verdict::Busy(_) | Verdict::Wait(_) | Verdict::Refuse(_) => return,
                }
            }
            Stage::Started(task, key) => {
                let result = self.act(&task, key, setting);
                Stage::Acted(task, result)
            }
            Stage::Acted(task, result) => {
                let outcome = result.map_or(Outcome::NotApplied("not found".into()), Outcome::Done);
                return self.finish(place, call, task, outcome);
            }
            Stage::Finished { result, begins_again } => {
                return match (self.flush(place), result) {
                    (true, _) if begins_again => self.begin(place, call, setting),
                    (true, Some(result)) => self.deliver(place, &call, &result, setting),
                    _ => {}
                };
            }
        };
        self.worker(place).calls.push(call);
    }

    fn act(&mut self, task: &Task, key: String, setting: &Setting) -> Option<Json> {
        let (world, result) = (&mut self.world, receipt(&key));
        match task.work {
            Work::Reconcile(_) => return world.has(&key).then_some(result),
            Work::Compensate(_) => world.standing.retain(|it| it.1 != key),
            _ if setting.sort == Sort::Idempotent && world.has(&key) => {}
            _ => world.standing.push((operation_of(&task.call.arguments), key)),
        }
        Some(result)
    }

    fn strike(&mut self, place: usize, mut call: Pending, trouble: Trouble, setting: &Setting) {
        let why = || "it went wrong".to_owned();
        match (trouble, call.stage.clone()) {
            (Trouble::Refusal, Stage::Started(task, _)) => {
                return self.finish(place, call, task, Outcome::NotApplied(why()));
            }
            (Trouble::Error, Stage::Started(task, _) | Stage::Acted(task, _)) => {
                return self.finish(place, call, task, Outcome::Failed(why()));
            }
            (Trouble::Timeout, Stage::Started(task, _)) => {
                // A client's own timeout is only a failure, whose words the core must read.
                let outcome = match (setting.sort, task.work) {
                    (Sort::Reconciled, Work::Execute(_)) => Outcome::Failed("timed out".into()),
                    _ => Outcome::Abandoned(why()),
                };
                self.finish(place, call.clone(), task, outcome);
                call.has_timed_out = true;
            }
            _ if setting.bug == Some(HostBug::KeepsACancelledCallsResult) => {}
            _ => self.worker(place).attempt(("give up", call.ticket)).effects.give_up(call.ticket),
        }
        call.is_cancelled = true;
        self.worker(place).calls.push(call);
    }

    fn finish(&mut self, place: usize, mut call: Pending, task: Task, outcome: Outcome) {
        let is_hook = !matches!(task.work, Work::Execute(_));
        let begins_again =
            matches!(task.work, Work::Reconcile(_)) || (is_hook && outcome.error().is_none());
        let result = if let Outcome::Done(result) = &outcome { Some(result.clone()) } else { None };
        let attempt = self.worker(place).attempt((&task, &outcome));
        match task.work {
            _ if !call.has_timed_out => drop(attempt.finish(task, outcome, NOW)),
            Work::Execute(effect) => attempt.effects.late_result(effect, outcome, NOW),
            _ => return,
        }
        call.stage = Stage::Finished { result, begins_again };
        self.worker(place).calls.push(call);
    }

    fn deliver(&mut self, place: usize, call: &Pending, result: &Json, setting: &Setting) {
        if call.is_cancelled {
            return;
        }
        self.world.note_result(call.operation, result);
        let worker = self.worker(place);
        worker.got.insert(call.operation);
        if setting.sort == Sort::Irreversible && worker.calls.is_empty() {
            self.saved = Some((worker.attempt.effects.facts().checkpoint(), worker.got.clone()));
        }
    }

    /// Stores a worker's events, and says whether it still has the run.
    fn flush(&mut self, place: usize) -> bool {
        let (ledger, latest) = (Arc::clone(&self.ledger), self.journal.summary().attempts);
        let worker = self.worker(place);
        let own = worker.attempt("flush").take_events();
        if worker.number != latest {
            worker.has_lost_the_run = true;
            self.append(own.into_iter().filter_map(as_evidence).collect());
            return false;
        }
        let late = own.iter().filter(|it| matches!(it.event, Event::LateResult { .. }));
        for entry in ledger[worker.position..].iter().chain(late) {
            worker.attempt(entry).apply(entry);
        }
        worker.position = ledger.len() + own.len();
        self.append(own);
        true
    }

    fn decide(&mut self, number: ReviewNumber, approves: bool) {
        let review = self.journal.review(number).unwrap();
        let decision = person::answer(review, approves, &self.journal, &self.world);
        if let Question::UnknownOutcome { idempotency_key: key, arguments, .. } = &review.question
            && self.workers.iter().any(|worker| worker.may_act_on(key))
        {
            self.world.denied.push((operation_of(arguments), key.clone()));
        }
        let event = self.journal.decide(number, decision.by("ann"), |_, _| Ok(()), NOW).unwrap();
        self.append(vec![Entry { at: NOW, event }]);
    }

    fn append(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            Arc::make_mut(&mut self.journal).apply(&entry);
            if let Event::LateResult { effect, outcome: Outcome::Done(_) } = &entry.event {
                self.withdraw_the_excuse(*effect);
            }
            self.ledger_hash = hash_of(self.ledger_hash, &entry);
            Arc::make_mut(&mut self.ledger).push(entry);
        }
    }

    /// A mistaken denial excuses no call that is judged after the ledger has shown it wrong.
    fn withdraw_the_excuse(&mut self, id: EffectId) {
        let Some(effect) = self.journal.effect(id) else { return };
        let operation = operation_of(&effect.intent.arguments);
        let is_retried = |journal: &Journal| {
            journal
                .effects()
                .iter()
                .any(|it| it.stands() && operation_of(&it.intent.arguments) == operation)
        };
        let tries = self.world.standing.iter().filter(|it| it.0 == operation).count();
        let is_under_way =
            self.workers.iter().flat_map(|it| &it.calls).any(|it| it.operation == operation);
        if tries == 1 && !is_under_way && !is_retried(&self.journal) {
            self.world.denied.retain(|it| it.0 != operation);
        }
    }
}

/// What is kept of the events of a worker that has lost the run.
fn as_evidence(entry: Entry) -> Option<Entry> {
    let event = match entry.event {
        Event::EffectEnded { outcome: Outcome::Abandoned(_), .. } => return None,
        Event::EffectEnded { effect, outcome } | Event::LateResult { effect, outcome } => {
            Event::LateResult { effect, outcome }
        }
        _ => return None,
    };
    Some(Entry { event, ..entry })
}

impl Hash for System {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let saved = format!("{:?}", self.saved);
        (&self.world, self.ledger_hash, &self.workers, saved, self.calls, self.faults).hash(hasher);
    }
}

impl PartialEq for System {
    fn eq(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|system| {
            let mut hasher = DefaultHasher::new();
            system.hash(&mut hasher);
            hasher.finish()
        });
        own == other
    }
}
