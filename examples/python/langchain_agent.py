"""A LangChain agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from leeway import Supervisor
from leeway.adapters.langchain import LeewayMiddleware

supervisor = Supervisor(store="sqlite:///leeway.db")


@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


agent = create_agent(ChatOpenAI(model="gpt-4o"), [pay], middleware=[LeewayMiddleware(supervisor)])
state = agent.invoke(
    {"messages": [{"role": "user", "content": "Pay 120 for invoice inv-7."}]},
    {"configurable": {"thread_id": "march-invoices"}},
)
print(state["messages"][-1].text)
