//! What may happen next: an agent's call, its next stage, a fault, or a person's decision.

use leeway_core::effects::Work;
use leeway_core::reviews::ReviewNumber;

use crate::setting::{Operation, Setting, Sort};
use crate::system::System;
use crate::worker::{Pending, Stage, Worker};

const WORKERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// With `remembers`, from the last checkpoint. It is a fault if another worker has the run.
    Open {
        remembers: bool,
    },
    Call {
        worker: usize,
        operation: Operation,
        is_reworded: bool,
    },
    /// The next thing that a call does when nothing goes wrong.
    Advance {
        worker: usize,
        call: usize,
    },
    Trouble {
        worker: usize,
        call: usize,
        trouble: Trouble,
    },
    Crash {
        worker: usize,
    },
    Close {
        worker: usize,
    },
    Decide {
        review: ReviewNumber,
        approves: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Refusal,
    Error,
    Timeout,
    Cancellation,
}

impl System {
    pub fn list_steps(&self, setting: &Setting, steps: &mut Vec<Step>) {
        let (may_fail, may_call) = (self.faults < setting.faults, self.calls < setting.calls);
        let holder = self.workers.iter().find(|it| it.number == self.journal.summary().attempts);
        if self.workers.len() < WORKERS && (holder.is_none() || may_fail) {
            let is_needed = may_call || self.journal.summary().in_flight > 0;
            steps.extend(is_needed.then_some(Step::Open { remembers: false }));
            steps.extend(
                (may_call && self.saved.is_some()).then_some(Step::Open { remembers: true }),
            );
        }
        for (worker, it) in self.workers.iter().enumerate() {
            if may_call && !it.has_lost_the_run {
                // The first call's operation and wording are as good as any other.
                let choices = [(0, false), (0, true), (1, false)].into_iter();
                let choices = choices.take(if self.calls == 0 { 1 } else { 3 });
                let calls = choices.filter(|&choice| may_call_for(it, choice, setting));
                steps.extend(calls.map(|(operation, is_reworded)| Step::Call {
                    worker,
                    operation,
                    is_reworded,
                }));
            }
            for (call, pending) in it.calls.iter().enumerate() {
                steps.push(Step::Advance { worker, call });
                let troubles = troubles(pending, setting).filter(|_| may_fail);
                steps.extend(troubles.map(|trouble| Step::Trouble { worker, call, trouble }));
            }
            if !it.worded.is_empty() {
                steps.extend(may_fail.then_some(Step::Crash { worker }));
            }
            let is_done = !may_call && it.calls.is_empty() && !it.has_lost_the_run;
            steps.extend(is_done.then_some(Step::Close { worker }));
        }
        for review in self.journal.open_reviews() {
            let answers =
                [true, false].into_iter().take(1 + usize::from(review.approval().is_some()));
            steps.extend(
                answers.map(|approves| Step::Decide { review: review.id.number, approves }),
            );
        }
    }
}

/// What an agent may ask for without breaking its side of the promise.
fn may_call_for(
    worker: &Worker,
    (operation, is_reworded): (Operation, bool),
    setting: &Setting,
) -> bool {
    let is_waiting = worker.calls.iter().any(|it| it.operation == operation && !it.is_cancelled);
    let is_same_words = !worker.worded.contains(&(operation, !is_reworded));
    setting.is_keyed()
        || (setting.runs_once() && is_same_words)
        || !(is_waiting || worker.got.contains(&operation))
}

fn troubles(call: &Pending, setting: &Setting) -> impl Iterator<Item = Trouble> {
    let (is_started, has_acted, is_hook) = match &call.stage {
        _ if call.has_timed_out => (false, false, false),
        Stage::Started(task, _) => (true, false, !matches!(task.work, Work::Execute(_))),
        Stage::Acted(..) => (false, true, false),
        Stage::Judged(_) | Stage::Finished { .. } => (false, false, false),
    };
    let troubles = [
        (Trouble::Refusal, is_started && !is_hook),
        // The error of a tool that declares nothing is taken at its word.
        (Trouble::Error, is_started || (has_acted && setting.sort != Sort::Undeclared)),
        (Trouble::Timeout, is_started),
        (Trouble::Cancellation, !call.is_cancelled),
    ];
    troubles.into_iter().filter_map(|(trouble, may_strike)| may_strike.then_some(trouble))
}
