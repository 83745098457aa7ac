"""What only CrewAI has: tasks that are retried, and hooks that swallow errors."""

from contextlib import nullcontext

import pytest
from crewai.hooks import HookAborted
from crewai.tools import BaseTool
from drivers.crewai import crew
from leeway import Supervisor
from leeway.adapters.crewai import supervise
from rig.models import Turn

from scripts import PAY, follows, results

REWORDED = ("pay", {"invoice": "INV 7", "amount": 120})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(supervisor, paid):
    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        paid.append(invoice)
        return f"receipt-{len(paid)}"

    return pay


@pytest.mark.parametrize("opens_a_run", [True, False])
@pytest.mark.parametrize(("second", "told"), [(PAY, "receipt-1"), (REWORDED, "review")])
def test_a_task_that_is_retried_pays_once(
    supervisor, provider, pay, paid, opens_a_run, second, told
):
    verdicts = iter([False, True])

    def guardrail(output):
        provider.model = follows(second)
        return (True, output.raw) if next(verdicts) else (False, "Try again.")

    provider.model = follows(PAY)
    with supervisor.run() if opens_a_run else nullcontext():
        supervise(supervisor, crew([pay], guardrail=guardrail)).kickoff()
    assert paid == ["inv-7"]
    assert results(provider.prompts[-1])[-1].startswith(told)


def test_each_kickoff_outside_a_run_is_a_run_of_its_own(supervisor, provider, pay, paid):
    provider.model, team = follows(PAY), supervise(supervisor, crew([pay]))
    team.kickoff(), team.kickoff(), team.copy().kickoff()
    assert len(paid) == len(supervisor.runs()) == 3


def test_each_kickoff_in_a_run_is_a_new_task_and_no_persons_word(supervisor, provider, pay, paid):
    provider.model, team = follows(PAY), supervise(supervisor, crew([pay]))
    with supervisor.run():
        for _ in range(8):
            team.kickoff()
    assert len(paid) == 1 and "already ran" in results(provider.prompts[-1])[-1]
    assert [run.alarms for run in supervisor.runs()] == [0]


@pytest.mark.parametrize("part", ["agent", "tool"])
def test_an_agent_or_one_tool_can_be_supervised(supervisor, provider, pay, paid, part):
    provider.model, team = follows(PAY, PAY), crew([pay])
    [agent] = team.agents
    supervise(supervisor, agent if part == "agent" else agent.tools[0])
    team.kickoff()
    assert "already ran" in results(provider.prompts[-1])[1]


def test_a_tool_that_is_a_class_keeps_its_state_and_is_guarded_once(supervisor):
    class Pay(BaseTool):
        name: str = "pay"
        description: str = "Pay an invoice."
        payments: int = 0

        def _run(self, invoice: str) -> str:
            self.payments += 1
            return "paid"

    supervisor.declare("pay", effect="irreversible")
    tool = supervise(supervisor, supervise(supervisor, Pay()))
    with supervisor.run():
        assert tool.run(invoice="inv-7") == "paid"
        assert "already ran" in tool.to_structured_tool().invoke({"invoice": "inv-7"})
    assert tool.payments == 1


def test_a_stop_ends_the_task(store, provider):
    def search(query: str) -> str:
        """Search the help centre."""
        return "No results."

    # CrewAI would end so plain a loop itself before the level had risen.
    supervisor = Supervisor(store, loops={"first_level": "stop"})
    provider.model = lambda _: Turn(calls=[("search", {"query": "refunds"})])
    with pytest.raises(HookAborted, match="same `search` call"):
        supervise(supervisor, crew([search])).kickoff()


def test_a_task_that_insists_on_a_refused_payment_is_ended(store, provider):
    supervisor = Supervisor(store, loops={"first_level": "stop"})

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        return "paid"

    provider.model = lambda _: Turn(calls=[PAY])
    with pytest.raises(HookAborted):
        supervise(supervisor, crew([pay])).kickoff()
