"""A LangGraph agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

from typing import Any

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from leeway import Supervisor
from leeway.adapters.langgraph import LeewayToolNode

supervisor = Supervisor(store="sqlite:///leeway.db")


@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


model = ChatOpenAI(model="gpt-4o").bind_tools([pay])


def think(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("agent", think).add_node("tools", LeewayToolNode(supervisor, [pay]))
graph.add_edge(START, "agent").add_edge("tools", "agent")
graph.add_conditional_edges("agent", tools_condition)
state = graph.compile().invoke(
    {"messages": [HumanMessage("Pay 120 for invoice inv-7.")]},
    {"configurable": {"thread_id": "march-invoices"}},
)
print(state["messages"][-1].text)
