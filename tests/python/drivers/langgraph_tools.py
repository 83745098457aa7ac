from langgraph.prebuilt import ToolNode
from leeway.adapters.langgraph import supervise_tools

from drivers import langgraph
from drivers.langchain import finish
from drivers.langgraph import graph


def converse(supervisor, functions, edit):
    return finish(graph(ToolNode(supervise_tools(supervisor, functions))), edit)


class Chat(langgraph.Chat):
    def tool_node(self, functions, labels):
        return ToolNode(supervise_tools(self.supervisor, functions, labels=labels))
