//! Approvals: bound to one call, used once, and proof against a restart.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use leeway::EffectKind::{Compensatable, Idempotent, Irreversible, ReadOnly};
use leeway::policy::Interrupt;
use leeway::reviews::{Action, ApprovalResponse, DecisionType};
use leeway::{Arguments, Decision, Run, Source, Tool, ToolError};
use serde_json::{Value, json};

use crate::world::{World, call, code, open, receipt, review, settle, to};

fn gated(world: &World, tool: Tool) -> Run {
    open(world.builder().tool(tool).interrupt_on("*", true))
}

fn edit(name: &str, args: &Value) -> Decision {
    Decision::Edit { action: Action { name: name.into(), args: Arguments::of(args).unwrap() } }
}

#[test]
fn a_kill_between_request_and_decision_ends_in_one_execution() {
    let world = World::new();
    world.killed(|| {
        let run = gated(&world, world.pay());
        review(run.call("pay", to("a")));
        run
    });
    let person = world.builder().build().unwrap();
    let [asked] = person.reviews().unwrap().try_into().unwrap();
    assert_eq!(review(gated(&world, world.pay()).call("pay", to("a"))).id, asked.id);
    person.decide(&asked.id, Decision::Approve.by("ann").because("it is due")).unwrap();
    for _ in 0..2 {
        assert_eq!(
            gated(&world, world.pay()).call("pay", to("a")).unwrap().result.as_prose(),
            receipt(&to("a"))
        );
    }
    assert_eq!(world.effects(), ["pay to:a"]);
    let ruling = person.review(&asked.id).unwrap().ruling().cloned().unwrap();
    assert_eq!((ruling.by.as_str(), ruling.why.as_deref()), ("ann", Some("it is due")));
}

