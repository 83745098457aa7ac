//! An attempt that was read from a snapshot, and so lacks the effects that are long over.

use super::Attempt;
use crate::effects::recall::{Bookmark, Recall};
use crate::effects::{Call, Snapshot};
use crate::ledger::{Chain, Entry};

impl Attempt {
    /// Reads a run from its snapshot and the `tail` of events after it, each with the chain before
    /// it. Returns a later snapshot, if one is due. The attempt must then be [joined](Self::join).
    pub fn restore(&mut self, snapshot: Snapshot, tail: Vec<(Chain, Entry)>) -> Option<Snapshot> {
        self.omitted = snapshot.omitted().clone();
        self.journal.count_in(&self.omitted);
        let mut recall = Recall::default();
        for entry in snapshot.kept() {
            self.apply(entry);
            recall.note(entry, &self.journal);
        }
        self.standing.clone_from(&self.omitted.standing);
        for (read, (_, entry)) in (1..).zip(&tail) {
            self.apply(entry);
            recall.note(entry, &self.journal);
            if let Some(bookmark) = snapshot.bookmark_after(read) {
                recall.resume(bookmark.clone());
            }
        }
        if self.journal.can_be_joined() {
            recall.show(&mut self.watch);
        }
        snapshot.advance(tail, &self.journal, Bookmark::of(&self.watch))
    }

    /// Whether its journal lacks any effect.
    pub fn is_abridged(&self) -> bool {
        self.omitted.effects.len() > 0
    }

    /// Whether an effect that it lacks could bear on `call`. If so, [complete](Self::complete) it first.
    pub fn may_lack(&self, call: &Call) -> bool {
        let Some(tool) = self.tools.get(&call.tool).filter(|_| self.is_abridged()) else {
            return false;
        };
        // A person may have made another call of it.
        let was_reviewed = !self.asked.approvals(call, &self.tools).is_empty()
            || !self.asked.divergences(call, &self.tools).is_empty();
        if was_reviewed || tool.emulated || tool.is_read_only() {
            return was_reviewed;
        }
        // A trace does not tell what a schema makes of an effect's arguments.
        if self.tools.schema(&call.tool).is_some()
            || call.id.as_deref().is_some_and(|id| self.omitted.effects.has_call_id(id))
        {
            return true;
        }
        if !tool.key.is_empty() {
            return tool.key.iter().all(|name| self.omitted.effects.has_argument(call, name));
        }
        let identity = tool.identity(&call.arguments);
        let latest_known = self.claims.with_identity(&identity).last().copied();
        !tool.volatile.is_empty()
            || call.received.is_some()
            || (tool.runs_once() && self.journal.has_had_a_break_since_the_person_spoke())
            || (self.omitted.effects.namesakes(identity).last()).is_some_and(|(id, stands)| {
                tool.runs_once() || (!stands && Some(id) > latest_known)
            })
    }

    /// Fills in what it lacks from `whole`, to which every stored event was applied.
    pub fn complete(&mut self, mut whole: Self) {
        whole.retool(&self.tools);
        self.unstored.iter().for_each(|entry| whole.apply(entry));
        for effect in whole.journal.effects().iter().filter(|it| !self.claims.is_unclaimed(it)) {
            whole.claims.mark_claimed(effect);
        }
        (self.journal, self.claims, self.asked) = (whole.journal, whole.claims, whole.asked);
        self.omitted = whole.omitted;
    }
}
