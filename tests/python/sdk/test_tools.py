"""A decorated function, and its values on their way through the journal."""

import inspect
import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import leeway
import pytest
from leeway import Call, Supervisor
from pydantic import BaseModel, Field


@dataclass(frozen=True)
class Receipt:
    number: int
    due: date


class Payee(BaseModel):
    name: str = Field(alias="fullName")
    balance: Decimal


def test_a_tool_keeps_its_signature_docstring_and_exceptions(supervisor):
    class Declined(Exception):
        pass

    def pay(invoice: str, /, amount: int = 1, *, note: str = "") -> str:
        """Pay an invoice."""
        raise Declined(invoice)

    tool = supervisor.tool(pay)
    assert (tool.__name__, tool.__doc__) == ("pay", "Pay an invoice.")
    assert inspect.signature(tool) == inspect.signature(pay)
    with supervisor.run(), pytest.raises(Declined, match="inv-7"):
        tool("inv-7")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (int, 2**200 + 1),
        (Receipt, Receipt(2**70, date(2026, 3, 1))),
        (list[Receipt], [Receipt(1, date(2026, 3, 1))]),
        (Payee, Payee(fullName="Zoë 李", balance=Decimal("0.10"))),
        (bytes, b"\xff\x00"),
        (tuple[int, str], (1, "a")),
        (set[str], {"a", "b", "c"}),
        (float, math.inf),
        (None, None),
    ],
)
def test_a_value_comes_back_as_it_was_after_a_restart(store, kind, value):
    ran = []
    for _ in range(2):
        supervisor = Supervisor(store)

        @supervisor.tool(effect="irreversible")
        def echo(given: kind) -> kind:
            ran.append(given)
            return given

        with supervisor.run("same"):
            result = echo(value)
        assert result == value and type(result) is type(value)
    assert len(ran) == 1 and ran[0] is value


def test_big_integers_that_differ_in_their_last_digit_are_two_calls(supervisor):
    pay = supervisor.tool(lambda account: account, name="pay", effect="irreversible")
    with supervisor.run():
        assert [pay(2**64), pay(2**64 + 1)] == [2**64, 2**64 + 1]


def test_however_its_arguments_are_spelled_it_is_one_call(supervisor):
    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int = 120) -> Receipt:
        return Receipt(1, date(2026, 3, 1))

    with supervisor.run() as run:
        first = pay("inv-7")
        for again in (
            lambda: pay(amount=120, invoice="inv-7"),
            lambda: run.call("pay", {"invoice": "inv-7"}),
        ):
            with pytest.raises(leeway.Duplicate) as duplicate:
                again()
            assert duplicate.value.result == first


def test_a_call_by_name_has_its_json_converted_and_checked(supervisor):
    @supervisor.tool(effect="irreversible")
    def file(receipt: Receipt) -> int:
        return receipt.due.year

    with supervisor.run("run") as run:
        assert run.call("file", {"receipt": {"number": 1, "due": "2026-03-01"}}) == 2026
        for arguments in ({"receipt": "none"}, {}, {"recipe": 1}, [1]):
            with pytest.raises(leeway.InvalidCall, match="not run"):
                run.call("file", arguments)
        with pytest.raises(leeway.InvalidCall, match="`file`"):
            run.call("fiel")
    assert supervisor.reviews() == []


def test_methods_variadics_and_ignored_parameters(supervisor):
    class Mailer:
        @supervisor.tool(effect="irreversible", ignore="token")
        def send(self, subject, *to, token, **headers):
            return [subject, to, token == "s3cret", headers]

    with supervisor.run("run"):
        sent = Mailer().send("Hi", "a", "b", token="s3cret", cc="c")
    assert sent == ["Hi", ("a", "b"), True, {"cc": "c"}]
    assert "s3cret" not in str(supervisor.history("run"))


def test_a_key_gives_the_sealed_result_or_a_conflict(supervisor):
    keys = []

    @supervisor.tool(effect="idempotent", key="invoice", volatile="note")
    def pay(invoice, amount, note=""):
        keys.append(leeway.current_call().idempotency_key)
        return len(keys)

    with supervisor.run() as run:
        assert pay("inv-7", 120) == pay("inv-7", 120, "again") == 1
        with pytest.raises(leeway.Conflict) as conflict:
            pay("inv-7", 121)
        assert conflict.value.recorded["amount"] == 120
        assert [effect.idempotency_key for effect in run.effects()] == keys


def test_a_result_that_cannot_be_stored_reaches_the_caller_and_leaves_a_doubt(supervisor):
    handle = object()
    write = supervisor.tool(lambda: handle, name="write", effect="irreversible")
    read = supervisor.tool(lambda: iter([1, 2]), name="read", effect="read_only")
    with supervisor.run():
        assert list(read()) == [1, 2]
        assert write() is handle
        with pytest.raises(leeway.NeedsReview, match="cannot be stored"):
            write()


def test_an_error_with_half_a_surrogate_pair_is_still_recorded(supervisor):
    @supervisor.tool
    def read():
        raise OSError("no such file: \udcff")

    with supervisor.run() as run:
        with pytest.raises(OSError, match="no such file"):
            read()
        assert run.effects()[0].state == "failed"


def test_a_loop_is_nudged_and_then_blocked(store):
    told = []
    supervisor = Supervisor(store, on_alarm=lambda alarm, run: told.append(alarm.level))
    supervisor.tool(lambda query: "No results.", name="search", effect="read_only")
    texts = []
    with supervisor.run() as run, pytest.raises(leeway.LoopBlocked) as blocked:
        for _ in range(20):
            texts.append(run.dispatch(Call("search", {"query": "x"})).text)
    assert texts[0] == "No results."
    assert f"No results.\n\n{run.alarms[0].advice}" in texts
    assert (told[0], blocked.value.alarm.level) == ("nudge", "block")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"effect": "irreversable"}, "irreversible"),
        ({"effect": "irreversible", "key": "invoce"}, "invoice"),
        ({"effect": "compensatable"}, "compensate"),
        ({"efect": "read_only"}, "efect"),
        ({"timeout": -1}, "above zero"),
    ],
)
def test_a_wrong_declaration_is_named(supervisor, options, named):
    with pytest.raises(leeway.InvalidSetting, match=named):
        supervisor.tool(lambda invoice: None, name="pay", **options)


def test_a_call_outside_a_run_does_not_run(supervisor):
    ran = []
    with pytest.raises(leeway.RunClosed, match="outside a run"):
        supervisor.tool(lambda: ran.append(1), name="pay")()
    assert ran == []


def test_a_refused_duplicate_that_raises_an_alarm_has_its_advice(supervisor):
    pay = supervisor.tool(lambda invoice: "paid", name="pay", effect="irreversible")
    with supervisor.run():
        pay("inv-7")
        for _ in range(10):
            with pytest.raises(leeway.Duplicate) as refused:
                pay("inv-7")
            if refused.value.alarm:
                break
    assert str(refused.value).endswith(refused.value.alarm.advice)
