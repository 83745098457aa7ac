"""Caps on a run's turns, tokens and money end in a normal stop."""

import pytest
from rig import models
from rig.agents import EVERY_KIND, Chat
from rig.gateway import CHAT, hello
from rig.provider import Reply


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("flags", [("--budget-turns", "4"), ("--budget-tokens", "4000")])
def test_a_run_is_stopped_at_its_cap(serve, provider, kind, streams, flags):
    provider.model = models.reads_files(20)
    said = kind(serve(*flags).url, streams).run("Read.", models.cat)
    assert said.marks["leeway"]["kind"] == "budget"
    assert f"its budget is {flags[1]}" in said.text
    assert len(provider.requests) == 4


PRICES = "[gateway]\n[prices]\nscripted = { input = 1000, output = 1000 }\n"


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("streams", [False, True])
def test_a_run_is_stopped_at_its_cap_on_money(serve, provider, kind, streams):
    provider.model = models.reads_files(20)
    gateway = serve(config=PRICES + "[budget]\nsession_usd = 4")
    said = kind(gateway.url, streams).run("Read.", models.cat)
    assert "the budget is $4.00" in said.text
    assert len(provider.requests) == 4


def test_a_days_money_is_shared_by_the_runs_of_one_credential(serve):
    gateway = serve(config=PRICES + "[budget]\nday_usd = 2")
    assert [is_stopped(gateway, task) for task in ("One", "Two", "Three")] == [False, False, True]
    assert not is_stopped(gateway, key="sk-another")


def test_a_model_with_no_price_is_said_to_have_none_and_still_counts(serve):
    gateway = serve(config="[gateway]\n[budget]\nday_usd = 0.01")
    assert [is_stopped(gateway, task) for task in ("One", "Two")] == [False, True]
    assert "scripted" in gateway.log and "[prices]" in gateway.log


def is_stopped(gateway, task="Hello", **options):
    return "leeway" in Chat(gateway.url, **options).run(task, models.cat).marks


@pytest.mark.parametrize(
    "header", ["x-leeway-run", "x-claude-code-session-id", "session-id", "thread_id"]
)
def test_a_header_names_a_run_across_conversations(serve, header):
    gateway = serve("--budget-turns", "2")
    stopped = [is_stopped(gateway, task, headers={header: "a"}) for task in ("One", "Two", "Three")]
    assert stopped == [False, False, True]
    assert not is_stopped(gateway, headers={header: "b"})
    assert not is_stopped(gateway, headers={header: "a"}, key="sk-another")


def test_leeways_own_header_beats_the_clients(serve):
    gateway = serve("--budget-turns", "1")
    names = [{"session-id": "same", "x-leeway-run": run} for run in "aba"]
    assert [is_stopped(gateway, headers=name) for name in names] == [False, False, True]


def test_a_job_that_opens_as_an_earlier_one_did_starts_afresh(serve, provider):
    gateway, provider.model = serve("--budget-tokens", "4000"), models.reads_files(2)
    assert [is_stopped(gateway, "The nightly job.") for _ in range(3)] == [False] * 3


def test_the_cap_on_turns_outlasts_a_restart(serve, provider):
    def restart_and_read(arguments):
        gateway.restart()
        return models.cat(arguments)

    gateway, provider.model = serve("--budget-turns", "3"), models.reads_files(20)
    assert "leeway" in Chat(gateway.url).run("Read.", restart_and_read).marks
    assert len(provider.requests) == 3


def test_a_failed_request_costs_nothing(serve, provider):
    gateway, provider.answer = serve("--budget-turns", "1"), lambda _: Reply(status=429)
    run = {"x-leeway-run": "a"}
    assert [gateway.request(CHAT, hello(CHAT), run).status for _ in range(3)] == [429] * 3


def test_a_reply_with_no_usage_is_charged_an_estimate(serve, provider):
    gateway, run = serve("--budget-tokens", "1500"), {"x-leeway-run": "a"}
    body = {"messages": [{"role": "user", "content": "four" * 1000}], "stream": True}
    stops = [gateway.request(CHAT, body, run).headers["x-leeway-stop"] for _ in range(3)]
    assert stops == [None, None, "budget"]


def test_observing_reports_a_cap_and_stops_nothing(serve, provider):
    gateway, provider.model = serve("--budget-turns", "2", "--observe-only"), models.reads_files(5)
    assert not is_stopped(gateway)
    assert "(observed only): budget" in gateway.log
