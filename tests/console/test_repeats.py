"""A refusal that repeats is one alarm that goes on."""

import json
import re
import subprocess
from contextlib import suppress

import leeway
import pytest
from rig import models
from rig.gateway import CHAT, LEEWAY, wait_for
from stage import SECRET, SIGNED, ask, request

LADDER = ["nudge", "block", "stop"]


@pytest.fixture
def paged(store, receiver):
    """The levels that the webhook got, once all that was recorded so far has been sent."""

    def paged():
        ask(store, "last")
        wait_for(lambda: any("review" in it.json["data"] for it in receiver.requests))
        return [it.json["data"]["alarm"]["level"] for it in receiver.requests[:-1]]

    return paged


def recorded(console, run):
    return [alarm["level"] for alarm in console.events(run, "alarm_raised")]


def watched(store):
    told = []
    supervisor = leeway.Supervisor(store, on_alarm=lambda alarm, run: told.append(alarm.level))
    supervisor.tool(lambda target: models.FAILURE, name="make", effect="read_only")
    supervisor.tool(lambda **_: "Paid.", name="pay", effect="irreversible", key="invoice")
    supervisor.tool(lambda **_: "Sent.", name="send", effect="irreversible")
    return supervisor, told


def refusals(run, times, tool, **arguments):
    found = []
    for _ in range(times):
        try:
            run.call(tool, arguments)
        except leeway.Refused as refused:
            found.append(refused)
    return found


def test_a_blocked_call_is_refused_each_time_and_reported_once(
    start, store, receiver, paged, caplog
):
    console, (supervisor, told) = start(SIGNED, HOOK=receiver.url, SECRET=SECRET), watched(store)
    with supervisor.run("r") as run:
        refused = refusals(run, 40, "make", target="all")
        assert len(refused) == 33 and refused[-1].alarm.level == run.stopped.level == "stop"
        assert [alarm.level for alarm in run.alarms] == told == LADDER
    assert recorded(console, "r") == paged() == LADDER
    assert console.api("runs/r")["run"]["alarms"] == len(caplog.records) == 3


@pytest.mark.parametrize(
    ("tool", "amount", "error"), [("send", 1, leeway.Duplicate), ("pay", 2, leeway.Conflict)]
)
def test_so_is_a_duplicate_or_a_conflict(console, store, tool, amount, error):
    supervisor, told = watched(store)
    with supervisor.run("r") as run:
        run.call(tool, {"invoice": "7", "amount": 1})
        refused = refusals(run, 40, tool, invoice="7", amount=amount)
        assert [type(it) for it in refused] == [error] * 40
        assert refused[-1].alarm.level == "stop"
    assert recorded(console, "r") == told == LADDER


def test_a_loop_after_a_persons_word_or_progress_or_a_restart_is_new(console, store):
    supervisor, told = watched(store)
    supervisor.tool(lambda page: models.prose(page, 5), name="read", effect="read_only")
    with supervisor.run("r") as run:
        refusals(run, 20, "make", target="all")
        run.person_spoke()
        refusals(run, 20, "make", target="all")
        for page in range(12):
            run.call("read", {"page": models.word(page)})
        refusals(run, 20, "make", target="docs")
    with supervisor.run("r") as run:
        refusals(run, 20, "make", target="all")
    assert recorded(console, "r") == told == LADDER * 4


def test_so_is_one_that_follows_a_single_step_of_progress(store):
    supervisor, told = watched(store)
    supervisor.tool(lambda: models.prose("news", 5), name="read", effect="read_only")
    with supervisor.run("r") as run:
        refusals(run, 20, "make", target="all")
        run.call("read", {})
        refusals(run, 20, "make", target="docs")
        assert told == LADDER * 2 and "docs" in run.alarms[-1].why


def test_another_failure_after_that_step_is_reported_at_the_level_that_was_reached(store):
    supervisor, told = watched(store)
    supervisor.tool(lambda: models.prose("news", 5), name="read", effect="read_only")
    supervisor.tool(lambda: "fatal: the remote hung up", name="fetch", effect="read_only")
    with supervisor.run("r") as run:
        refusals(run, 20, "make", target="all")
        run.call("read", {})
        refusals(run, 20, "fetch")
        assert told == [*LADDER, "stop"] and "fetch" in run.alarms[-1].why


