//! Gives each held call of one reply its fate.

use leeway_core::effects::{Call, Notes};
use leeway_core::ledger::{Outcome, RunId};
use leeway_formats::{Fate, HeldCall, Recapped, id_hash, recap};

use super::hearing::{Hearing, UNANSWERED};
use super::held::{Held, input_of, refusal};
use super::{CallGuard, Scene};
use crate::driver::{self, Admission};
use crate::supervisor::Stake;
use crate::{Error, Run, Wait, host};

const WHILE_WAITING: &str = "It was not made. When they have answered, make this very call again.";

/// The held calls of one reply, with what has been decided of each.
#[derive(Default)]
pub struct HeldTurn {
    calls: Vec<Held>,
    /// The run that judged them.
    run: Option<RunId>,
    /// Whether the model is not to be asked again, since all that it could do is wait.
    ends_the_turn: bool,
}

impl HeldTurn {
    /// Whether every call has its fate.
    pub fn is_settled(&self) -> bool {
        self.calls.iter().all(|it| it.fate.is_some())
    }

    /// Whether the journal says of any call that the client has it.
    pub fn has_started(&self) -> bool {
        self.calls.iter().any(|it| it.started.is_some())
    }

    /// Whether the model is not to be asked again.
    pub fn ends_the_turn(&self) -> bool {
        self.ends_the_turn
    }

    /// The run that judged any of the calls.
    pub fn run(&self) -> Option<&RunId> {
        self.run.as_ref()
    }

    /// What the calls wait for, in words.
    pub fn waits(&self) -> impl Iterator<Item = String> {
        self.calls.iter().filter_map(|it| it.wait.as_ref()).map(in_words)
    }

    /// The fate of each call, once it [is settled](Self::is_settled).
    pub fn fates(&self) -> Vec<Fate> {
        self.calls.iter().map(|it| it.fate.clone().expect("it is settled")).collect()
    }

    /// Settles the calls that cannot be judged, for the reason `why`.
    pub fn fail(&mut self, why: &str) {
        for held in self.calls.iter_mut().filter(|it| it.fate.is_none()) {
            held.wait = None;
            self.ends_the_turn |= held.is_guarded;
            held.fate = Some(match held.is_guarded {
                true => {
                    refusal(format!("Leeway has failed, so it cannot let this call run: {why}."))
                }
                false => Fate::Release,
            });
        }
    }
}

impl CallGuard {
    /// Settles those of `calls` that need no store. A call that comes with a fate keeps it.
    pub fn sort_at_once(&self, scene: &Scene, calls: Vec<(HeldCall, Option<Fate>)>) -> HeldTurn {
        let sort = |(held, fate): (HeldCall, Option<Fate>)| {
            let mut sorted =
                Held { held, call: None, is_guarded: true, fate, wait: None, started: None };
            if sorted.fate.is_none() {
                match self.stake_in(scene, &sorted.held) {
                    Ok(Some((call, is_guarded))) => {
                        (sorted.call, sorted.is_guarded) = (Some(call), is_guarded)
                    }
                    Ok(None) => sorted.fate = Some(Fate::Release),
                    Err(why) => sorted.fate = Some(refusal(format!("It cannot be judged: {why}."))),
                }
            }
            self.note_passing(&sorted.held.id, sorted.call.is_none());
            sorted
        };
        HeldTurn { calls: calls.into_iter().map(sort).collect(), ..HeldTurn::default() }
    }

    /// The call, if anything applies to it, and whether that does more than observe.
    fn stake_in(&self, scene: &Scene, held: &HeldCall) -> Result<Option<(Call, bool)>, String> {
        if !self.may_apply_at_once(&held.tool) {
            return Ok(None);
        }
        // Some clients mend such arguments, and would run what nobody has judged.
        let input = input_of(held).ok_or("its arguments are not valid JSON")?;
        let arguments = driver::arguments_of(&held.tool, &input).map_err(|it| it.to_string())?;
        let mut call = Call::new(&held.tool, arguments);
        call.folders.clone_from(&scene.folders);
        let stake =
            self.supervisor.rules_for(&call.tool).and_then(|it| it.stake_in(&call, &scene.labels));
        let stake = stake.map_err(|it| it.to_string())?;
        Ok((stake != Stake::None).then_some((call, stake == Stake::Guarded)))
    }

    /// Judges the calls that have no fate. If any must wait, and `may_wait`, no effect is left in flight.
    pub fn judge(&self, scene: &Scene, body: &[u8], turn: &mut HeldTurn, may_wait: bool) {
        let unjudged = Vec::from_iter(turn.calls.iter().map(|it| it.fate.is_none()));
        if let Err(error) = self.try_to_judge(scene, body, turn, may_wait) {
            tracing::warn!(run = %scene.run, "cannot judge a call: {error}");
            // Nothing that was decided is known to be stored.
            let undone = turn.calls.iter_mut().zip(unjudged).filter(|it| it.1);
            undone.for_each(|(held, _)| held.fate = None);
            turn.fail(&error.to_string());
            self.withdraw(scene, turn);
        }
    }

