"""Runs the agent on each job, and again when people have decided. Start as many as you like."""

from functools import partial
from typing import Any

import jobs
import psycopg
from agent import build_agent, supervisor
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres import PostgresSaver
from leeway.adapters.langchain import resume


def handle(agent: Any, job: jobs.Job) -> None:
    config: RunnableConfig = {"configurable": {"thread_id": job.chat}}
    state = agent.get_state(config)
    if state.tasks and not state.interrupts:  # A worker was cut off in this chat.
        agent.invoke(None, config, durability="sync")

    id = f"job-{job.id}"
    messages = agent.get_state(config).values.get("messages", [])
    if job.message and all(message.id != id for message in messages):
        agent.invoke({"messages": [HumanMessage(job.message, id=id)]}, config, durability="sync")

    resume(supervisor, agent, config, durability="sync")

    # A decision wakes only the chat that asked. One that waits behind that chat must look again.
    awaited = [id for it in agent.get_state(config).interrupts for id in it.value["reviews"]]
    if any(supervisor.review(id).run != job.chat for id in awaited):
        jobs.put(job.chat, delay_secs=5)


def main() -> None:
    with (
        psycopg.connect(jobs.URL, autocommit=True) as db,
        PostgresSaver.from_conn_string(jobs.URL) as checkpointer,
    ):
        agent = build_agent(checkpointer)
        while True:
            is_idle = not jobs.work(db, partial(handle, agent))
            for review in supervisor.wait_for_decisions(timeout=0.5 if is_idle else 0):
                jobs.put(review.run)


if __name__ == "__main__":
    main()
