"""A LoopShield user can switch by swapping the program, and meets none of its faults.

Its faults of forwarding are in `test_forwarding.py`, and those of pruning in `test_pruning.py`.
"""

import itertools
import random

import pytest
from rig import models
from rig.agents import Chat, Messages
from rig.gateway import CHAT, MESSAGES, hello
from rig.models import Turn, fails, prose, word
from rig.provider import Provider, Reply

SAME_THOUGHT = "配置文件应该在项目的根目录里，我再去那里找一找。"


def run(gateway, provider, turn, tool, turns=25):
    """Runs a model that makes `turn(n)` and then gives up. Returns how many notes it was sent."""
    count = itertools.count()
    provider.model = lambda _: turn(n) if (n := next(count)) < turns else Turn("Done.")
    Chat(gateway.url).run("Go.", tool)
    return provider.prompts[-1].notes


def echoing(arguments):
    return prose(arguments, lines=3)


def counting(template):
    count = itertools.count(1)
    return lambda _: template(next(count))


HEALTHY = {
    "parallel calls": (
        lambda n: Turn("Reading three.", [("read", {"path": word((n, k))}) for k in range(3)]),
        lambda: echoing,
    ),
    "polling": (
        lambda _: Turn(calls=[("status", {})]),
        lambda: counting(lambda n: f"imported {n}000 of 90000 rows"),
    ),
    "stateful paging": (
        lambda _: Turn(calls=[("next_page", {})]),
        lambda: counting(lambda n: prose(n, lines=3)),
    ),
    "narrated paging": (
        lambda n: Turn("Fetching the next page.", [("list", {"page": n})]),
        lambda: echoing,
    ),
    "ids that differ in case": (
        lambda n: Turn(
            calls=[("get", {"id": "abcde"[: n % 5] + "ABCDE"[n % 5 :] + "x" * (n // 5)})]
        ),
        lambda: echoing,
    ),
    "chinese thoughts that share a word": (
        lambda n: Turn(
            "API " + "".join(chr(0x4E00 + 20 * n + k) for k in range(20)),
            [("read", {"path": word(n)})],
        ),
        lambda: echoing,
    ),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_healthy_repetition_raises_no_alarm(gateway, provider, case):
    turn, tool = HEALTHY[case]
    assert run(gateway, provider, turn, tool()) == 0


def test_short_replies_to_a_person_raise_no_alarm(gateway, provider):
    provider.model = lambda _: Turn("Done.")
    agent = Chat(gateway.url)
    for n in range(10):
        assert agent.run(f"Now delete {word(n)}.").text == "Done."
    assert provider.prompts[-1].notes == 0


def test_a_nonce_does_not_hide_a_loop(gateway, provider):
    def turn(n):
        return Turn(calls=[("fetch", {"url": "/report", "nonce": 1000 + n})])

    assert run(gateway, provider, turn, fails, turns=20) > 0


def repeated_thought(n):
    return Turn(SAME_THOUGHT, [(word(n), {})])


def test_a_thought_in_chinese_is_seen_to_repeat(serve, provider):
    gateway = serve(config="[loops]\nattempts = 64\nidle_turns = 64")
    assert run(gateway, provider, repeated_thought, fails) > 0
    assert "repeated_thought" in gateway.log


def test_a_dense_graph_of_calls_is_screened(gateway, provider):
    """Listing this transcript's cycles would outlast the request's timeout."""
    choice, messages = random.Random(1).choice, [{"role": "user", "content": "Read."}]
    for n in range(2000):
        function = {"name": "read", "arguments": word(choice(range(20)))}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": str(n), "function": function}]},
            {"role": "tool", "tool_call_id": str(n), "content": prose(n, lines=1)},
        ]
    assert gateway.request(CHAT, {"messages": messages}).status == 200
    assert (provider.prompts[-1].calls_made, "unread" in gateway.log) == (2000, False)


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_its_base_is_used_and_v1_is_not_doubled(serve, provider, suffix):
    with Provider() as named:
        gateway = serve(env={"UPSTREAM_API_BASE": named.url + suffix})
        assert Chat(gateway.url).run("Hello").text == "Hello there."
        assert Messages(gateway.url).run("Hello").text == "Hello there."
    assert ([request.path for request in named.requests], provider.requests) == (
        [CHAT, MESSAGES],
        [],
    )


TOOL_BLOCKS = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (hello(CHAT), {"anthropic-version": "2023-06-01"}),
        (hello(CHAT, system="Be careful.", max_tokens=9), {}),
        ({"messages": hello(CHAT)["messages"] + TOOL_BLOCKS}, {}),
    ],
)
def test_an_anthropic_body_on_the_chat_route_goes_to_messages(gateway, provider, body, headers):
    assert gateway.request(CHAT, body, headers).json["type"] == "message"
    [request] = provider.requests
    assert (request.path, request.json) == (MESSAGES, body)
    assert request.headers["anthropic-version"] == "2023-06-01"


def test_an_anthropic_body_on_the_chat_route_is_stopped_in_its_own_format(gateway, provider):
    provider.model = models.stubborn
    agent = Messages(gateway.url)
    agent.run("Build it.", fails)
    stop = gateway.request(CHAT, {"messages": agent.history[:-1]}).json
    assert (stop["type"], stop["loopshield"]["intercepted"]) == ("message", True)


def test_the_first_alarm_can_be_answered_with_its_object(serve, provider):
    provider.model = models.stubborn
    marks = Chat(serve("--first-level", "stop").url).run("Build it.", fails).marks
    assert marks["loopshield"] == {
        "intercepted": True,
        "loop_type": "graph_cycle",
        "intervention_prompt": marks["leeway"]["advice"],
    }
    assert provider.prompts[-1].notes == 0


def test_its_laps_move_the_alarm(serve, provider):
    def turns_until_nudged(laps):
        agent = Chat(serve(env={"SHIELD_MAX_CYCLES": laps}).url)
        agent.run("Build it.", fails)
        return agent.requests

    provider.model = models.heedful
    assert turns_until_nudged("1") < turns_until_nudged("3")


@pytest.mark.parametrize(
    "env", [{"SHIELD_SIMILARITY_THRESHOLD": "1"}, {"SHIELD_MAX_SEMANTIC_REPEATS": "40"}]
)
def test_its_thresholds_for_thoughts_apply(serve, provider, env):
    gateway = serve(config="[loops]\nattempts = 64\nidle_turns = 64", env=env)
    run(gateway, provider, repeated_thought, fails)
    assert "repeated_thought" not in gateway.log


def test_its_token_budget_turns_pruning_on(serve, provider):
    provider.model = models.reads_files(20)
    Chat(serve(env={"SHIELD_MAX_TOKENS": "3000"}).url).run("Read.", models.cat)
    assert "Old output removed" in provider.prompts[-1].messages[2]["content"]


def test_its_timeout_applies(serve, provider):
    provider.answer = lambda request: Reply(status=200 + request.is_cancelled_within(10))
    gateway = serve(env={"SHIELD_UPSTREAM_TIMEOUT": "0.2"})
    assert gateway.request(CHAT, hello(CHAT)).status == 504
