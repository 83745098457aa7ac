//! Reviews that need people of a role, on a clock that the test drives.

#![cfg(test)]

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::attempt::Attempt;
use leeway_core::effects::{
    Call, Declaration, EffectKind, Fate, Opening, Refusal, Toolset, Verdict,
};
use leeway_core::json::Arguments;
use leeway_core::ledger::{Entry, Event, Outcome, Timestamp, Worker};
use leeway_core::loops::Detector;
use leeway_core::reviews::{
    Action, Ask, Channel, Decision, DecisionType, Gate, OnExpiry, ReviewNumber, Role, Ruling,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const PERIOD: u64 = 1000;

fn role(name: &str, members: [&str; 2]) -> Role {
    Role { name: name.into(), members: members.map(String::from).into() }
}

/// Two of finance, or after a period of the board too.
fn escalating() -> Ask {
    let expires_after = Some(Duration::from_millis(PERIOD));
    let gate =
        Gate { allowed_decisions: DecisionType::ALL.into(), description: None, expires_after };
    Ask {
        rule: Some("large".into()),
        role: Some(role("finance", ["ann", "bob"])),
        people: 2,
        on_expiry: OnExpiry::Escalate(role("board", ["eve", "fay"])),
        ..gate.into()
    }
}

fn amount(amount: u8) -> Arguments {
    Arguments::of(&json!({"amount": amount})).unwrap()
}

struct Agent {
    attempt: Attempt,
    asks: Vec<Ask>,
    now: Timestamp,
}

impl Agent {
    /// It has asked, at time 0.
    fn new(asks: Vec<Ask>) -> Self {
        let mut tool = Declaration::new("pay");
        tool.effect = Some(EffectKind::Irreversible);
        let tools = Arc::new(Toolset::new([tool]).unwrap());
        let mut attempt = Attempt::new("r".parse().unwrap(), tools, Detector::default());
        let worker = Worker { name: "a worker".into(), token: [0; 16], process: None };
        let opening = Opening { worker, goal: None, predecessor: Fate::Dead, checkpoint: None };
        attempt.open(opening, Timestamp(0));
        let mut agent = Self { attempt, asks, now: Timestamp(0) };
        assert_eq!(agent.call(), Verdict::Wait(ReviewNumber(1)));
        agent
    }

    fn call(&mut self) -> Verdict {
        let proposal = self.attempt.propose(&Call::new("pay", amount(0)), self.now).unwrap();
        self.attempt.carry_out(proposal, &self.asks, self.now).0.verdict
    }

    fn latest(&self) -> ReviewNumber {
        ReviewNumber(self.attempt.journal().reviews().len() as u64)
    }

    /// Answers the latest review, and says whether that was taken.
    fn answer(&mut self, ruling: Ruling) -> bool {
        let event = self.attempt.journal().decide(self.latest(), ruling, |_, _| Ok(()), self.now);
        event.map(|event| self.store(event)).is_ok()
    }

    /// As one does who has no lease.
    fn store(&mut self, event: Event) {
        assert!(!event.needs_the_lease());
        let entry = Entry { at: self.now, event };
        let foreseen = self.attempt.journal().summary_after(std::slice::from_ref(&entry));
        self.attempt.apply(&entry);
        assert_eq!(*self.attempt.journal().summary(), foreseen);
    }

    fn events_due(&self) -> Vec<Event> {
        self.attempt.journal().open_reviews().flat_map(|it| it.events_due(self.now)).collect()
    }
}

#[test]
fn the_second_role_counts_from_the_deadline_on_though_nobody_has_recorded_that() {
    let mut agent = Agent::new(vec![escalating()]);
    agent.now = Timestamp(PERIOD - 1);
    assert!(!agent.answer(Decision::Approve.by("eve")));
    assert!(agent.answer(Decision::Approve.by("ann")));
    assert_eq!(agent.events_due(), []);
    agent.now = Timestamp(PERIOD);
    assert_eq!(agent.call(), Verdict::Wait(ReviewNumber(1)));
    assert!(agent.answer(Decision::Approve.by("eve")));
    assert!(matches!(agent.call(), Verdict::Perform(_)));
}

#[test]
fn an_escalation_is_due_once_and_one_more_period_ends_in_a_rejection() {
    let mut agent = Agent::new(vec![escalating()]);
    agent.now = Timestamp(PERIOD);
    let [event] = agent.events_due().try_into().unwrap();
    assert!(matches!(&event, Event::ReviewEscalated { role, .. } if role == "board"));
    agent.store(event);
    agent.now = Timestamp(2 * PERIOD - 1);
    assert_eq!(agent.events_due(), []);
    assert!(agent.answer(Decision::Approve.by("eve")));
    agent.now = Timestamp(2 * PERIOD);
    assert!(!agent.answer(Decision::Approve.by("fay")));
    assert!(matches!(agent.call(), Verdict::Refuse(Refusal::Expired { .. })));
    assert_eq!(agent.call(), Verdict::Wait(ReviewNumber(2)));
}

#[test]
fn an_early_word_for_another_rule_does_not_count_once_the_review_escalates() {
    let anybody = Ask {
        rule: Some("all".into()),
        role: None,
        people: 1,
        on_expiry: OnExpiry::Lapse,
        ..escalating()
    };
    let anybody = Ask { gate: Gate { expires_after: None, ..anybody.gate }, ..anybody };
    let mut agent = Agent::new(vec![anybody, escalating()]);
    assert!(agent.answer(Decision::Approve.by("eve")));
    agent.now = Timestamp(PERIOD);
    assert!(agent.answer(Decision::Approve.by("fay")));
    assert_eq!(agent.call(), Verdict::Wait(ReviewNumber(1)));
}

#[test]
fn an_approval_that_has_lapsed_is_unmade_until_its_call_is_asked_about_anew() {
    let mut agent = Agent::new(vec![escalating()]);
    assert!(["ann", "bob"].iter().all(|person| agent.answer(Decision::Approve.by(*person))));
    agent.now = Timestamp(2 * PERIOD);
    assert_eq!(agent.attempt.journal().summary().unmade_calls, 1);
    assert_eq!(agent.call(), Verdict::Wait(ReviewNumber(2)));
    assert_eq!(agent.attempt.journal().summary().unmade_calls, 0);
}

#[derive(Clone, Debug)]
enum Step {
    Call { fails: bool },
    Answer { decision: u8, person: &'static str, is_in_chat: bool },
    Dismiss,
    Wait,
}

fn step() -> impl Strategy<Value = Step> {
    let person = prop::sample::select(&["ann", " Ann", "bob", "BOB", "eve", "mal"][..]);
    prop_oneof![
        8 => any::<bool>().prop_map(|fails| Step::Call { fails }),
        20 => (0..8_u8, person, prop::bool::weighted(0.1))
            .prop_map(|(decision, person, is_in_chat)| Step::Answer { decision, person, is_in_chat }),
        1 => Just(Step::Dismiss),
        1 => Just(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_try_rests_on_two_entitled_people_who_spoke_for_it(steps in prop::collection::vec(step(), 60)) {
        let mut agent = Agent::new(vec![escalating()]);
        // Since the last try: who has let which arguments run.
        let mut words: Vec<(String, Arguments)> = Vec::new();
        for step in steps {
            match step {
                Step::Call { fails } => {
                    let Verdict::Perform(task) = agent.call() else { continue };
                    let backers = words.drain(..).filter(|it| it.1 == task.call.arguments);
                    prop_assert!(BTreeSet::from_iter(backers.map(|it| it.0)).len() >= 2);
                    let outcome = if fails { Outcome::Failed("reset".into()) } else { Outcome::Done("paid".into()) };
                    agent.attempt.finish(task, outcome, agent.now);
                }
                Step::Answer { decision, person, is_in_chat } => {
                    let review = agent.attempt.journal().review(agent.latest()).unwrap();
                    let mut arguments = review.question.arguments().clone();
                    let decision = match decision {
                        0 | 1 => {
                            arguments = amount(decision);
                            Decision::Edit { action: Action { name: "pay".into(), args: arguments.clone() } }
                        }
                        2 if person == "bob" => Decision::Reject { message: None },
                        _ if review.approval().is_some() => Decision::Approve,
                        _ => Decision::DidNotHappen,
                    };
                    let is_a_yes = !matches!(decision, Decision::Reject { .. });
                    let is_entitled = person != "mal" && (person != "eve" || agent.now.0 >= PERIOD);
                    let mut ruling = decision.by(person);
                    ruling.channel = is_in_chat.then_some(Channel::Chat);
                    if agent.answer(ruling) && is_a_yes {
                        prop_assert!(is_entitled && !is_in_chat);
                        words.push((person.trim().to_lowercase(), arguments));
                    }
                }
                Step::Dismiss => {
                    let event = agent.attempt.journal().dismiss(agent.latest(), "ann", None, agent.now);
                    event.into_iter().for_each(|event| agent.store(event));
                }
                Step::Wait => {
                    agent.now.0 += PERIOD;
                    agent.events_due().into_iter().for_each(|event| agent.store(event));
                }
            }
        }
    }
}
