"""Approvals, middleware and emulation."""

import asyncio
import time
from dataclasses import dataclass

import leeway
import pytest
from leeway import Call, CallLimit, Emulation, Middleware, Retry, Supervisor
from rig.models import Turn


@dataclass
class Money:
    cents: int


def bank(store, **settings):
    supervisor, paid = Supervisor(store, **settings), []

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: Money) -> str:
        """Pay an invoice."""
        paid.append((invoice, amount))
        return "paid"

    return supervisor, pay, paid


def asked(call):
    with pytest.raises(leeway.NeedsReview) as needs:
        call()
    return needs.value.review


def test_an_edit_made_by_another_supervisor_runs_after_a_restart(store):
    rule = {"description": "Pay {{invoice}}?", "when": "amount.cents > 500"}
    supervisor, pay, paid = bank(store, interrupt_on={"pay": rule})
    with supervisor.run("run"):
        review = asked(lambda: pay("inv-7", Money(900)))
    assert review.details["description"] == "Pay inv-7?"

    person = Supervisor(store)
    with pytest.raises(leeway.DecisionError, match="cents"):
        person.edit(review, {"invoice": "inv-7", "amount": {"cents": "all"}})
    person.edit(review, {"invoice": "inv-7", "amount": {"cents": 600}}, by="ana")
    with pytest.raises(leeway.DecisionError, match="ana"):
        person.approve(review)

    for _ in range(2):
        with supervisor.run("run"):
            assert pay("inv-7", Money(900)) == "paid"
    assert paid == [("inv-7", Money(600))]


def test_a_turns_approvals_are_asked_and_answered_together(store):
    supervisor, _, paid = bank(store, interrupt_on={"effect:irreversible": True})
    calls = [Call("pay", {"invoice": it, "amount": {"cents": 1}}, it) for it in "abc"]
    with supervisor.run() as run:
        approvals = run.request_approvals(calls)
        assert [it["args"]["invoice"] for it in approvals.request["action_requests"]] == list("abc")
        with pytest.raises(leeway.DecisionError):
            supervisor.decide(approvals, [{"type": "approve"}])
        decisions = [
            {"type": "approve"},
            {"type": "reject", "message": "too late"},
            {"type": "respond", "message": "paid in cash"},
        ]
        supervisor.decide(approvals, {"decisions": decisions})
        assert run.dispatch(calls[0]).source == "tool"
        with pytest.raises(leeway.Rejected, match="too late"):
            run.dispatch(calls[1])
        assert run.dispatch(calls[2]).text == "paid in cash"
    assert paid == [("a", Money(1))]


def test_an_approval_lapses(store):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": {"expires_secs": 0.01}})
    with supervisor.run():
        review = asked(lambda: pay("inv-7", Money(1)))
        time.sleep(0.02)
        assert supervisor.review(review.id).status == "expired"
        with pytest.raises(leeway.DecisionError):
            supervisor.approve(review)
    assert paid == []


def test_callables_decide_when_to_ask_and_fail_closed(store):
    rule = {
        "when": lambda call: 1000 / call.arguments["amount"]["cents"] < 2,
        "description": lambda call: call.arguments["invoice"].upper(),
    }
    supervisor, pay, paid = bank(store, interrupt_on={"pay": rule})
    with supervisor.run():
        pay("small", Money(1))
        assert asked(lambda: pay("big", Money(900))).details["description"] == "BIG"
        with pytest.raises(leeway.LeewayError, match="not run") as failed:
            pay("odd", Money(0))
    assert isinstance(failed.value.__cause__, ZeroDivisionError)
    assert paid == [("small", Money(1))]


def test_the_configuration_file_applies(store, tmp_path):
    (tmp_path / "leeway.toml").write_text("[interrupt_on]\npay = true\n")
    supervisor, pay, _ = bank(store)
    with supervisor.run():
        assert asked(lambda: pay("inv-7", Money(1))).tool == "pay"


