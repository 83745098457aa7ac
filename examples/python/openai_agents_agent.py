"""An OpenAI Agents SDK agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

from agents import Agent, Runner, function_tool
from leeway import Supervisor
from leeway.adapters.openai_agents import supervise

supervisor = Supervisor(store="sqlite:///leeway.db")


@function_tool
@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


agent = supervise(supervisor, Agent(name="Clerk", tools=[pay]))
with supervisor.run("march-invoices"):
    print(Runner.run_sync(agent, "Pay 120 for invoice inv-7.").final_output)
