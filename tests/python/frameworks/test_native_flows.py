"""Rejections and stops in the OpenAI Agents SDK, Pydantic AI and AutoGen."""

import asyncio

import pytest
from agents import Runner
from drivers import converse, openai_agents, pydantic_ai
from leeway import InvalidSetting, LoopBlocked, Supervisor
from leeway.adapters.openai_agents import supervise
from pydantic_ai import DeferredToolResults
from rig.models import Turn

from scripts import PAY, follows, results


def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    return "paid"


@pytest.mark.parametrize("driver", ["openai_agents", "pydantic_ai", "autogen"])
def test_an_agent_that_heeds_nothing_is_stopped(driver, supervisor, provider):
    provider.model = lambda _: Turn(calls=[PAY])
    with pytest.raises(LoopBlocked) as stopped:
        converse(driver, supervisor, [pay])
    assert stopped.value.alarm.level == "stop"


@pytest.mark.parametrize("approves", [True, False])
def test_the_agents_sdks_own_decision_closes_the_review(store, provider, approves):
    supervisor, provider.model = Supervisor(store, interrupt_on={"pay": True}), follows(PAY)

    async def main():
        agent = supervise(supervisor, openai_agents.agent([pay]))
        async with supervisor.run("run"):
            result = await Runner.run(agent, "Pay.")
        state = result.to_state()
        (state.approve if approves else state.reject)(result.interruptions[0])
        async with supervisor.run("run"):
            await Runner.run(agent, state)

    asyncio.run(main())
    assert (results(provider.prompts[-1]) == ["paid"]) == approves
    assert supervisor.review("run:1").status == "decided"


def test_one_tool_of_the_agents_sdk_can_be_supervised(supervisor, provider):
    supervisor.declare("pay", effect="irreversible")
    provider.model, agent = follows(PAY, PAY), openai_agents.agent([pay])
    agent.tools = [supervise(supervisor, agent.tools[0])]
    asyncio.run(Runner.run(agent, "Pay."))
    assert "already ran" in results(provider.prompts[-1])[1]


@pytest.mark.parametrize("approves", [True, False])
def test_pydantic_ais_own_decision_closes_the_review(store, provider, approves):
    supervisor, provider.model = Supervisor(store, interrupt_on={"pay": True}), follows(PAY)

    async def main():
        agent = pydantic_ai.agent(supervisor, [pay])
        result = await agent.run("Pay.", conversation_id="run")
        answers = DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: approves})
        await agent.run(message_history=result.all_messages(), deferred_tool_results=answers)

    asyncio.run(main())
    assert (results(provider.prompts[-1]) == ["paid"]) == approves
    assert supervisor.review("run:1").status == "decided"


def test_autogen_raises_a_failure_of_leeways_and_does_not_hang(store, provider):
    supervisor = Supervisor(store, interrupt_on={"pey": True})
    provider.model = follows([PAY, ("pay", {"invoice": "inv-8", "amount": 5})])
    with pytest.raises(InvalidSetting, match="pey"):
        converse("autogen", supervisor, [pay])
