import asyncio

from drivers.langchain import TASK, THREAD, agent, edited


def converse(supervisor, functions, edit):
    async def main():
        graph = agent(supervisor, functions)
        state = await graph.ainvoke(TASK, THREAD)
        if edit:
            state = await graph.ainvoke(edited(state, edit), THREAD)
        return state["messages"][-1].text

    return asyncio.run(main())
