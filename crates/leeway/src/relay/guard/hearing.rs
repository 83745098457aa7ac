//! Tells a run what a request's transcript shows: how its calls ended, and whether a person has spoken.

use std::collections::HashMap;
use std::time::Duration;

use leeway_core::activity::Phase;
use leeway_core::effects::{Call, Effect, EffectState};
use leeway_core::json::{Arguments, Json};
use leeway_core::ledger::{Digest, Outcome};
use leeway_core::links::Link;
use leeway_core::loops::Speaker;
use leeway_formats::{Ending, Recapped, RecappedCall, RecappedResult};

use super::{SHORTEST_RANDOM_ID, Scene};
use crate::conversation::Transcript;
use crate::{Error, Run, driver, host};

/// How long a call may go unanswered before it is given up on, though nobody makes it again.
const LONGEST_UNANSWERED: Duration = Duration::from_hours(1);
pub(super) const UNANSWERED: &str = "the gateway let it through, and no result has come";
/// Between a provider's id and the turn, in the id of a call whose own may be another's too.
const AT_TURN: &str = "@turn";

pub(super) struct Hearing<'a> {
    run: &'a Run,
    scene: &'a Scene,
    recap: &'a [Recapped<'a>],
    /// The place of the first call or result that has each id.
    by_id: HashMap<&'a str, usize>,
    /// The place of each call's result.
    results: HashMap<usize, usize>,
    /// Whether the agent's hooks are at work, which see more of its calls than their results.
    has_hooks: bool,
}

/// A person's new instructions.
pub(super) struct Instruction {
    place: usize,
    pub(super) number: u64,
    /// By its words, which are the same if the conversation is played again, and by its place, which
    /// is the same if other words are sent into an exchange that was lost.
    pub(super) ids: [String; 2],
}

