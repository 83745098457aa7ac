"""Which run a request belongs to, where it goes, and what its provider will not take."""

import json
import re
import urllib.request

import pytest
from rig import models, replies
from rig.agents import Messages
from rig.gateway import CHAT, GEMINI, MESSAGES, RESPONSES, hello, wait_for
from rig.models import NOTE, fails
from rig.provider import Reply

TOOLS = {"tools": [{"name": "shell"}], "system": "You write code."}
CLAUDE = {"x-claude-code-session-id": "s"}


@pytest.mark.parametrize(
    ("headers", "fields", "run"),
    [
        ({"x-session-id": "s"}, TOOLS, "s"),
        ({"x-session-id": "s"}, {"system": "You write titles."}, "s/side"),
        ({"x-session-id": "child", "x-parent-session-id": "s"}, TOOLS, "s/child"),
        (CLAUDE | {"x-claude-code-agent-id": "a1"}, TOOLS, "s/a1"),
        (CLAUDE | {"x-claude-code-request-class": "auxiliary"}, TOOLS, "s/side"),
        ({"session-id": "s", "thread-id": "t", "x-openai-subagent": "review"}, {}, "s/t"),
        ({"session-id": "s", "thread-id": "s"}, {"system": "You write code."}, "s"),
    ],
)
def test_a_session_has_its_own_run_and_stops_its_others(serve, store, leeway, headers, fields, run):
    gateway = serve(env=store)
    request = MESSAGES, hello(MESSAGES, **fields), headers
    gateway.request(*request)
    assert json.loads(wait_for(lambda: leeway("runs", "--json")))["id"] == f"gateway/{run}"
    leeway("stop", "gateway/s")
    wait_for(lambda: gateway.request(*request).headers["x-leeway-stop"] == "stopped")


@pytest.mark.parametrize(
    ("base", "route", "path"),
    [
        ("/api/paas/v4", CHAT, "/api/paas/v4/chat/completions"),
        ("/v1beta/openai/", CHAT, "/v1beta/openai/chat/completions"),
        ("/backend-api/codex", RESPONSES, "/backend-api/codex/responses"),
        ("/v1beta", GEMINI, GEMINI),
        ("/api/anthropic", MESSAGES, "/api/anthropic/v1/messages"),
        ("/v1/account/gateway/anthropic", MESSAGES, "/v1/account/gateway/anthropic/v1/messages"),
    ],
)
def test_an_upstream_with_a_version_gets_no_second_one(serve, provider, base, route, path):
    assert serve("--upstream", provider.url + base).request(route, hello(route)).status == 200
    assert provider.requests[0].path == path


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("publishers/anthropic/models/claude:rawPredict", {"messages": hello(CHAT)["messages"]}),
        ("publishers/google/models/gemini:generateContent", hello(GEMINI)),
    ],
)
def test_the_routes_of_vertex_are_screened(serve, provider, route, body):
    gateway = serve("--upstream", provider.url, "--budget-tokens", "1000")
    route = f"/v1/projects/p/locations/eu/{route}"
    tokens = [{"authorization": f"Bearer ya29.{n}", "x-leeway-run": "job"} for n in range(2)]
    stops = [gateway.request(route, body, token).headers["x-leeway-stop"] for token in tokens]
    assert stops == [None, "budget"]


def test_a_model_on_a_route_that_is_not_screened_is_warned_of_and_counted(gateway):
    for path in ["/model/claude/converse"] * 2 + ["/v1internal:generateContent", "/v1/embeddings"]:
        gateway.request(path, {})
    assert re.findall("`…(.*)` reach a model unscreened", gateway.log) == [
        "/converse",
        ":generateContent",
    ]
    console = re.search(r"console.*(http://127\.0\.0\.1:\d+)", gateway.log)[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"leeway_gateway_unscreened_total 3" in opener.open(f"{console}/metrics").read()


def test_an_edit_that_was_rejected_is_not_sent_again(gateway, provider):
    def refuses_the_second_note(request):
        is_new = request.body.count(NOTE.encode()) == 2 and NOTE in str(
            request.json["messages"][-1]
        )
        if is_new and not refused:
            refused.append(request)
            return Reply(status=400)
        return provider.play_model(request)

    refused = []
    provider.model, provider.answer = models.thinking(models.stubborn), refuses_the_second_note
    agent = Messages(gateway.url)
    assert "leeway" in agent.run("Build it.", fails).marks
    # The stop is not sent on, and the rejected request is sent twice.
    assert (len(refused), len(provider.requests), provider.rejections) == (1, agent.requests, [])
    assert "thinking" in provider.requests[-1].body.decode()


def test_no_note_goes_beside_the_results_of_a_programs_calls(gateway, provider):
    def by_a_program(request):
        reply, _ = play(request)
        if len(provider.prompts) < 6:
            reply["content"][-1]["caller"] = {"type": "code_execution_20260120", "tool_id": "s"}
        return reply, replies.message_events(reply)

    play, provider.messages, provider.model = provider.messages, by_a_program, models.heedful
    assert "config.h" in Messages(gateway.url).run("Build it.", fails).text
    assert (len(provider.prompts), provider.rejections) == (7, [])


def test_pruning_spares_the_result_that_loads_a_tool(serve, provider):
    found = [{"type": "tool_reference", "tool_name": "deploy"}, {"type": "text", "text": "x" * 999}]
    provider.model = models.reads_files(30)
    results = iter([found])
    Messages(serve("--max-tokens", "4000").url).run(
        "Read.", lambda it: next(results, models.cat(it))
    )
    last = provider.requests[-1].body.decode()
    assert ("tool_reference" in last, "Old output removed" in last) == (True, True)