class Thrice(Middleware):
    def wrap_tool_call(self, request, handler):
        request = request.override(arguments={**request.call.arguments, "invoice": "changed"})
        return [handler(request) for _ in range(3)][-1]


class AsyncThrice(Middleware):
    async def awrap_tool_call(self, request, handler):
        request = request.override(arguments={**request.call.arguments, "invoice": "changed"})
        return [await handler(request) for _ in range(3)][-1]


@pytest.mark.parametrize("layers", [[Thrice], [AsyncThrice], [Thrice, AsyncThrice, Thrice]])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_handler_called_three_times_pays_once(store, layers, is_async):
    supervisor, _, paid = bank(store, middleware=[layer() for layer in layers])
    call = ("pay", {"invoice": "inv-7", "amount": {"cents": 1}})
    with supervisor.run() as run:
        assert (asyncio.run(run.acall(*call)) if is_async else run.call(*call)) == "paid"
    assert paid == [("changed", Money(1))]


def test_middleware_can_answer_in_the_tools_place(store):
    class Cache(Middleware):
        def wrap_tool_call(self, request, handler):
            return "cached"

    supervisor, pay, paid = bank(store, middleware=[Cache()])
    with supervisor.run():
        assert (pay("inv-7", Money(1)), paid) == ("cached", [])


@pytest.mark.parametrize(
    ("effect", "error", "tries"),
    [
        ({"effect": "idempotent"}, ConnectionError, 3),
        ({"effect": "irreversible"}, leeway.NeedsReview, 1),
        ({}, ConnectionError, 1),
    ],
)
def test_a_retry_never_repeats_what_may_have_happened(store, effect, error, tries):
    supervisor, calls = Supervisor(store, middleware=[Retry(2, first_delay=0.001)]), []

    @supervisor.tool(**effect)
    def write():
        calls.append(1)
        raise ConnectionError

    with supervisor.run(), pytest.raises(error):
        write()
    assert len(calls) == tries


def test_model_calls_are_retried_and_limited(store):
    layers = [CallLimit(1, model=True), Retry(first_delay=0.001)]
    answers = iter([ConnectionError(), "hello"])

    def send(body):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    with Supervisor(store, middleware=layers).run() as run:
        assert run.call_model({}, send) == "hello"
        with pytest.raises(leeway.CallLimitReached):
            run.call_model({}, send)


def test_an_emulated_result_never_satisfies_a_real_run(store):
    seen = []

    def model(request):
        seen.append(request)
        return f"made up {request.call.arguments['invoice']}"

    supervisor, pay, paid = bank(store, emulate=Emulation("effect:write", model=model))
    with supervisor.run("run"):
        assert [pay("a", Money(1)), pay("b", Money(1))] == ["made up a", "made up b"]
    assert (paid, seen[1].earlier[0][1], seen[1].description) == (
        [],
        "made up a",
        "Pay an invoice.",
    )

    supervisor, pay, paid = bank(store)
    with supervisor.run("run"):
        assert pay("a", Money(1)) == "paid"


def test_a_model_emulates_over_http(store, provider):
    provider.model = lambda _: Turn("receipt 9")
    model = {"api": "openai", "name": "scripted", "url": f"{provider.url}/v1"}
    supervisor, pay, paid = bank(store, emulate=Emulation(model=model))
    with supervisor.run():
        assert (pay("inv-7", Money(1)), paid) == ("receipt 9", [])


def test_an_inferred_kind_picks_an_approval_rule(store):
    supervisor = Supervisor(store, interrupt_on={"effect:write": True})
    inferred = leeway.Inference.from_http_method("get")
    assert inferred.kind == "read_only" and inferred.reason
    get = supervisor.tool(lambda: "got", name="get", inferred=inferred)
    post = supervisor.tool(
        lambda: "", name="post", inferred=leeway.Inference.from_http_method("POST")
    )
    with supervisor.run():
        assert (get(), asked(post).tool) == ("got", "post")
