"""What the gateway records, and how long runs are kept."""

import json
import sqlite3
import subprocess
from contextlib import closing

import leeway
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from rig import models
from rig.gateway import LEEWAY, wait_for
from stage import ask, converse, loop


def metric(console, name):
    families = text_string_to_metric_families(console.get("/metrics").body.decode())
    return sum(
        it.value for family in families for it in family.samples if it.name == f"leeway_{name}"
    )


def stored(console, turns):
    wait_for(lambda: metric(console, "recorder_stored_total") == turns)


def connect(store):
    return closing(sqlite3.connect(store.removeprefix("sqlite:///"), isolation_level=None))


def test_loops_are_recorded_with_their_tokens_and_summed_up(start, provider):
    console = start(upstream=provider.url, flags=["--log-format=json"])
    provider.model = models.stubborn
    stopped = converse(console.gateway, "stubborn")
    provider.model = models.heedful
    nudged = converse(console.gateway, "heedful")
    stored(console, len(stopped) + len(nudged))

    turns = console.events("gateway/stubborn", "turn_relayed")
    assert [it["tokens"] for it in turns] == [
        it["usage"]["total_tokens"] for it in stopped[:-1]
    ] + [None]
    assert {call["tool"] for turn in turns for call in turn["calls"]} == {"shell"}
    alarms = console.events("gateway/stubborn", "alarm_raised")
    assert [alarm["level"] for alarm in alarms] == ["nudge", "block", "stop"]
    overview = console.api("overview")
    assert (overview["alarms"], overview["loops"], overview["nudged_only"]) == (4, 2, 1)
    assert overview["tools"] == [{"tool": "shell", "loops": 2}]
    looping = stopped[1:-1] + nudged[1:]
    assert overview["loop_tokens"] == sum(it["usage"]["total_tokens"] for it in looping)
    assert metric(console, "gateway_alarms_total") == 4
    assert metric(console, "gateway_responses_total") == len(stopped) + len(nudged)
    lines = [json.loads(line) for line in console.log.splitlines()]
    assert [line["run"] for line in lines if line["level"] == "WARN"] == ["stubborn"] * 3 + [
        "heedful"
    ]


def test_runs_that_begin_alike_are_each_recorded_whole_and_noise_hides_no_loop(start, provider):
    console, provider.model = start(upstream=provider.url), models.heedful
    turns = [len(converse(console.gateway, run, "error: failed after {turn}7 ms")) for run in "ab"]
    stored(console, sum(turns))
    for run in "ab":
        summary = console.api(f"runs/gateway%2F{run}")["run"]
        assert (summary["calls"], summary["alarms"]) == (turns[0] - 1, 1)
        page = console.get(f"/run?id=gateway/{run}").body.decode()
        assert page.count('<circle class="repeat"') == turns[0] - 2


@pytest.mark.parametrize("record", ["brief", "content"])
def test_content_is_kept_only_around_alarms_unless_it_is_asked_for(start, provider, record):
    console = start(f'[console]\nrecord = "{record}"', upstream=provider.url)
    provider.model, result = models.heedful, "error: denied for password=hunter2 " + "word " * 100
    replies = converse(console.gateway, "r", result)
    stored(console, len(replies))
    calls = [call for turn in console.events("gateway/r", "turn_relayed") for call in turn["calls"]]
    *quiet, last = [call.get("result") for call in calls]
    assert len({call["fingerprint"] for call in calls}) == 1
    if record == "content":
        assert {*quiet, last} == {result.replace("hunter2", "[secret]")}
    else:
        assert set(quiet) == {None}
        assert last.startswith("error: denied for password=***") and len(last) < 130
    ledger = json.dumps(console.api("runs/gateway%2Fr/events"))
    assert "sk-of-a-test" not in ledger
    assert "hunter2" not in ledger


def test_with_recording_off_nothing_is_stored_and_otherwise_a_stop_loses_nothing(start, provider):
    for record in ["off", "brief"]:
        console = start(f'[console]\nrecord = "{record}"', upstream=provider.url)
        converse(console.gateway, record)
        console.process.terminate()
        assert console.process.wait() == 0
    assert [run["id"] for run in start().api("runs")["runs"]] == ["gateway/brief"]


def test_a_locked_store_holds_up_no_request_and_loses_no_turn(start, provider, store):
    console = start('[console]\nrecord = "content"', upstream=provider.url)
    provider.model = models.reads_files(1)
    assert metric(console, "store_up") == 1
    with connect(store) as database:
        database.execute("BEGIN IMMEDIATE")
        assert len(converse(console.gateway, "queued")) == 2
        assert metric(console, "recorder_stored_total") == 0
    stored(console, 2)
    assert metric(console, "recorder_queued_bytes") == 0


def test_a_gateway_starts_without_its_store_and_records_once_it_is_back(start, provider, tmp_path):
    (tmp_path / "volume").write_text("a file where the store's folder should be")
    console = start(upstream=provider.url, store=f"sqlite:///{tmp_path}/volume/leeway.db")
    converse(console.gateway, "r")
    wait_for(lambda: "cannot record" in console.log)
    assert (metric(console, "store_up"), console.get("/runs").status) == (0, 503)
    (tmp_path / "volume").unlink()
    stored(console, 1)
    assert console.api("runs")["runs"][0]["turns"] == 1


@pytest.mark.parametrize("by", ["command", "setting"])
def test_old_runs_are_deleted_but_none_that_waits_for_a_person(start, provider, store, by):
    gateway = start(upstream=provider.url)
    converse(gateway.gateway, "old")
    stored(gateway, 1)
    ask(store, "waiting")
    with connect(store) as database:
        database.execute("UPDATE runs SET updated_at = updated_at - 3 * 86400000")
    loop(store, "new")
    if by == "command":
        command = [LEEWAY, "forget", "--older-than=2", "--store", store]
        assert subprocess.check_output(command, text=True) == "Deleted 1 run.\n"
    else:
        console = start("[console]\nretention_days = 2")
        wait_for(lambda: "deleted old runs" in console.log)
    assert [run["id"] for run in gateway.api("runs")["runs"]] == ["new", "waiting"]
    converse(gateway.gateway, "old")
    stored(gateway, 2)
    assert gateway.api("runs/gateway%2Fold")["run"]["turns"] == 1


def test_a_review_that_expired_unnoticed_does_not_make_its_run_new(store):
    supervisor = leeway.Supervisor(store, interrupt_on={"pay": {"expires_secs": 0.5}})
    supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    for name in ("old", "new"):
        with supervisor.run(name) as run, pytest.raises(leeway.NeedsReview):
            run.call("pay", {})
    wait_for(lambda: supervisor.reviews() == [])
    with connect(store) as database:
        database.execute("UPDATE runs SET updated_at = updated_at - 3 * 86400000 WHERE id = 'old'")
    command = [LEEWAY, "forget", "--older-than=2", "--store", store]
    assert subprocess.check_output(command, text=True) == "Deleted 1 run.\n"
    assert supervisor.history("new")[-1].kind == "review_expired"
