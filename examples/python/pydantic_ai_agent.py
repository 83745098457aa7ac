"""A Pydantic AI agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

from leeway import Supervisor
from leeway.adapters.pydantic_ai import LeewayCapability
from pydantic_ai import Agent

supervisor = Supervisor(store="sqlite:///leeway.db")


@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


agent = Agent("openai:gpt-4o", tools=[pay], capabilities=[LeewayCapability(supervisor)])
print(agent.run_sync("Pay 120 for invoice inv-7.", conversation_id="march-invoices").output)
