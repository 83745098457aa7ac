"""A queue in PostgreSQL. A job is delivered again until a worker has finished it.

Run this file once, to make the tables of the queue and of LangGraph.
"""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

URL = os.environ["DATABASE_URL"]

TABLE = """
CREATE TABLE IF NOT EXISTS jobs (
    id bigserial PRIMARY KEY, chat text NOT NULL, message text, due timestamptz NOT NULL
)"""

# The row stays locked while its worker lives. A chat's messages are taken in order.
NEXT = """
SELECT id, chat, message FROM jobs AS job
WHERE due <= now() AND NOT EXISTS (
    SELECT FROM jobs WHERE chat = job.chat AND id < job.id AND message IS NOT NULL
)
ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"""


@dataclass
class Job:
    id: int
    chat: str
    message: str | None
    """With none, the job is to look for decisions."""


def put(chat: str, message: str | None = None, delay_secs: float = 0) -> None:
    with psycopg.connect(URL) as db:
        insert = "INSERT INTO jobs VALUES (DEFAULT, %s, %s, now() + make_interval(secs => %s))"
        db.execute(insert, [chat, message, delay_secs])


def work(db: psycopg.Connection, handle: Callable[[Job], None]) -> bool:
    """Handles the next job, and says whether there was one."""
    with db.transaction():
        row = db.execute(NEXT).fetchone()
        if row is None:
            return False
        job = Job(*row)
        db.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [job.chat])
        try:
            handle(job)
        except Exception:
            logging.getLogger(__name__).exception("job %s will be delivered again", job.id)
            db.execute("UPDATE jobs SET due = clock_timestamp() + '2 s' WHERE id = %s", [job.id])
        else:
            db.execute("DELETE FROM jobs WHERE id = %s", [job.id])
        return True


if __name__ == "__main__":
    with psycopg.connect(URL) as db, PostgresSaver.from_conn_string(URL) as checkpointer:
        db.execute(TABLE)
        checkpointer.setup()
