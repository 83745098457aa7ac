"""One request is sent again and again."""

import gzip
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import models, replies
from rig.gateway import CHAT, MESSAGES, RESPONSES, ROUTES, hello
from rig.models import Turn
from rig.provider import EVENT_STREAM, PATIENCE, Reply

EVERY_WAY = pytest.mark.parametrize(
    ("route", "stream"), [*itertools.product(ROUTES, [False, True])]
)


def stops(gateway, route, body, times=30, headers=None):
    answers = (gateway.request(route, body, headers) for _ in range(times))
    return [answer.headers["x-leeway-stop"] for answer in answers]


@EVERY_WAY
@pytest.mark.parametrize("turn", [Turn(), Turn(" \n"), Turn(thinking="Let me see.")])
def test_a_request_that_keeps_getting_nothing_is_stopped(gateway, provider, route, stream, turn):
    provider.model, body = lambda _: turn, hello(route, stream=stream)
    assert stops(gateway, route, body, 12) == [None] * 10 + ["empty_replies"] * 2
    assert [request.json for request in provider.requests] == [body] * 10
    for level, count in [("nudge", 4), ("block", 7), ("stop", 10)]:
        assert f"{level}: empty_replies: The same request got {count} empty" in gateway.log


def test_a_stop_holds_only_for_that_request_and_credential(gateway, provider):
    provider.model = lambda _: Turn()
    stops(gateway, MESSAGES, hello(MESSAGES), 10)
    assert stops(gateway, MESSAGES, hello(MESSAGES, metadata={"try": 11}), 1) == ["empty_replies"]
    assert stops(gateway, MESSAGES, hello(MESSAGES), 1, {"x-api-key": "another"}) == [None]
    more = {"messages": [{"role": "user", "content": "Hello?"}]}
    for change in [{"max_tokens": 9000}, {"model": "other"}, {"system": "Answer."}, more]:
        assert stops(gateway, MESSAGES, hello(MESSAGES, **change), 1) == [None]


def test_a_provider_that_compresses_is_asked_not_to_once_a_request_repeats(gateway, provider):
    def answer(request):
        body = json.dumps(replies.chat(Turn())).encode()
        if request.headers["accept-encoding"] == "identity":
            return Reply(body)
        return Reply(gzip.compress(body), headers={"content-encoding": "gzip"})

    provider.answer = answer
    assert stops(gateway, CHAT, hello(CHAT), 12, {"accept-encoding": "gzip"})[-1]


@EVERY_WAY
@pytest.mark.parametrize("answer", [Turn("Yes."), Turn(calls=[models.shell("ls")])])
def test_sampling_is_left_alone(gateway, provider, route, stream, answer):
    turns = itertools.cycle([Turn(), Turn(), answer, *[Turn()] * 5, answer])
    provider.model = lambda _: next(turns)
    assert not any(stops(gateway, route, hello(route, stream=stream)))
    assert "WARN" not in gateway.log


def test_samples_taken_together_count_once(gateway, provider):
    together = threading.Barrier(20, timeout=PATIENCE)
    provider.model = lambda _: together.wait() * 0 or Turn()
    with ThreadPoolExecutor(20) as pool:
        assert not any(pool.map(lambda _: stops(gateway, CHAT, hello(CHAT), 1)[0], range(40)))
    assert "WARN" not in gateway.log


def stream_of(*events):
    return Reply([replies.event(event) for event in events], headers=EVENT_STREAM)


ERROR = {"type": "error", "error": {"message": "Overloaded"}}
REFUSAL = {"choices": [{"message": {"refusal": "I cannot."}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("route", "reply"),
    [
        (CHAT, Reply(json.dumps(ERROR).encode(), 529)),
        (CHAT, Reply(json.dumps(ERROR).encode())),
        (CHAT, Reply(json.dumps(REFUSAL).encode())),
        (CHAT, stream_of({"choices": [{"delta": {}, "finish_reason": "error"}]})),
        (MESSAGES, stream_of({"type": "message_start", "message": {}}, ERROR)),
        (RESPONSES, stream_of({"type": "response.failed", "response": {"output": []}})),
        (RESPONSES, Reply(b'{"id": "resp_1", "status": "queued", "output": []}')),
    ],
)
def test_errors_refusals_and_unfinished_replies_are_not_empty(gateway, provider, route, reply):
    provider.answer = lambda _: reply
    assert not any(stops(gateway, route, hello(route), 12))
    assert "empty_replies" not in gateway.log


def test_warming_a_cache_is_left_alone(gateway, provider):
    provider.model = lambda _: Turn()
    assert not any(stops(gateway, MESSAGES, hello(MESSAGES, max_tokens=0)))
    assert "WARN" not in gateway.log


@pytest.mark.parametrize(
    ("setting", "sent", "is_logged"),
    [
        ("observe_only = true", 30, True),
        ('highest_level = "block"', 30, True),
        ("signs.empty_replies = false", 30, False),
        ('first_level = "stop"', 4, True),
        ("laps = 5\ngrace = 1", 9, True),
    ],
)
def test_the_settings_apply(serve, provider, setting, sent, is_logged):
    provider.model, gateway = lambda _: Turn(), serve(config=f"[loops]\n{setting}")
    stops(gateway, CHAT, hello(CHAT))
    assert (len(provider.requests), "empty_replies" in gateway.log) == (sent, is_logged)
