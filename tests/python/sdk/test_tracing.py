"""Spans, as the real OpenTelemetry SDK exports them."""

import asyncio
import subprocess
import sys
import threading
import time
from contextlib import suppress

import leeway
import pytest
from drivers import converse
from leeway import Supervisor
from leeway.adapters.claude_agent_sdk import leeway_hooks
from opentelemetry import trace
from opentelemetry.sdk.trace import Span, Tracer, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from scripts import PAY, follows


class Traces:
    def __init__(self):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("app").start_as_current_span

    def named(self, name, scope="leeway"):
        spans = self.exporter.get_finished_spans()
        return [it for it in spans if (it.name, it.instrumentation_scope.name) == (name, scope)]

    def text(self):
        return "".join(it.to_json() for it in self.exporter.get_finished_spans())


@pytest.fixture
def traces(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    traces = Traces()
    # A process can set its provider only once.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: traces.provider)
    return traces


def said(span, *keys):
    return tuple(span.attributes.get(f"leeway.{key}") for key in keys)


def is_inside(child, parent):
    is_within = parent.start_time <= child.start_time <= child.end_time <= parent.end_time
    return child.parent == parent.context and is_within


@pytest.mark.parametrize("options", [{}, {"timeout": 60}], ids=["inline", "thread"])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_lies_between_its_caller_and_its_tool(supervisor, traces, is_async, options):
    @supervisor.tool(effect="irreversible", key="invoice", **options)
    def pay(invoice):
        with traces.span("bank"):
            return "secret receipt"

    arguments = {"invoice": "secret invoice"}
    with traces.span("request"), supervisor.run("march") as run:
        for id in ("call-1", None):
            if is_async:
                asyncio.run(run.acall("pay", arguments, id=id))
            else:
                run.call("pay", arguments, id=id)
    first, replay = traces.named("execute_tool pay")
    assert is_inside(first, *traces.named("request", "app"))
    assert is_inside(*traces.named("bank", "app"), first)
    assert first.kind == trace.SpanKind.INTERNAL and first.status.is_unset
    assert dict(first.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "pay",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "call-1",
        "leeway.run.id": "march",
        "leeway.verdict": "allowed",
        "leeway.source": "tool",
        "leeway.outcome": "done",
    }
    assert said(replay, "verdict", "source", "outcome") == ("answered", "replayed", None)
    assert "gen_ai.tool.call.id" not in replay.attributes
    assert "secret" not in traces.text()


def test_a_failure_is_an_error_without_its_message(supervisor, traces):
    @supervisor.tool(effect="idempotent")
    def pay(iban):
        raise KeyError(iban)

    with supervisor.run() as run:
        with pytest.raises(KeyError):
            pay("secret")
        with pytest.raises(leeway.InvalidCall):
            run.call("x" * 5000)
    failed, unknown = traces.exporter.get_finished_spans()
    assert not failed.status.is_ok and not unknown.status.is_ok
    assert (failed.attributes["error.type"], *said(failed, "outcome")) == ("KeyError", "failed")
    assert unknown.attributes["error.type"] == "unknown_tool" and len(unknown.name) < 600
    assert "secret" not in traces.text()


def test_a_refusal_is_no_error_unless_a_tool_lets_it_through(store, traces):
    rules = [{"name": "no-mail", "tool": "mail", "then": "deny"}]
    supervisor = Supervisor(store, rules=rules, middleware=[leeway.CallLimit(1, tool="notify")])
    mail = supervisor.tool(lambda: "sent", name="mail")
    notify = supervisor.tool(lambda: mail(), name="notify")
    with supervisor.run():
        for refusal in (leeway.Denied, leeway.CallLimitReached):
            with pytest.raises(refusal):
                notify()
    denied, failed, limited = traces.exporter.get_finished_spans()
    assert said(denied, "verdict", "rule") == ("denied", "no-mail") and denied.status.is_unset
    assert is_inside(denied, failed) and failed.attributes["error.type"] == "denied"
    assert said(limited, "verdict") == ("call_limit",) and limited.status.is_unset


def test_retries_are_one_span_which_speaks_of_the_last(store, traces):
    supervisor = Supervisor(store, middleware=[leeway.Retry(first_delay=0.001)])
    tries = iter([0, 1])
    divide = supervisor.tool(lambda: 1 / next(tries), name="divide", effect="read_only")
    with supervisor.run():
        divide()
    [span] = traces.exporter.get_finished_spans()
    assert said(span, "outcome") == ("done",) and span.status.is_unset


@pytest.mark.parametrize(("answer", "verdict"), [("approve", "allowed"), ("reject", "rejected")])
def test_a_review_has_a_span_where_it_is_asked_answered_and_used(store, traces, answer, verdict):
    rules = [{"name": "all-payments", "tool": "pay", "then": "ask"}]
    supervisor = Supervisor(store, rules=rules)
    pay = supervisor.tool(lambda iban: "paid", name="pay", effect="irreversible")
    with supervisor.run("march"), pytest.raises(leeway.NeedsReview) as needs:
        pay("secret")
    with traces.span("inbox"):
        getattr(supervisor, answer)(needs.value.review, by="ann", why="secret")
    with supervisor.run("march"), suppress(leeway.Rejected):
        pay("secret")
    waiting, second = traces.named("execute_tool pay")
    asked, answered, used = traces.named("review pay")
    assert said(waiting, "verdict", "review.id") == ("needs_review", "march:1")
    assert said(waiting, "rule") == said(asked, "rule") == ("all-payments",)
    assert waiting.status.is_unset and asked.status.is_unset
    assert said(asked, "review.kind", "review.status") == ("approval", "open")
    assert is_inside(asked, waiting) and is_inside(used, second)
    assert is_inside(answered, *traces.named("inbox", "app"))
    for span in (answered, used, second):
        assert said(span, "review.decision", "review.decided_by") == (answer, "ann")
    assert said(second, "verdict") == (verdict,)
    assert said(second, "review.approved_by") == ("ann" if answer == "approve" else None,)
    assert "secret" not in traces.text()


def test_a_wait_for_a_person_is_one_span_that_ends_before_the_tool(store, traces):
    supervisor = Supervisor(store, interrupt_on={"pay": True})

    @supervisor.tool(effect="irreversible")
    def pay():
        with traces.span("bank"):
            return "paid"

    def decide():
        while not supervisor.reviews():
            time.sleep(0.01)
        with traces.span("inbox"):
            supervisor.approve(supervisor.reviews()[0], by="ann")

    person = threading.Thread(target=decide)
    person.start()
    with supervisor.run(wait=60):
        pay()
    person.join()
    [call], [bank] = traces.named("execute_tool pay"), traces.named("bank", "app")
    [wait] = [it for it in traces.named("review pay") if is_inside(it, call)]
    assert said(wait, "review.status", "review.decided_by") == ("decided", "ann")
    assert wait.attributes["leeway.review.decided_after_secs"] >= 0
    assert wait.start_time < wait.end_time < bank.end_time


def test_a_cancelled_call_is_no_error(supervisor, traces):
    @supervisor.tool(effect="idempotent")
    async def hang():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    with supervisor.run(), pytest.raises(asyncio.CancelledError):
        asyncio.run(hang())
    [span] = traces.named("execute_tool hang")
    assert said(span, "outcome") == ("abandoned",) and span.status.is_unset


@pytest.mark.parametrize("broken", [(Tracer, "start_span"), (Span, "end")])
def test_a_provider_that_fails_costs_no_result(supervisor, traces, caplog, monkeypatch, broken):
    monkeypatch.setattr(*broken, None)
    pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    with supervisor.run():
        assert pay() == "paid"
    assert "a span could not be recorded" in caplog.text


def test_a_program_that_does_not_trace_never_loads_opentelemetry():
    program = """if True:
        import sys, leeway
        supervisor = leeway.Supervisor("memory:")
        with supervisor.run():
            supervisor.tool(lambda: 1, name="one")()
        assert "opentelemetry" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_frameworks_calls_and_reviews_have_spans(framework, store, provider, traces):
    supervisor = Supervisor(store, interrupt_on={"pay": True})

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        with traces.span("bank"):
            return "paid"

    provider.model = follows(PAY)
    with traces.span("request"):
        converse(framework, supervisor, [pay], edit={"invoice": "inv-7", "amount": 5})
    calls, [bank] = traces.named("execute_tool pay"), traces.named("bank", "app")
    assert all(it.status.is_unset for it in calls)
    assert said(calls[-1], "verdict", "review.decision") == ("allowed", "edit")
    assert calls[-1].context.trace_id == traces.named("request", "app")[0].context.trace_id
    assert bank.context.trace_id == calls[-1].context.trace_id
    assert calls[-1].start_time < bank.start_time < calls[-1].end_time
    assert any(is_inside(it, calls[-1]) for it in traces.named("review pay"))


def test_the_claude_agent_sdks_calls_have_spans(store, traces):
    supervisor = Supervisor(store, rules=[{"name": "offline", "tool": "WebFetch", "then": "deny"}])
    hooks = leeway_hooks(supervisor)

    def send(event, tool, **more):
        call = {"tool_name": tool, "tool_use_id": f"use-{tool}", "tool_input": {"url": "secret"}}
        payload = {"hook_event_name": event, "session_id": "s", **call, **more}
        asyncio.run(hooks[event][0].hooks[0](payload, None, {"signal": None}))

    with traces.span("request"):
        send("PreToolUse", "WebFetch")
        send("PreToolUse", "Bash")
        send("PostToolUseFailure", "Bash", error="secret", duration_ms=2000)
    denied, failed, request = traces.exporter.get_finished_spans()
    assert said(denied, "verdict") == ("refused",) and denied.status.is_unset
    assert failed.name == "execute_tool Bash" and not failed.status.is_ok
    assert failed.attributes["gen_ai.conversation.id"] == "s"
    assert failed.parent == request.context and failed.end_time - failed.start_time >= 2e9
    assert "secret" not in traces.text()
