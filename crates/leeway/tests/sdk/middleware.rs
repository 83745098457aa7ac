//! Middleware, with the journal inside it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use leeway::EffectKind::{Idempotent, Irreversible};
use leeway::middleware::{CallLimit, Middleware, Retry, ToolHandler, ToolRequest};
use leeway::{Arguments, Error, Reply, Source, Tool};
use serde_json::{Value, json};

use crate::world::{World, code, open, review, to};

struct Around<F>(F);

impl<F: Fn(ToolRequest, ToolHandler<'_>) -> Result<Reply, Error> + Send + Sync> Middleware
    for Around<F>
{
    fn wrap_tool_call(
        &self,
        request: ToolRequest,
        handler: ToolHandler<'_>,
    ) -> Result<Reply, Error> {
        self.0(request, handler)
    }
}

fn around(
    wrap: impl Fn(ToolRequest, ToolHandler<'_>) -> Result<Reply, Error> + Send + Sync,
) -> impl Middleware {
    Around(wrap)
}

fn retry(retries: u32) -> Retry {
    Retry::new(retries).backoff(Duration::ZERO, Duration::ZERO)
}

#[test]
fn a_handler_that_is_called_three_times_runs_the_tool_once() {
    let world = World::new();
    let thrice = around(|request, handler| {
        handler(request.clone())?;
        handler(request.clone())?;
        handler(request)
    });
    let run = open(world.builder().tool(world.pay().repeatable()).middleware(thrice));
    assert!(matches!(run.call("pay", to("a")).unwrap().source, Source::Replayed(_)));
    assert_eq!(world.effects(), ["pay to:a"]);
}

#[test]
fn layers_run_in_order_and_approval_sees_what_they_made_of_the_call() {
    let world = World::new();
    let suffix = |suffix: &'static str| {
        around(move |mut request, handler| {
            let payee = request.call.arguments.json().member("to").unwrap().as_prose().into_owned();
            if payee == "cached" {
                return Ok(Reply::new("from the cache"));
            }
            request.call.arguments = Arguments::of(&to(&(payee + suffix)))?;
            handler(request)
        })
    };
    let layered = world.builder().middleware(suffix("1")).middleware(suffix("2"));
    let run = open(layered.tool(world.pay()).interrupt_on("pay", true));
    assert_eq!(
        review(run.call("pay", to("a"))).question.arguments().to_string(),
        r#"{"to":"a12"}"#
    );
    assert_eq!(run.call("pay", to("cached")).unwrap().source, Source::Middleware);
    assert!(world.effects().is_empty());
}

#[test]
fn a_retry_repeats_only_what_is_safe_to_repeat() {
    let (world, tries) = (World::new(), AtomicU32::new(0));
    let flaky =
        move || if tries.fetch_add(1, Ordering::SeqCst) < 2 { Err("reset".into()) } else { Ok(()) };
    let terminal = world.clone();
    let shell = Tool::new("shell")
        .run(move |_: Value, _| (terminal.leave("shell"), Err::<(), _>("exit 1".into())).1);
    let run = open(
        (world.builder().middleware(retry(5)).tool(shell))
            .tool(world.tool_then("put", Idempotent, flaky))
            .tool(world.tool_then("pay", Irreversible, || Err("reset".into()))),
    );
    run.call("put", to("a")).unwrap();
    review(run.call("pay", to("a")));
    assert_eq!(code(run.call("shell", to("a"))), "tool_failed");
    assert_eq!(world.effects(), ["put to:a", "put to:a", "put to:a", "pay to:a", "shell"]);
}

#[test]
fn delays_double_up_to_the_longest_and_then_run_out() {
    let retry = Retry::new(4).backoff(Duration::from_secs(4), Duration::from_secs(20));
    for (retried, full) in (0..).zip([4.0, 8.0, 16.0, 20.0]) {
        assert!((0.75 * full..=full).contains(&retry.delay(retried).unwrap().as_secs_f64()));
    }
    assert_eq!(retry.delay(4), None);
}

#[test]
fn model_calls_are_retried_filtered_and_limited() {
    let (world, sent) = (World::new(), AtomicU32::new(0));
    let transient = retry(2).only_if(|error| error.to_string().contains("429"));
    let run = open(world.builder().middleware(transient).middleware(CallLimit::model(5)));
    let ask = |status: &'static str| {
        let refuse = |_: &_| (sent.fetch_add(1, Ordering::SeqCst), Err(status.into())).1;
        (code(run.call_model(json!({}), refuse)), sent.load(Ordering::SeqCst))
    };
    assert_eq!(
        ["401", "429", "429"].map(ask),
        [("model_failed", 1), ("model_failed", 4), ("call_limit", 5)]
    );
}

#[test]
fn a_call_limit_counts_its_own_tool_and_a_misspelt_one_is_an_error() {
    let world = World::new();
    let limited = |name| {
        open(
            world
                .builder()
                .tool(world.pay())
                .tool(world.tool("put", Idempotent))
                .middleware(CallLimit::tool(name, 1)),
        )
    };
    assert_eq!(code(limited("pai").call("pay", to("a"))), "unknown_tool");
    let run = limited("pay");
    let calls = [("put", "a"), ("pay", "a"), ("pay", "b"), ("put", "b")];
    assert_eq!(calls.map(|(tool, it)| run.call(tool, to(it)).is_ok()), [true, true, false, true]);
}
