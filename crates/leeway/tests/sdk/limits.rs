//! Limits that hold across runs.

use std::sync::Barrier;
use std::time::Duration;

use leeway::EffectKind::{Compensatable, Idempotent, Irreversible, ReadOnly};
use leeway::ledger::{Event, Timestamp};
use leeway::reviews::Action;
use leeway::{
    Arguments, Begin, Context, Decision, Error, Json, Outcome, Reply, Source, Supervisor, Tool,
    ToolError,
};
use serde_json::{Value, json};

use crate::world::{World, call, code, eventually, review};

const CAP: &str = "[[limits]]\nname = 'cap'\ntool = 'pay'\nsum = 'args.sum'\nmax = 100\n";

fn capped(world: &World, more: &str, tool: Tool) -> Supervisor {
    world.configured(&format!("{CAP}{more}")).tool(tool).build().unwrap()
}

fn pay(supervisor: &Supervisor, run: &str, sum: impl Into<Value>) -> Result<Reply, Error> {
    supervisor.run(run).open()?.call("pay", json!({"sum": sum.into()}))
}

fn failing(error: fn() -> ToolError) -> Tool {
    Tool::new("pay").effect(Irreversible).run(move |_: Json, _| Err::<(), _>(error()))
}

#[test]
fn racing_workers_cannot_pass_a_cap_and_can_fill_it() {
    let world = World::new();
    let start = Barrier::new(8);
    std::thread::scope(|scope| {
        for worker in 0..8 {
            let (world, start) = (&world, &start);
            scope.spawn(move || {
                let supervisor = capped(world, "", world.pay());
                start.wait();
                for run in 0..4 {
                    let paid = pay(&supervisor, &format!("{worker}-{run}"), 10);
                    assert!(paid.is_ok() || code(paid) == "denied");
                }
            });
        }
    });
    assert_eq!(world.effects().len(), 10);
}

#[test]
fn a_denial_tells_the_model_why_and_is_in_the_ledger() {
    let world = World::new();
    let supervisor = capped(&world, "window_secs = 86400", world.pay());
    pay(&supervisor, "a", 60.5).unwrap();
    assert_eq!(
        pay(&supervisor, "b", 40).unwrap_err().to_string(),
        "`pay` was not run, since `cap` denies it: the limit is 100 in 86400 seconds, 60.5 is used, and this call needs 40"
    );
    let history = supervisor.history(&"b".parse().unwrap()).unwrap();
    assert!(
        history.iter().any(|it| matches!(&it.event, Event::RuleMatched(it) if it.rule == "cap"))
    );
}

#[test]
fn money_is_summed_exactly() {
    let world = World::new();
    let supervisor =
        world.configured(&CAP.replace("100", "0.3")).tool(world.pay()).build().unwrap();
    for run in ["a", "b", "c"] {
        pay(&supervisor, run, 0.1).unwrap();
    }
    assert_eq!(code(pay(&supervisor, "d", 1e-30)), "denied");
    assert!(pay(&supervisor, "e", -5).is_err());
    assert_eq!(world.effects().len(), 3);
}

#[test]
fn each_value_of_an_argument_or_a_label_has_its_own_total() {
    let world = World::new();
    let supervisor = capped(&world, "per = 'labels.tenant'", world.pay());
    let pay = |run: &str, tenant: &str| {
        supervisor.run(run).labels([("tenant", tenant)]).open()?.call("pay", json!({"sum": 60}))
    };
    pay("a", "acme").unwrap();
    pay("b", "zeta").unwrap();
    assert_eq!(code(pay("c", "acme")), "denied");
}

#[test]
fn a_replay_spends_nothing_and_is_never_denied() {
    let world = World::new();
    let supervisor = capped(&world, "", world.pay().key(["sum"]).scope("store"));
    for run in ["a", "a", "b"] {
        pay(&supervisor, run, 60).unwrap();
    }
    assert_eq!(pay(&supervisor, "c", 40).unwrap().source, Source::Tool);
    assert!(matches!(pay(&supervisor, "d", 60).unwrap().source, Source::Replayed(_)));
}

#[test]
fn what_was_not_applied_is_given_back_and_what_is_unknown_is_kept() {
    let world = World::new();
    let supervisor = capped(&world, "", world.pay());
    pay(&capped(&world, "", failing(|| ToolError::not_applied("closed"))), "a", 100).unwrap_err();
    assert_eq!(code(pay(&capped(&world, "", failing(|| "reset".into())), "b", 100)), "tool_failed");
    assert_eq!(code(pay(&supervisor, "c", 1)), "denied");

    let person = world.builder().build().unwrap();
    person.decide(&person.reviews().unwrap()[0].id, Decision::DidNotHappen.by("ann")).unwrap();
    pay(&supervisor, "c", 100).unwrap();
}

#[test]
fn a_late_success_takes_back_what_a_persons_mistake_gave_back() {
    for is_closed in [false, true] {
        let world = World::new();
        let supervisor = capped(&world, "", world.pay().key(["sum"]).scope("store"));
        let run = supervisor.run("a").open().unwrap();
        let Begin::Run(permit) = run.begin(&call("pay", &json!({"sum": 60}))).unwrap() else {
            panic!()
        };
        let slow = Context::clone(&permit);
        permit.finish(Outcome::Abandoned("it timed out".into())).unwrap();
        if is_closed {
            run.close().unwrap();
        }
        supervisor
            .decide(&supervisor.reviews().unwrap()[0].id, Decision::DidNotHappen.by("ann"))
            .unwrap();
        slow.report_late(Outcome::Done("late".into())).unwrap();
        assert_eq!(code(pay(&supervisor, "b", 41)), "denied");
        assert_eq!(pay(&supervisor, "c", 60).unwrap().result, "late".into());

        run.close().unwrap();
        supervisor.erase(run.id(), "ann", None).unwrap();
        assert_eq!(code(pay(&supervisor, "d", 60)), "key_held");
    }
}

