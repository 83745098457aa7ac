//! The five kinds of effect, and the rules by which a call is matched with one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use leeway::EffectKind::{Compensatable, Idempotent, Irreversible, ReadOnly, ReadThenWrite};
use leeway::effects::EffectId;
use leeway::reviews::Question;
use leeway::{Begin, Decision, Inference, Json, Outcome, Source, Tool, ToolError};
use serde_json::{Value, json};

use crate::world::{World, call, code, eventually, open, review, settle, to};

#[test]
fn after_a_kill_a_finished_write_is_sealed_and_a_read_runs_again() {
    let world = World::new();
    let kinds = [ReadOnly, Idempotent, Compensatable, Irreversible, ReadThenWrite];
    let attempt = || {
        let run = world.open(kinds.map(|kind| world.tool(&kind.to_string(), kind)));
        (
            kinds.map(|kind| run.call(&kind.to_string(), to("a")).unwrap().source == Source::Tool),
            run,
        )
    };
    world.killed(attempt);
    assert_eq!(attempt().0, [true, false, false, false, false]);
    assert_eq!(world.effects().len(), 6);
}

#[test]
fn after_a_kill_in_mid_call_each_kind_recovers_in_its_own_way() {
    let world = World::new();
    let kinds = [Idempotent, Compensatable, Irreversible, ReadThenWrite];
    let resume =
        || world.open(kinds.map(|kind| world.tool(&kind.to_string(), kind).volatile(["memo"])));
    world.killed(|| {
        let run = resume();
        (kinds.map(|kind| run.begin(&call(&kind.to_string(), &json!({"memo": 1}))).unwrap()), run)
    });
    let run = resume();
    assert_eq!(run.supervisor().reviews().unwrap().len(), 2);
    let key = || run.effects().unwrap()[0].intent.idempotency_key.clone();
    let first_key = key();
    let ran = kinds.map(|kind| run.call(&kind.to_string(), json!({"memo": 2})).is_ok());
    assert_eq!(ran, [true, true, false, false]);
    assert_eq!(world.effects(), ["idempotent memo:1", "undo memo:1", "compensatable memo:2"]);
    assert_eq!(key(), first_key);
}

