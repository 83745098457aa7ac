//! Fifteen ways in which a journal that matches calls by position pays twice, or pays wrongly.

use std::collections::BTreeMap;
use std::sync::{Arc, Barrier};

use leeway::EffectKind::{Compensatable, Irreversible, ReadOnly};
use leeway::{
    Arguments, Begin, Call, Context, Decision, Error, Json, Outcome, Refusal, Source, Tool,
};
use serde_json::{Value, json};

use crate::world::{World, code, receipt, review, settle, to};

fn paid_then_killed(payees: &[&str]) -> World {
    let world = World::new();
    world.killed(|| {
        let run = world.open([world.pay()]);
        payees.iter().for_each(|payee| drop(run.call("pay", to(payee)).unwrap()));
        run
    });
    world
}

#[test]
fn a_retry_after_an_escalation_does_not_pay_again() {
    let world = World::new();
    world.killed(|| world.open([world.fatal("pay", Irreversible)]).call("pay", to("a")));
    let run = world.open([world.pay()]);
    let first = review(run.call("pay", to("a")));
    for _ in 0..20 {
        assert_eq!(review(run.call("pay", to("a"))).id, first.id);
    }
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn an_extra_read_after_a_restart_changes_nothing() {
    let world = paid_then_killed(&["a"]);
    let run = world.open([world.pay(), world.tool("look", ReadOnly)]);
    run.call("look", to("a")).unwrap();
    assert!(matches!(run.call("pay", to("a")).unwrap().source, Source::Replayed(_)));
    assert_eq!(world.effects(), ["pay to:a", "look to:a"]);
}

#[test]
fn a_new_payment_before_the_old_one_pays_each_once() {
    let world = paid_then_killed(&["a"]);
    let run = world.open([world.pay().key(["to"])]);
    assert_eq!(run.call("pay", to("b")).unwrap().text(), receipt(&to("b")));
    assert_eq!(run.call("pay", to("a")).unwrap().result.as_prose(), receipt(&to("a")));
    assert_eq!(world.effects(), ["pay to:a", "pay to:b"]);
}

#[test]
fn a_result_that_is_not_json_leaves_the_outcome_unknown() {
    let world = World::new();
    let bank = world.clone();
    let pay = Tool::new("pay").effect(Irreversible).run(move |_: Value, _: &Context| {
        bank.leave("paid");
        Ok(BTreeMap::from([((1, 2), "a key that JSON cannot have")]))
    });
    let run = world.open([pay]);
    assert_eq!(code(run.call("pay", to("a"))), "tool_failed");
    assert!(review(run.call("pay", to("a"))).question.to_string().contains("not JSON"));
    assert_eq!(world.effects(), ["paid"]);
}

#[test]
fn the_same_call_twice_is_a_duplicate_that_carries_the_first_result() {
    let world = World::new();
    let run = world.open([world.pay()]);
    let first = run.call("pay", to("a")).unwrap();
    let second = run.call("pay", to("a"));
    assert!(
        matches!(second, Err(Error::Refused(Refusal::Duplicate { result, .. })) if result == first.result)
    );
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn bob_never_gets_the_receipt_of_alice() {
    let world = paid_then_killed(&["alice"]);
    let run = world.open([world.pay()]);
    settle(&run, "pay", &to("bob"), Decision::New);
    assert_eq!(run.call("pay", to("bob")).unwrap().text(), receipt(&to("bob")));
    assert_eq!(world.effects(), ["pay to:alice", "pay to:bob"]);
}

#[test]
fn a_swapped_order_does_not_swap_the_receipts() {
    let world = paid_then_killed(&["a", "b"]);
    let run = world.open([world.pay()]);
    for payee in ["b", "a"] {
        assert_eq!(run.call("pay", to(payee)).unwrap().result.as_prose(), receipt(&to(payee)));
    }
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn reading_the_history_does_not_skip_the_next_payment() {
    let world = World::new();
    let run = world.open([world.pay()]);
    run.call("pay", to("a")).unwrap();
    assert_eq!(run.history().unwrap().len(), 3);
    assert_eq!(run.call("pay", to("b")).unwrap().text(), receipt(&to("b")));
    assert_eq!(world.effects(), ["pay to:a", "pay to:b"]);
}

#[test]
fn a_reused_id_hands_out_no_old_result_for_a_new_call() {
    let world = World::new();
    world.open([world.pay()]).call("pay", to("a")).unwrap();
    let asked = review(world.open([world.pay()]).call("pay", to("b")));
    assert!(matches!(asked.question, leeway::reviews::Question::Diverged { .. }));
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn an_error_is_never_replayed_as_a_result() {
    let world = World::new();
    let failing = world.tool_then("pay", Irreversible, || Err("connection reset".into()));
    assert_eq!(code(world.open([failing]).call("pay", to("a"))), "tool_failed");
    let asked = review(world.open([world.pay()]).call("pay", to("a")));
    assert!(asked.question.to_string().contains("connection reset"));
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn a_second_worker_cannot_undo_a_live_call() {
    let world = World::new();
    let book = || world.tool("book", Compensatable);
    let first = world.open([book()]);
    let live = first.begin(&Call::new("book", Arguments::of(&to("a")).unwrap())).unwrap();
    assert!(matches!(live, Begin::Run(_)));
    assert_eq!(code(world.builder().tool(book()).build().unwrap().run("r").open()), "run_busy");
    assert!(world.effects().is_empty());
}

#[test]
fn an_async_tool_runs_between_begin_and_finish() {
    let world = World::new();
    let call = Call::new("pay", Arguments::of(&to("a")).unwrap());
    let declared = || [Tool::new("pay").effect(Irreversible)];
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let run = world.open(declared());
        let Begin::Run(permit) = run.begin(&call).unwrap() else { panic!("a new call runs") };
        let paid = tokio::spawn(async { Json::from("paid") }).await.unwrap();
        permit.finish(Outcome::Done(paid)).unwrap();
    });
    let again = world.open(declared()).begin(&call).unwrap();
    assert!(matches!(again, Begin::Reply(reply) if reply.result.as_prose() == "paid"));
}

#[test]
fn four_threads_are_inside_their_tools_at_once() {
    let (world, all_inside) = (World::new(), Arc::new(Barrier::new(4)));
    let run = world.open([world.tool_then("pay", Irreversible, move || {
        all_inside.wait();
        Ok(())
    })]);
    std::thread::scope(|scope| {
        for payee in ["a", "b", "c", "d"] {
            scope.spawn(|| run.call("pay", to(payee)).unwrap());
        }
    });
    assert_eq!(world.effects().len(), 4);
}

#[test]
fn a_tool_can_call_a_tool() {
    let world = World::new();
    let payroll = Tool::new("payroll").effect(Irreversible).run(|_: Value, call: &Context| {
        Ok([call.call("pay", to("a"))?.text(), call.call("pay", to("b"))?.text()])
    });
    let run = world.open([world.pay(), payroll]);
    let receipts: [String; 2] = run.call("payroll", json!({})).unwrap().parse().unwrap();
    assert_eq!(receipts, [receipt(&to("a")), receipt(&to("b"))]);
    let effects = run.effects().unwrap();
    assert_eq!(effects[2].intent.parent, Some(effects[0].id()));
}

#[test]
fn a_large_integer_keeps_every_digit() {
    let world = World::new();
    let run = world.open([world.pay()]);
    for account in ["100000000000000000001", "100000000000000000002"] {
        let reply = run.call("pay", Json::from_text(&format!(r#"{{"to":{account}}}"#)).unwrap());
        assert!(reply.unwrap().text().contains(account));
    }
    assert_eq!(world.effects(), ["pay to:100000000000000000001", "pay to:100000000000000000002"]);
}
