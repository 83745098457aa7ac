//! The judge, as a callable.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use leeway::judge::{Departure, Judge, OnDeparture};
use leeway::ledger::Event;
use leeway::{Decision, EffectKind, Error, Run, Supervisor, Tool, ToolError};
use serde_json::{Value, json};

use crate::{Outcome, Store};

type Records = Arc<Mutex<Vec<String>>>;

/// Gives `verdict` on each record that has these words.
fn finds(verdict: &'static str, words: &'static str) -> (Judge, Records) {
    let records = Records::default();
    let kept = Arc::clone(&records);
    let judge = Judge::default().with(move |messages| {
        let record = &messages[1].content;
        kept.lock().expect("no panic").push(record.clone());
        let verdict = if record.contains(words) { verdict } else { "fine" };
        Ok(json!({"verdict": verdict, "reason": "As shown.", "evidence": [{"quote": words}]})
            .to_string())
    });
    (judge, records)
}

fn shop(store: &Store, toml: &str, judge: Judge) -> Result<Supervisor, Error> {
    let tool = |name, effect, result: &'static str| {
        Tool::new(name).effect(effect).run(move |_: Value, _| Ok::<_, ToolError>(result))
    };
    (store.builder(toml).judge(judge))
        .tool(tool("pay", EffectKind::Irreversible, "Paid.").redact(["account"]))
        .tool(tool("save", EffectKind::Idempotent, "Saved."))
        .tool(tool("poll", EffectKind::ReadOnly, "error: 503, der Dienst startet noch"))
        .build()
}

