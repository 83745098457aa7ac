//! Lets one of two workers move at a time, and walks through the ways to choose what happens next.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard};

/// The choices of one schedule. The first option of each is the one where nothing goes wrong.
#[derive(Clone, Debug, Default)]
pub struct Trail(Vec<Choice>);

#[derive(Clone, Debug)]
struct Choice {
    taken: usize,
    options: usize,
    what: String,
}

impl Trail {
    /// The next schedule, depth first, that has at most `bound` deviations.
    pub fn next(mut self, bound: usize) -> Option<Self> {
        loop {
            let last = self.0.pop()?;
            let deviations = self.0.iter().filter(|it| it.taken > 0).count();
            if last.taken + 1 < last.options && deviations < bound {
                self.0.push(Choice { taken: last.taken + 1, ..last });
                return Some(self);
            }
        }
    }
}

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|choice| write!(f, "\n  {}", choice.what))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    GoesOn,
    LetsTheOtherGo,
    /// It does so for longer than its lease, and then carries on.
    IsSuspended,
    Dies,
}

#[derive(Default)]
pub struct State {
    planned: Trail,
    taken: Trail,
    moving: usize,
    has_ended: [bool; 2],
    pub is_dead: [bool; 2],
    /// The tokens under which each worker has asked for leases.
    pub tokens: [Vec<[u8; 16]>; 2],
    pub lapsed: HashSet<[u8; 16]>,
}

pub struct Schedule {
    state: Mutex<State>,
    changed: Condvar,
}

impl Schedule {
    pub fn new(planned: Trail) -> Self {
        Self { state: Mutex::new(State { planned, ..State::default() }), changed: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn trail(&self) -> Trail {
        self.state().taken.clone()
    }

    pub fn choose<T: Copy + fmt::Debug>(&self, worker: usize, what: &str, options: &[T]) -> T {
        let mut state = self.state();
        let planned = state.planned.0.get(state.taken.0.len()).map_or(0, |it| it.taken);
        // A run's own background thread may store an event early, and so leave out a request.
        let taken = planned.min(options.len() - 1);
        let what = format!("worker {worker}, {what}: {:?}", options[taken]);
        state.taken.0.push(Choice { taken: planned, options: options.len(), what });
        options[taken]
    }

    /// Comes before all that a worker does which another could notice. False if the worker is dead.
    pub fn step(&self, worker: usize, what: &str) -> bool {
        if self.state().is_dead[worker] {
            return false;
        }
        let options: &[Turn] = match self.state().has_ended[1 - worker] {
            true => &[Turn::GoesOn, Turn::Dies],
            false => &[Turn::GoesOn, Turn::LetsTheOtherGo, Turn::IsSuspended, Turn::Dies],
        };
        let turn = self.choose(worker, what, options);
        if matches!(turn, Turn::IsSuspended | Turn::Dies) {
            let mut state = self.state();
            let tokens = state.tokens[worker].clone();
            state.lapsed.extend(tokens);
            state.is_dead[worker] = turn == Turn::Dies;
        }
        if matches!(turn, Turn::LetsTheOtherGo | Turn::IsSuspended) {
            self.give_way(worker);
        }
        turn != Turn::Dies
    }

    pub fn give_way(&self, worker: usize) {
        let mut state = self.state();
        if !state.has_ended[1 - worker] {
            state.moving = 1 - worker;
            self.changed.notify_all();
            drop(state);
            self.await_turn(worker);
        }
    }

    pub fn await_turn(&self, worker: usize) {
        drop(self.changed.wait_while(self.state(), |state| state.moving != worker));
    }

    pub fn end(&self, worker: usize) {
        let mut state = self.state();
        state.has_ended[worker] = true;
        state.moving = 1 - worker;
        // Whatever lease it has failed to give up lapses in time.
        let tokens = state.tokens[worker].clone();
        state.lapsed.extend(tokens);
        self.changed.notify_all();
    }
}
