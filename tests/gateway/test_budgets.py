"""Caps on a run's turns, tokens and money end in a normal stop."""

import base64
import gzip
import json
import re

import brotli
import pytest
from rig import models
from rig.agents import EVERY_KIND, Chat
from rig.gateway import CHAT, GEMINI, MESSAGES, RESPONSES, hello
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


def tokens_of(gateway):
    """What the run called `job` is charged for one request, as the next one's stop says."""

    def ask(route, body):
        gateway.request(route, body, {"x-leeway-run": "job"})
        stop = gateway.request(CHAT, hello(CHAT), {"x-leeway-run": "job"}).json
        return int(re.search(r"used (\d+) tokens", stop["leeway"]["why"])[1])

    return ask


@pytest.mark.parametrize("route", [CHAT, MESSAGES, RESPONSES, GEMINI])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(("name", "compress"), [("gzip", gzip.compress), ("br", brotli.compress)])
def test_a_compressed_replys_usage_is_read(serve, provider, route, streams, name, compress):
    def compressed(request):
        reply = provider.play_model(request)
        body = b"".join(reply.body) if streams else reply.body
        return Reply(compress(body), headers=reply.headers | {"content-encoding": name})

    provider.answer = compressed
    body = hello(route, stream=streams, stream_options={"include_usage": True})
    route = route if streams else route.removesuffix("?alt=sse")
    assert tokens_of(serve("--budget-tokens", "1"))(route, body) == 1000


def test_an_estimate_has_the_tools_and_the_reply(serve, provider):
    provider.model = lambda _: models.Turn("x" * 400)
    body = hello(CHAT, stream=True, tools=[{"description": "x" * 400}])
    assert 200 <= tokens_of(serve("--budget-tokens", "1"))(CHAT, body) <= 215


@pytest.mark.parametrize(
    ("route", "usage"),
    [
        (CHAT, {"prompt_tokens": 900, "completion_tokens": 100, "cache_read_input_tokens": 800}),
        (
            RESPONSES,
            {"input_tokens": 900, "output_tokens": 100, "cache_read_input_tokens": 800}
            | {"input_tokens_details": {"cached_tokens": 800}},
        ),
        (MESSAGES, {"input_tokens": 100, "output_tokens": 100, "cache_read_input_tokens": 800}),
        (
            MESSAGES,
            {"input_tokens": 90, "output_tokens": 10}
            | {
                "iterations": [
                    {"type": "compaction", "input_tokens": 850, "output_tokens": 50},
                    {"type": "message", "input_tokens": 90, "output_tokens": 10},
                ]
            },
        ),
    ],
)
def test_each_token_counts_once(serve, provider, route, usage):
    provider.answer = lambda _: Reply(json.dumps({"usage": usage}).encode())
    assert tokens_of(serve("--budget-tokens", "1"))(route, hello(route)) == 1000


def web_token(subject, expires):
    claims = json.dumps({"sub": subject, "exp": expires}).encode()
    return f"eyJhbGciOiJub25lIn0.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


def test_a_refreshed_token_keeps_its_budget(serve):
    gateway = serve(config=PRICES + "[budget]\nday_usd = 1")
    keys = ["sk-ant-oat01-a", "sk-ant-oat01-b"]
    keys += [web_token("ann", 1), web_token("ann", 2), web_token("bob", 1)]
    assert [is_stopped(gateway, key=key) for key in keys] == [False, True, False, True, False]


def test_replicas_share_a_budget_and_a_restart_keeps_it(serve, store):
    replicas = [serve("--budget-tokens", "3000", env=store) for _ in range(2)]
    job = {"x-leeway-run": "job"}
    stops = [is_stopped(replicas[turn % 2], headers=job) for turn in range(4)]
    replicas[0].restart()
    assert [*stops, is_stopped(replicas[0], headers=job)] == [False] * 3 + [True] * 2


@pytest.mark.parametrize("cap", ["usd", "day_usd"])
def test_a_budget_for_each_value_of_a_label(serve, cap):
    gateway = serve(config=PRICES + f"[budget.per.tenant]\n{cap} = 1")
    labels = ["tenant=acme", "tenant=acme", "tenant=zeta", "team=north", "team=south"]
    requests = [
        {"key": f"sk-{n}", "headers": {"x-leeway-labels": it}} for n, it in enumerate(labels)
    ]
    assert [is_stopped(gateway, **it) for it in requests] == [False, True, False, False, True]


def test_with_no_store_a_budget_goes_by_the_gateways_own_count(serve):
    gateway = serve("--budget-turns", "2", env={"LEEWAY_STORE": "postgres://127.0.0.1:1/leeway"})
    assert [is_stopped(gateway, headers={"x-leeway-run": "job"}) for _ in range(3)][1:] == [
        False,
        True,
    ]
    assert "own count" in gateway.log
