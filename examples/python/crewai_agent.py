"""A CrewAI agent that never pays an invoice twice. Set OPENAI_API_KEY, and run it twice."""

from crewai import Agent, Crew, Task
from crewai.tools import tool
from leeway import Supervisor
from leeway.adapters.crewai import supervise

supervisor = Supervisor(store="sqlite:///leeway.db")


@tool
@supervisor.tool(effect="irreversible", key=["invoice"])
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    print(f"Paying {amount} for {invoice}")
    return f"paid {invoice}"


clerk = Agent(role="Clerk", goal="Pay invoices", backstory="Careful", llm="gpt-4o", tools=[pay])
task = Task(description="Pay 120 for invoice inv-7.", expected_output="A receipt", agent=clerk)
crew = supervise(supervisor, Crew(agents=[clerk], tasks=[task]))
with supervisor.run("march-invoices"):
    print(crew.kickoff())
