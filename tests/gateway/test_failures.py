"""An upstream that fails, a client that hangs up, and a gateway that is told to stop."""

import http.client
import signal
import socket
import threading
import time

import pytest
from rig.agents import API_ERRORS, WHOLE_HISTORY
from rig.gateway import CHAT, hello, wait_for
from rig.provider import EVENT_STREAM, PATIENCE, Reply

every_api = pytest.mark.parametrize("kind", WHOLE_HISTORY)
PING = b": ping\n\n"
DONE = b"data: [DONE]\n\n"


def stall(request):
    request.is_cancelled_within(PATIENCE)
    raise ConnectionError


def break_off(_request):
    raise ConnectionError


@every_api
def test_a_dead_upstream_is_a_502_that_names_it(serve, kind):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(API_ERRORS, match=f"upstream {address}: Connection refused") as raised:
            kind(serve("--upstream", f"http://{address}").url).run("Hello")
    assert raised.value.response.status_code == 502


@every_api
@pytest.mark.parametrize(("failure", "status"), [(break_off, 502), (stall, 504)])
def test_an_upstream_that_gives_no_reply(serve, provider, kind, failure, status):
    provider.answer = failure
    with pytest.raises(API_ERRORS, match="Leeway: ") as raised:
        kind(serve(config="idle_timeout_secs = 1").url).run("Hello")
    assert (raised.value.response.status_code, len(provider.requests)) == (status, 1)


@every_api
@pytest.mark.parametrize(("failure", "cause"), [(break_off, "broke off"), (stall, "sent nothing")])
def test_a_stream_that_fails_midway_raises_in_the_sdk(serve, provider, kind, failure, cause):
    def begun(request):
        yield from list(provider.play_model(request).body)[:2]
        failure(request)

    provider.answer = lambda request: Reply(begun(request), headers=EVENT_STREAM)
    with pytest.raises(API_ERRORS, match=cause):
        kind(serve(config="idle_timeout_secs = 1").url, streams=True).run("Hello")


def test_a_stream_that_fails_inside_an_event_does_not_look_finished(gateway, provider):
    def half_an_event(request):
        yield b'data: {"choi'
        break_off(request)

    provider.answer = lambda request: Reply(half_an_event(request), headers=EVENT_STREAM)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        gateway.request(CHAT, hello(CHAT, stream=True))


def test_the_idle_timeout_spares_a_long_stream(serve, provider):
    def slow():
        for _ in range(25):
            time.sleep(0.1)
            yield PING
        yield DONE

    provider.answer = lambda _: Reply(slow(), headers=EVENT_STREAM)
    gateway = serve(config="idle_timeout_secs = 1")
    assert gateway.request(CHAT, hello(CHAT, stream=True)).body == PING * 25 + DONE


@pytest.mark.parametrize("route", [CHAT, "/v1/other"])
@pytest.mark.parametrize("has_begun", [False, True])
def test_a_client_that_hangs_up_cancels_the_upstream_call(gateway, provider, route, has_begun):
    cancelled = []

    def chunks(request):
        yield PING
        cancelled.append(request.is_cancelled_within(PATIENCE))

    def answer(request):
        reply = chunks(request)
        return Reply(reply if has_begun else list(reply), headers=EVENT_STREAM)

    provider.answer = answer
    connection = gateway.send(route, hello(CHAT, stream=True))
    wait_for(lambda: provider.requests)
    if has_begun:
        with connection.getresponse() as reply:
            assert reply.read(len(PING)) == PING
    connection.close()
    assert wait_for(lambda: cancelled) == [True]


@pytest.mark.parametrize("route", [CHAT, "/v1/other"])
def test_a_client_that_stops_reading_is_timed_out(serve, provider, route):
    cancelled = []

    def chunks():
        try:
            yield from [PING * 10_000] * 10_000
        except GeneratorExit:
            cancelled.append(True)

    provider.answer = lambda _: Reply(chunks(), headers=EVENT_STREAM)
    _unread = serve(config="idle_timeout_secs = 0.5").send(route, hello(CHAT, stream=True))
    wait_for(lambda: cancelled)


def open_stream(gateway, provider):
    """Returns a stream that has begun, and the event that lets it finish."""
    finish = threading.Event()

    def chunks():
        yield PING
        finish.wait(2 * PATIENCE)
        yield DONE

    provider.answer = lambda _: Reply(chunks(), headers=EVENT_STREAM)
    reply = gateway.send(CHAT, hello(CHAT, stream=True)).getresponse()
    assert reply.read(len(PING)) == PING
    return reply, finish


def refuses_connections(gateway):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", gateway.port)) != 0


def test_sigterm_lets_open_requests_finish(gateway, provider):
    idle = gateway.send("/health", method="GET")
    idle.getresponse().read()
    with socket.create_connection(("127.0.0.1", gateway.port)):
        reply, finish = open_stream(gateway, provider)
        gateway.process.send_signal(signal.SIGTERM)
        wait_for(lambda: refuses_connections(gateway))
        finish.set()
        assert reply.read() == DONE
        assert gateway.process.wait(PATIENCE) == 0


def test_draining_has_a_limit(serve, provider):
    gateway = serve(config="drain_secs = 0.2")
    _held_open = open_stream(gateway, provider)
    gateway.process.send_signal(signal.SIGTERM)
    gateway.process.wait(PATIENCE)
    assert "still open" in gateway.log


def test_a_second_signal_quits_at_once(gateway, provider):
    _held_open = open_stream(gateway, provider)
    gateway.process.send_signal(signal.SIGINT)
    wait_for(lambda: refuses_connections(gateway))
    gateway.process.send_signal(signal.SIGINT)
    assert gateway.process.wait(PATIENCE) == 0
