"""The ways round the journal that a framework opens, closed in each of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest
from drivers import converse
from leeway import InvalidSetting, Supervisor
from pydantic_core import core_schema

from scripts import PAY, follows, results


class Code(str):
    """It is not `Annotated`, which AutoGen takes only for descriptions."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_):
        return core_schema.no_info_after_validator_function(str.lower, core_schema.str_schema())


def test_a_key_is_compared_as_the_tool_receives_it_and_a_replay_says_so(
    framework, supervisor, provider
):
    paid = []

    def pay(invoice: int, shop: Code, amount: Decimal) -> str:
        """Pay an invoice."""
        paid.append(invoice)
        return "receipt"

    supervisor.declare("pay", effect="irreversible", key=["invoice", "shop"])
    provider.model = follows(
        ("pay", {"invoice": 7, "shop": "acme", "amount": "10.5"}),
        ("pay", {"invoice": "7", "shop": "ACME", "amount": "10.50"}),
    )
    converse(framework, supervisor, [pay])
    first, second = results(provider.prompts[-1])
    assert (paid, first) == ([7], "receipt")
    assert "was not run again" in second and "receipt" in second


@pytest.mark.parametrize("is_decorated", [True, False])
def test_an_ignored_argument_reaches_the_tool_and_not_the_ledger(
    framework, supervisor, provider, is_decorated
):
    def pay(invoice: str, token: str) -> str:
        """Pay an invoice."""
        return f"{len(token)} characters"

    options = {"effect": "irreversible", "ignore": "token"}
    tool = supervisor.tool(pay, **options) if is_decorated else pay
    if not is_decorated:
        supervisor.declare("pay", **options)
    provider.model = follows(("pay", {"invoice": "inv-7", "token": "made-up-secret"}))
    with supervisor.run("run"):
        converse(framework, supervisor, [tool])
    assert results(provider.prompts[-1]) == ["14 characters"]
    assert "made-up-secret" not in repr(supervisor.history("run"))


def test_a_misspelt_ignore_of_a_declared_tool_is_refused(framework, supervisor, provider):
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""

    supervisor.declare("pay", effect="irreversible", ignore="token")
    provider.model = follows(PAY)
    with pytest.raises(InvalidSetting, match="token"):
        converse(framework, supervisor, [pay])


def test_an_agent_never_gets_the_run_that_another_thread_has_open(
    framework, supervisor, provider, caplog
):
    @supervisor.tool(effect="irreversible", key="invoice")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        return (
            f"paid by {'ann' if threading.current_thread() is threading.main_thread() else 'bob'}"
        )

    provider.model = follows(PAY)
    with supervisor.run("anns") as run, ThreadPoolExecutor(1) as pool:
        pay(**PAY[1])
        pool.submit(converse, framework, supervisor, [pay]).result()
        assert [it.kind for it in run.history()].count("effect_replayed") == 0
    assert results(provider.prompts[-1]) == ["paid by bob"]
    assert "run.bind" in caplog.text


def test_reconcile_is_asked_when_a_tool_raises(framework, supervisor, provider):
    @supervisor.tool(effect="irreversible", reconcile=lambda **_: "found")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        raise ConnectionError

    provider.model = follows(PAY)
    with suppress(ConnectionError):
        converse(framework, supervisor, [pay])
    [run] = supervisor.runs()
    assert [it.result for it in supervisor.effects(run.id)] == ["found"]
    assert supervisor.reviews() == []


def test_reading_goes_on_while_the_store_is_gone_and_writing_does_not(
    framework, tmp_path, provider
):
    folder, paid = tmp_path / "store", []
    folder.mkdir()
    supervisor = Supervisor(f"sqlite:///{folder}/leeway.db")

    @supervisor.tool(effect="read_only")
    def search(query: str) -> str:
        """Search the help centre."""
        if folder.is_dir():
            folder.rename(tmp_path / "elsewhere")
            folder.touch()
        return f"about {query}"

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        paid.append(invoice)

    provider.model = follows(("search", {"query": "a"}), ("search", {"query": "b"}), PAY)
    with suppress(Exception):
        converse(framework, supervisor, [search, pay])
    assert results(provider.prompts[-1])[:2] == ["about a", "about b"]
    assert paid == []
