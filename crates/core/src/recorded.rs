//! Tells the calls in a transcript that a run's ledger has already, so that each counts once.
//!
//! A client sends a request again when it fails, with the same results in it. And a call that the
//! gateway guards is recorded when it is judged, before any transcript has it.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::effects::Intent;
use crate::ledger::{Event, Fingerprint, Relayed, RelayedCall, Step};

/// How many requests, and how many guarded calls, are remembered.
const REMEMBERED: usize = 256;

/// The latest calls of a run.
#[derive(Clone, Debug, Default)]
pub struct RecordedCalls {
    /// The latest first.
    requests: VecDeque<Request>,
    /// The tool and the id of each guarded call that no transcript has shown yet, the latest first.
    judged: VecDeque<(String, Option<Fingerprint>)>,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    /// Of its place in the conversation, its calls and their results. It is never stored.
    fingerprint: u64,
    replies: Option<u64>,
    was_answered: bool,
}

impl RecordedCalls {
    /// Marks what `turn` only repeats of the ledger.
    pub fn mark(&self, turn: &mut Relayed) {
        if turn.calls.is_empty() {
            return;
        }
        let own = fingerprint(turn);
        if self.requests.iter().any(|it| it.fingerprint == own) {
            turn.calls.clear();
            turn.resent = true;
        }
        if !self.judged.is_empty() {
            let mut judged = self.judged.clone();
            turn.calls.iter_mut().for_each(|call| call.judged = take(&mut judged, call));
        }
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::EffectStarted(Intent { tool, call_id, parent: None, .. })
            | Event::StepTaken(Step { tool, call_id, .. }) => {
                self.judged.truncate(REMEMBERED - 1);
                let id = call_id.as_deref().map(|id| Fingerprint::of(&[id]));
                self.judged.push_front((tool.clone(), id));
            }
            Event::TurnRelayed(turn) => self.note_request(turn),
            _ => {}
        }
    }

    fn note_request(&mut self, turn: &Relayed) {
        let was_answered = turn.tokens.is_some() && turn.failure.is_none();
        for request in
            self.requests.iter_mut().filter(|it| turn.resent && it.replies == turn.replies)
        {
            request.was_answered |= was_answered;
        }
        // A job that begins again may bring the very same calls. But the conversation may be
        // another that opens alike, so a request that is still to be tried again is kept.
        if turn.replies == Some(0) && turn.calls.is_empty() && !turn.resent {
            self.requests.retain(|it| !it.was_answered);
        }
        if !turn.calls.is_empty() {
            self.requests.truncate(REMEMBERED - 1);
            let fingerprint = fingerprint(turn);
            self.requests.push_front(Request { fingerprint, replies: turn.replies, was_answered });
        }
        for call in turn.calls.iter().filter(|call| call.judged) {
            take(&mut self.judged, call);
        }
    }
}

/// Says whether `call` was among them. Some providers give calls no id.
fn take(judged: &mut VecDeque<(String, Option<Fingerprint>)>, call: &RelayedCall) -> bool {
    let place = judged.iter().rposition(|(tool, id)| match call.id {
        Some(_) => *id == call.id && (call.tool.is_empty() || *tool == call.tool),
        None => *tool == call.tool,
    });
    place.and_then(|place| judged.remove(place)).is_some()
}

fn fingerprint(turn: &Relayed) -> u64 {
    let mut hasher = DefaultHasher::new();
    turn.replies.hash(&mut hasher);
    for call in &turn.calls {
        // A call with an id is told by it, since replicas may differ in what else they know of it.
        (call.id.unwrap_or(call.fingerprint), call.result_fingerprint).hash(&mut hasher);
    }
    hasher.finish()
}
