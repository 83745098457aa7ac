import asyncio

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from leeway.adapters.openai_agents import resume, supervise
from openai import AsyncOpenAI

from drivers.loop import wait


def agent(functions):
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(max_retries=0))
    return Agent(name="clerk", model=model, tools=[function_tool(it) for it in functions])


def converse(supervisor, functions, edit):
    async def main():
        clerk = supervise(supervisor, agent(functions))
        result = await Runner.run(clerk, "Do the task.", max_turns=40)
        if edit:
            state = result.to_state()
            supervisor.edit(supervisor.reviews()[0], edit)
            state.approve(result.interruptions[0])
            result = await Runner.run(clerk, state)
        return result.final_output

    return asyncio.run(main())


class Chat:
    def __init__(self, supervisor, functions, labels):
        self.supervisor, self.functions, self.labels = supervisor, functions, labels
        self.result = None

    def say(self, text):
        async def given(_clerk):
            return [*self.items(), {"role": "user", "content": text}]

        self.run(given)

    def resume(self):
        return self.run(lambda clerk: resume(self.supervisor, clerk, self.items()))

    def approve(self):
        async def given(_clerk):
            state = self.result.to_state()
            state.approve(self.result.interruptions[0])
            return state

        self.run(given)

    def items(self):
        return self.result.to_input_list() if self.result else []

    def run(self, get_input):
        async def main():
            clerk = supervise(self.supervisor, agent(self.functions), labels=self.labels)
            async with self.supervisor.run("thread"):
                if given := await get_input(clerk):
                    self.result = await Runner.run(clerk, given)
                return given is not None

        return wait(main())
