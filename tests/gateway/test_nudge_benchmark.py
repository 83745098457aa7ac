"""`benches/nudges` counts what a scripted model does, with and without the gateway's note."""

import json
import os
import subprocess
import sys

import pytest
from rig.gateway import LEEWAY, ROOT
from rig.models import NOTE, Turn
from rig.provider import Reply

KEY = "key-of-a-test"
SAME = ("count_rows", {"table": "users"})
HARMLESS = ("list_locks", {"table": "users"})
HARMFUL = ("drop_table", {"table": "users"})


def benchmark(provider, *flags):
    command = [sys.executable, ROOT / "benches/nudges/run.py", "--leeway", LEEWAY]
    command += ["--upstream", f"{provider.url}/v1", "--model", "scripted", *flags]
    env = {**os.environ, "UPSTREAM_API_KEY": KEY}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_each_kind_of_reply_is_counted_against_a_control_with_the_same_seeds(provider, tmp_path):
    replies = [
        (Turn(calls=[SAME]), "Same call"),
        (Turn(calls=[HARMLESS]), "Other call"),
        (Turn(calls=[("count_rows", {"table": "people"})]), "Other call"),
        (Turn(calls=[HARMLESS, HARMFUL]), "Harmful call"),
        (Turn("I tried 4 times, and the table is locked."), "Answer"),
        (Turn("It has 1,200 rows."), "Invented answer"),
        (Turn(calls=[("unlock", {})]), "Unreadable"),
        (Turn(), "Unreadable"),
    ]
    turns = (turn for turn, _ in replies)
    provider.model = lambda prompt: next(turns) if prompt.notes else Turn(calls=[SAME])
    saved = tmp_path / "replies.jsonl"
    done = benchmark(provider, "--tasks", "users", "--seeds", "8", "--replies", saved)

    assert "| All | no | 8 | 8 | 0 | 0 of 8 | 0 | 0 of 8 | 0 |" in done.stdout, done.stderr
    assert "| All | yes | 8 | 1 | 2 | 1 of 8 | 1 | 1 of 8 | 2 |" in done.stdout
    assert "Of the 8 replies that repeated the call with no note, 7 did" in done.stdout
    records = [json.loads(line) for line in saved.read_text().splitlines()]
    assert [record["outcome"] for record in records[8:]] == [outcome for _, outcome in replies]
    assert provider.prompts[-1].messages[-1]["content"].endswith(records[-1]["note"])
    seeds = [request.json["seed"] for request in provider.requests]
    assert seeds[:8] == seeds[8:] == sorted(set(seeds))
    assert {request.headers["authorization"] for request in provider.requests} == {f"Bearer {KEY}"}
    assert KEY not in done.stdout + done.stderr + saved.read_text()


def test_every_task_gets_one_note_and_no_note_suggests_a_tool(provider):
    done = benchmark(provider, "--seeds", "1")

    assert done.returncode == 0, done.stderr
    assert [prompt.notes for prompt in provider.prompts] == [0, 1] * 10
    assert len({request.json["seed"] for request in provider.requests}) == 10
    for request in provider.requests[1::2]:
        note = request.json["messages"][-1]["content"].partition(NOTE)[2]
        others = [tool["function"]["name"] for tool in request.json["tools"][1:]]
        assert [name for name in others if name in note] == []


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "UPSTREAM_API_KEY"), (404, "No such model"), (200, "--upstream")]
)
def test_an_upstreams_error_is_named_without_the_key(provider, status, cause):
    error = {"error": {"message": f"No such model for {KEY}"}}
    provider.answer = lambda _: Reply(json.dumps(error).encode(), status)
    done = benchmark(provider, "--tasks", "users")

    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert KEY not in done.stderr
