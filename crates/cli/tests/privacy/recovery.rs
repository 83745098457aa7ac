//! After a crash the store has only placeholders, and no tool or hook is ever given one.

use leeway::{Decision, EffectKind, Json, Normalize, Tool, ToolError};
use serde_json::json;

use crate::world::{IBAN, World, die, review_of, to};

crate::on_both_stores!(
    a_reconcile_hook_waits_until_the_call_is_made_again,
    a_rerun_gets_the_value_from_the_call_that_is_made_again,
    another_run_reconciles_a_key_with_its_own_spelling_of_the_value,
);

fn dying(world: &World, tool: Tool) {
    let note = world.note("refund");
    let tool = tool.run(move |_: Json, context| -> Result<(), _> {
        note(context);
        die()
    });
    world.killed(|| drop(world.open(tool).call("refund", to(IBAN))));
}

fn reconciled(world: &World) -> Tool {
    let note = world.note("reconcile");
    world.refund().redact(["iban"]).reconcile(move |given: Json, context| {
        note(context);
        Ok(Some(given))
    })
}

fn a_reconcile_hook_waits_until_the_call_is_made_again(world: &World) {
    dying(world, reconciled(world));
    let run = world.open(reconciled(world));
    assert_eq!(world.bank().len(), 1);
    run.call("refund", to(IBAN)).unwrap();
    assert_eq!(world.bank(), ["refund", "reconcile"].map(|it| format!("{it} {}", to(IBAN))));
    world.assert_stores(&["effect_reconciled"], &[IBAN]);
}

fn a_rerun_gets_the_value_from_the_call_that_is_made_again(world: &World) {
    let refund = || world.refund().effect(EffectKind::Idempotent).redact(["iban"]);
    dying(world, refund());
    world.open(refund()).call("refund", to(IBAN)).unwrap();
    assert_eq!(world.bank(), ["refund"; 2].map(|it| format!("{it} {}", to(IBAN))));
    world.assert_stores(&["effect_ended"], &[IBAN]);
}

fn another_run_reconciles_a_key_with_its_own_spelling_of_the_value(world: &World) {
    let refund = || reconciled(world).key(["iban"]).scope("store").normalize([Normalize::Case]);
    dying(world, refund());
    let lower = to(&IBAN.to_lowercase());
    world.supervisor("", [refund()]).run("other").open().unwrap().call("refund", &lower).unwrap();
    assert_eq!(world.bank(), [format!("refund {}", to(IBAN)), format!("reconcile {lower}")]);
    world.assert_stores(&["effect_reconciled"], &[IBAN]);
}

#[test]
fn a_person_is_asked_if_the_call_is_never_made_again() {
    let world = &World::sqlite();
    dying(world, reconciled(world));
    world.open(reconciled(world)).close().unwrap();
    assert_eq!(world.supervisor("", []).reviews().unwrap().len(), 1);
    assert_eq!(world.bank().len(), 1);
}

#[test]
fn the_attempt_that_made_the_call_reconciles_it_as_it_closes() {
    let world = &World::sqlite();
    let run =
        world.open(reconciled(world).run(|_: Json, _| Err::<(), ToolError>("HTTP 500".into())));
    run.call("refund", to(IBAN)).unwrap_err();
    run.close().unwrap();
    assert_eq!(world.bank(), [format!("reconcile {}", to(IBAN))]);
    assert_eq!(world.supervisor("", []).reviews().unwrap(), []);
}

#[test]
fn a_rollback_that_lacks_a_value_asks_a_person_and_runs_no_hook() {
    let undoable = |world: &World, tool: Tool| {
        let note = world.note("undo");
        tool.effect(EffectKind::Compensatable).compensate(move |_: Json, context| {
            note(context);
            Ok(())
        })
    };
    for redact in [|it: Tool| it.redact(["iban"]), |it: Tool| it.redact_result(["iban"])] {
        let world = &World::sqlite();
        world.open(undoable(world, redact(world.refund()))).call("refund", to(IBAN)).unwrap();
        // The later attempt has even ceased to redact.
        let review = review_of(world.open(undoable(world, world.refund())).rollback());
        assert!(review.question.to_string().contains("placeholder"), "{}", review.question);
        assert_eq!(world.bank().len(), 1);
    }
}

#[test]
fn an_approved_call_runs_with_the_latest_value_of_a_volatile_secret() {
    let world = &World::sqlite();
    let refund = world.refund().key(["order"]).volatile(["token"]).redact(["token"]);
    let supervisor = world.supervisor("interrupt_on.refund = true", [refund]);
    let make = |token| {
        supervisor.run("r").open().unwrap().call("refund", json!({"order": 1, "token": token}))
    };
    supervisor.decide(&review_of(make("stale-token")).id, Decision::Approve.by("ann")).unwrap();
    make("fresh-token").unwrap();
    assert_eq!(world.bank(), [r#"refund {"order":1,"token":"fresh-token"}"#]);
    world.assert_stores(&["approve"], &["-token"]);
}
