"""What each adapter must do, in the real framework, with a scripted model over HTTP."""

import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from drivers import converse
from leeway import Emulation, NotApplied, Supervisor
from rig.models import Turn

from scripts import ADVICE, PAY, follows, results

SEARCH = ("search", {"query": "refund policy"})


class Bank:
    def __init__(self, supervisor, fails_with=None, decorated=True):
        self.payments = []

        def pay(invoice: str, amount: int) -> str:
            """Pay an invoice."""
            self.payments.append((invoice, amount))
            if fails_with and len(self.payments) == 1:
                raise fails_with
            return f"receipt-{len(self.payments)}"

        if decorated:
            self.pay = supervisor.tool(effect="irreversible")(pay)
        else:
            self.pay = pay
            supervisor.declare("pay", effect="irreversible")


def searcher(searches):
    def search(query: str) -> str:
        """Search the help centre."""
        searches.append(query)
        return "No results." if query == SEARCH[1]["query"] else "Refunds take 30 days."

    return search


def test_a_loop_is_nudged_then_blocked_and_the_agent_gets_out(framework, supervisor, provider):
    def model(prompt):
        last = results(prompt)[-1:]
        if last and "30 days" in last[0]:
            return Turn("Thirty days.")
        is_blocked = last and ADVICE in last[0] and "No results" not in last[0]
        return Turn(calls=[("search", {"query": "money back"}) if is_blocked else SEARCH])

    provider.model, searches = model, []
    assert converse(framework, supervisor, [searcher(searches)]) == "Thirty days."
    *earlier, blocked, found = results(provider.prompts[-1])
    assert earlier[0] == "No results."
    assert any("No results." in it and ADVICE in it for it in earlier)
    assert ADVICE in blocked
    assert found == "Refunds take 30 days."
    assert len(searches) == len(earlier) + 1


def test_a_healthy_agent_sees_nothing_of_leeway(framework, supervisor, provider):
    bank = Bank(supervisor)
    provider.model = follows([SEARCH, PAY], ("pay", {"invoice": "inv-8", "amount": 5}))
    assert converse(framework, supervisor, [searcher([]), bank.pay]) == "Done."
    assert results(provider.prompts[-1]) == ["No results.", "receipt-1", "receipt-2"]
    [run] = supervisor.runs()
    assert (run.effects, run.alarms, run.open_reviews, run.attempts) == (3, 0, 0, 1)


def test_killed_after_a_payment_and_restarted_it_pays_once(framework, store, provider):
    provider.model = follows(PAY, ("notify", {}))
    command = [sys.executable, Path(__file__).with_name("payer.py"), framework, store]
    assert subprocess.run([*command, "killed"], check=False).returncode == -signal.SIGKILL
    [receipt] = results(provider.prompts[-1])

    provider.model = follows(PAY)
    subprocess.run([*command, "spared"], check=True)
    assert Path("payments").read_text() == "inv-7 120\n"
    assert results(provider.prompts[-1]) == [receipt]


@pytest.mark.parametrize("decorated", [True, False])
def test_an_edited_approval_runs_once_with_the_edit(framework, store, provider, decorated):
    supervisor = Supervisor(store, interrupt_on={"pay": {"when": "amount > 100"}})
    bank, provider.model = Bank(supervisor, decorated=decorated), follows(PAY)
    edit = {"invoice": "inv-7", "amount": 110}
    assert converse(framework, supervisor, [bank.pay], edit) == "Done."
    assert bank.payments == [("inv-7", 110)]
    [told] = results(provider.prompts[-1])
    assert "edited" in told and "110" in told and "receipt-1" in told
    assert supervisor.reviews() == []


def test_every_call_belongs_to_the_run_that_is_open(framework, supervisor, provider):
    bank, provider.model = Bank(supervisor), follows(SEARCH, PAY)
    with supervisor.run("mine"):
        converse(framework, supervisor, [searcher([]), bank.pay])
        assert supervisor.current_run.id == "mine"
    assert [(run.id, run.effects) for run in supervisor.runs()] == [("mine", 2)]


def test_a_repeated_payment_is_refused_with_the_first_receipt(framework, supervisor, provider):
    bank, provider.model = Bank(supervisor), follows(PAY, PAY)
    converse(framework, supervisor, [bank.pay])
    assert len(bank.payments) == 1
    assert "already ran" in results(provider.prompts[-1])[1]
    assert "receipt-1" in results(provider.prompts[-1])[1]


@pytest.mark.parametrize("decorated", [True, False])
def test_an_error_that_the_framework_swallows_is_not_sealed_or_retried(
    framework, supervisor, provider, decorated
):
    bank = Bank(supervisor, fails_with=ConnectionError("no answer"), decorated=decorated)
    provider.model = follows(PAY, PAY)
    with suppress(ConnectionError):
        converse(framework, supervisor, [bank.pay])
    assert len(bank.payments) == 1
    assert [review.kind for review in supervisor.reviews()] == ["unknown_outcome"]


def test_a_tool_that_changed_nothing_asks_nobody(framework, supervisor, provider):
    bank, provider.model = Bank(supervisor, fails_with=NotApplied("declined")), follows(PAY, PAY)
    with suppress(NotApplied):
        converse(framework, supervisor, [bank.pay])
    assert bank.payments
    assert supervisor.reviews() == []


def test_arguments_that_do_not_fit_ask_nobody(framework, supervisor, provider):
    bank = Bank(supervisor, decorated=False)
    provider.model = follows(("pay", {"invoice": "inv-7", "amount": "a lot"}), PAY)
    assert converse(framework, supervisor, [bank.pay]) == "Done."
    assert bank.payments == [("inv-7", 120)]
    assert supervisor.reviews() == []


def test_a_dry_run_pays_nothing(framework, store, provider):
    emulate = Emulation("pay", templates={"pay": "would pay {{invoice}}"})
    supervisor = Supervisor(store, emulate=emulate)
    bank, provider.model = Bank(supervisor), follows(PAY)
    converse(framework, supervisor, [bank.pay])
    assert bank.payments == []
    assert results(provider.prompts[-1]) == ["would pay inv-7"]


def test_a_misspelt_approval_rule_lets_nothing_run(framework, store, provider):
    supervisor = Supervisor(store, interrupt_on={"pey": True})
    bank, provider.model = Bank(supervisor), follows(PAY)
    try:
        converse(framework, supervisor, [bank.pay])
        told = str(results(provider.prompts[-1]))
    except Exception as error:  # noqa: BLE001 (a framework may wrap it in an error of its own)
        told = str(error)
    assert bank.payments == []
    assert "there is no tool `pey`" in told
