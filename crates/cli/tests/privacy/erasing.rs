//! `Supervisor::erase`, and `leeway erase`.

use std::time::Duration;

use leeway::control::Target;
use leeway::conversation::Conversations;
use leeway::ledger::{Event, Timestamp};
use leeway::store::Listing;
use leeway::{
    Arguments, Begin, Call, Decision, EffectKind, Json, Outcome, Supervisor, Tool, ToolError, audit,
};
use serde_json::{Value, json};

use crate::world::{IBAN, OTHER_IBAN, World, die, id, review_of, to};

crate::on_both_stores!(
    nothing_is_left_but_the_record,
    its_keys_hold_and_those_that_came_to_nothing_are_free,
    a_worker_that_rests_on_it_writes_nothing_back,
    a_run_that_is_live_or_in_doubt_is_refused,
    the_command_erases_by_label_and_says_what_it_could_not,
);

fn nothing_is_left_but_the_record(world: &World) {
    let look = Tool::new("look").effect(EffectKind::ReadOnly).run(|it: Json, _| Ok(it));
    let supervisor = world.supervisor("interrupt_on.refund = true", [look, world.refund()]);
    for name in ["quill", "marsh"] {
        let run_id = format!("run-{}", &name[..1]);
        let options = supervisor.run(&run_id).goal(format!("Help {name}")).join();
        let run = options.clone().labels([("customer", name)]).open().unwrap();
        review_of(run.call("refund", json!({"to": name})));
        for number in (0..100).chain([0; 4]) {
            let _ = run.call("look", json!({"for": name.repeat(number * 9 + 1)}));
        }
        run.detach().unwrap();
        options.open().unwrap().detach().unwrap();
        supervisor.tell(Target::Run(id(&run_id)), &format!("Ring {name}"), "bob", None).unwrap();
    }
    world.on_postgres("ANALYZE SCHEMA.leeway_runs, SCHEMA.leeway_events");
    let run = &id("run-q");
    let store = supervisor.store().unwrap();
    assert!(store.snapshot(run).unwrap().is_some());
    assert!(store.alarms(Timestamp(0), 99).unwrap().iter().any(|it| it.run == *run));
    let key = audit::new_key();
    let before = audit::export(&supervisor, run, &key, Vec::new()).unwrap();
    let kept = supervisor.history(&id("run-m")).unwrap();

    let erasure = world.supervisor("", []).erase(run, "ann", Some("request 12")).unwrap();
    world.assert_stores(&["marsh", "Ring marsh", "request 12"], &["quill"]);
    assert_eq!((erasure.length, erasure.hash), (before.length, before.hash));
    let history = supervisor.history(run).unwrap();
    assert_eq!(
        Vec::from_iter(history.into_iter().map(|it| it.event)),
        [Event::RunErased(erasure.clone())]
    );
    assert_eq!(supervisor.erase(run, "bob", None).unwrap(), erasure);
    assert!(supervisor.history(&id("run-m")).unwrap() == kept);
    assert!(supervisor.reviews().unwrap().iter().all(|it| it.id.run != *run));
    assert_eq!(supervisor.runs(&Listing::default()).unwrap().len(), 2);

    let record = format!(
        "by ann (request 12), {} events that ended with the hash {}",
        before.length, before.hash
    );
    assert!(world.shell("leeway show run-q", 0).contains(&record));
    assert!(world.shell("leeway audit export run-q --output q.jsonl", 0).contains("was erased"));
    let verified = world.shell("leeway audit verify q.jsonl", 0);
    assert!(verified.contains("Intact") && verified.contains(&record), "{verified}");
    let verified: Value =
        serde_json::from_str(&world.shell("leeway audit verify q.jsonl --json", 0)).unwrap();
    assert_eq!(verified["erasure"]["length"], before.length);
}

fn its_keys_hold_and_those_that_came_to_nothing_are_free(world: &World) {
    let supervisor = world.supervisor("", [world.refund().key(["iban"]).scope("store")]);
    let run = supervisor.run("r").open().unwrap();
    run.call("refund", to(IBAN)).unwrap();
    let declined = Call::new("refund", Arguments::of(&to(OTHER_IBAN)).unwrap());
    let Begin::Run(permit) = run.begin(&declined).unwrap() else { panic!() };
    permit.finish(Outcome::NotApplied("declined".into())).unwrap();
    run.close().unwrap();
    // This leaves the first run's journal in the supervisor's cache.
    supervisor.run("before").open().unwrap().call("refund", to(IBAN)).unwrap();

    for run in ["r", "before"] {
        world.supervisor("", []).erase(&id(run), "ann", None).unwrap();
    }
    world.assert_stores(&["run_erased"], &[IBAN, OTHER_IBAN]);
    assert_eq!(supervisor.run("r").open().unwrap_err().code(), "run_erased");
    assert_eq!(supervisor.run("r").join().open().unwrap_err().code(), "run_erased");
    let later = supervisor.run("later").open().unwrap();
    assert_eq!(later.call("refund", to(IBAN)).unwrap_err().code(), "key_held");
    later.dispatch(declined).unwrap();
    assert_eq!(world.bank().len(), 2);
    assert_eq!(supervisor.history(&id("r")).unwrap().len(), 1);
}

