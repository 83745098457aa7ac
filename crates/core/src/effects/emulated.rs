//! The emulated calls of a run, so that a dry run meets the refusals that a real one would.

use super::reading::Operations;
use super::{Call, Declaration, EffectId, Journal, Refusal, Toolset};
use crate::json::Json;

/// What a refusal names in place of an effect, since an emulated call is none.
const NO_EFFECT: EffectId = EffectId(0);

#[derive(Clone, Debug, Default)]
pub(super) struct EmulatedCalls {
    finished: Vec<EmulatedCall>,
    /// Places in `finished`.
    operations: Operations<usize>,
    /// Those whose results are still being made up.
    pending: Vec<Call>,
}

#[derive(Clone, Debug)]
struct EmulatedCall {
    call: Call,
    result: Json,
    attempt: u64,
    person_turn: u64,
}

impl EmulatedCalls {
    pub(super) fn finished(&self) -> impl DoubleEndedIterator<Item = (&Call, &Json)> {
        self.finished.iter().map(|it| (&it.call, &it.result))
    }

    pub(super) fn begin(&mut self, call: &Call) {
        self.pending.push(call.clone());
    }

    pub(super) fn end(&mut self, call: &Call) {
        if let Some(place) = self.pending.iter().position(|it| it == call) {
            self.pending.remove(place);
        }
    }

    pub(super) fn keep(&mut self, call: Call, result: Json, journal: &Journal, tools: &Toolset) {
        let attempt = journal.summary().attempts;
        let person_turn = journal.person_turn();
        self.finished.push(EmulatedCall { call, result, attempt, person_turn });
        self.index(self.finished.len() - 1, tools);
    }

    pub(super) fn retool(&mut self, tools: &Toolset) {
        self.operations = Operations::default();
        (0..self.finished.len()).for_each(|place| self.index(place, tools));
    }

    /// The result or the refusal that `call` would get if the earlier ones had been real.
    pub(super) fn answer(
        &self,
        call: &Call,
        tool: &Declaration,
        journal: &Journal,
        tools: &Toolset,
    ) -> Option<Result<Json, Refusal>> {
        is_guarded(tool).then_some(())?;
        let reading = tools.read_call(call);
        let identity = reading.identity(tool);
        let latest = self.operations.of(identity).last().map(|&place| &self.finished[place]);
        let name = || tool.name.clone();
        if tool.key.is_empty() {
            let latest = latest.filter(|it| it.attempt == journal.summary().attempts)?;
            let is_repeat = (call.id.is_none() || call.id != latest.call.id)
                && journal.is_since_the_person_spoke(latest.person_turn);
            let result = latest.result.clone();
            return is_repeat
                .then(|| Err(Refusal::Duplicate { tool: name(), effect: NO_EFFECT, result }));
        }
        let is_this_operation = |it: &&Call| {
            it.tool == call.tool && tools.read_call(it).identity(tool).meant == identity.meant
        };
        let first =
            latest.map(|it| &it.call).or_else(|| self.pending.iter().find(is_this_operation))?;
        if tools.read_call(first).has_terms_of(&reading, tool) {
            return latest.map(|it| Ok(it.result.clone()));
        }
        let recorded = first.arguments.clone();
        Some(Err(Refusal::Conflict { tool: name(), effect: NO_EFFECT, recorded }))
    }

    fn index(&mut self, place: usize, tools: &Toolset) {
        let call = &self.finished[place].call;
        if let Some(tool) = tools.get(&call.tool).filter(|tool| is_guarded(tool)) {
            self.operations.add(tools.read_call(call).identity(tool), place);
        }
    }
}

fn is_guarded(tool: &Declaration) -> bool {
    tool.runs_once() && !tool.is_read_only()
}
