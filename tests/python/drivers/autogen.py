import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from leeway.adapters.autogen import LeewayWorkbench

from drivers.person import editing


def converse(supervisor, functions, edit):
    async def main():
        model = OpenAIChatCompletionClient(model="gpt-4o", max_retries=0)
        workbench = LeewayWorkbench(supervisor, functions)
        agent = AssistantAgent("clerk", model, workbench=workbench, max_tool_iterations=40)
        return (await agent.run(task="Do the task.")).messages[-1].content

    with editing(supervisor, edit):
        return asyncio.run(main())
