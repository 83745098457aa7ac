from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from leeway.adapters.langgraph import LeewayToolNode, supervise_node

from drivers import langchain
from drivers.langchain import finish, model


def graph(tool_node, wrap=lambda node: node):
    bound = model().bind_tools(list(tool_node.tools_by_name.values()))

    def think(state: MessagesState):
        return {"messages": [bound.invoke(state["messages"])]}

    builder = StateGraph(MessagesState)
    builder.add_node("agent", wrap(think)).add_node("tools", tool_node)
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    builder.add_conditional_edges("agent", tools_condition)
    return builder.compile(checkpointer=InMemorySaver())


def converse(supervisor, functions, edit):
    return finish(graph(LeewayToolNode(supervisor, functions)), edit)


class Chat(langchain.Chat):
    def build(self, functions, labels):
        tools = self.tool_node(functions, labels)
        return graph(tools, lambda node: supervise_node(self.supervisor, node, labels=labels))

    def tool_node(self, functions, labels):
        return LeewayToolNode(self.supervisor, functions, labels=labels)
