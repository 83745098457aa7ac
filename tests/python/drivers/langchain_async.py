import asyncio

from leeway.adapters.langchain import aresume

from drivers import langchain
from drivers.langchain import TASK, THREAD, agent, edited
from drivers.loop import wait


def converse(supervisor, functions, edit):
    async def main():
        graph = agent(supervisor, functions)
        state = await graph.ainvoke(TASK, THREAD)
        if edit:
            state = await graph.ainvoke(edited(state, edit), THREAD)
        return state["messages"][-1].text

    return asyncio.run(main())


class Chat(langchain.Chat):
    def say(self, text):
        given = {"messages": [{"role": "user", "content": text}]}
        return wait(self.graph.ainvoke(given, THREAD))

    def resume(self):
        state = wait(aresume(self.supervisor, self.graph, THREAD))
        return state is not None
