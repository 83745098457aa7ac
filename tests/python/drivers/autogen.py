import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from leeway.adapters.autogen import LeewayWorkbench

from drivers.loop import wait
from drivers.person import editing


def converse(supervisor, functions, edit):
    async def main():
        model = OpenAIChatCompletionClient(model="gpt-4o", max_retries=0)
        workbench = LeewayWorkbench(supervisor, functions)
        agent = AssistantAgent("clerk", model, workbench=workbench, max_tool_iterations=40)
        return (await agent.run(task="Do the task.")).messages[-1].content

    with editing(supervisor, edit):
        return asyncio.run(main())


class Chat:
    def __init__(self, supervisor, functions, labels):
        self.supervisor = supervisor
        self.workbench = LeewayWorkbench(supervisor, functions, labels=labels)
        self.state = None

    def say(self, text):
        async def main():
            model = OpenAIChatCompletionClient(model="gpt-4o", max_retries=0)
            agent = AssistantAgent("clerk", model, workbench=self.workbench, max_tool_iterations=9)
            if self.state:
                await agent.load_state(self.state)
            await agent.run(task=text)
            self.state = await agent.save_state()

        with self.supervisor.run("thread"):
            wait(main())

    def resume(self):
        with self.supervisor.run("thread"):
            news = wait(self.workbench.resume())
        if news:
            self.say(news)
        return news is not None
