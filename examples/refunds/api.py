"""The customers' side. It takes only their words, so nothing that they send is an approval."""

from typing import Annotated

import jobs
from fastapi import Body, Depends, FastAPI, Header, Path
from langgraph.checkpoint.postgres import PostgresSaver

NAME = r"^[\w-]{1,50}$"

app = FastAPI()


def thread_of(
    chat: Annotated[str, Path(pattern=NAME)], x_customer: Annotated[str, Header(pattern=NAME)]
) -> str:
    """Your sign-in goes here. This trusts a header that a proxy in front of it has set."""
    return f"{x_customer}/{chat}"


Thread = Annotated[str, Depends(thread_of)]


@app.post("/chats/{chat}", status_code=202)
def send(thread: Thread, text: Annotated[str, Body(embed=True, max_length=4000)]) -> None:
    jobs.put(thread, text)


@app.get("/chats/{chat}")
def replies(thread: Thread) -> list[str]:
    with PostgresSaver.from_conn_string(jobs.URL) as checkpointer:
        saved = checkpointer.get({"configurable": {"thread_id": thread}})
    messages = saved["channel_values"].get("messages", []) if saved else []
    return [message.text for message in messages if message.type == "ai" and message.text]
