"""A callable as the judge."""

import subprocess
import sys
import time

import pytest
from leeway import InvalidSetting, Supervisor
from rig.judge import UNASKED, finds


@pytest.mark.parametrize("is_async", [False, True])
def test_its_alarm_comes_with_a_later_result(store, is_async):
    records, told, verdict = [], [], finds("unasked_work", "prices.csv")

    def judge(messages):
        records.append(messages[1]["content"])
        return verdict(messages)

    async def async_judge(messages):
        return judge(messages)

    supervisor = Supervisor(
        store, judge=async_judge if is_async else judge, on_alarm=lambda it, _: told.append(it)
    )
    supervisor.tool(lambda path: "saved", name="save", effect="idempotent")
    supervisor.tool(lambda: "a list", name="look", effect="read_only")
    with supervisor.run("r") as run:
        run.person_spoke(words="Are our prices right?")
        run.call("save", {"path": "prices.csv"})
        deadline = time.monotonic() + 20
        while not any(it.kind == "alarm_raised" for it in run.history()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        run.call("look", {})
        [alarm] = run.alarms
        assert told == [alarm] and UNASKED in alarm.advice
        assert (alarm.kind, alarm.departure) == ("drift", "unasked_work")
        assert [(it.source, it.text) for it in alarm.evidence] == [("save", "PRICES.CSV")]
    assert "Are our prices right?" in records[0]


def test_a_run_whose_task_it_cannot_know_is_warned_of(store, capfd):
    supervisor = Supervisor(store, judge=lambda _: "")
    supervisor.tool(lambda: "saved", name="save", effect="idempotent")
    with supervisor.run("r") as run:
        run.call("save", {})
    assert capfd.readouterr().err.count("The judge is asked only about repeats in run `r`") == 1


def test_the_warning_says_when_privacy_has_kept_the_goal_from_it(store, capfd):
    supervisor = Supervisor(store, judge=lambda _: "", privacy={"goals": "none"})
    supervisor.tool(lambda: "saved", name="save", effect="idempotent")
    supervisor.run("r", goal="Save the prices.").open().close()
    with supervisor.run("r") as run:
        run.call("save", {})
    warned = capfd.readouterr().err
    assert "in run `r`, since `privacy.goals`" in warned and "it has no goal" not in warned


BUSY_AT_THE_END = """
import threading, time, leeway

is_asked = threading.Event()

def judge(_messages):
    while not is_asked.set():
        time.sleep(0.0001)

supervisor = leeway.Supervisor("memory:", judge=judge)
with supervisor.run("r", goal="Say hello.") as run:
    run.start_turn("Hello.")
"""


@pytest.mark.parametrize("last_line", ["", "assert is_asked.wait(20)"])
def test_a_program_ends_cleanly_while_it_is_at_work(last_line):
    subprocess.run([sys.executable, "-c", BUSY_AT_THE_END + last_line], timeout=30, check=True)


@pytest.mark.parametrize("table", [{"model": "m", "share": 2}, {"model": print, "wiat": True}, 7])
def test_a_faulty_table_is_refused(table):
    with pytest.raises(InvalidSetting, match="judge"):
        Supervisor("memory:", judge=table)
