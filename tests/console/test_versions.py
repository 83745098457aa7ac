"""One store, shared with releases that are newer and older than this one."""

import hashlib
import json
import sqlite3
import subprocess
import time
from contextlib import closing

import leeway
import pytest
from rig.gateway import LEEWAY, wait_for
from stage import SECRET, SIGNED, ask, bearer, converse, loop

INVENTED = {"budget_moved": {"to": 7}}


def alarm(kind="tunnel_vision", level="block"):
    fields = {"message": 3, "why": "It stares.", "advice": "Blink.", "began": 1, "tool": None}
    return {"alarm_raised": {"kind": kind, "level": level, **fields}}


def database(store):
    return closing(sqlite3.connect(store.removeprefix("sqlite:///"), timeout=30))


def append(store, run, event, v=2, **mark):
    """Adds a record as a later release would, by the documented format."""
    with database(store) as db, db:
        number, seq = db.execute("SELECT number, length FROM runs WHERE id = ?", [run]).fetchone()
        last = "SELECT hash FROM events WHERE run = ? AND seq = ?"
        [previous] = db.execute(last, [number, seq - 1]).fetchone()
        at = int(time.time() * 1000)
        body = json.dumps({"v": v, "seq": seq, "at": at, "event": event, **mark})
        digest = hashlib.sha256(previous + body.encode()).digest()
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", [number, seq, digest, body])
        db.execute("UPDATE runs SET length = length + 1 WHERE number = ?", [number])
        if "alarm_raised" in event:
            db.execute("INSERT INTO notices VALUES (?, ?, ?, 1)", [number, seq, at])
            db.execute("UPDATE runs SET summary = json_set(summary, '$.alarms', 1), alarmed = 1")


@pytest.fixture
def command(store, tmp_path):
    def command(*words, stdin=""):
        env = {"HOME": str(tmp_path), "LEEWAY_STORE": store}
        options = {"input": stdin, "env": env, "cwd": tmp_path, "capture_output": True}
        ran = subprocess.run([LEEWAY, *words], text=True, check=False, **options)
        return ran.stdout + ran.stderr

    return command


def hook(command):
    event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Read"}
    return command("hook", "codex", stdin=json.dumps({**event, "tool_input": {}}))


@pytest.mark.parametrize("v", [1, 2, 99])
def test_a_skippable_event_is_skipped_and_the_run_goes_on(store, command, console, v):
    review = ask(store, "codex-s")
    append(store, "codex-s", INVENTED, v=v, skippable=True)
    supervisor = leeway.Supervisor(store)
    supervisor.approve(review)
    with supervisor.run("codex-s") as run:
        append(store, "codex-s", INVENTED, v=v, skippable=True)
        run.person_spoke()
    assert hook(command) == ""
    skipped = [it.details for it in supervisor.history("codex-s") if it.kind == "skipped"]
    assert skipped == [{"name": "budget_moved"}] * 2
    assert "budget_moved, an event of a newer Leeway" in command("show", "codex-s")
    assert console.events("codex-s", "budget_moved") == [{"to": 7}] * 2
    assert b"budget_moved" in console.get("/run?id=codex-s").body
    command("audit", "export", "codex-s", "--output", "audit.jsonl")
    assert "Intact" in command("audit", "verify", "audit.jsonl")


@pytest.mark.parametrize("v", [1, 2])
def test_an_unknown_kind_of_alarm_keeps_its_name(start, store, command, receiver, tmp_path, v):
    loop(store, "r", calls=1)
    append(store, "r", alarm(), v=v)
    console = start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    wait_for(lambda: receiver.requests)
    assert receiver.requests[0].json["data"]["alarm"] == alarm()["alarm_raised"]
    assert "tunnel_vision: It stares." in command("show", "r")
    assert b"Tunnel vision" in console.get("/run?id=r").body
    assert b"Tunnel vision" in console.get("/overview").body
    assert leeway.Supervisor(store).history("r")[-1].details["kind"] == "tunnel_vision"
    loop(store, "r", calls=1)
    command("audit", "export", "r", "--output", "audit.jsonl")
    assert "tunnel_vision" in (tmp_path / "audit.jsonl").read_text()
    assert "Intact" in command("audit", "verify", "audit.jsonl")
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("event", "v"), [(INVENTED, 1), (alarm("cycle", "pause"), 2), ({"person_spoke": {}}, 99)]
)
def test_every_way_in_says_that_the_rest_is_newer(start, store, command, provider, event, v):
    review = ask(store, "codex-s")
    loop(store, "gateway/r", calls=1)
    for run in ("codex-s", "gateway/r"):
        append(store, run, event, v=v)
    supervisor, console = leeway.Supervisor(store), start(upstream=provider.url)
    length = console.api("runs/codex-s/events")["events"]
    for act in (supervisor.run("codex-s").open, lambda: supervisor.approve(review)):
        with pytest.raises(leeway.StoreError) as failure:
            act()
        assert failure.value.code == "store_newer_version"
    answer = console.get("/api/v1/runs/codex-s", **bearer(console.token))
    assert answer.json["error"]["code"] == "store_newer_version"
    converse(console.gateway, "r")
    wait_for(lambda: "cannot record" in console.log)
    pages = [console.get(path).body.decode() for path in ("/", "/run?id=codex-s")]
    commands = [("show", "codex-s"), ("review", "list"), ("audit", "export", "codex-s")]
    for said in [*pages, *(command(*it) for it in commands), hook(command), console.log]:
        assert "newer Leeway" in said and "backup" not in said
    assert "codex-s" in command("runs")
    assert console.api("runs/codex-s/events")["events"] == length


def test_a_mark_does_not_hide_damage(store):
    loop(store, "r", calls=1)
    append(store, "r", INVENTED, skippable=True)
    with database(store) as db, db:
        db.execute("""UPDATE events SET body = replace(body, '"to": 7', '"to": 8')""")
    with pytest.raises(leeway.StoreError) as failure:
        leeway.Supervisor(store).history("r")
    assert failure.value.code == "store_corrupt"


def test_an_older_console_does_not_use_up_an_alert_that_it_cannot_read(start, store, receiver):
    loop(store, "r")
    append(store, "r", alarm("delegation"))
    # A console of version 1 settles each notice under the webhook's name, sent or not.
    with database(store) as db, db:
        db.execute("INSERT INTO deliveries SELECT run, seq, 'webhook/pager', 1, NULL FROM notices")
    start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    wait_for(lambda: receiver.requests)
    assert [it.json["data"]["alarm"]["kind"] for it in receiver.requests] == ["delegation"]
