//! Keys that hold across runs.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leeway::EffectKind::{Compensatable, Idempotent, Irreversible, ReadOnly};
use leeway::ledger::Timestamp;
use leeway::{
    Begin, Decision, Error, Json, Labels, Normalize, Outcome, Reply, Source, Supervisor, Tool,
    ToolError, Wait,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::world::{World, call, code, eventually, receipt, review};

fn scoped(tool: Tool) -> Tool {
    tool.key(["order"]).scope("store")
}

fn refund(world: &World) -> Tool {
    scoped(world.tool("refund", Irreversible))
}

fn with(world: &World, tools: impl IntoIterator<Item = Tool>) -> Supervisor {
    tools.into_iter().fold(world.builder(), leeway::Builder::tool).build().unwrap()
}

fn order(order: impl Into<Value>) -> Value {
    json!({"order": order.into()})
}

fn ask(supervisor: &Supervisor, run: &str, arguments: &Value) -> Result<Reply, Error> {
    supervisor.run(run).open()?.call("refund", arguments)
}

fn key_id(supervisor: &Supervisor, arguments: &Value) -> String {
    supervisor.key_id(&call("refund", arguments), &Labels::new()).unwrap()
}

fn idempotency_key(supervisor: &Supervisor, run: &str) -> String {
    let journal = supervisor.journal(&run.parse().unwrap()).unwrap();
    journal.effects().last().unwrap().intent.idempotency_key.clone()
}

#[test]
fn racing_runs_get_one_execution_and_the_others_its_result_with_a_note() {
    let world = World::new();
    let start = Barrier::new(8);
    let replies: Vec<Reply> = std::thread::scope(|scope| {
        let race = |run: usize| {
            let (world, start) = (&world, &start);
            scope.spawn(move || {
                let run = with(world, [refund(world)]).run(run.to_string()).open().unwrap();
                start.wait();
                run.call("refund", order(1)).unwrap()
            })
        };
        Vec::from_iter((0..8).map(race)).into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert_eq!(world.effects(), ["refund order:1"]);
    assert!(replies.iter().all(|it| it.result.as_prose() == receipt(&order(1))));
    let winner = replies.iter().position(|it| it.source == Source::Tool).unwrap();
    let noted = replies.iter().filter(|it| it.text().contains("in another conversation"));
    let first_runs =
        Vec::from_iter(noted.map(|it| it.notes.first_run.clone().unwrap().to_string()));
    assert_eq!(first_runs, vec![winner.to_string(); 7]);
    assert_eq!(with(&world, []).runs(&Default::default()).unwrap().len(), 8);
}

#[test]
fn by_default_each_run_has_its_own_keys() {
    let world = World::new();
    let supervisor = with(&world, [world.tool("refund", Irreversible).key(["order"])]);
    ask(&supervisor, "a", &order(1)).unwrap();
    ask(&supervisor, "b", &order(1)).unwrap();
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn a_label_as_the_scope_keeps_tenants_apart_and_must_be_there() {
    let world = World::new();
    let settings = "tools.refund = { key = ['order'], scope = 'tenant' }";
    let supervisor =
        world.configured(settings).tool(world.tool("refund", Irreversible)).build().unwrap();
    for (run, tenant) in [("a", "acme"), ("b", "acme"), ("c", "zeta")] {
        let run = supervisor.run(run).labels([("tenant", tenant)]).open().unwrap();
        run.call("refund", order(1)).unwrap();
    }
    assert_eq!(world.effects().len(), 2);
    assert!(
        ask(&supervisor, "b", &order(1)).unwrap().notes.first_run.is_some(),
        "a run keeps its labels"
    );
    assert!(
        ask(&supervisor, "d", &order(1)).unwrap_err().to_string().contains("the label `tenant`")
    );
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn other_terms_for_a_held_key_are_a_conflict_unless_they_are_volatile() {
    let world = World::new();
    let supervisor = with(&world, [refund(&world).volatile(["memo"])]);
    ask(&supervisor, "a", &json!({"order": 1, "sum": 5, "memo": "x"})).unwrap();
    ask(&supervisor, "b", &json!({"order": 1, "sum": 5.0, "memo": "y"})).unwrap();
    assert_eq!(code(ask(&supervisor, "c", &json!({"order": 1, "sum": 6}))), "conflict");
    assert_eq!(code(ask(&supervisor, "d", &json!({"order": "1", "sum": 5}))), "conflict");
    assert_eq!(world.effects().len(), 1);
}

#[test]
fn tools_that_share_an_operation_do_it_once_within_a_run_and_across_runs() {
    for scope in ["run", "store"] {
        let world = World::new();
        let way =
            |name| world.tool(name, Irreversible).key(["order"]).scope(scope).operation("refund");
        let supervisor = with(&world, [way("by_card"), way("by_hand")]);
        let run = supervisor.run("a").open().unwrap();
        run.call("by_card", order(1)).unwrap();
        assert!(matches!(run.call("by_hand", order(1)).unwrap().source, Source::Replayed(_)));
        supervisor.run("b").open().unwrap().call("by_hand", order(1)).unwrap();
        assert_eq!(world.effects().len(), if scope == "run" { 2 } else { 1 });
    }
}

#[test]
fn a_renamed_tool_keeps_its_keys_by_naming_the_old_operation() {
    for (scope, second_run) in [("run", "a"), ("store", "b")] {
        let world = World::new();
        ask(&with(&world, [refund(&world).scope(scope)]), "a", &order(1)).unwrap();
        let renamed = scoped(world.tool("pay_back", Irreversible)).scope(scope).operation("refund");
        let run = with(&world, [renamed]).run(second_run).open().unwrap();
        assert!(matches!(run.call("pay_back", order(1)).unwrap().source, Source::Replayed(_)));
    }
}

#[test]
fn a_normalised_key_is_one_key_and_its_tool_gets_the_spelling_of_the_call() {
    let world = World::new();
    // The first release of the program did not normalise.
    ask(&with(&world, [refund(&world)]), "old", &order("O-7")).unwrap();
    let supervisor =
        with(&world, [refund(&world).normalize([Normalize::Case, Normalize::Punctuation])]);
    for (run, spelling) in [
        ("a", "O-1"),
        ("a", "o1"),
        ("b", "#o-1"),
        ("c", " Ｏ 1 "),
        ("d", "O-7"),
        ("e", "O-1-12"),
        ("f", "O-11-2"),
    ] {
        ask(&supervisor, run, &order(spelling)).unwrap();
    }
    assert_eq!(
        world.effects(),
        ["O-7", "O-1", "O-1-12", "O-11-2"].map(|it| format!("refund order:{it}"))
    );
}

#[test]
fn the_idempotency_key_depends_on_neither_the_run_nor_the_store() {
    let keys = ["a", "b"].map(|run| {
        let world = World::new();
        let supervisor = with(&world, [refund(&world)]);
        ask(&supervisor, run, &order("O-1")).unwrap();
        (key_id(&supervisor, &order("O-1")), idempotency_key(&supervisor, run))
    });
    // Both are stored, so a later release must derive them alike.
    let stored = (
        "10e853c946475467ae136d20597c2da2".to_owned(),
        "3938f0bd-27f0-82cb-8862-cd3d47729da7".to_owned(),
    );
    assert_eq!(keys, [stored.clone(), stored]);
}

#[test]
fn a_call_that_was_not_applied_frees_its_key_for_the_same_idempotency_key() {
    let world = World::new();
    let refusing = Tool::new("refund")
        .effect(Irreversible)
        .run(|_: Json, _| Err::<(), _>(ToolError::not_applied("closed")));
    ask(&with(&world, [scoped(refusing)]), "a", &order(1)).unwrap_err();
    let supervisor = with(&world, [refund(&world)]);
    assert_eq!(ask(&supervisor, "b", &order(1)).unwrap().source, Source::Tool);
    assert_eq!(idempotency_key(&supervisor, "a"), idempotency_key(&supervisor, "b"));
    assert!(ask(&supervisor, "a", &order(1)).unwrap().notes.first_run.is_some());
}

#[test]
fn an_unknown_outcome_holds_the_key_for_all_until_one_review_is_answered() {
    let world = World::new();
    world.killed(|| {
        ask(&with(&world, [scoped(world.fatal("refund", Irreversible))]), "a", &order(1))
    });
    let supervisor = with(&world, [refund(&world)]);
    let asked = review(ask(&supervisor, "b", &order(1)));
    assert_eq!(asked.id.to_string(), "a:1");
    assert_eq!(review(ask(&supervisor, "c", &order(1))).id, asked.id);
    assert_eq!(supervisor.reviews().unwrap().len(), 1);
    assert_eq!(
        code(supervisor.release_key(&key_id(&supervisor, &order(1)), "ann", None)),
        "needs_review"
    );

    let waiting = supervisor.run("d").open().unwrap();
    let Begin::Wait(wait) = waiting.begin(&call("refund", &order(1))).unwrap() else { panic!() };
    assert!(!waiting.wait(&wait, Duration::ZERO).unwrap());
    supervisor.decide(&asked.id, Decision::Happened { result: "found".into() }.by("ann")).unwrap();
    assert!(waiting.wait(&wait, Duration::ZERO).unwrap());
    assert_eq!(waiting.call("refund", order(1)).unwrap().result.as_prose(), "found");
    assert_eq!(world.effects().len(), 1);
}

#[test]
fn another_run_reconciles_what_a_dead_worker_left_and_nobody_is_asked() {
    let world = World::new();
    world.killed(|| {
        ask(&with(&world, [scoped(world.fatal("refund", Irreversible))]), "a", &order(1))
    });
    let supervisor = with(&world, [refund(&world).reconcile(|_: Json, _| Ok(Some("found")))]);
    assert_eq!(ask(&supervisor, "b", &order(1)).unwrap().result.as_prose(), "found");
    assert!(supervisor.unsettled_runs().unwrap().is_empty());
    assert_eq!(ask(&supervisor, "a", &order(1)).unwrap().result.as_prose(), "found");
    assert_eq!(world.effects().len(), 1);
}

#[test]
fn another_run_undoes_what_a_dead_worker_left_and_does_it_afresh() {
    let world = World::new();
    world.killed(|| {
        ask(&with(&world, [scoped(world.fatal("refund", Compensatable))]), "a", &order(1))
    });
    let supervisor = with(&world, [scoped(world.tool("refund", Compensatable))]);
    ask(&supervisor, "b", &order(1)).unwrap();
    ask(&supervisor, "a", &order(1)).unwrap();
    assert_eq!(world.effects(), ["refund order:1", "undo order:1", "refund order:1"]);
    assert_ne!(idempotency_key(&supervisor, "a"), idempotency_key(&supervisor, "b"));
}

#[test]
fn an_idempotent_call_in_doubt_is_run_again_by_another_run_under_its_key() {
    let world = World::new();
    world
        .killed(|| ask(&with(&world, [scoped(world.fatal("refund", Idempotent))]), "a", &order(1)));
    let supervisor = with(&world, [scoped(world.tool("refund", Idempotent))]);
    assert_eq!(code(ask(&supervisor, "c", &json!({"order": 1, "sum": 2}))), "conflict");
    ask(&supervisor, "b", &order(1)).unwrap();
    assert_eq!(idempotency_key(&supervisor, "a"), idempotency_key(&supervisor, "b"));
    assert!(matches!(ask(&supervisor, "a", &order(1)).unwrap().source, Source::Replayed(_)));
    assert!(supervisor.unsettled_runs().unwrap().is_empty());
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn a_late_success_holds_the_key_against_a_persons_denial() {
    let world = World::new();
    let supervisor = with(&world, [refund(&world)]);
    let run = supervisor.run("a").open().unwrap();
    let Begin::Run(permit) = run.begin(&call("refund", &order(1))).unwrap() else { panic!() };
    let slow = leeway::Context::clone(&permit);
    permit.finish(Outcome::Abandoned("it timed out".into())).unwrap();
    run.close().unwrap();
    supervisor
        .decide(&supervisor.reviews().unwrap()[0].id, Decision::DidNotHappen.by("ann"))
        .unwrap();
    slow.report_late(Outcome::Done("late".into())).unwrap();
    assert_eq!(ask(&supervisor, "b", &order(1)).unwrap().result.as_prose(), "late");
}

#[test]
fn a_call_that_a_hook_let_through_holds_its_key_until_it_is_reported() {
    let world = World::new();
    let supervisor = with(&world, [refund(&world)]);
    let join = |run: &str| supervisor.run(run).join().open().unwrap();
    let call = call("refund", &order(1));
    let Begin::Run(permit) = join("a").begin(&call).unwrap() else { panic!() };
    permit.hand_over();
    assert!(matches!(join("b").begin(&call).unwrap(), Begin::Wait(Wait::Effect(_))));
    join("a").report(&call, Outcome::Done("sent".into())).unwrap();
    assert_eq!(ask(&supervisor, "c", &order(1)).unwrap().result.as_prose(), "sent");
}

#[test]
fn a_key_outlives_its_run_and_one_that_came_to_nothing_does_not() {
    let world = World::new();
    let is_open = AtomicBool::new(false);
    let shop = Tool::new("refund").effect(Irreversible).run(move |it: Value, _| {
        match it["order"] == 1 || is_open.swap(true, Ordering::Relaxed) {
            true => Ok("done"),
            false => Err(ToolError::not_applied("closed")),
        }
    });
    let supervisor = with(&world, [scoped(shop)]);
    ask(&supervisor, "a", &order(1)).unwrap();
    ask(&supervisor, "a", &order(2)).unwrap_err();
    let tomorrow = Timestamp(leeway::now().0 + 86_400_000);
    assert_eq!(supervisor.store().unwrap().forget(tomorrow, 100).unwrap(), 1);

    let id = key_id(&supervisor, &order(1));
    for run in ["b", "a"] {
        let refusal = ask(&supervisor, run, &order(1)).unwrap_err();
        assert_eq!(refusal.code(), "key_held");
        assert!(refusal.to_string().contains(&id));
    }
    assert_eq!(ask(&supervisor, "b", &order(2)).unwrap().source, Source::Tool);
    supervisor.release_key(&id, "ann", None).unwrap();
    assert_eq!(ask(&supervisor, "b", &order(1)).unwrap().source, Source::Tool);
}

#[test]
fn a_release_allows_the_operation_once_more_with_a_new_idempotency_key() {
    let world = World::new();
    let supervisor = with(&world, [refund(&world).normalize([Normalize::Case])]);
    let release =
        || supervisor.release_key(&key_id(&supervisor, &order("o")), "ann", Some("bounced"));
    let run = supervisor.run("a").open().unwrap();
    run.call("refund", order("O")).unwrap();
    let first = idempotency_key(&supervisor, "a");
    release().unwrap();
    assert_eq!(run.call("refund", order("O")).unwrap().source, Source::Tool);
    assert_ne!(idempotency_key(&supervisor, "a"), first);
    run.call("refund", order("O")).unwrap();
    run.close().unwrap();
    assert_eq!(world.effects().len(), 2);

    release().unwrap();
    ask(&supervisor, "a", &order("O")).unwrap();
    assert_eq!(world.effects().len(), 2, "a job that is delivered again is owed its result");
    ask(&supervisor, "b", &order("O")).unwrap();
    ask(&supervisor, "c", &order("O")).unwrap();
    assert_eq!(world.effects().len(), 3);
}

#[test]
fn a_key_expires_when_the_user_says_unless_its_outcome_is_unknown() {
    let world = World::new();
    let briefly = |tool: Tool| scoped(tool).keep_key(Duration::from_millis(50));
    let failing =
        with(&world, [briefly(world.tool_then("refund", Irreversible, || Err("reset".into())))]);
    ask(&failing, "a", &order(2)).unwrap_err();
    let supervisor = with(&world, [briefly(world.tool("refund", Irreversible))]);
    ask(&supervisor, "b", &order(1)).unwrap();
    eventually(|| supervisor.keys_of(&"b".parse().unwrap()).unwrap().is_empty());
    assert_eq!(ask(&supervisor, "c", &order(1)).unwrap().source, Source::Tool);
    assert_eq!(code(ask(&supervisor, "d", &order(2))), "needs_review");
}

#[test]
fn nobody_is_asked_to_approve_what_another_run_has_done() {
    let world = World::new();
    ask(&with(&world, [refund(&world)]), "a", &order(1)).unwrap();
    let gated = world.builder().tool(refund(&world)).interrupt_on("refund", true);
    let run = gated.build().unwrap().run("b").open().unwrap();
    assert!(run.request_approvals(&[call("refund", &order(1))]).unwrap().reviews().is_empty());
    assert!(run.call("refund", order(1)).unwrap().notes.first_run.is_some());
}

#[test]
fn a_scope_without_a_key_takes_all_the_arguments_for_one() {
    let world = World::new();
    let supervisor = with(&world, [world.tool("refund", Irreversible).scope("store")]);
    let run = supervisor.run("a").open().unwrap();
    run.call("refund", order(1)).unwrap();
    run.person_spoke().unwrap();
    assert!(run.call("refund", order(1)).unwrap().text().contains("was not run again"));
    ask(&supervisor, "b", &order(1)).unwrap();
    ask(&supervisor, "b", &order(2)).unwrap();
    assert_eq!(world.effects().len(), 2);
}

#[test]
fn declarations_and_labels_that_cannot_work_are_refused() {
    let world = World::new();
    let tool = |name| Tool::new(name).effect(Irreversible);
    for (tools, why) in [
        (vec![tool("a").operation("x")], "need a `key`"),
        (vec![tool("a").scope("store").repeatable()], "cannot be `repeatable`"),
        (vec![Tool::new("a").effect(ReadOnly).scope("store")], "read-only"),
        (vec![tool("a").key(["k"]).keep_key(Duration::MAX)], "beyond its run"),
        (vec![tool("a").key(["k"]), tool("b").key(["j"]).operation("a")], "the same `key`"),
    ] {
        let error =
            tools.into_iter().fold(world.builder(), leeway::Builder::tool).build().unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    let supervisor = with(&world, []);
    for label in [("", "x"), ("a=b", "x"), ("a", ""), ("a", "x\n"), ("a", &"x".repeat(5000))] {
        assert_eq!(code(supervisor.run("r").labels([label]).open()), "invalid_setting");
    }
    assert_eq!(code(supervisor.run("leeway://key/0").open()), "invalid_setting");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn normalising_joins_spellings_and_never_joins_numbers(
        prefix in "[a-z]{1,3}", first in 0..200_u32, second in 0..200_u32, noise in "[#/ ._-]{1,2}",
    ) {
        let normal = |text: String| Normalize::text(&[Normalize::Case, Normalize::Punctuation], &text);
        let plain = normal(format!("{prefix}{first}-{second}"));
        prop_assert_eq!(&plain, &normal(format!("{noise}{}{noise}{first}{noise}{second}", prefix.to_uppercase())));
        prop_assert_eq!(&plain, &normal(plain.clone()));
        prop_assert_ne!(&plain, &normal(format!("{prefix}{first}{second}")));
    }
}
