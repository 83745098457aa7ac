"""Decisions and stops in the OpenAI Agents SDK, Pydantic AI and AutoGen."""

import asyncio

import pytest
from agents import Runner, RunState
from drivers import converse, openai_agents, pydantic_ai
from leeway import InvalidSetting, LoopBlocked, Supervisor
from leeway.adapters.openai_agents import resume, supervise
from pydantic_ai import DeferredToolResults, ToolApproved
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


@pytest.mark.parametrize("expires", [False, True])
def test_a_stored_state_of_the_agents_sdk_resumes_with_no_approval(store, provider, expires):
    gate = {"expires_secs": 1} if expires else True
    supervisor, provider.model = Supervisor(store, interrupt_on={"pay": gate}), follows(PAY)

    async def main():
        agent = supervise(supervisor, openai_agents.agent([pay]))
        async with supervisor.run("run"):
            stored = (await Runner.run(agent, "Pay.")).to_state().to_json()
        state = await RunState.from_json(agent, stored)
        async with supervisor.run("run"):
            if not expires:
                assert await resume(supervisor, agent, state) is None
                supervisor.edit("run:1", {**PAY[1], "amount": 5})
            while supervisor.reviews():
                await asyncio.sleep(0.05)
            await Runner.run(agent, await resume(supervisor, agent, state))

    asyncio.run(main())
    [told] = results(provider.prompts[-1])
    assert ("in time" if expires else "A person edited") in told
    assert supervisor.reviews() == []


def test_a_client_of_pydantic_ai_cannot_edit_its_way_past_a_role(store, provider):
    rule = {"name": "big", "tool": "pay", "when": "args.amount > 100", "then": "ask", "role": "cfo"}
    supervisor = Supervisor(store, rules=[rule], roles={"cfo": ["ann"]})
    provider.model, chat = follows(PAY), pydantic_ai.Chat(supervisor, [pay], None)
    chat.say("Pay.")
    [call] = chat.output.approvals
    edit = ToolApproved(override_args={**PAY[1], "amount": 99})
    again = chat.run(deferred_tool_results=DeferredToolResults(approvals={call.tool_call_id: edit}))
    assert "does not count" in again.metadata[call.tool_call_id]["message"]
    assert (supervisor.effects("thread"), len(supervisor.reviews())) == ([], 1)


def test_a_resumed_state_that_is_run_twice_approves_no_later_request(store, provider):
    supervisor, provider.model = Supervisor(store, interrupt_on={"pay": True}), follows(PAY)

    async def main():
        agent = supervise(supervisor, openai_agents.agent([pay]))
        async with supervisor.run("run"):
            state = (await Runner.run(agent, "Pay.")).to_state()
            supervisor.approve("run:1")
            stored = (await resume(supervisor, agent, state)).to_json()
            supervisor.dismiss("run:1")
            for _ in ("asks anew", "meets the open request"):
                await Runner.run(agent, await RunState.from_json(agent, stored))

    asyncio.run(main())
    assert (supervisor.effects("run"), len(supervisor.reviews())) == ([], 1)
