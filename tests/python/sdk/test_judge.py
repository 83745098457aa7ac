"""A callable as the judge."""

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
        first = run.call("save", {"path": "prices.csv"})
        deadline = time.monotonic() + 20
        while not any(it.kind == "alarm_raised" for it in run.history()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        alarm = first.alarm or run.call("look", {}).alarm
        assert told == [alarm] and UNASKED in alarm.advice
        assert (alarm.kind, alarm.departure) == ("drift", "unasked_work")
        assert [(it.source, it.text) for it in alarm.evidence] == [("save", "PRICES.CSV")]
    assert "Are our prices right?" in records[0]


@pytest.mark.parametrize("table", [{"model": "m", "share": 2}, {"model": print, "wiat": True}, 7])
def test_a_faulty_table_is_refused(table):
    with pytest.raises(InvalidSetting, match="judge"):
        Supervisor("memory:", judge=table)
