//! What a key's claims, and the runs that made them, mean for the next call that names it.

use std::time::Duration;

use super::{Claim, Holds, Key};
use crate::effects::{Effect, EffectKind, EffectState, Journal};
use crate::json::Json;
use crate::ledger::Timestamp;
use crate::reviews::Review;

/// How long a call that runs in another program, as a coding agent's does, may go unreported.
const LONGEST_UNREPORTED: Duration = Duration::from_secs(15 * 60);

/// Who is at work on a claim's run. Find this out before reading the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Presence {
    /// The lease under which the claim was made is running.
    Claimant,
    /// A later lease is running.
    Successor,
    /// A lease has lapsed, or its process has died. Until it is taken, its holder may yet write.
    Silent,
    /// The last lease was given up.
    Nobody,
}

/// What a run's ledger has of a claim's try.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Trace {
    /// The run was deleted or erased, which only one with no unknown outcome is.
    RunIsGone,
    /// The try has no intent.
    NoIntent,
    /// Its effect, and the open review of that.
    Effect(Box<Effect>, Option<Box<Review>>),
}

/// A claim's run, as it was found.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Seen {
    /// Who was at work on it.
    pub presence: Presence,
    /// What its ledger had, after that.
    pub trace: Trace,
}

/// Where an operation stands.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Standing {
    /// It may be claimed.
    Free {
        /// The occurrence to claim.
        occurrence: u64,
        /// What tries that came to nothing have not given back.
        unreturned: Vec<Holds>,
    },
    /// It was done.
    Done(Claim, Box<Effect>, Json),
    /// It was done, as far as anybody can now tell, in a run that is gone.
    Forgotten(Claim),
    /// Its outcome is unknown, and its tool is safe to run again.
    Repeatable(Claim, Box<Effect>),
    /// Its tool is at work.
    Running(Claim),
    /// A live worker is about to start it, or has yet to find out how it ended.
    Pending(Claim),
    /// A person is asked whether it happened.
    Asked(Box<Review>),
    /// Nobody is there to find out how it ended. Take its run over, and recover it there.
    Abandoned(Claim),
}

impl Standing {
    /// Where an operation stands that has two ledgers: it is free only if it is in both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Free { occurrence, mut unreturned }, Self::Free { unreturned: more, .. }) => {
                unreturned.extend(more);
                unreturned.dedup();
                Self::Free { occurrence, unreturned }
            }
            (held, Self::Free { .. }) => held,
            (Self::Free { .. } | Self::Repeatable(..), held) | (held, _) => held,
        }
    }
}

impl Trace {
    /// What `journal` has of `claim`.
    pub fn of(claim: &Claim, journal: &Journal) -> Self {
        let summary = journal.summary();
        if summary.erased || summary.started_at != claim.run_started_at {
            return Self::RunIsGone;
        }
        let Some(effect) =
            journal.effects().iter().rev().find(|it| it.hold() == Some(claim.holds.id))
        else {
            return Self::NoIntent;
        };
        let review = effect.review.and_then(|number| journal.review(number));
        Self::Effect(effect.clone().into(), review.cloned().map(Box::new))
    }
}

impl Key {
    /// Where it stands for a call whose tool is of this `kind`. `has_terms_of` says whether the call
    /// asks for the same as an effect did, and `look` finds a claim's run.
    pub fn standing<E>(
        &self,
        kind: Option<EffectKind>,
        has_terms_of: impl Fn(&Effect) -> bool,
        now: Timestamp,
        mut look: impl FnMut(&Claim) -> Result<Seen, E>,
    ) -> Result<Standing, E> {
        let mut unreturned = Vec::new();
        for (place, claim) in self.claims.iter().enumerate().skip(self.released).rev() {
            let is_freed = self.freed.contains(&place);
            let Seen { presence, trace } = look(claim)?;
            let is_afresh = match (trace, presence) {
                (Trace::NoIntent, Presence::Claimant) if !is_freed => {
                    return Ok(Standing::Pending(claim.clone()));
                }
                (Trace::NoIntent, Presence::Silent) if !is_freed => {
                    return Ok(Standing::Abandoned(claim.clone()));
                }
                // It never started, so the key stands as it did before.
                (Trace::NoIntent, _) => {
                    unreturned
                        .extend((!is_freed && !claim.holds.in_doubt).then(|| claim.holds.clone()));
                    continue;
                }
                (Trace::RunIsGone, _) if is_freed && claim.holds.in_doubt => continue,
                (Trace::RunIsGone, _) if is_freed || claim.has_expired(now) => true,
                (Trace::RunIsGone, _) => return Ok(Standing::Forgotten(claim.clone())),
                (Trace::Effect(effect, review), _) => match effect.outcome().cloned() {
                    Some(_) if claim.has_expired(now) => true,
                    Some(result) => return Ok(Standing::Done(claim.clone(), effect, result)),
                    None if effect.stands() => {
                        return Ok(unsettled(claim.clone(), effect, review, presence, kind, now));
                    }
                    None => {
                        unreturned.extend(effect.unused_holds().filter(|_| !is_freed));
                        // The other end may remember the idempotency key, and what came with it.
                        effect.state == EffectState::Compensated || !has_terms_of(&effect)
                    }
                },
            };
            let occurrence = claim.occurrence + u64::from(is_afresh);
            return Ok(Standing::Free { occurrence, unreturned });
        }
        let occurrence = self.claims[..self.released].last().map_or(0, |it| it.occurrence + 1);
        Ok(Standing::Free { occurrence, unreturned })
    }
}

fn unsettled(
    claim: Claim,
    effect: Box<Effect>,
    review: Option<Box<Review>>,
    presence: Presence,
    kind: Option<EffectKind>,
    now: Timestamp,
) -> Standing {
    let is_attended = matches!(presence, Presence::Claimant | Presence::Successor);
    let may_be_reported =
        presence == Presence::Nobody && now < effect.started_at.after(LONGEST_UNREPORTED);
    if effect.is_in_flight() && (is_attended || may_be_reported) {
        Standing::Running(claim)
    } else if [kind, effect.intent.kind] == [Some(EffectKind::Idempotent); 2] {
        Standing::Repeatable(claim, effect)
    } else if let Some(review) = review {
        Standing::Asked(review)
    } else if is_attended {
        Standing::Pending(claim)
    } else {
        Standing::Abandoned(claim)
    }
}