def test_hooks_report_it_once_though_each_is_a_new_process(start, store, receiver, paged, tmp_path):
    def hook(name, number, **fields):
        event = {"session_id": "s", "hook_event_name": name, "tool_use_id": f"c{number}", **fields}
        event |= {"tool_name": "Bash", "tool_input": {"command": "make"}}
        command = [LEEWAY, "hook", "claude-code", "--store", store]
        options = {"input": json.dumps(event), "cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
        return json.loads(subprocess.check_output(command, text=True, **options) or "{}")

    console = start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    # So many that the alarms pass out of the latest calls, and into the snapshot.
    said = [
        hook("PreToolUse", n) or hook("PostToolUseFailure", n, error=models.FAILURE)
        for n in range(120)
    ]
    assert all(it.get("continue") is False for it in said[10:])
    assert recorded(console, "claude-code-s") == paged() == LADDER


def send(console, turns, text=models.FAILURE):
    """A request whose last `turns` calls all got `text`. Says whether the gateway stopped it."""
    messages = [{"role": "user", "content": "Build it."}]
    for n in range(turns):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "make", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": f"c{n}", "content": text}
        messages += [{"role": "assistant", "tool_calls": [call]}, result]
    body = {"model": "scripted", "messages": messages}
    answer = request(console.gateway, "POST", CHAT, body, {"x-leeway-run": "r"})
    return "x-leeway-stop" in answer.headers


def wait_for_turns(console, count):
    def is_recorded():
        with suppress(AssertionError):
            return len(console.events("gateway/r", "turn_relayed")) == count

    wait_for(is_recorded)


def counted(console):
    counts = re.findall(r"gateway_alarms_total\{.*\} (\d+)", console.get("/metrics").body.decode())
    return sum(map(int, counts))


def test_a_stopped_conversation_that_is_sent_on_and_on(start, provider, receiver, paged):
    first = start(SIGNED, upstream=provider.url, HOOK=receiver.url, SECRET=SECRET)
    stopped = [send(first, turns) for turns in [*range(20), 19, 19, 19]]
    assert stopped == [False] * 10 + [True] * 13
    wait_for_turns(first, 23)
    assert counted(first) == len(re.findall("(nudge|block|stop): ", first.log)) == 3

    second = start(upstream=provider.url)
    assert send(second, 20)
    wait_for_turns(first, 24)
    assert recorded(first, "gateway/r") == paged() == LADDER

    for turns in range(12):
        send(first, turns)
    wait_for_turns(first, 36)
    assert recorded(first, "gateway/r") == LADDER * 2


def test_a_run_that_is_over_its_budget(start, provider, receiver, paged):
    config = SIGNED + "[gateway.budget]\nturns = 2\n"
    console = start(config, upstream=provider.url, HOOK=receiver.url, SECRET=SECRET)
    assert [send(console, turns) for turns in (0, 1, 2, 3, 3, 0, 2)] == [False] * 2 + [True] * 5
    wait_for_turns(console, 7)
    assert recorded(console, "gateway/r") == paged() == ["stop"]
    assert counted(console) == console.log.count("stop: budget") == 1


def test_a_loop_that_is_only_observed_is_charged_to_its_end(start, provider):
    console = start("[loops]\nobserve_only = true", upstream=provider.url)
    assert not any(send(console, turns) for turns in range(30))
    wait_for_turns(console, 30)
    assert recorded(console, "gateway/r") == LADDER
    tokens = [turn["tokens"] for turn in console.events("gateway/r", "turn_relayed")]
    assert console.api("runs/gateway%2Fr")["run"]["loop_tokens"] == sum(tokens[1:])


def test_a_loop_is_charged_between_its_nudges(start, provider):
    console = start(upstream=provider.url)
    assert not any(send(console, turns, "The notes are about tea.") for turns in range(16))
    wait_for_turns(console, 16)
    assert recorded(console, "gateway/r") == ["nudge"]
    tokens = [turn["tokens"] for turn in console.events("gateway/r", "turn_relayed")]
    assert console.api("runs/gateway%2Fr")["run"]["loop_tokens"] == sum(tokens[1:])
