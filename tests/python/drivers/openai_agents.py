import asyncio

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from leeway.adapters.openai_agents import supervise
from openai import AsyncOpenAI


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