fn a_worker_that_rests_on_it_writes_nothing_back(world: &World) {
    let supervisor = world.supervisor("", [world.refund()]);
    let conversations = Conversations::new(supervisor.clone());
    conversations.hold("chat", None).unwrap().run().call("refund", to(IBAN)).unwrap();
    let idle = supervisor.run("idle").goal("Help quill").open().unwrap();
    assert!(idle.rest().unwrap());

    let slow = supervisor.run("slow").open().unwrap();
    let call = Call::new("refund", Arguments::of(&to(IBAN)).unwrap());
    let Begin::Run(permit) = slow.begin(&call).unwrap() else { panic!() };
    let thread = leeway::Context::clone(&permit);
    permit.finish(Outcome::Abandoned("it timed out".into())).unwrap();
    slow.close().unwrap();
    supervisor
        .decide(&supervisor.reviews().unwrap()[0].id, Decision::DidNotHappen.by("ann"))
        .unwrap();

    for run in ["chat", "idle", "slow"] {
        world.supervisor("", []).erase(&id(run), "ann", None).unwrap();
    }
    assert_eq!(conversations.hold("chat", None).unwrap_err().code(), "run_erased");
    assert!(!idle.wake().unwrap());
    idle.close().unwrap();
    assert_eq!(thread.report_late(Outcome::Done(IBAN.into())).unwrap_err().code(), "run_erased");
    for run in ["chat", "idle", "slow"] {
        assert_eq!(supervisor.history(&id(run)).unwrap().len(), 1);
    }
    world.assert_stores(&["run_erased"], &[IBAN, "quill"]);
}

fn a_run_that_is_live_or_in_doubt_is_refused(world: &World) {
    let dying = world.refund().run(|_: Json, _| -> Result<(), _> { die() });
    world.killed(|| drop(world.open(dying).call("refund", to(IBAN))));
    let supervisor = world.supervisor("", [world.refund()]);
    let refusal = |run: &str, by| supervisor.erase(&id(run), by, None).unwrap_err().code();
    assert_eq!(refusal("r", "ann"), "run_unsettled");
    let run = supervisor.run("r").open().unwrap();
    assert_eq!(refusal("r", "ann"), "run_busy");
    let review = review_of(run.call("refund", to(IBAN)));
    run.close().unwrap();
    assert_eq!(refusal("r", "ann"), "run_unsettled");
    assert_eq!(refusal("r", " "), "invalid_setting");
    assert_eq!([refusal("other", "ann"), refusal("leeway://", "ann")], ["run_not_found"; 2]);
    world.assert_stores(&[IBAN], &["run_erased"]);

    supervisor.decide(&review.id, Decision::Happened { result: "ok".into() }.by("ann")).unwrap();
    supervisor.erase(&id("r"), "ann", None).unwrap();
    world.assert_stores(&["run_erased"], &[IBAN]);
}

fn the_command_erases_by_label_and_says_what_it_could_not(world: &World) {
    let supervisor = world.supervisor("", []);
    let open =
        |run: &str, customer| supervisor.run(run).labels([("customer", customer)]).open().unwrap();
    drop([open("a", "quill"), open("b", "marsh"), open("c", "quill")]);
    let live = open("d", "quill");
    assert!(
        world.shell("leeway erase --label customer=quill --dry-run", 0).contains("3 runs found")
    );
    world.assert_stores(&["quill"], &["run_erased"]);

    let said = world.shell("leeway erase --label customer=quill --why 'request 12'", 2);
    for part in
        ["Erased run a: by ann (request 12)", "Erased run c", "run `d` is held by", "1 run with"]
    {
        assert!(said.contains(part), "{said}");
    }
    live.close().unwrap();
    let said = world.shell("leeway erase --label customer=quill --by bob --json", 0);
    let said: Value = serde_json::from_str(&said).unwrap();
    assert_eq!((&said["run"], &said["erasure"]["by"]), (&json!("d"), &json!("bob")));
    world.assert_stores(&["marsh"], &["quill"]);
    assert_eq!(world.shell("leeway erase --label customer=quill", 0), "No run has this label.\n");
    for line in
        ["leeway erase", "leeway erase a --label x=y", "leeway erase --label x", "leeway erase z"]
    {
        world.shell(line, 2);
    }
}

#[test]
fn a_worker_whose_lease_has_lapsed_can_write_no_more() {
    let world = World::sqlite();
    let supervisor = world.builder("").tool(world.refund()).lease(Duration::from_secs(600));
    let supervisor = supervisor.build().unwrap();
    let run = supervisor.run("r").open().unwrap();
    let epoch = supervisor.run_info(run.id()).unwrap().lease.unwrap().epoch;
    supervisor.store().unwrap().renew(run.id(), epoch, Duration::ZERO).unwrap();

    world.supervisor("", []).erase(run.id(), "ann", None).unwrap();
    assert_eq!(run.call("refund", to(IBAN)).unwrap_err().code(), "lease_lost");
    assert_eq!(world.bank(), [""; 0]);
    world.assert_stores(&["run_erased"], &[IBAN]);
}

#[test]
fn what_an_erased_run_spent_of_a_limit_stays_spent() {
    let limit = "[[limits]]\nname = 'one'\ntool = 'pay'\nmax = 1\nthen = 'deny'";
    let pay =
        Tool::new("pay").effect(EffectKind::Irreversible).run(|_: Json, _| Ok::<_, ToolError>(()));
    let supervisor: Supervisor =
        World::sqlite().builder(limit).store("memory:").tool(pay).build().unwrap();
    supervisor.run("a").open().unwrap().call("pay", json!({})).unwrap();
    supervisor.erase(&id("a"), "ann", None).unwrap();
    assert_eq!(
        supervisor.run("b").open().unwrap().call("pay", json!({})).unwrap_err().code(),
        "denied"
    );
}
