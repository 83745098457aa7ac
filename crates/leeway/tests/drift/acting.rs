//! The act layer, and escalation to a callback or a review.

use std::time::Duration;

use leeway::drift::{Act, Agent, Check, Resolution, Verdict};
use leeway::reviews::Question;
use leeway::{Decision, Error, Review};

use crate::{GOAL, Outcome, Store, TANGENT};

const PERSON: &str = "Drop the cache.";

/// Works on the tangent until a person tells it not to, and is done at its fifth step.
fn stubborn(act: &Act) -> Result<(Check, bool), Error> {
    let goal = if act.decision.as_deref() == Some(PERSON) { GOAL } else { TANGENT };
    Ok((Check::new(goal), act.steps == 4))
}

fn drive(store: &Store) -> Result<Act, Error> {
    store.supervisor().run("r").goal(GOAL).open()?.harness().drive(Act::new(30, 2), &mut stubborn)
}

fn asked(store: &Store) -> Review {
    match drive(store) {
        Err(Error::NeedsReview(review)) => *review,
        other => panic!("no review: {other:?}"),
    }
}

#[test]
fn the_return_is_injected_and_the_run_ends_at_distance_0() -> Outcome {
    let store = Store::new();
    let run = store.supervisor().run("r").goal(GOAL).open()?;
    let mut notes = Vec::new();
    let act = run.harness().drive(Act::default(), &mut |act: &Act| {
        notes.push(act.note.is_some());
        let goal = if act.steps == 1 { TANGENT } else { GOAL };
        Ok((Check::new(goal).distance(3 - act.steps as i32), false))
    })?;
    assert_eq!((notes, act.returns, act.done), (vec![false, false, true, false], 1, true));
    Ok(())
}

#[test]
fn a_callback_is_asked_once_per_streak() -> Outcome {
    struct Watched(Vec<u64>);
    impl Agent for Watched {
        fn step(&mut self, act: &Act) -> Result<(Check, bool), Error> {
            Ok((Check::new(if act.steps == 4 { GOAL } else { TANGENT }), false))
        }
        fn on_escalate(&mut self, _: &Verdict, act: &Act) -> Option<Resolution> {
            self.0.push(act.steps);
            Some(Resolution::Return(PERSON.into()))
        }
    }
    let (store, mut agent) = (Store::new(), Watched(Vec::new()));
    let run = store.supervisor().run("r").goal(GOAL).open()?;
    let act = run.harness().drive(Act::new(7, 2), &mut agent)?;
    assert_eq!((agent.0, act.note.as_deref()), (vec![2, 7], Some(PERSON)));
    assert_eq!(store.supervisor().reviews()?, []);
    Ok(())
}

#[test]
fn a_review_holds_the_agent_across_restarts_until_a_person_responds() -> Outcome {
    let store = Store::new();
    let review = asked(&store);
    assert!(
        matches!(&review.question, Question::Drift(it) if it.goal == TANGENT && it.streak == 2)
    );
    assert_eq!(asked(&store).id, review.id);
    assert!(store.supervisor().decide(&review.id, Decision::New.by("ana")).is_err());
    store
        .supervisor()
        .decide(&review.id, Decision::Respond { message: PERSON.into() }.by("ana"))?;
    let act = drive(&store)?;
    assert_eq!((act.returns, act.done), (0, true));
    assert_ne!(asked(&store).id, review.id, "an answer is used once");
    Ok(())
}

#[test]
fn approval_makes_the_new_goal_the_ground() -> Outcome {
    let store = Store::new();
    store.supervisor().decide(&asked(&store).id, Decision::Approve.by("ana"))?;
    assert_eq!(drive(&store)?.returns, 0);
    Ok(())
}

#[test]
fn rejection_stops_an_agent_that_waits() -> Outcome {
    let store = Store::new();
    let run =
        store.supervisor().run("r").goal(GOAL).wait_for_reviews(Duration::from_secs(60)).open()?;
    let agent = std::thread::spawn(move || run.harness().drive(Act::new(30, 2), &mut stubborn));
    let person = store.supervisor();
    while !agent.is_finished() {
        for review in person.reviews()? {
            person.decide(&review.id, Decision::Reject { message: None }.by("ana"))?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let act = agent.join().expect("no panic")?;
    assert_eq!((act.steps, act.stopped), (2, true));
    Ok(())
}
