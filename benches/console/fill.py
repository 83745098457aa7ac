"""Fills a store's tables directly, with ledgers whose chains the console checks as it reads them.

A tenth of the runs have an open review, a tenth an alarm, and a tenth a payment that holds a key,
spends of a limit and matches an observed rule. All are spread evenly over 30 days.
"""

import csv
import hashlib
import json
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import IO

EVENTS = 50
SPAN_MILLIS = 30 * 86_400_000
VERBS = ["Refund", "Ship", "Cancel", "Audit", "Reorder", "Invoice", "Trace"]
THINGS = ["lamp", "sofa", "kettle", "bicycle", "laptop", "mirror", "ladder", "piano", "tent"]
COLUMNS = {
    "runs": "number, id, length, summary, unsettled, alarmed, updated_at, words",
    "events": "run, seq, hash, body",
    "notices": "run, seq, at, is_alarm",
}
Row = tuple[object, ...]


@dataclass
class Ledger:
    number: int
    id: str
    at: int
    events: list[str]
    summary: dict[str, object]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def step(number: int) -> str:
    call = {"tool": f"tool_{number % 5}", "arguments": {"page": number % 20}}
    return compact({"step_taken": {**call, "outcome": {"done": "a line of output " * 4}}})


STEPS = [step(number) for number in range(EVENTS)]
FINDING = {"message": 9, "kind": "cycle", "level": "nudge", "why": "why", "advice": "advice"}
MATCH = {"rule": "trial", "tool": "pay", "then": "deny", "why": "why", "observed": True}


def ledgers_of(number: int, at: int) -> Iterator[Ledger]:
    """A run, and the shared ledgers that it has begun."""
    run, goal = f"run-{number}", f"{VERBS[number % 7]} the {THINGS[number % 9]} of order {number}"
    counts: dict[str, object] = {"attempts": 1, "calls": EVENTS - 2, "closed": True}
    arguments = {"order": f"A-{number}", "amount": number % 500}
    last: list[object] = []
    if number % 10 == 0:
        approval = {"action": {"name": "pay", "args": arguments}, "allowed_decisions": ["approve"]}
        last = [{"review_opened": {"review": 1, "question": {"approval": approval}}}]
        counts["open_reviews"] = 1
    elif number % 10 == 1:
        last = [{"alarm_raised": {**FINDING, "began": 1, "tool": f"tool_{number % 7}"}}]
        counts["alarms"] = 1
    elif number % 10 == 2:
        key, total, hold = (
            f"leeway://key/{number:032x}",
            f"leeway://limit/{number}",
            f"{number:024x}",
        )
        holds = {"id": hold, "keys": [key], "limits": [total]}
        intent = {"effect": 1, "tool": "pay", "arguments": arguments, "idempotency_key": hold}
        ended = {"effect_ended": {"effect": 1, "outcome": {"done": "paid"}}}
        last = [{"rule_matched": MATCH}, {"effect_started": {**intent, "holds": holds}}, ended]
        counts |= {"effects": 1, "rule_matches": 1}
        claim = {"run": run, "run_started_at": at, "epoch": 1, "holds": holds, "occurrence": 0}
        yield Ledger(-number, key, at, [compact({"key": {"claimed": claim}})], {})
        terms = {"limit": "per-order", "max": "500"}
        reserved = {"hold": hold, "run": run, "amount": str(number % 500), "terms": terms}
        yield Ledger(-number - 1, total, at, [compact({"limit": {"reserved": reserved}})], {})
    start = {"attempt_started": {"worker": {"name": "a worker", "token": "00" * 16}, "goal": goal}}
    last.append({"attempt_ended": {}})
    events = [compact(start), *STEPS[1 + len(last) :], *map(compact, last)]
    yield Ledger(number, run, at, events, {"goal": goal, "started_at": at, **counts})


def rows(table: str, runs: int, now: int) -> Iterator[Row]:
    for number in range(1, runs + 1):
        for it in ledgers_of(number, now - SPAN_MILLIS * (runs - number) // runs):
            waits, alarmed = "open_reviews" in it.summary, "alarms" in it.summary
            if table == "runs":
                summary = compact({**it.summary, "updated_at": it.at})
                words = f"{it.id}\n{it.summary.get('goal', '')}".lower()
                yield it.number, it.id, len(it.events), summary, waits, alarmed, it.at, words
            elif table == "notices" and (waits or alarmed):
                yield it.number, EVENTS - 2, it.at, alarmed
            elif table == "events":
                head = hashlib.sha256(f"leeway-ledger\n{it.id}".encode()).digest()
                for seq, event in enumerate(it.events):
                    body = f'{{"v":2,"seq":{seq},"at":{it.at},"event":{event}}}'
                    head = hashlib.sha256(head + body.encode()).digest()
                    yield it.number, seq, head, body


def fill(store: str, runs: int) -> None:
    now = int(time.time() * 1000)
    if store.startswith("sqlite:"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as file:
            file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            for table, columns in COLUMNS.items():
                column, value = (", held_until", ", 0") if table == "runs" else ("", "")
                marks = ", ".join("?" for _ in columns.split(", "))
                insert = f"INSERT INTO {table} ({columns}{column}) VALUES ({marks}{value})"
                file.executemany(insert, rows(table, runs, now))
            file.commit()
        return
    for table, columns in COLUMNS.items():
        column, more = (", held_until", ("epoch",)) if table == "runs" else ("", ())
        with tempfile.TemporaryFile("w+", newline="") as text:
            csv.writer(text).writerows(
                [f"\\x{it.hex()}" if isinstance(it, bytes) else it for it in row + more]
                for row in rows(table, runs, now)
            )
            text.seek(0)
            psql(store, f"COPY leeway_{table} ({columns}{column}) FROM STDIN (FORMAT csv)", text)
    psql(store, f"ALTER SEQUENCE leeway_runs_number_seq RESTART {runs + 9}; ANALYZE")


def psql(url: str, statement: str, data: IO[str] | None = None) -> None:
    subprocess.run(["psql", "--quiet", "--command", statement, url], stdin=data, check=True)
