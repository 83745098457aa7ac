"""Fills a store's tables directly, with ledgers whose chains the console checks as it reads them."""

import csv
import hashlib
import json
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from typing import IO

EVENTS = 50
OPEN_REVIEWS = 20
ALARMED_ONE_IN = 10
SPAN_MILLIS = 30 * 86_400_000
RUN_COLUMNS = "number, id, length, summary, unsettled, alarmed, updated_at, words, held_until"
Row = tuple[object, ...]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def step(number: int) -> str:
    call = {"tool": f"tool_{number % 5}", "arguments": {"page": number % 20}}
    return compact({"step_taken": {**call, "outcome": {"done": "a line of output " * 4}}})


START = compact({"attempt_started": {"worker": {"name": "a worker", "token": "00" * 16}}})
STEPS = [step(number) for number in range(EVENTS)]
FINDING = {"message": 9, "kind": "cycle", "level": "nudge", "why": "why", "advice": "advice"}
ALARM = compact({"alarm_raised": {**FINDING, "began": 1, "tool": "tool_1"}})
APPROVAL = {"action": {"name": "pay", "args": {"amount": 1}}, "allowed_decisions": ["approve"]}
REVIEW = compact({"review_opened": {"review": 1, "question": {"approval": APPROVAL}}})


def rows(table: str, runs: int, now: int) -> Iterator[Row]:
    """Open reviews and alarms are spread evenly through the runs."""
    for number in range(1, runs + 1):
        run, at = f"run-{number}", now - SPAN_MILLIS * (runs - number) // runs
        waits, alarmed = number % (runs // OPEN_REVIEWS) == 0, number % ALARMED_ONE_IN == 1
        if table == "runs":
            counts = {"calls": EVENTS - 1, "alarms": int(alarmed), "open_reviews": int(waits)}
            summary = compact({"started_at": at, "updated_at": at, "attempts": 1, **counts})
            yield number, run, EVENTS, summary, waits, alarmed, at, run
        elif table == "notices" and (waits or alarmed):
            yield number, EVENTS - 1, at, alarmed
        elif table == "events":
            head = hashlib.sha256(f"leeway-ledger\n{run}".encode()).digest()
            last = REVIEW if waits else ALARM if alarmed else STEPS[0]
            for seq, event in enumerate([START, *STEPS[2:], last]):
                body = f'{{"v":1,"seq":{seq},"at":{at},"event":{event}}}'
                head = hashlib.sha256(head + body.encode()).digest()
                yield number, seq, head, body


def fill(store: str, runs: int) -> None:
    now = int(time.time() * 1000)
    if store.startswith("sqlite:"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as file:
            file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            insert = f"INSERT INTO runs ({RUN_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)"
            file.executemany(insert, rows("runs", runs, now))
            for table in ["events", "notices"]:
                file.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows(table, runs, now))
            file.commit()
        return
    for table in ["runs", "events", "notices"]:
        columns, more = (f"({RUN_COLUMNS})", ("epoch",)) if table == "runs" else ("", ())
        with tempfile.TemporaryFile("w+", newline="") as text:
            csv.writer(text).writerows(
                [f"\\x{it.hex()}" if isinstance(it, bytes) else it for it in row + more]
                for row in rows(table, runs, now)
            )
            text.seek(0)
            psql(store, f"COPY leeway_{table} {columns} FROM STDIN (FORMAT csv)", text)
    psql(store, "ANALYZE")


def psql(url: str, statement: str, data: IO[str] | None = None) -> None:
    subprocess.run(["psql", "--quiet", "--command", statement, url], stdin=data, check=True)
