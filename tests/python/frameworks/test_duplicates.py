"""An agent that asks for ever for what the journal refuses is stopped, and `on_alarm` is told."""

from contextlib import suppress

import pytest
from drivers import converse
from leeway import LoopBlocked, Supervisor
from rig.models import Turn

from scripts import PAY

PATIENCE = 20


@pytest.mark.parametrize("refusal", ["duplicate", "conflict"])
@pytest.mark.parametrize(
    "driver", ["langchain", "langchain_async", "openai_agents", "pydantic_ai", "autogen"]
)
def test_an_agent_that_insists_on_a_refused_payment_is_stopped(driver, refusal, store, provider):
    alarms = []
    paid = []
    supervisor = Supervisor(store, on_alarm=lambda alarm, _run: alarms.append(alarm.level))

    @supervisor.tool(effect="irreversible", key=["invoice"] if refusal == "conflict" else [])
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        paid.append(amount)
        return "paid"

    def model(_prompt):
        again = ("pay", {**PAY[1], "amount": 5}) if refusal == "conflict" else PAY
        is_tired = len(provider.prompts) > PATIENCE
        return Turn("I give up.") if is_tired else Turn(calls=[again if paid else PAY])

    provider.model = model
    with suppress(LoopBlocked):
        converse(driver, supervisor, [pay])
    assert len(provider.prompts) < PATIENCE
    assert (paid, alarms[-1]) == ([120], "stop")
