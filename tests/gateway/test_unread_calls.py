"""Calls that are sent as references to items, and calls with no name."""

import itertools
import json

import pytest
from rig import models
from rig.agents import References, Responses
from rig.gateway import CHAT, RESPONSES
from rig.models import FAILURE, NOTE, Turn
from rig.provider import Reply


def by_reference(results, key="call"):
    """A history of which the gateway has seen no reply."""
    items = [{"role": "user", "content": "Do the work."}]
    for n, output in enumerate(results):
        items += [{"type": "item_reference", "id": f"{kind}_{key}{n}"} for kind in ("rs", "fc")]
        items.append({"type": "function_call_output", "call_id": f"c{n}", "output": output})
    return RESPONSES, {"model": "scripted", "input": items}


def nameless(results):
    messages = [{"role": "user", "content": "Do the work."}]
    for n, output in enumerate(results):
        call = {"id": f"c{n}", "type": "function", "function": {"name": ""}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": output})
    return CHAT, {"model": "scripted", "messages": messages}


@pytest.mark.parametrize("streams", [False, True])
def test_references_are_judged_as_their_items_are(gateway, provider, streams):
    provider.model, seen = models.thinking(models.stubborn), []
    for kind in (Responses, References):
        said = kind(gateway.url, streams).run("Build it.", models.fails)
        assert said.marks["leeway"]["kind"] == "identical_call"
        seen.append([prompt.notes for prompt in provider.prompts])
        provider.prompts.clear()
    assert seen[0] == seen[1]
    inputs = [request.json["input"] for request in provider.requests[len(seen[0]) :]]
    assert all(b[: len(a)] == a for a, b in itertools.pairwise(inputs))


def test_calls_that_come_whole_after_referred_reasoning_are_judged(gateway, provider):
    class Mixed(References):
        def remember(self, reply):
            self.history += [{"id": "rs_unknown"}, reply.output[0].to_dict(exclude_none=True)]

    provider.model, provider.items["rs_unknown"] = models.stubborn, {}
    assert Mixed(gateway.url).run("Build it.", models.fails).marks["leeway"]["stopped"]
    assert len(provider.prompts) == 10


def test_a_loop_that_outlasts_a_restart_is_stopped(gateway, provider):
    def fails(_):
        if len(provider.prompts) == 2:
            gateway.restart()
        return FAILURE

    provider.model = models.stubborn
    assert References(gateway.url).run("Build it.", fails).marks["leeway"]["stopped"]
    assert len(provider.prompts) == 12


def test_items_are_known_only_to_the_credential_that_got_them(gateway, provider):
    provider.model, agent = models.stubborn, References(gateway.url)
    agent.run("Build it.", models.fails)
    body = {"model": "scripted", "input": agent.history[:-1]}
    for key, is_stopped in [(agent.openai.api_key, True), ("sk-another", False)]:
        answer = gateway.request(RESPONSES, body, {"authorization": f"Bearer {key}"})
        assert ("x-leeway-stop" in answer.headers) == is_stopped


@pytest.mark.parametrize("history", [by_reference, nameless])
@pytest.mark.parametrize("results", [["ok"], [""], ["ok", FAILURE]])
def test_unknown_calls_that_succeed_are_left_alone(gateway, provider, history, results):
    provider.answer = lambda _: Reply()
    route, body = history(results * 200)
    gateway.request(route, body)
    assert provider.requests[-1].json == body
    assert "WARN" not in gateway.log


@pytest.mark.parametrize("history", [by_reference, nameless])
def test_one_failure_from_unknown_calls_is_only_ever_nudged(gateway, provider, history):
    provider.answer = lambda _: Reply()
    for turns in [*range(1, 12), 300]:
        assert "x-leeway-stop" not in gateway.request(*history([FAILURE] * turns)).headers
    sent = [json.dumps(request.json)[:-2] for request in provider.requests]
    assert all(b.startswith(a) for a, b in itertools.pairwise(sent))
    assert NOTE in sent[-2]
    assert "nudge: same_failure" in gateway.log
    assert "identical_call" not in gateway.log


def test_many_references_to_one_large_item_cost_little(gateway, provider):
    provider.model = lambda _: Turn(models.prose(0, lines=10_000))
    agent = References(gateway.url)
    agent.run("Write.")
    provider.answer = lambda _: Reply()
    assert gateway.request(RESPONSES, {"input": agent.history * 20_000}).status == 200
