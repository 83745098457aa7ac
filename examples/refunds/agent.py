"""A support agent that refunds orders. Its rules are in leeway.toml."""

import os
from typing import Any

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.config import get_config
from leeway import Supervisor, current_call
from leeway.adapters.langchain import LeewayMiddleware

supervisor = Supervisor(os.environ["DATABASE_URL"])
bank = httpx.Client(base_url=os.environ["BANK_URL"], timeout=60)


def find_refund(order: str, amount: int) -> str | None:
    """Leeway asks this when a refund was cut off, to learn whether the bank made it."""
    found = bank.get(f"/refunds/{current_call().idempotency_key}")
    return None if found.status_code == 404 else found.raise_for_status().text


@supervisor.tool(effect="irreversible", reconcile=find_refund)
def refund(order: str, amount: int) -> str:
    """Refund an order, in whole euros."""
    request = {"order": order, "amount": amount, "reference": current_call().idempotency_key}
    return bank.post("/refunds", json=request).raise_for_status().text


def labels(_runtime: object) -> dict[str, str]:
    customer, _, _chat = get_config()["configurable"]["thread_id"].partition("/")
    return {"customer": customer}


def build_agent(checkpointer: PostgresSaver) -> Any:
    return create_agent(
        ChatOpenAI(model="gpt-4o"),
        [refund],
        system_prompt="You help customers with refunds.",
        middleware=[LeewayMiddleware(supervisor, labels=labels)],
        checkpointer=checkpointer,
    )