    fn try_to_judge(
        &self,
        scene: &Scene,
        body: &[u8],
        turn: &mut HeldTurn,
        may_wait: bool,
    ) -> Result<(), Error> {
        let recap = recap(scene.dialect, body);
        let ids = || {
            let id_of = |it: &Recapped<'_>| {
                if let Recapped::Result(it) = it { Some(id_hash(&it.id)) } else { None }
            };
            recap.iter().filter_map(id_of).collect()
        };
        let id = self.run_of(scene, body, ids)?.0;
        turn.run = Some(id.clone());
        self.in_run(&id, scene, |run| {
            let hearing = Hearing::new(run, scene, &recap)?;
            hearing.record_endings()?;
            hearing.record_instructions()?;
            for held in turn.calls.iter_mut().filter(|it| it.fate.is_none()) {
                let Some(call) = &mut held.call else { continue };
                hearing.record_losses(&call.tool)?;
                if call.id.is_none() {
                    let (journalled, is_own) = hearing.id_for(&held.held.id, &call.tool);
                    if is_own && !scene.is_chosen {
                        self.link_call(&journalled, &id)?;
                    }
                    call.id = Some(journalled);
                }
            }
            for place in 0..turn.calls.len() {
                turn.admit(run, place)?;
            }
            if !turn.is_settled() && may_wait {
                return turn
                    .take_back(run, "it was not started, since another call of its reply waits");
            }
            for held in &mut turn.calls {
                if let Some(wait) = held.wait.as_ref().filter(|_| held.fate.is_none()) {
                    held.fate = Some(refusal(format!("{}. {WHILE_WAITING}", in_words(wait))));
                    turn.ends_the_turn = true;
                }
            }
            Ok(())
        })
    }

    /// Whether all that the turn waits for may be over. A store that fails is waited out.
    pub fn may_go_on(&self, turn: &HeldTurn) -> bool {
        turn.calls.iter().all(|held| match &held.wait {
            Some(Wait::Review(review)) => self
                .supervisor
                .review(&review.id)
                .is_ok_and(|it| !it.is_open() || it.has_expired(host::now())),
            Some(Wait::Effect(_)) | None => true,
        })
    }

    /// Records that the client never got the calls that were to be released.
    pub fn withdraw(&self, scene: &Scene, turn: &mut HeldTurn) {
        let Some(id) = turn.run.clone().filter(|_| turn.has_started()) else { return };
        let fates = Vec::from_iter(turn.calls.iter().map(|it| it.fate.clone()));
        // If this fails they stay in flight, and a person is asked before any is made again.
        let _ = self
            .in_run(&id, scene, |run| turn.take_back(run, "its reply never reached the client"));
        for (held, fate) in turn.calls.iter_mut().zip(fates) {
            (held.fate, held.started) = (fate, None);
        }
    }
}

impl HeldTurn {
    fn admit(&mut self, run: &Run, place: usize) -> Result<(), Error> {
        let Some(call) =
            self.calls[place].call.as_ref().filter(|_| self.calls[place].fate.is_none())
        else {
            return Ok(());
        };
        let call = driver::with_key_converted(run.supervisor(), call);
        let mut admission = driver::admit(run, &call);
        if let Ok(Admission::Wait(Wait::Effect(busy))) = admission
            && let Some(earlier) = run.call_around(busy)?
        {
            let is_its =
                |it: &Held| it.started.as_ref().is_some_and(|it| it.id == earlier.intent.call_id);
            admission = if self.calls.iter().any(is_its) {
                Ok(Admission::Refused("The same reply makes it already.".into(), Notes::default()))
            } else {
                driver::give_up_on(run, &earlier, UNANSWERED)?;
                driver::admit(run, &call)
            };
        }
        let held = &mut self.calls[place];
        held.wait = None;
        match admission {
            Ok(Admission::Run(permit)) => held.release(permit, &call)?,
            Ok(Admission::Reply(reply)) => {
                held.fate = Some(Fate::Withhold {
                    text: driver::in_place_of_a_call(&reply),
                    is_error: false,
                });
            }
            Ok(Admission::Refused(why, notes)) => {
                held.fate = Some(refusal(notes.around(&why)));
                self.ends_the_turn |= run.halted()?.is_some();
            }
            Ok(Admission::Wait(wait)) => held.wait = Some(wait),
            Err(error @ (Error::Call(_) | Error::Emulation { .. })) => {
                held.fate = Some(refusal(error.to_string()))
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// An approval outlasts this, so the calls can be judged again.
    fn take_back(&mut self, run: &Run, why: &str) -> Result<(), Error> {
        for held in &mut self.calls {
            if let Some(call) = held.started.take() {
                held.fate = None;
                run.report(&call, Outcome::NotApplied(why.into()))?;
            }
        }
        Ok(())
    }
}

fn in_words(wait: &Wait) -> String {
    match wait {
        Wait::Review(review) => format!("Leeway's {}", Error::NeedsReview(review.clone())),
        Wait::Effect(_) => {
            "Another run has begun the same operation, and its people have yet to say how it ended"
                .into()
        }
    }
}
