//! A call that is cut short may still be at work, or may have a result that nobody got.

use std::io::{Error as IoError, ErrorKind};

use leeway::EffectKind::{Irreversible, ReadThenWrite};
use leeway::middleware::{Middleware, ToolHandler, ToolRequest};
use leeway::{Begin, Decision, Error, Json, Outcome, Reply, Source, Tool, ToolError};

use crate::world::{World, call, code, open, review, to};

#[derive(Debug, thiserror::Error)]
#[error("the bank is unwell")]
struct ClientError(#[source] IoError);

fn finding_nothing(tool: Tool) -> Tool {
    tool.reconcile(|_: Json, _| Ok(None::<()>))
}

#[test]
fn reconcile_is_not_believed_while_a_request_may_be_in_flight() {
    let failures: [fn() -> ToolError; 4] = [
        || ClientError(ErrorKind::TimedOut.into()).into(),
        || ClientError(ErrorKind::ConnectionReset.into()).into(),
        || "deadline exceeded".into(),
        || "HTTP status 504".into(),
    ];
    for fail in failures {
        let world = World::new();
        let run = world
            .open([finding_nothing(world.tool_then("pay", Irreversible, move || Err(fail())))]);
        assert_eq!(code(run.call("pay", to("a"))), "tool_failed");
        review(run.call("pay", to("a")));
        assert_eq!(world.effects().len(), 1);
    }
}

#[test]
fn nor_after_a_permit_is_dropped_as_a_cancelled_task_drops_it() {
    let world = World::new();
    let run = world.open([finding_nothing(world.pay())]);
    drop(run.begin(&call("pay", &to("a"))).unwrap());
    review(run.call("pay", to("a")));
}

#[test]
fn a_late_success_outranks_any_denial_by_one_who_has_not_seen_it() {
    for is_denied_first in [true, false] {
        let world = World::new();
        let run = world.open([world.pay()]);
        let Begin::Run(permit) = run.begin(&call("pay", &to("a"))).unwrap() else { panic!() };
        let first_try = leeway::Context::clone(&permit);
        permit.finish(Outcome::Abandoned("timed out".into())).unwrap();
        let asked = review(run.call("pay", to("a")));
        let denial = Decision::DidNotHappen.by("ann");
        let decide = |ruling| run.supervisor().decide(&asked.id, ruling);
        if is_denied_first {
            decide(denial.clone()).unwrap();
        }
        first_try.report_late(Outcome::Done("late receipt".into())).unwrap();
        if !is_denied_first {
            for stale in [denial.clone(), denial.clone().on_revision(asked.revision)] {
                assert_eq!(decide(stale).unwrap_err().code(), "review_changed");
            }
            let seen = run.supervisor().review(&asked.id).unwrap();
            decide(denial.on_revision(seen.revision)).unwrap();
        }
        assert_eq!(run.call("pay", to("a")).unwrap().text() == "late receipt", is_denied_first);
    }
}

#[test]
fn a_result_that_middleware_loses_is_kept_for_the_retry() {
    struct Fragile;

    impl Middleware for Fragile {
        fn wrap_tool_call(
            &self,
            request: ToolRequest,
            next: ToolHandler<'_>,
        ) -> Result<Reply, Error> {
            let reply = next(request)?;
            if reply.source == Source::Tool {
                Err(Error::Invalid("lost".into()))
            } else {
                Ok(reply)
            }
        }
    }

    let world = World::new();
    let run = open(world.builder().tool(world.tool("bump", ReadThenWrite)).middleware(Fragile));
    run.call("bump", to("a")).unwrap_err();
    run.call("bump", to("a")).unwrap();
    assert_eq!(world.effects().len(), 1);
}
