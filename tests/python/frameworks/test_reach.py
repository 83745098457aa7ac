"""What the OpenAI Agents SDK and Pydantic AI can run, and what their results may be."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from agents import (
    Handoff,
    OpenAIResponsesModel,
    Runner,
    ToolOutputImage,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from drivers import openai_agents, pydantic_ai
from leeway import Call, InvalidSetting, Middleware, Supervisor
from leeway.adapters.openai_agents import supervise
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import BinaryContent, DeferredToolResults, ExternalToolset, ToolDefinition
from pydantic_ai.messages import ToolReturnPart
from rig.models import Turn

from scripts import ADVICE, PAY, follows, results

RESPONSES = "openai-responses:scripted"
LOOK = ("look", {})
PICTURE = b"\x89PNG" + bytes(3000)


class Page(BaseModel):
    text: str


def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    return f"paid {amount}"


def by_hand(agent):
    async def choose(_context, _arguments):
        return agent

    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    return Handoff("transfer_to_clerk", "Billing.", schema, choose, agent.name)


@pytest.mark.parametrize("way", ["handoff", "by hand", "as a tool", "added later"])
def test_an_agent_that_another_leads_to_is_supervised(store, provider, way):
    supervisor = Supervisor(store, interrupt_on={"pay": True})
    supervisor.declare("pay", effect="irreversible")
    triage, clerk = openai_agents.agent([]), openai_agents.agent([pay])
    triage.name, first = "triage", ("transfer_to_clerk", {})
    if way == "as a tool":
        triage.tools, first = [clerk.as_tool("ask", "Billing.")], ("ask", {"input": "Pay."})
    elif way != "added later":
        triage.handoffs = [handoff(clerk) if way == "handoff" else by_hand(clerk)]
    supervise(supervisor, triage)
    if way == "added later":
        triage.handoffs.append(handoff(clerk))
    provider.model = lambda _: Turn(calls=[first if len(provider.prompts) == 1 else PAY])
    result = asyncio.run(Runner.run(triage, "Pay."))
    assert [it.name for it in result.interruptions] == ["pay"]
    assert [it.tool for it in supervisor.reviews()] == ["pay"]


@pytest.mark.parametrize("is_cloned", [True, False])
def test_a_tool_that_is_added_later_is_supervised(store, provider, is_cloned):
    supervisor, provider.model = (
        Supervisor(store, interrupt_on={"effect:write": True}),
        follows(PAY),
    )
    agent = supervise(supervisor, openai_agents.agent([]))
    if is_cloned:
        agent = agent.clone(tools=[function_tool(pay)])
    else:
        agent.tools.append(function_tool(pay))
    assert asyncio.run(Runner.run(agent, "Pay.")).interruptions


def test_a_tool_that_is_named_and_out_of_reach_is_refused(store, provider):
    agent = openai_agents.agent([])
    agent.tools, agent.handoffs = [WebSearchTool()], [openai_agents.agent([])]
    for name in ("web_search", "transfer_to_*"):
        with pytest.raises(InvalidSetting, match="cannot supervise"):
            supervise(Supervisor(store, interrupt_on={name: True}), agent)
    supervise(Supervisor(store, interrupt_on={"effect:write": True}), agent)

    supervisor = Supervisor(store)
    supervisor.declare("pay", effect="irreversible")
    outside = ExternalToolset([ToolDefinition(name="pay")])
    with pytest.raises(InvalidSetting, match="`pay` is declared"):
        pydantic_ai.agent(supervisor, []).run_sync("Pay.", toolsets=[outside])


def test_an_mcp_error_is_not_sealed_and_bad_arguments_are_not_sent(supervisor, provider):
    supervisor.declare("pay", effect="irreversible", key="invoice")
    provider.model = follows(("pay", {"invoice": "inv-7", "amount": "lots"}), PAY, PAY)

    async def main():
        command = {"command": sys.executable, "args": [str(Path(__file__).with_name("till.py"))]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            agent = openai_agents.agent([])
            agent.mcp_servers = [server]
            async with supervisor.run("run"):
                await Runner.run(supervise(supervisor, agent), "Pay.")

    asyncio.run(main())
    mistyped, _, again = results(provider.prompts[-1])
    assert "was not run" in mistyped and "waits for a person" in again
    assert [it.state for it in supervisor.effects("run")] == ["not_applied", "unknown"]


@pytest.mark.parametrize("kind", ["typed", "model", "image"])
def test_a_nudge_leaves_the_type_of_an_agents_sdk_result_alone(supervisor, provider, kind):
    image = ToolOutputImage(image_url="data:image/png;base64,AAAA")
    value = image if kind == "image" else Page(text="No results.")
    agent = openai_agents.agent([])
    agent.model = OpenAIResponsesModel("scripted", AsyncOpenAI(max_retries=0))
    options = {"output_type": Page} if kind == "typed" else {}
    agent.tools = [function_tool(lambda: value, name_override="look", **options)]
    supervisor.declare("look", effect="read_only")
    provider.model = follows(*[LOOK] * 8)
    items = asyncio.run(Runner.run(supervise(supervisor, agent), "Look.", max_turns=20)).new_items
    outputs = [it.output for it in items if it.type == "tool_call_output_item"][:6]
    assert all(it is value or (kind == "image" and value in it) for it in outputs)
    assert ADVICE in json.dumps(provider.prompts[6].messages)


@pytest.mark.parametrize(
    "value", [Page(text="No results."), BinaryContent(PICTURE, media_type="image/png")]
)
def test_a_nudge_leaves_the_type_of_a_pydantic_ai_result_alone(supervisor, provider, value):
    def look():
        """Look."""
        return value

    provider.model = follows(*[LOOK] * 6)
    messages = (
        pydantic_ai.agent(supervisor, [look]).run_sync("Look.", model=RESPONSES).all_messages()
    )
    parts = [part for it in messages for part in it.parts if isinstance(part, ToolReturnPart)]
    assert [part.content for part in parts] == [value] * 6
    assert ADVICE in json.dumps(provider.prompts[-1].messages)


def test_pydantic_ai_gets_a_replayed_picture_as_a_picture(supervisor, provider):
    def look(page: int):
        """Look."""
        return BinaryContent(PICTURE, media_type="image/png")

    supervisor.declare("look", effect="irreversible", key="page")
    provider.model = follows(*[("look", {"page": 1})] * 2)
    messages = (
        pydantic_ai.agent(supervisor, [look]).run_sync("Look.", model=RESPONSES).all_messages()
    )
    parts = [part for it in messages for part in it.parts if isinstance(part, ToolReturnPart)]
    assert [part.content.data for part in parts] == [PICTURE] * 2


class Halve(Middleware):
    def wrap_tool_call(self, request, handler):
        arguments = request.call.arguments
        return handler(
            request.override(arguments={**arguments, "amount": arguments["amount"] // 2})
        )


@pytest.mark.parametrize("driver", ["openai_agents", "pydantic_ai"])
def test_a_person_approves_what_the_middleware_hands_on(store, provider, driver):
    supervisor = Supervisor(store, interrupt_on={"pay": True}, middleware=[Halve()])
    provider.model = follows(PAY)

    async def main():
        if driver == "openai_agents":
            agent = supervise(supervisor, openai_agents.agent([pay]))
            result = await Runner.run(agent, "Pay.")
            state = result.to_state()
            state.approve(result.interruptions[0])
            return await Runner.run(agent, state)
        agent = pydantic_ai.agent(supervisor, [pay])
        result = await agent.run("Pay.")
        answers = DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: True})
        return await agent.run(message_history=result.all_messages(), deferred_tool_results=answers)

    async def in_a_run():
        async with supervisor.run("run"):
            await main()

    asyncio.run(in_a_run())
    assert results(provider.prompts[-1]) == ["paid 60"]
    assert supervisor.review("run:1").arguments["amount"] == 60


def test_a_reworded_retry_is_approved_under_its_first_review(store, provider):
    supervisor, paid = Supervisor(store, interrupt_on={"send": True}), []

    @supervisor.tool(effect="irreversible", key="invoice", volatile="memo")
    def send(invoice: str, memo: str) -> None:
        """Pay an invoice."""
        paid.append(memo)

    async def main():
        agent = supervise(supervisor, openai_agents.agent([send]))
        async with supervisor.run("run") as run:
            run.request_approvals([Call("send", {"invoice": "inv-7", "memo": "first"}, "other")])
            provider.model = follows(("send", {"invoice": "inv-7", "memo": "second"}))
            result = await Runner.run(agent, "Pay.")
            state = result.to_state()
            state.approve(result.interruptions[0])
            await Runner.run(agent, state)
            return run.reviews()

    assert [it.status for it in asyncio.run(main())] == ["decided"]
    assert paid == ["second"]
