"""A stream whose body ends cleanly, before its reply does or with it."""

import gzip
import http.client
import json
import zlib

import brotli
import pytest
import zstandard
from rig.agents import API_ERRORS, WHOLE_HISTORY
from rig.gateway import CHAT, MESSAGES, RESPONSES, ROUTES, hello
from rig.provider import EVENT_STREAM, Reply
from rig.replies import event

BROKEN = http.client.IncompleteRead, ConnectionError
COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": zstandard.compress,
    "br": brotli.compress,
}


def choice(index, finish=None):
    return event({"choices": [{"index": index, "delta": {}, "finish_reason": finish}]})


def events_of(provider, route):
    """The events of a healthy reply, and how many of them make it whole."""
    play = {CHAT: provider.chat, MESSAGES: provider.messages, RESPONSES: provider.responses}[route]
    events = list(play(hello(route, stream=True, max_tokens=100))[1])
    return events, len(events) - (route == CHAT)


def relayed(gateway, provider, route, body, headers=None):
    provider.answer = lambda _: Reply(body, headers=EVENT_STREAM | (headers or {}))
    return gateway.request(route, hello(route, stream=True)).body


def assert_ends_in_an_error(got, sent):
    assert got.startswith(sent)
    assert "broke off" in json.loads(got[len(sent) :].split(b"data: ")[1])["error"]["message"]


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_a_reply_that_just_stops_raises_in_the_sdk(gateway, provider, kind):
    def begun(request):
        return Reply(list(provider.play_model(request).body)[:2], headers=EVENT_STREAM)

    provider.answer = begun
    with pytest.raises(API_ERRORS, match="broke off"):
        kind(gateway.url, streams=True).run("Hello")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("framed", [list, b"".join], ids=["chunked", "with a length"])
def test_a_stream_is_whole_only_from_its_last_event_on(gateway, provider, route, framed):
    events, needed = events_of(provider, route)
    for count in range(len(events) + 1):
        sent, got = (
            b"".join(events[:count]),
            relayed(gateway, provider, route, framed(events[:count])),
        )
        if count < needed:
            assert_ends_in_an_error(got, sent)
        else:
            assert got == sent
    whole = b"".join(events)
    assert relayed(gateway, provider, route, framed([whole[:-2]])) == whole[:-2]
    with pytest.raises(BROKEN):
        relayed(gateway, provider, route, framed([whole[:-5]]))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_stream_is_checked_too(gateway, provider, route, encoding):
    (events, _), compress = events_of(provider, route), COMPRESSORS[encoding]
    whole, headers = compress(b"".join(events)), {"content-encoding": encoding}
    pieces = [whole[start : start + 7] for start in range(0, len(whole), 7)]
    assert relayed(gateway, provider, route, pieces, headers) == whole
    for short in compress(b"".join(events[:2])), whole[: len(whole) // 2]:
        with pytest.raises(BROKEN):
            relayed(gateway, provider, route, short, headers)


def test_every_choice_must_finish(gateway, provider):
    sent = choice(0) + choice(1) + choice(0, "stop")
    assert_ends_in_an_error(relayed(gateway, provider, CHAT, sent), sent)
    sent += choice(1, "length")
    assert relayed(gateway, provider, CHAT, sent) == sent


def test_the_reply_to_an_unreadable_request_is_checked_too(gateway, provider):
    provider.answer = lambda _: Reply(choice(0), headers=EVENT_STREAM)
    assert_ends_in_an_error(gateway.request(CHAT, b"not JSON").body, choice(0))


def test_the_check_outlasts_an_event_that_is_too_large_to_read(gateway, provider):
    huge = event({"type": "response.completed", "response": {"image": "x" * (17 << 20)}})
    assert relayed(gateway, provider, RESPONSES, huge) == huge
    sent = huge.replace(b"completed", b"in_progress") + event({"type": "response.queued"})
    assert_ends_in_an_error(relayed(gateway, provider, RESPONSES, sent), sent)


@pytest.mark.parametrize(
    ("route", "sent"),
    [
        (CHAT, choice(0) + event({"error": {"message": "overloaded"}})),
        (MESSAGES, event({"type": "ping"}) + event({"type": "error", "error": {}})),
        (RESPONSES, event({"type": "response.failed", "response": {}})),
        (CHAT, event({"another": "format"})),
        ("/v1/other", choice(0)),
    ],
)
def test_the_providers_own_error_and_unknown_streams_pass_as_they_are(
    gateway, provider, route, sent
):
    assert relayed(gateway, provider, route, sent) == sent
