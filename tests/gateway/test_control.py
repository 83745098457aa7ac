"""People's orders, and labels, through the official SDKs."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from rig import models
from rig.agents import EVERY_KIND, WHOLE_HISTORY, Chat, Messages
from rig.gateway import CHAT, MESSAGES, hello, wait_for

# A gateway goes by no view of the orders that is older than half a second.
NOTICED = 0.6
ACME = {"x-leeway-run": "job", "x-leeway-labels": "tenant=acme, team=a%2Cb"}


@pytest.fixture
def order(leeway):
    def give(*words):
        leeway(*words)
        time.sleep(NOTICED)

    return give


def test_labels_are_recorded_once_and_not_forwarded(serve, provider, store, leeway):
    gateway = serve(env=store)
    for headers in (ACME, ACME, {"x-leeway-run": "other"}):
        assert gateway.request(CHAT, hello(CHAT), headers).status == 200
    gateway.request("/v1/embeddings", {}, ACME)
    assert [request.headers["x-leeway-labels"] for request in provider.requests] == [None] * 4
    wait_for(lambda: "gateway/other" in leeway("runs"))
    [run] = map(json.loads, leeway("runs", "--json", "--label", "tenant=acme").splitlines())
    assert (run["id"], run["labels"]) == ("gateway/job", {"tenant": "acme", "team": "a,b"})
    assert leeway("show", "gateway/job").count("labelled") == 1

    for labels in ("tenant", "tenant=", "a=1,a=2", "a=%ff", "a=%0a", "a b=c"):
        answer = gateway.request(CHAT, hello(CHAT), {"x-leeway-labels": labels})
        assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_labels")
    assert len(provider.requests) == 4


def test_a_paused_request_waits_and_others_pass(serve, provider, store, leeway):
    leeway("pause", "--label", "tenant=acme", "--why", "an audit")
    gateway = serve(env=store)
    with ThreadPoolExecutor() as threads:
        said = threads.submit(Chat(gateway.url, headers=ACME).run, "Hello")
        wait_for(lambda: "gateway/job" in leeway("runs"))
        assert Chat(gateway.url).run("Good day").text == "Hello there."
        assert len(provider.requests) == 1 and not said.done()
        leeway("resume", "--label", "tenant=acme")
        assert said.result().text == "Hello there."
    assert "ann paused runs with tenant=acme (an audit)" in leeway("show", "gateway/job")


def test_a_pause_that_outlasts_the_wait_is_an_error_and_no_loop(serve, provider, store, leeway):
    leeway("pause", "--all")
    gateway = serve(env=store, config="idle_timeout_secs = 1")
    requests = [(CHAT, hello(CHAT))] * 12 + [(CHAT, b"not JSON"), ("/v1/embeddings", {})]
    for connection in [gateway.send(*request) for request in requests]:
        reply = connection.getresponse()
        assert (reply.status, reply.headers["retry-after"]) == (503, "1")
        assert json.load(reply)["error"]["code"] == "paused"
    assert provider.requests == []
    assert gateway.request("/v1/models", method="GET").status == 404
    leeway("resume", "--all")
    assert gateway.request(CHAT, hello(CHAT)).json["choices"][0]["message"]["content"]
    assert "empty_replies" not in gateway.log


def test_a_gateway_that_shuts_down_turns_held_requests_away(serve, store, leeway):
    leeway("pause", "--all")
    gateway = serve(env=store)
    held = gateway.send(CHAT, hello(CHAT))
    wait_for(lambda: "paused: " in gateway.log)
    gateway.process.send_signal(signal.SIGTERM)
    assert held.getresponse().status == 503


def test_a_stop_ends_the_agents_turn_and_it_goes_on_once_resumed(serve, provider, store, order):
    gateway = serve(env=store)
    provider.model = models.thinking(models.reads_files(0))
    agents = [kind(gateway.url, streams) for kind in EVERY_KIND for streams in (False, True)]
    for agent in agents:
        agent.run("Say when.")
    order("stop", "--all", "--why", "wrong account")
    for agent in agents:
        said = agent.run("Go on.")
        assert "ann has stopped this agent through Leeway (wrong account)" in said.text
        assert (said.marks["leeway"]["kind"], said.tokens) == ("stopped", 0)
    assert gateway.request(CHAT, hello(CHAT)).headers["x-leeway-stop"] == "stopped"
    assert gateway.request("/v1/embeddings", {}).json["error"]["code"] == "stopped"
    assert len(provider.requests) == len(agents)
    order("resume", "--all")
    assert {agent.run("And now?").text for agent in agents} == {"All read."}
    assert provider.rejections == []


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_message_is_given_once_and_stays_in_place(serve, provider, store, leeway, order, kind):
    gateway = serve(env=store)
    provider.model = models.thinking(models.reads_files(6))
    agent = kind(gateway.url, headers=ACME)

    def tool(arguments):
        if len(provider.prompts) == 2:
            order("tell", "gateway/job", 'Skip the "old" files.')
        if len(provider.prompts) == 4 and kind in WHOLE_HISTORY:
            gateway.restart()
        return models.cat(arguments)

    assert agent.run("Read the files.", tool).text == "All read."
    assert [prompt.notes for prompt in provider.prompts] == [0, 0, 1, 1, 1, 1, 1]
    assert "from ann, who supervises this run: Skip the" in str(provider.prompts[2].messages[-1])
    assert models.NOTE not in json.dumps(agent.history)
    assert provider.rejections == []
    if kind is Chat:
        for earlier, later in pairwise(provider.prompts):
            assert later.messages[: len(earlier.messages)] == earlier.messages
    assert leeway("show", "gateway/job").count("ann told run gateway/job") == 1
    assert leeway("orders") == "No orders.\n"


def test_replicas_agree_on_a_message_beside_a_nudge(serve, provider, store, leeway):
    leeway("tell", "--label", "tenant=acme", "Ask for the header.")
    replicas = [serve(env=store), serve(env=store)]
    clients = [Messages(it.url, headers=ACME).anthropic for it in replicas]
    provider.model = models.thinking(models.stubborn)
    agent = Messages(replicas[0].url, headers=ACME)

    def tool(_arguments):
        agent.anthropic = clients[agent.requests % 2]
        return models.FAILURE

    assert agent.run("Build it.", tool).marks["leeway"]["level"] == "stop"
    shown = [json.dumps(prompt.messages) for prompt in provider.prompts]
    assert {it.count("Ask for the header.") for it in shown} == {1}
    assert provider.prompts[-1].notes > 1 and provider.rejections == []


def test_a_message_skips_a_sessions_side_requests(serve, provider, store, leeway):
    leeway("tell", "gateway/s1", "Hurry.")
    gateway = serve(env=store)
    session = {"x-claude-code-session-id": "s1"}
    work = hello(MESSAGES, max_tokens=100, tools=[{"name": "shell"}])
    title = {"model": "m", "max_tokens": 100, "messages": [{"role": "user", "content": "Title?"}]}
    gateway.request(MESSAGES, title, session)
    gateway.request(MESSAGES, work, {**session, "x-claude-code-agent-id": "a1"})
    gateway.request(MESSAGES, work, session)
    assert [prompt.notes for prompt in provider.prompts] == [0, 0, 1]


def test_traffic_flows_when_the_orders_cannot_be_read(serve, store, tmp_path):
    (tmp_path / "leeway.db").write_text("This is no database. " * 100)
    gateway = serve(env=store)
    assert Chat(gateway.url).run("Hello").text == "Hello there."
    assert "cannot read people's orders" in gateway.log
