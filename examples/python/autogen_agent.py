"""An AutoGen agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from leeway import Supervisor
from leeway.adapters.autogen import LeewayWorkbench

supervisor = Supervisor(store="sqlite:///leeway.db")


@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


async def main() -> None:
    model = OpenAIChatCompletionClient(model="gpt-4o")
    workbench = LeewayWorkbench(supervisor, [pay])
    agent = AssistantAgent("clerk", model, workbench=workbench, max_tool_iterations=10)
    async with supervisor.run("march-invoices"):
        result = await agent.run(task="Pay 120 for invoice inv-7.")
    print(result.messages[-1].to_text())


asyncio.run(main())
