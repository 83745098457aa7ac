"""Calls that give a tool the same values are one operation, and no others are."""

import dataclasses
import enum
import subprocess
import sys
import uuid
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated

import pytest
from leeway import Call, Duplicate, InvalidSetting, NeedsReview, Refused, Supervisor
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_serializer

ID = "0b1e6c1e-aaaa-4bbb-8ccc-1234567890ab"
NOON = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
Code = Annotated[str, AfterValidator(lambda it: it.strip().lower())]


class Size(enum.IntEnum):
    SMALL = 1


class Order(BaseModel):
    number: int
    tags: set[str] = Field(default_factory=set)


@dataclasses.dataclass
class Line:
    price: Decimal


class Account(BaseModel):
    iban: str = Field(exclude=True)


class Card(BaseModel):
    number: str

    @field_serializer("number")
    def _last_digits(self, number):
        return number[-4:]


def taking(supervisor, hint, **options):
    received = []

    def act(value):
        received.append(value)
        return len(received)

    act.__annotations__ = {"value": hint} if hint else {}
    return supervisor.tool(act, **{"effect": "irreversible", "key": "value", **options}), received


@pytest.mark.parametrize(
    ("hint", "spellings"),
    [
        (int, [7, "7", 7.0, " 7 ", "007"]),
        (float, [0.1, "0.1", "0.10000000000000001"]),
        (bool, [True, "true", "yes", 1]),
        (uuid.UUID, [ID, ID.upper(), ID.replace("-", "")]),
        (Decimal, ["10.5", "10.50", 10.5, "1.05e1"]),
        (datetime, ["2026-03-01T12:00:00Z", "2026-03-01T13:00+01:00", int(NOON.timestamp())]),
        (timedelta, ["PT1H", "PT60M", 3600]),
        (PurePosixPath, ["/a/b", "/a//b/", "/a/./b"]),
        (str, ["caf\u00e9", "cafe\u0301"]),
        (Code, ["o-1", " O-1 "]),
        (Size, [1, "1"]),
        (frozenset[int], [[1, 2], [2, 1, 1], ["2", "1"]]),
        (dict[int, Decimal], [{"1": "2.0"}, {"01": 2}]),
        (Order, [{"number": 7}, {"number": "7", "tags": []}, {"number": 7, "unknown": 1}]),
        (list[Line], [[{"price": "1.50"}], [{"price": 1.5}]]),
    ],
)
def test_every_spelling_of_a_key_runs_once(store, hint, spellings):
    for order in (spellings, spellings[::-1]):
        id, ran = str(uuid.uuid4()), 0
        for spelling in order:
            supervisor = Supervisor(store)
            _, received = taking(supervisor, hint)
            with supervisor.run(id) as run:
                assert run.call("act", {"value": spelling}) == 1
            ran += len(received)
        assert ran == 1


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("10.5"), Decimal("10.50"), 10.5],
        [NOON, NOON.astimezone(timezone(timedelta(hours=9)))],
        [{"deep": [{0, 8}]}, {"deep": [{8, 0}]}],
        [Line(Decimal("1.0")), Line(Decimal(1))],
    ],
)
def test_equal_objects_are_one_call_with_no_annotation(supervisor, values):
    act, received = taking(supervisor, None, key=())
    with supervisor.run():
        act(values[0])
        for value in values[1:]:
            with pytest.raises(Duplicate):
                act(value)
    assert received == values[:1]


@pytest.mark.parametrize(
    ("hint", "values"),
    [
        (str, ["7", "007", ID, ID.upper()]),
        (int | str, [7, "7"]),
        (None, [7, "7", "NaN", float("nan"), float("inf"), float("-inf"), "Infinity"]),
        (list[int], [[1, 2], [2, 1]]),
        (datetime, [NOON, NOON.replace(tzinfo=None)]),
        (SecretStr, [SecretStr("one-secret"), SecretStr("two-secret")]),
        (Account, [Account(iban="one-secret"), Account(iban="two-secret")]),
        (Card, [Card(number="one-secret"), Card(number="two-secret")]),
    ],
)
def test_values_that_a_tool_can_tell_apart_each_run(supervisor, hint, values):
    act, _ = taking(supervisor, hint)
    for _attempt in range(2):
        with supervisor.run("run") as run:
            assert [act(value) for value in values] == list(range(1, len(values) + 1))
            assert "one-secret" not in repr(run.history())


def test_a_converter_that_depends_on_the_time_does_not_split_one_spelling(supervisor):
    _, received = taking(supervisor, Annotated[str, AfterValidator(lambda _: str(uuid.uuid4()))])
    for _attempt in range(2):
        with supervisor.run("run") as run:
            run.call("act", {"value": "now"})
    assert len(received) == 1


def test_a_set_inside_a_model_has_one_identity_and_key_in_every_process():
    program = """if True:
        import leeway, pydantic
        class Invite(pydantic.BaseModel):
            guests: set[str]
        supervisor = leeway.Supervisor("memory:")
        book = supervisor.tool(lambda invite: leeway.current_call().idempotency_key, name="book")
        with supervisor.run("run"):
            print(book(Invite(guests={"ann", "bob", "cy", "di", "ed"})))
    """
    command = [sys.executable, "-c", program]
    assert len({subprocess.check_output(command, env={"PYTHONHASHSEED": it}) for it in "123"}) == 1


