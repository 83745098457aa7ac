//! Spans, as `tracing-opentelemetry` and the real OpenTelemetry SDK export them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use leeway::control::Target;
use leeway::ledger::{Entry, Event};
use leeway::policy::Rule;
use leeway::{Arguments, Builder, Call, Decision, EffectKind, Error, Supervisor, Tool, ToolError};
use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use serde_json::{Value, json};
use tracing_subscriber::layer::SubscriberExt;

fn spans_of(work: impl FnOnce()) -> Vec<SpanData> {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("app"));
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), work);
    exporter.get_finished_spans().expect("the provider is running")
}

fn named<'a, const N: usize>(spans: &'a [SpanData], name: &str) -> [&'a SpanData; N] {
    let found: Vec<_> = spans.iter().filter(|span| span.name == name).collect();
    found.try_into().expect("there are that many")
}

#[track_caller]
fn assert_says(span: &SpanData, expected: &[(&str, &str)]) {
    for (key, value) in expected {
        let found = span.attributes.iter().filter(|it| it.key.as_str() == *key);
        assert_eq!(found.map(|it| it.value.to_string()).collect::<Vec<_>>(), [*value], "{key}");
    }
}

fn is_inside(child: &SpanData, parent: &SpanData) -> bool {
    child.parent_span_id == parent.span_context.span_id()
}

fn pay() -> Tool {
    let code = |_: Value, _: &_| tracing::info_span!("bank").in_scope(|| Ok("secret receipt"));
    Tool::new("pay").effect(EffectKind::Irreversible).key(["invoice"]).run(code)
}

fn builder() -> Builder {
    Supervisor::builder().store("memory:")
}

#[test]
fn a_call_lies_between_its_caller_and_its_tool() -> Result<(), Error> {
    for tool in [pay(), pay().timeout(Duration::from_secs(60))] {
        let run = builder().tool(tool).build()?.run("march").open()?;
        let call = Call::new("pay", Arguments::of(&json!({"invoice": "secret"}))?);
        let spans = spans_of(|| {
            let _request = tracing::info_span!("request").entered();
            run.dispatch(call.clone().with_id("call-1")).expect("it runs");
            run.dispatch(call).expect("it is replayed");
        });
        let [first, replay] = named(&spans, "execute_tool pay");
        let [request] = named(&spans, "request");
        let [bank] = named(&spans, "bank");
        assert!(is_inside(first, request) && is_inside(bank, first));
        assert_says(
            first,
            &[
                ("gen_ai.operation.name", "execute_tool"),
                ("gen_ai.tool.name", "pay"),
                ("gen_ai.tool.type", "function"),
                ("gen_ai.tool.call.id", "call-1"),
                ("leeway.run.id", "march"),
                ("leeway.verdict", "allowed"),
                ("leeway.source", "tool"),
                ("leeway.outcome", "done"),
            ],
        );
        assert_says(replay, &[("leeway.verdict", "answered"), ("leeway.source", "replayed")]);
        assert!(!format!("{spans:?}").contains("secret"));
    }
    Ok(())
}

#[test]
fn a_failure_is_an_error_and_a_refusal_is_not() -> Result<(), Error> {
    let fails = Tool::new("fails").run(|_: Value, _| Err::<(), ToolError>("secret".into()));
    let panics = Tool::new("panics").run(|_: Value, _| -> Result<(), ToolError> { panic!() });
    let rule = Rule::deny("no-payments", "pay")?;
    let supervisor = builder().tool(pay()).tool(fails).tool(panics).rule(rule).build()?;
    let run = supervisor.run("march").open()?;
    let spans = spans_of(|| {
        run.call("pay", json!({"invoice": 7})).expect_err("it is denied");
        run.call("fails", json!({})).expect_err("it fails");
        catch_unwind(AssertUnwindSafe(|| run.call("panics", json!({})).is_ok()))
            .expect_err("it panics");
    });
    let [denied, failed, panicked] = &spans[..] else { panic!("{spans:?}") };
    assert_says(denied, &[("leeway.verdict", "denied"), ("leeway.rule", "no-payments")]);
    assert_says(failed, &[("error.type", "tool_failed"), ("leeway.outcome", "failed")]);
    assert_says(panicked, &[("error.type", "panic")]);
    assert_eq!((&denied.status, &failed.status), (&Status::Unset, &Status::error("")));
    assert!(!format!("{spans:?}").contains("secret"));
    Ok(())
}

#[test]
fn a_review_has_a_span_in_each_call_that_meets_it() -> Result<(), Error> {
    let supervisor = builder().tool(pay()).interrupt_on("pay", true).build()?;
    let run = supervisor.run("march").open()?;
    let spans = spans_of(|| {
        let call = || run.call("pay", json!({"invoice": 7}));
        let Err(Error::NeedsReview(review)) = call() else { panic!("it must ask") };
        supervisor.decide(&review.id, Decision::Approve.by("ann")).expect("it is open");
        call().expect("it is approved");
    });
    let [waiting, allowed] = named(&spans, "execute_tool pay");
    let [asked, used] = named(&spans, "review pay");
    assert!(is_inside(asked, waiting) && is_inside(used, allowed));
    assert_says(waiting, &[("leeway.verdict", "needs_review"), ("leeway.review.id", "march:1")]);
    assert_says(asked, &[("leeway.review.kind", "approval"), ("leeway.review.status", "open")]);
    for span in [allowed, used] {
        assert_says(
            span,
            &[("leeway.review.decision", "approve"), ("leeway.review.decided_by", "ann")],
        );
    }
    assert!(spans.iter().all(|span| span.status == Status::Unset));
    Ok(())
}

#[test]
fn a_pause_is_no_error_and_a_patient_call_sits_it_out() -> Result<(), Error> {
    let supervisor = builder().tool(pay()).build()?;
    let hasty = supervisor.run("hasty").open()?;
    let patient = supervisor.run("patient").wait_for_reviews(Duration::from_secs(60)).open()?;
    supervisor.pause(Target::All, "ann", None)?;
    let asked = hasty.call_model(json!({}), |_| panic!("the model must not be called"));
    assert_eq!(asked.expect_err("it is paused").code(), "paused");
    let resume_once_refused = || {
        let is_refusal = |it: &Entry| matches!(it.event, Event::CallRefused { .. });
        while !patient.history()?.iter().any(is_refusal) {
            std::thread::yield_now();
        }
        supervisor.resume(Target::All, "ann", None)
    };
    let spans = spans_of(|| {
        hasty.call("pay", json!({"invoice": 7})).expect_err("it is paused");
        std::thread::scope(|scope| {
            scope.spawn(resume_once_refused);
            patient.call("pay", json!({"invoice": 7})).expect("it is resumed");
        });
    });
    let [paused, resumed] = named(&spans, "execute_tool pay");
    assert_says(paused, &[("leeway.verdict", "paused")]);
    assert_says(resumed, &[("leeway.verdict", "allowed")]);
    assert_eq!(paused.status, Status::Unset);
    Ok(())
}