impl<'a> Hearing<'a> {
    pub(super) fn new(
        run: &'a Run,
        scene: &'a Scene,
        recap: &'a [Recapped<'a>],
    ) -> Result<Self, Error> {
        let mut by_id = HashMap::new();
        let mut results = HashMap::new();
        for (place, entry) in recap.iter().enumerate() {
            match entry {
                Recapped::Call(RecappedCall { id, .. })
                | Recapped::Result(RecappedResult { id, call: None, .. }) => {
                    by_id.entry(&**id).or_insert(place);
                }
                Recapped::Result(RecappedResult { call: Some(call), .. }) => {
                    results.insert(*call, place);
                }
                _ => {}
            }
        }
        let has_hooks = run.phase()?.is_some_and(|phase| phase != Phase::Idle);
        Ok(Self { run, scene, recap, by_id, results, has_hooks })
    }

    /// The id under which to journal a call of the next reply, and whether that is the provider's own.
    ///
    /// Some providers give no ids, and some count from 0 in each reply. To the journal, a call with an
    /// earlier one's id would be that call, delivered again.
    pub(super) fn id_for(&self, id: &str, tool: &str) -> (String, bool) {
        if id.len() >= SHORTEST_RANDOM_ID && !id.contains(tool) && !self.by_id.contains_key(id) {
            return (id.into(), true);
        }
        let turns = self.recap.iter().rev().find_map(|it| match it {
            Recapped::Model { turn, .. } => Some(*turn),
            _ => None,
        });
        let unique = hex::encode(host::random::<6>());
        (format!("{id}{AT_TURN}{}-{unique}", turns.unwrap_or(0) + 1), false)
    }

    /// Records the end of each call that awaits one, and that the transcript has a result for.
    pub(super) fn record_endings(&self) -> Result<(), Error> {
        let awaits = |it: &Effect| it.state == EffectState::Running || it.doubt().is_some();
        for effect in self.run.known_calls(awaits)? {
            // It is registered, if another replica let it through.
            self.run.supervisor().rules_for(&effect.intent.tool)?;
            let place = self.place_of(&effect);
            let result = place.map(|it| self.results.get(&it).copied().unwrap_or(it));
            match result.map(|it| &self.recap[it]) {
                Some(Recapped::Result(result)) => self.record_ending(&effect, result)?,
                _ if effect.is_in_flight()
                    && !self.has_hooks
                    && effect.started_at().after(LONGEST_UNANSWERED) < host::now() =>
                {
                    driver::give_up_on(self.run, &effect, UNANSWERED)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn record_ending(&self, effect: &Effect, result: &RecappedResult<'_>) -> Result<(), Error> {
        let mut call = effect.intent.call();
        // Only the transcript has the redacted values, which the result may repeat.
        if let Some(Recapped::Call(made)) = result.call.map(|it| &self.recap[it])
            && made.tool == call.tool
            && let Some(arguments) = arguments_in(made)
        {
            call.arguments = arguments;
        }
        let text = String::from(&*result.text);
        let done = || Outcome::Done(text.as_str().into());
        // For a tool of no declared kind, a failure would free its key.
        let must_be_sure = self.run.supervisor().rules().journals(&call.tool);
        let outcome = match result.ending() {
            Ending::Done if !effect.is_in_flight() => {
                return self.run.report_after_all(effect, &call, done());
            }
            Ending::Done => done(),
            _ if self.has_hooks || !effect.is_in_flight() => return Ok(()),
            Ending::Unheard => {
                let why = format!("in the place of a result, the agent says: {text}");
                return driver::give_up_on(self.run, effect, &why);
            }
            Ending::SeemsFailed if must_be_sure => Outcome::CutOff(text),
            Ending::SeemsFailed => done(),
            Ending::Failed => Outcome::Failed(text),
        };
        self.run.report(&call, outcome).map(drop)
    }

    /// Notes a person's latest instructions, if they came after every call that the run has made.
    pub(super) fn record_instructions(&self) -> Result<(), Error> {
        if self.has_hooks || self.scene.is_a_subagents {
            return Ok(());
        }
        let link = self.scene.link.as_ref();
        let Some(latest) = instructions(self.recap, link).pop() else {
            return link.map_or(Ok(()), |it| self.run.person_sent_as_any(&it.instruction));
        };
        // A window that slides would give old words a new number.
        let calls = self.run.known_calls(|_| true)?;
        let last_call = calls.iter().rev().find_map(|effect| self.place_of(effect));
        if last_call < Some(latest.place) {
            self.run.person_sent_as_any(&latest.ids)
        } else {
            Ok(())
        }
    }

    /// Before a call to `tool`: the agent may be making again, in other words, one that it has lost track of.
    pub(super) fn record_losses(&self, tool: &str) -> Result<(), Error> {
        if !self.run.supervisor().tool(tool).is_some_and(|it| it.declaration.may_diverge()) {
            return Ok(());
        }
        let mut has_lost_one = false;
        for effect in self.run.known_calls(|it| it.intent.tool == tool && it.stands())? {
            let is_held =
                self.scene.link.as_ref().is_some_and(|it| it.began <= effect.started_at());
            // Subagents work side by side, so the call that one of them lacks is another's.
            if effect.is_in_flight() && !self.scene.is_a_subagents {
                driver::give_up_on(self.run, &effect, UNANSWERED)?;
            }
            has_lost_one = has_lost_one || (!is_held && self.place_of(&effect).is_none());
        }
        if has_lost_one { self.run.compacted() } else { Ok(()) }
    }

    /// Where the transcript has an effect's call, or its result if the provider holds the call.
    fn place_of(&self, effect: &Effect) -> Option<usize> {
        let id = effect.intent.call_id.as_deref()?;
        let Some((own, turn)) = id.rsplit_once(AT_TURN) else {
            return self.by_id.get(id).copied();
        };
        let turn: u64 = turn.split('-').next()?.parse().ok()?;
        let is_its = |call: &RecappedCall<'_>| {
            let stored = || self.run.masked(&Call::new(&*call.tool, arguments_in(call)?)).ok();
            call.turn == turn
                && call.tool == effect.intent.tool
                && stored().is_some_and(|it| it.arguments == effect.intent.arguments)
        };
        self.recap.iter().rposition(|entry| match entry {
            Recapped::Call(call) => is_its(call),
            Recapped::Result(result) => {
                result.call.is_none() && !own.is_empty() && result.id == own
            }
            _ => false,
        })
    }
}

fn arguments_in(call: &RecappedCall<'_>) -> Option<Arguments> {
    let text = Some(&*call.arguments).filter(|it| !it.trim().is_empty()).unwrap_or("{}");
    let input = Json::from_text(text).unwrap_or_else(|_| text.into());
    driver::arguments_of(&call.tool, &input).ok()
}

/// Those in `recap`, which goes on from `link` if the provider holds what came before.
pub(super) fn instructions(recap: &[Recapped<'_>], link: Option<&Link>) -> Vec<Instruction> {
    let mut transcript = Transcript::default();
    if link.is_some() {
        transcript.model("…", false);
    }
    // The latest reply, until a person answers it. What they add before the next is no more leave.
    let mut unanswered = link.map(|it| it.began.0.to_string());
    let mut found = Vec::new();
    for (place, entry) in recap.iter().enumerate() {
        match entry {
            Recapped::User { text, files, name } => {
                let before = transcript.len();
                transcript.user_with(text, *files, name.as_deref(), Speaker::Unknown);
                let is_new = transcript.len() > before && transcript.ends_in_new_instructions();
                if let Some(reply) = unanswered.take_if(|_| is_new) {
                    let number = link.map_or(0, |it| it.instructions) + found.len() as u64 + 1;
                    let id = |by: &str, text: &str| {
                        Digest::of_fields([by, text, &number.to_string()]).to_string()
                    };
                    found.push(Instruction {
                        place,
                        number,
                        ids: [id("words", text), id("after", &reply)],
                    });
                }
            }
            Recapped::Model { text, has_calls, .. } => {
                transcript.model(text, *has_calls);
                unanswered = Some(text.clone());
            }
            Recapped::Result(result) => transcript.tool(&*result.id),
            Recapped::Call(_) => {}
        }
    }
    found
}