#[test]
fn a_call_that_is_run_again_after_a_kill_spends_once() {
    let world = World::new();
    world.killed(|| pay(&capped(&world, "", world.fatal("pay", Idempotent)), "a", 60));
    let supervisor = capped(&world, "", world.tool("pay", Idempotent));
    assert_eq!(pay(&supervisor, "a", 60).unwrap().source, Source::Tool);
    pay(&supervisor, "b", 40).unwrap();
    assert_eq!(code(pay(&supervisor, "c", 1)), "denied");
}

#[test]
fn what_is_undone_is_given_back() {
    let world = World::new();
    let run = capped(&world, "", world.tool("pay", Compensatable)).run("a").open().unwrap();
    run.call("pay", json!({"sum": 100})).unwrap();
    run.rollback().unwrap();
    run.call("pay", json!({"sum": 99})).unwrap();
}

#[test]
fn a_call_that_one_limit_denies_spends_nothing_of_another() {
    let world = World::new();
    let supervisor =
        capped(&world, "[[limits]]\nname = 'twice'\ntool = 'pay'\nmax = 2", world.pay());
    for (run, sum) in [("a", 101), ("b", 102)] {
        assert_eq!(code(pay(&supervisor, run, sum)), "denied");
    }
    pay(&supervisor, "c", 1).unwrap();
    pay(&supervisor, "d", 1).unwrap();
    assert!(pay(&supervisor, "e", 1).unwrap_err().to_string().contains("`twice`"));
}

#[test]
fn the_window_slides_and_retention_spares_what_still_counts() {
    let world = World::new();
    let brief = || {
        world
            .configured("limits = [{ name = 'cap', tool = 'pay', max = 400, window_secs = 0.001 }]")
    };
    let run = brief().tool(world.tool("pay", ReadOnly)).build().unwrap().run("a").open().unwrap();
    // So many that a new process searches for where the window starts.
    for call in 0..600 {
        run.call("pay", json!({"page": format!("{:x}", call * 7919_u32)})).ok();
        run.person_spoke().unwrap();
    }
    let tight = CAP.replace("100", "1") + "window_secs = 0.001";
    let supervisor = world.configured(&tight).tool(world.pay().repeatable()).build().unwrap();
    eventually(|| pay(&supervisor, &format!("b{:?}", leeway::now()), 1).is_ok());
    std::thread::sleep(Duration::from_millis(5));

    // A longer window takes in all that was ever reserved under the name.
    let daily = || capped(&world, "window_secs = 86400", world.pay());
    assert!(pay(&daily(), "c", 1).unwrap_err().to_string().contains("601 is used"));
    let forget = || supervisor.store().unwrap().forget(Timestamp(leeway::now().0), 1000).unwrap();
    forget();
    pay(&daily(), "d", 100).unwrap();
    forget();
    assert_eq!(code(pay(&daily(), "e", 1)), "denied");
}

#[test]
fn a_persons_edit_is_checked_again() {
    let world = World::new();
    let supervisor = capped(&world, "[interrupt_on]\npay = true", world.pay());
    let edit_to = |sum: u32| {
        let action =
            Action { name: "pay".into(), args: Arguments::of(&json!({"sum": sum})).unwrap() };
        supervisor
            .decide(&review(pay(&supervisor, "a", 6)).id, Decision::Edit { action }.by("ann"))
            .unwrap();
        pay(&supervisor, "a", 6)
    };
    let refusal = edit_to(600).unwrap_err().to_string();
    assert!(refusal.contains("this call needs 600 (a person had edited"), "{refusal}");
    edit_to(90).unwrap();
    assert_eq!(world.effects(), ["pay sum:90"]);
    assert!(
        pay(&capped(&world, "", world.pay()), "b", 11)
            .unwrap_err()
            .to_string()
            .contains("90 is used")
    );
}

#[test]
fn a_person_may_let_one_call_pass_a_limit_that_asks() {
    let world = World::new();
    let supervisor = capped(&world, "then = 'ask'", world.pay());
    pay(&supervisor, "a", 90).unwrap();
    let asked = review(pay(&supervisor, "b", 20));
    assert!(asked.approval().unwrap().description.as_ref().unwrap().contains("90 is used"));
    supervisor.decide(&asked.id, Decision::Approve.by("ann")).unwrap();
    pay(&supervisor, "b", 20).unwrap();
    let next = review(pay(&supervisor, "c", 1));
    assert!(next.approval().unwrap().description.as_ref().unwrap().contains("110 is used"));
}

#[test]
fn an_observed_limit_holds_nothing_up_and_records_what_it_would_have() {
    let world = World::new();
    let supervisor = capped(&world, "observe_only = true", world.pay());
    let matches = ["a", "b"].map(|run| {
        pay(&supervisor, run, 60).unwrap();
        let history = supervisor.history(&run.parse().unwrap()).unwrap();
        history
            .iter()
            .filter(|it| matches!(&it.event, Event::RuleMatched(it) if it.observed))
            .count()
    });
    assert_eq!(matches, [0, 1]);
}

#[test]
fn an_emulated_call_spends_nothing() {
    let world = World::new();
    pay(&capped(&world, "[emulate]\ntools = ['pay']\ntemplates.pay = 'ok'", world.pay()), "a", 100)
        .unwrap();
    assert_eq!(pay(&capped(&world, "", world.pay()), "b", 100).unwrap().source, Source::Tool);
}