def test_a_call_is_known_again_after_its_tool_gains_or_loses_an_optional_parameter(store):
    class Later(Order):
        notes: list[str] = Field(default_factory=list)

    def first(order: Order, fax: str = ""):
        return "first"

    def second(order: Later, currency: str = "EUR"):
        return "second"

    for function in (first, second):
        supervisor = Supervisor(store)
        supervisor.tool(function, name="pay", effect="irreversible", key="order")
        supervisor.tool(function, name="book", effect="compensatable", compensate=print)
        with supervisor.run("run") as run:
            assert [run.call(it, {"order": {"number": 7}}) for it in ("pay", "book")] == [
                "first"
            ] * 2


@pytest.mark.parametrize(
    ("name", "renamed"), [("pay_invoice", "invoice"), ("pay", "number"), ("settle", "number")]
)
def test_a_renamed_tool_or_key_goes_to_a_person_and_other_calls_do_not(store, name, renamed):
    def start(name, key):
        supervisor = Supervisor(store)
        supervisor.tool(lambda **it: paid.append(it), name=name, effect="irreversible", key=key)
        return supervisor.run("run")

    paid = []
    with start("pay", "invoice") as run:
        run.call("pay", {"invoice": "inv-7"})
    with start(name, renamed) as run:
        run.call(name, {renamed: "inv-8"})
        with pytest.raises(NeedsReview) as needs:
            run.call(name, {renamed: "inv-7"})
        run.supervisor.resolve(needs.value.review, "same", effect=1)
        assert run.dispatch(Call(name, {renamed: "inv-7"})).source == "replayed"
    assert paid == [{"invoice": "inv-7"}, {renamed: "inv-8"}]


def test_a_condition_sees_what_the_tool_receives(store):
    supervisor = Supervisor(store, interrupt_on={"act": {"when": ["value > 500"]}})
    act, _ = taking(supervisor, None)
    with supervisor.run():
        act(Decimal("1.00"))
        with pytest.raises(NeedsReview):
            act(Decimal("500.01"))
    supervisor = Supervisor(store, interrupt_on={"act": {"when": "value == 'prod'"}})
    taking(supervisor, Code)
    with supervisor.run() as run, pytest.raises(NeedsReview):
        run.call("act", {"value": "PROD"})


def test_an_approval_fits_one_secret(store):
    supervisor = Supervisor(store, interrupt_on={"act": True})
    act, received = taking(supervisor, SecretStr, key=())
    with supervisor.run():
        with pytest.raises(NeedsReview) as needs:
            act(SecretStr("approved"))
        supervisor.approve(needs.value.review)
        with pytest.raises(NeedsReview):
            act(SecretStr("other"))
        act(SecretStr("approved"))
    assert received == [SecretStr("approved")]


@pytest.mark.parametrize("is_annotated", [True, False])
def test_a_mask_is_never_given_for_a_secret(supervisor, is_annotated):
    def issue():
        return SecretStr("token")

    def wire(iban):
        raise RuntimeError

    if is_annotated:
        issue.__annotations__, wire.__annotations__ = {"return": SecretStr}, {"iban": SecretStr}
    issue = supervisor.tool(issue, effect="irreversible")
    finds_nothing = lambda iban: print(getattr(iban, "get_secret_value", str)())
    wire = supervisor.tool(wire, effect="irreversible", reconcile=finds_nothing)
    with supervisor.run("run"):
        assert issue().get_secret_value() == "token"
        with pytest.raises(RuntimeError):
            wire(SecretStr("DE-1"))
    with supervisor.run("run"), pytest.raises(Refused, match="was not stored"):
        issue().get_secret_value()
    assert "could not tell" in supervisor.reviews()[0].message


def test_nor_is_it_by_a_tool_that_declares_nothing(supervisor):
    issue = supervisor.tool(lambda: {"token": SecretStr("token")}, name="issue")
    with supervisor.run("run"):
        issue()
    with supervisor.run("run"), pytest.raises(Refused, match="was not stored"):
        issue()


def test_a_misspelt_ignore_is_refused(supervisor):
    with pytest.raises(InvalidSetting, match="api_token"):
        supervisor.tool(lambda token: None, name="pay", ignore="api_token")


def test_an_iterator_inside_a_result_reaches_the_caller_whole(supervisor):
    query = supervisor.tool(lambda: {"rows": [iter(range(3))]}, name="query", effect="read_only")
    with supervisor.run():
        assert list(query()["rows"][0]) == [0, 1, 2]


@pytest.mark.parametrize("later", ["read_only", "irreversible"])
def test_a_function_never_runs_under_anothers_declaration(supervisor, later):
    class Bank:
        @supervisor.tool(effect="irreversible")
        def run(self):
            raise AssertionError("it ran")

    class Mail:
        @supervisor.tool(effect=later)
        def run(self):
            return "sent"

    with supervisor.run():
        assert Mail().run() == "sent"
        with pytest.raises(InvalidSetting, match="declared again"):
            Bank().run()


def test_a_function_may_be_decorated_again_and_keeps_an_earlier_declaration(supervisor):
    first, _ = taking(supervisor, int)
    taking(supervisor, int)
    supervisor.declare("pay", effect="irreversible")
    pay = supervisor.tool(lambda: "paid", name="pay")
    with supervisor.run():
        assert (first(7), pay()) == (1, "paid")
        with pytest.raises(Duplicate):
            pay()


def test_a_persons_word_on_a_diverged_call_holds_for_its_other_spellings(supervisor):
    _, received = taking(supervisor, Code, key=())
    with supervisor.run("run") as run:
        run.call("act", {"value": "rent"})
    with supervisor.run("run") as run:
        with pytest.raises(NeedsReview) as needs:
            run.call("act", {"value": "The rent"})
        supervisor.resolve(needs.value.review, "same", effect=1)
        assert run.call("act", {"value": "THE RENT"}) == 1
    assert received == ["rent"]