#[test]
fn a_kill_between_approval_and_execution_ends_in_one_execution_of_the_edit() {
    let world = World::new();
    world.killed(|| {
        let run = gated(&world, world.pay());
        settle(&run, "pay", &to("a"), edit("pay", &to("b")));
        run
    });
    for is_replay in [false, true] {
        let reply = gated(&world, world.pay()).call("pay", to("a")).unwrap();
        assert_eq!(matches!(reply.source, Source::Replayed(_)), is_replay);
        assert!(reply.text().contains(r#"What ran was `pay` with {"to":"b"}"#), "{}", reply.text());
    }
    assert_eq!(world.effects(), ["pay to:b"]);
}

#[test]
fn a_kill_after_the_intent_and_before_the_tool_needs_no_second_approval() {
    let world = World::new();
    world.killed(|| {
        let run = gated(&world, world.pay());
        settle(&run, "pay", &to("a"), edit("pay", &to("b")));
        (run.begin(&call("pay", &to("a"))).unwrap(), run)
    });
    let run = gated(&world, world.pay());
    settle(&run, "pay", &to("a"), Decision::DidNotHappen);
    assert_eq!(run.call("pay", to("a")).unwrap().source, Source::Tool);
    assert_eq!(world.effects(), ["pay to:b"]);
}

#[test]
fn an_approval_outlasts_a_try_that_is_safely_made_again() {
    let cases = [(Idempotent, false), (Compensatable, false), (Irreversible, true)];
    for (kind, is_sure) in cases {
        let (world, is_first) = (World::new(), AtomicBool::new(true));
        let flaky =
            world.tool_then("put", kind, move || match is_first.swap(false, Ordering::SeqCst) {
                true if is_sure => Err(ToolError::not_applied("refused")),
                true => Err("reset".into()),
                false => Ok(()),
            });
        let run = gated(&world, flaky);
        settle(&run, "put", &to("a"), Decision::Approve);
        assert_eq!(code(run.call("put", to("a"))), "tool_failed");
        assert_eq!(run.call("put", to("a")).unwrap().source, Source::Tool, "{kind}");
    }
}

#[test]
fn an_approval_holds_for_no_other_arguments_and_only_once() {
    for kind in [ReadOnly, Idempotent, Irreversible] {
        let world = World::new();
        let run = gated(&world, world.tool("act", kind).volatile(["memo"]).repeatable());
        let approved = json!({"to": "a", "memo": "rent"});
        settle(&run, "act", &approved, Decision::Approve);
        review(run.call("act", json!({"to": "A", "memo": "rent"})));
        review(run.call("act", json!({"to": "a", "memo": "gift"})));
        run.call("act", &approved).unwrap();
        review(run.call("act", &approved));
        assert_eq!(world.effects(), ["act memo:rent,to:a"], "{kind}");
    }
}

#[test]
fn a_failed_run_of_an_undeclared_tool_uses_its_approval_up() {
    let world = World::new();
    let run =
        gated(&world, Tool::new("shell").run(|_: Value, _: &_| Err::<(), _>("exit 1".into())));
    settle(&run, "shell", &to("a"), Decision::Approve);
    assert_eq!(code(run.call("shell", to("a"))), "tool_failed");
    review(run.call("shell", to("a")));
}

#[test]
fn neither_a_request_nor_its_approval_is_good_after_it_expires() {
    let world = World::new();
    let brief = Interrupt::always().expires_after(Duration::from_secs(2));
    let run = open(world.builder().tool(world.pay()).interrupt_on("pay", brief));
    settle(&run, "pay", &to("approved"), Decision::Approve);
    let ignored = review(run.call("pay", to("ignored")));
    assert!(
        run.wait(&leeway::Wait::Review(ignored.clone().into()), Duration::from_secs(60)).unwrap()
    );

    assert_eq!(run.supervisor().reviews().unwrap(), []);
    assert_eq!(
        code(run.supervisor().decide(&ignored.id, Decision::Approve.by("ann"))),
        "review_closed"
    );
    assert_eq!(review(run.call("pay", to("approved"))).id.number.0, 3);
    assert_eq!(run.supervisor().run_info(run.id()).unwrap().summary.open_reviews, 1);
    assert!(world.effects().is_empty());
}

#[test]
fn a_rejection_and_a_response_reach_the_model_and_run_nothing() {
    let world = World::new();
    let run = gated(&world, world.pay());
    settle(&run, "pay", &to("a"), Decision::Reject { message: Some("over budget".into()) });
    for _ in 0..2 {
        let refusal = run.dispatch(call("pay", &to("a")).with_id("call_1")).unwrap_err();
        assert_eq!(
            (refusal.code(), refusal.to_string().ends_with("over budget")),
            ("rejected", true)
        );
    }
    settle(&run, "pay", &to("a"), Decision::Respond { message: "paid in cash".into() });
    let reply = run.call("pay", to("a")).unwrap();
    assert_eq!((reply.text().as_str(), reply.source), ("paid in cash", Source::Person));
    assert!(world.effects().is_empty());
}

#[test]
fn an_edit_must_fit_the_schema_and_the_policy_of_the_tool_that_it_names() {
    let world = World::new();
    let schema = json!({"properties": {"to": {"type": "string"}}, "required": ["to"]});
    let yes_or_no =
        Interrupt::always().allowed_decisions([DecisionType::Approve, DecisionType::Reject]);
    let run = open(
        (world.builder().tool(world.pay().schema(schema.clone())).interrupt_on("pay", true))
            .tool(world.tool("wire", Irreversible))
            .interrupt_on("wire", yes_or_no)
            .tool(world.tool("draft", Idempotent).schema(schema)),
    );
    let (asked, person) = (review(run.call("pay", to("a"))), world.builder().build().unwrap());
    for (decision, complaint) in [
        (edit("pay", &json!({"to": 7})), "/to: 7 is not of type \"string\""),
        (edit("draft", &json!({})), "\"to\" is a required property"),
        (edit("wire", &to("a")), "the policy of `wire` does not allow an edit"),
        (edit("drafr", &to("a")), "did you mean `draft`?"),
        (Decision::DidNotHappen, "it allows only approve, edit, reject, respond"),
    ] {
        let error = person.decide(&asked.id, decision.by("ann")).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
    person.decide(&asked.id, edit("draft", &to("a")).by("ann")).unwrap();
    assert_eq!(run.call("pay", to("a")).unwrap().notes.edited.unwrap().name, "draft");
    assert_eq!(world.effects(), ["draft to:a"]);
}

#[test]
fn several_actions_go_out_and_come_back_in_the_shapes_of_langchain() {
    let world = World::new();
    let settings = r#"
        [interrupt_on]
        pay = { allowed_decisions = ["edit", "reject"], description = "Pay {{to}}?" }"#;
    let pay = world.pay().schema(json!({"type": "object"}));
    let run = open(world.configured(settings).tool(pay).tool(world.tool("look", ReadOnly)));
    let calls = ["a", "b", "c"].map(|payee| call("pay", &to(payee)));
    let request = run.request_approvals(&[&calls[..], &[call("look", &to("a"))]].concat()).unwrap();
    let action =
        |payee| json!({"name": "pay", "args": to(payee), "description": format!("Pay {payee}?")});
    let config = json!({"action_name": "pay", "allowed_decisions": ["edit", "reject"], "args_schema": {"type": "object"}});
    let expected =
        json!({"action_requests": (["a", "b", "c"].map(action)), "review_configs": ([&config; 3])});
    assert_eq!(serde_json::to_value(&request).unwrap(), expected);
    assert_eq!(run.request_approvals(&calls).unwrap(), request);

    let answer = |decisions: &[&str]| {
        let text = format!(r#"{{"decisions": [{}]}}"#, decisions.join(","));
        let response: ApprovalResponse = serde_json::from_str(&text).unwrap();
        let rulings = response.decisions.into_iter().map(|decision| decision.by("ann")).collect();
        run.supervisor().decide_all(request.reviews(), rulings)
    };
    let old = r#"{"type": "edit", "edited_action": {"name": "pay", "arguments": {"to":100000000000000000001}}}"#;
    let new = r#"{"type": "edit", "edited_action": {"name": "pay", "args": {"to":"y"}}}"#;
    assert_eq!(code(answer(&[old, new])), "invalid_decision");
    assert_eq!(code(answer(&[old, new, r#"{"type": "approve"}"#])), "invalid_decision");
    assert_eq!(run.supervisor().reviews().unwrap().len(), 3);
    answer(&[old, new, r#"{"type": "reject"}"#]).unwrap();
    assert_eq!(calls.map(|call| run.dispatch(call).is_ok()), [true, true, false]);
    assert_eq!(world.effects(), ["pay to:100000000000000000001", "pay to:y"]);
}

#[test]
fn of_people_who_decide_at_once_one_wins_and_the_others_are_told_who() {
    let world = World::new();
    let asked = review(gated(&world, world.pay()).call("pay", to("a")));
    let start = std::sync::Barrier::new(8);
    let decide = |person| {
        let supervisor = world.builder().build().unwrap();
        start.wait();
        supervisor.decide(&asked.id, Decision::Approve.by(format!("person {person}")))
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let people: Vec<_> = (0..8).map(|person| scope.spawn(move || decide(person))).collect();
        people.into_iter().map(|person| person.join().unwrap()).collect()
    });
    let winner =
        format!("already decided by person {}", results.iter().position(Result::is_ok).unwrap());
    let told =
        results.iter().filter(|it| it.as_ref().is_err_and(|it| it.to_string().contains(&winner)));
    assert_eq!(told.count(), 7);
}

#[test]
fn a_caller_can_wait_for_the_decision_or_time_out() {
    let world = World::new();
    let supervisor = world.builder().tool(world.pay()).interrupt_on("pay", true).build().unwrap();
    let waiting = |millis| {
        supervisor.run("r").wait_for_reviews(Duration::from_millis(millis)).open().unwrap()
    };
    let asked = review(waiting(30).call("pay", to("a")));
    let run = waiting(60_000);
    std::thread::scope(|scope| {
        let agent = scope.spawn(|| run.call("pay", to("a")));
        std::thread::sleep(Duration::from_millis(100));
        assert!(!agent.is_finished());
        world.builder().build().unwrap().decide(&asked.id, Decision::Approve.by("ann")).unwrap();
        assert_eq!(agent.join().unwrap().unwrap().text(), receipt(&to("a")));
    });
}