#[test]
fn identity_ignores_spelling_and_nothing_else() {
    let world = World::new();
    let run = world.open([world.pay()]);
    let pay = |text| run.call("pay", Json::from_text(text).unwrap());
    pay(r#"{"to":"é","sum":120}"#).unwrap();
    assert_eq!(code(pay(r#"{ "sum": 1.20e2, "to": "\u00e9" }"#)), "duplicate");
    pay(r#"{"to":"É","sum":120}"#).unwrap();
    pay(r#"{"to":"é","sum":"120"}"#).unwrap();
    let deep = format!(r#"{{"to":{}{}}}"#, "[".repeat(64), "]".repeat(64));
    assert_eq!([code(pay("[1]")), code(pay(&deep))], ["invalid_arguments"; 2]);
    assert_eq!(world.effects().len(), 3);
}

#[test]
fn a_key_names_the_operation_and_only_volatile_arguments_may_differ() {
    let world = World::new();
    let run = world.open([world.pay().key(["invoice"]).volatile(["memo"])]);
    let first = run.call("pay", json!({"invoice": 7, "sum": 1, "memo": "a"})).unwrap();
    run.person_spoke().unwrap();
    let again = run.call("pay", json!({"invoice": 7, "sum": 1, "memo": "b"})).unwrap();
    assert_eq!(again.result, first.result);
    assert_eq!(code(run.call("pay", json!({"invoice": 7, "sum": 2}))), "conflict");
    assert_eq!(code(run.call("pay", json!({"invoice": null, "sum": 1}))), "invalid_arguments");
    assert_eq!(world.effects().len(), 1);
}

#[test]
fn a_call_id_makes_the_same_effect_only_with_the_same_arguments() {
    let world = World::new();
    let run = world.open([world.pay().repeatable()]);
    for (payee, id) in [("a", "1"), ("a", "1"), ("b", "1"), ("a", "2")] {
        run.dispatch(call("pay", &to(payee)).with_id(id)).unwrap();
    }
    assert_eq!(world.effects(), ["pay to:a", "pay to:b", "pay to:a"]);
}

#[test]
fn the_nth_call_claims_the_nth_effect_that_the_agent_does_not_still_have() {
    let world = World::new();
    let supervisor = world.builder().tool(world.pay().repeatable()).build().unwrap();
    let first = supervisor.run("r").open().unwrap();
    let pay = |run: &leeway::Run, id: &str| {
        run.dispatch(call("pay", &to("a")).with_id(id)).unwrap().source
    };
    pay(&first, "1");
    let checkpoint = first.checkpoint().unwrap();
    pay(&first, "2");
    drop(first);
    let replayed = |number| Source::Replayed(EffectId(number));

    assert_eq!(
        code(supervisor.run("other").checkpoint(checkpoint.clone()).open()),
        "invalid_setting"
    );
    assert_eq!(pay(&supervisor.run("r").checkpoint(checkpoint).open().unwrap(), "3"), replayed(2));
    let with_transcript = supervisor.run("r").open().unwrap();
    with_transcript.remember(["1"]).unwrap();
    assert_eq!(pay(&with_transcript, "4"), replayed(2));
    drop(with_transcript);
    let afresh = supervisor.run("r").open().unwrap();
    assert_eq!(
        ["5", "6", "7"].map(|id| pay(&afresh, id)),
        [replayed(1), replayed(2), Source::Tool]
    );
}

#[test]
fn an_irreversible_repeat_runs_once_a_person_has_spoken_and_other_repeats_always_do() {
    let world = World::new();
    let run = world.open([world.pay(), world.tool("bump", ReadThenWrite)]);
    let twice = |tool| [(); 2].map(|()| run.call(tool, to("a")).is_ok());
    assert_eq!([twice("pay"), twice("bump")], [[true, false], [true, true]]);
    run.person_spoke().unwrap();
    assert_eq!(twice("pay"), [true, false]);
    let effects = run.effects().unwrap();
    assert_ne!(effects[0].intent.idempotency_key, effects[3].intent.idempotency_key);
}

#[test]
fn the_same_call_from_eight_threads_runs_once() {
    let (world, start) = (World::new(), Barrier::new(8));
    let run = world.open([world.pay().key(["to"])]);
    std::thread::scope(|scope| {
        let pay = || (start.wait(), run.call("pay", to("a")));
        let calls = [(); 8].map(|()| scope.spawn(pay));
        assert!(calls.into_iter().any(|call| call.join().unwrap().1.is_ok()));
    });
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn a_reworded_call_is_shown_beside_the_recorded_one_and_the_answer_holds() {
    let world = World::new();
    let first = world.open([world.pay()]).call("pay", to("Ann Lee")).unwrap();
    let run = world.open([world.pay()]);
    let asked = review(run.call("pay", to("Lee, Ann")));
    let Question::Diverged { candidates, .. } = &asked.question else { panic!("{asked:?}") };
    assert_eq!(candidates[0].arguments.to_string(), to("Ann Lee").to_string());
    let same = |effect| run.supervisor().decide(&asked.id, Decision::Same { effect }.by("ann"));
    assert_eq!(code(same(EffectId(9))), "invalid_decision");
    same(candidates[0].effect).unwrap();
    drop(run);
    for _ in 0..2 {
        assert_eq!(
            world.open([world.pay()]).call("pay", to("Lee, Ann")).unwrap().result,
            first.result
        );
    }
    assert_eq!(world.effects().len(), 1);
}

#[test]
fn only_a_tool_that_says_it_changed_nothing_is_simply_tried_again() {
    let (world, is_first) = (World::new(), AtomicBool::new(true));
    let run = world.open([world.tool_then("pay", Irreversible, move || {
        assert!(is_first.swap(false, Ordering::SeqCst), "a bug in the tool");
        Err(ToolError::not_applied("declined"))
    })]);
    assert_eq!(code(run.call("pay", to("a"))), "tool_failed");
    std::thread::scope(|scope| scope.spawn(|| run.call("pay", to("a"))).join().unwrap_err());
    settle(&run, "pay", &to("a"), Decision::Happened { result: "paid".into() });
    assert_eq!(run.call("pay", to("a")).unwrap().text(), "paid");
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn a_timeout_leaves_the_outcome_unknown_and_the_late_result_is_evidence() {
    let (world, bank) = (World::new(), Arc::new(Barrier::new(2)));
    let answer = Arc::clone(&bank);
    let slow = world.tool_then("pay", Irreversible, move || (answer.wait(), Ok(())).1);
    // That it has not happened so far proves nothing while the tool may be running.
    let slow = slow.reconcile(|_: Value, _| Ok(None::<()>)).timeout(Duration::from_millis(200));
    let run = world.open([slow]);
    assert_eq!(code(run.call("pay", to("a"))), "tool_failed");
    review(run.call("pay", to("a")));
    bank.wait();
    eventually(|| {
        matches!(run.supervisor().reviews().unwrap()[0].late_result, Some(Outcome::Done(_)))
    });
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn reconcile_settles_what_it_can_and_a_person_gets_the_rest() {
    let world = World::new();
    let payees = ["paid", "unclear", "unpaid"];
    world.killed(|| {
        let run = world.open([world.pay()]);
        (payees.map(|payee| run.begin(&call("pay", &to(payee))).unwrap()), run)
    });
    let run = world.open([world.pay().reconcile(|it: Value, _| match it["to"].as_str() {
        Some("unclear") => Err("the bank is closed".into()),
        payee => Ok((payee == Some("paid")).then_some("found")),
    })]);
    assert_eq!(run.call("pay", to("paid")).unwrap().text(), "found");
    assert_eq!(run.call("pay", to("unpaid")).unwrap().source, Source::Tool);
    assert!(
        review(run.call("pay", to("unclear"))).question.to_string().contains("the bank is closed")
    );
    assert_eq!(world.effects(), ["pay to:unpaid"]);
}

#[test]
fn a_tool_of_no_declared_kind_repeats_and_fails_freely_and_asks_only_when_cut_off() {
    let world = World::new();
    let shell = Tool::new("shell")
        .run(|it: Value, _| if it["to"] == "bad" { Err("exit 1".into()) } else { Ok(()) });
    let run = world.open([shell.inferred(Inference::from_http_method("POST"))]);
    assert_eq!(["ok", "ok"].map(|it| run.call("shell", to(it)).unwrap().source), [Source::Tool; 2]);
    assert_eq!(["bad", "bad"].map(|it| code(run.call("shell", to(it)))), ["tool_failed"; 2]);
    drop(run.begin(&call("shell", &to("cancelled"))).unwrap());
    review(run.call("shell", to("cancelled")));
}

#[test]
fn a_worker_that_lost_its_lease_runs_nothing_more_and_its_result_is_kept() {
    let world = World::new();
    let stale = world.open([world.pay()]);
    let Ok(Begin::Run(permit)) = stale.begin(&call("pay", &to("a"))) else { panic!("it is new") };
    let lease = stale.supervisor().run_info(stale.id()).unwrap().lease.unwrap();
    let store = stale.supervisor().location().unwrap().open().unwrap();
    store.renew(stale.id(), lease.epoch, Duration::ZERO).unwrap();
    let fresh = world.open([world.pay()]);

    assert_eq!(code(permit.finish(Outcome::Done("paid".into()))), "lease_lost");
    assert_eq!(code(stale.call("pay", to("b"))), "lease_lost");
    assert_eq!(review(fresh.call("pay", to("a"))).late_result, Some(Outcome::Done("paid".into())));
    assert!(world.effects().is_empty());
}

#[test]
fn a_loop_is_nudged_then_blocked_and_replays_are_no_loop() {
    let world = World::new();
    let attempt = |settings| {
        let run = open(world.configured(settings).tool(world.tool("put", Idempotent)));
        [(); 9].map(|()| run.call("put", to("a")).map(|reply| reply.text()).map_err(|it| it.code()))
    };
    let receipt = r#"receipt {"to":"a"}"#;
    let replay = format!(
        "{receipt}\n\n[This call had already run, and was not run again. \
         Nothing new was done: that is its first result.]"
    );
    let is_quiet =
        |said: &Result<String, _>| said.as_ref().is_ok_and(|it| it == receipt || *it == replay);
    let first = attempt(r#"advice.put = "Ask {{to}} instead.""#);
    assert!(first.iter().flatten().any(|text| text.ends_with("Ask a instead.")), "{first:?}");
    assert_eq!(first[8], Err("loop_blocked"));
    let ran = world.effects().len();
    assert!(attempt("")[..ran].iter().all(is_quiet));
    assert!(attempt("loops.observe_only = true").iter().all(is_quiet));
}

#[test]
fn a_rollback_undoes_the_newest_first_and_goes_on_after_a_kill() {
    let world = World::new();
    world.killed(|| {
        let undoer = world.clone();
        let book = world.tool("book", Compensatable).compensate(move |it: Value, call| {
            undoer.leave(format!("undo {}", call.result().unwrap().as_prose()));
            if it == to("b") { crate::world::kill() } else { Ok(()) }
        });
        let run = world.open([book, world.pay()]);
        for (tool, payee) in [("book", "a"), ("pay", "x"), ("book", "b"), ("book", "c")] {
            run.call(tool, to(payee)).unwrap();
        }
        run.rollback()
    });
    let run = world.open([world.tool("book", Compensatable), world.pay()]);
    let rollback = run.rollback().unwrap();
    assert_eq!(
        world.effects()[4..],
        ["undo receipt to:c", "undo receipt to:b", "undo to:b", "undo to:a"]
    );
    assert_eq!(rollback.standing.iter().map(|it| it.id()).collect::<Vec<_>>(), [EffectId(2)]);
    assert_eq!(run.rollback().unwrap().undone, []);
    assert_eq!(run.call("book", to("a")).unwrap().source, Source::Tool);
}

#[test]
fn a_rollback_stops_at_an_undo_that_fails_and_asks_a_person() {
    let world = World::new();
    let stuck = world.tool("hold", Compensatable).compensate(|_: Value, _| Err("too late".into()));
    let run = world.open([world.tool("book", Compensatable), stuck]);
    ["book", "hold"].iter().for_each(|tool| drop(run.call(tool, to("a")).unwrap()));
    assert_eq!([code(run.rollback()), code(run.rollback())], ["tool_failed", "needs_review"]);
    assert_eq!(world.effects().len(), 2);
    let asked = &run.open_reviews().unwrap()[0];
    run.supervisor().decide(&asked.id, Decision::DidNotHappen.by("ann")).unwrap();
    assert_eq!(run.rollback().unwrap().undone, [EffectId(1)]);
}