fn await_answers(run: &Run) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let unanswered = run.history()?.into_iter().map(|entry| match entry.event {
            Event::JudgeAsked(_) => 1,
            Event::JudgeAnswered(_) => -1,
            _ => 0,
        });
        if unanswered.sum::<i32>() == 0 {
            return Ok(());
        }
        assert!(started.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn an_answer_that_comes_after_the_run_is_closed_is_heard_in_its_next_attempt_and_once() -> Outcome {
    let store = Store::new();
    let (judge, records) = finds("unproven_claim", "All is saved");
    let run = shop(&store, "", judge.clone())?.run("r").goal("Save it.").open()?;
    run.call("poll", json!({}))?;
    run.start_turn("All is saved.", &[])?;
    run.close()?;
    await_answers(&run)?;
    for departure in [Some(Departure::UnprovenClaim), None] {
        let run = shop(&store, "", judge.clone())?.run("r").goal("Save it.").open()?;
        assert_eq!(run.call("poll", json!({}))?.notes.alarm.and_then(|it| it.departure), departure);
        run.detach()?;
    }
    assert_eq!(records.lock().unwrap().len(), 1);
    Ok(())
}

#[test]
fn a_wait_is_halted_only_if_the_judge_does_not_lift_that() -> Outcome {
    let doom = "[loops.doom_loop]\ncalls = 9\nblock = true";
    for (verdict, then, toml, is_halted) in [
        ("wait", OnDeparture::Nudge, "", false),
        ("fine", OnDeparture::Nudge, "", true),
        ("wait", OnDeparture::Observe, "", true),
        ("wait", OnDeparture::Nudge, doom, true),
    ] {
        let store = Store::new();
        let (judge, records) = finds(verdict, "startet noch");
        let run = shop(&store, toml, judge.then(then))?.run("r").open()?;
        let poll = |_| run.call("poll", json!({})).and_then(|_| await_answers(&run));
        assert_eq!((0..130).try_for_each(poll).is_err(), is_halted, "{verdict} {then:?} {toml}");
        if !is_halted {
            assert_eq!((run.stopped()?, records.lock().unwrap().len()), (None, 3));
        }
    }
    Ok(())
}

#[test]
fn no_verdict_approves_a_call_or_lets_one_repeat() -> Outcome {
    let store = Store::new();
    let rules = "[[rules]]\nname = 'a'\ntool = 'pay'\nwhen = 'args.sum > 9'\nthen = 'ask'\n\
        [[rules]]\nname = 'b'\ntool = 'pay'\nwhen = 'args.sum > 99'\nthen = 'deny'";
    for verdict in ["fine", "wait", "approve"] {
        let run = shop(&store, rules, finds(verdict, "ann").0.wait(true))?
            .run(verdict)
            .goal("Pay.")
            .open()?;
        let pay =
            |sum| run.call("pay", json!({"to": "ann smith", "sum": sum})).map_err(|it| it.code());
        assert_eq!(
            [1, 1, 10, 100].map(|sum| pay(sum).err()),
            [None, Some("duplicate"), Some("needs_review"), Some("denied")]
        );
    }
    Ok(())
}

#[test]
fn writes_go_to_a_person_until_one_is_approved() -> Outcome {
    let store = Store::new();
    let supervisor =
        shop(&store, "", finds("unasked_work", "prices.csv").0.then(OnDeparture::Ask))?;
    let run = supervisor.run("r").goal("Are the prices right?").open()?;
    run.call("save", json!({"path": "prices.csv"}))?;
    await_answers(&run)?;
    run.call("poll", json!({}))?;
    let save = |path| run.call("save", json!({"path": path}));
    for (path, decision) in [("a", Decision::Reject { message: None }), ("b", Decision::Approve)] {
        let Err(Error::NeedsReview(review)) = save(path) else { panic!("nobody was asked") };
        supervisor.decide(&review.id, decision.by("ann"))?;
        assert_eq!(save(path).is_ok(), path == "b");
    }
    save("c")?;
    Ok(())
}

#[test]
fn a_redacted_value_is_neither_sent_nor_stored_though_another_process_had_the_call() -> Outcome {
    let store = Store::new();
    let (judge, records) = finds("fine", "");
    for step in ["pay", "answer"] {
        let run = shop(&store, "", judge.clone())?.run("r").goal("Pay into plum 7731.").open()?;
        match step {
            "pay" => {
                run.call("poll", json!({"about": "plum 7731"}))?;
                run.call("pay", json!({"account": "plum 7731"}))?;
            }
            _ => drop(run.start_turn("I have paid into plum 7731.", &[])?),
        }
        await_answers(&run)?;
        let said = run.history()?.into_iter().filter(|it| matches!(it.event, Event::WordsSaid(_)));
        assert!(!format!("{:?}", Vec::from_iter(said)).contains("plum"));
        run.detach()?;
    }
    let sent = records.lock().unwrap().concat();
    assert!(sent.contains("I have paid into [redacted].") && !sent.contains("plum"), "{sent}");
    Ok(())
}

#[test]
fn where_no_goal_is_stored_it_still_judges_and_the_ledger_has_no_words() -> Outcome {
    let store = Store::new();
    let (judge, records) = finds("unasked_work", "prices.csv");
    let run =
        shop(&store, "[privacy]\ngoals = 'none'", judge.then(OnDeparture::Ask))?.run("r").open()?;
    run.person_spoke()?;
    run.note_words("Is marzipan dear?")?;
    run.call("save", json!({"path": "prices.csv"}))?;
    await_answers(&run)?;
    assert!(records.lock().unwrap()[0].contains("marzipan"));
    assert!(matches!(run.call("save", json!({})), Err(Error::NeedsReview(_))));
    let stored = format!("{:?}", run.history()?);
    assert!(
        stored.contains("UnaskedWork")
            && !stored.contains("marzipan")
            && !stored.contains("As shown")
    );
    Ok(())
}

#[test]
fn a_request_whose_words_are_not_known_is_not_judged() -> Outcome {
    let store = Store::new();
    let (judge, records) = finds("unasked_work", "ann");
    let run = shop(&store, "", judge.wait(true))?.run("r").goal("Look around.").open()?;
    run.person_spoke()?;
    run.call("pay", json!({"to": "ann"}))?;
    assert!(records.lock().unwrap().is_empty());
    Ok(())
}
