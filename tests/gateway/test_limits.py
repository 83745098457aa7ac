"""Each limit, from both sides."""

import json
import select
import socket

import pytest
from rig.gateway import CHAT, MESSAGES, ROUTES, hello, wait_for
from rig.provider import PATIENCE, Reply
from test_forwarding import COMPRESSORS

MIB = 1 << 20


@pytest.fixture(autouse=True)
def accepts_anything(provider):
    provider.answer = lambda _: Reply()


def body_of(size, route=CHAT):
    body = json.dumps(hello(route)).encode()
    return body.replace(b"Hello", b"x" * (size - len(body) + len("Hello")))


def assert_refused(answer, route, status, cause):
    assert answer.status == status
    assert cause in answer.json["error"]["message"]
    assert answer.json.get("type") == ("error" if route == MESSAGES else None)


def test_a_body_of_33_mib_passes_by_default(gateway, provider):
    body = body_of(33 * MIB)
    assert gateway.request(CHAT, body).status == 200
    assert provider.requests[0].body == body


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("encoding", ["identity", "chunked", *COMPRESSORS])
def test_the_limit_on_a_body(serve, provider, route, encoding):
    def send(size):
        body = body_of(size, route)
        if encoding in COMPRESSORS:
            return gateway.request(
                route, COMPRESSORS[encoding](body), {"content-encoding": encoding}
            )
        return gateway.request(route, [body] if encoding == "chunked" else body)

    gateway = serve(config="max_body_mb = 1")
    assert send(MIB).status == 200
    assert_refused(send(MIB + 1), route, 413, "max_body_mb")
    assert len(provider.requests) == 1


def test_an_announced_excess_is_refused_before_it_is_sent(gateway):
    connection = gateway.send(CHAT, b"{", {"content-length": str(1 << 40)})
    assert connection.getresponse().status == 413


def test_a_sender_that_reads_only_after_sending_sees_the_refusal(serve):
    assert serve(config="max_body_mb = 1").request(CHAT, body_of(30 * MIB)).status == 413


def test_an_upload_on_another_route_has_no_limit(serve, provider):
    assert serve(config="max_body_mb = 1").request("/v1/files", b"x" * 3 * MIB).status == 200
    assert len(provider.requests[0].body) == 3 * MIB


@pytest.mark.parametrize("route", ROUTES)
def test_the_limit_on_nesting(gateway, route):
    def send(depth):
        body = json.dumps(hello(route, tools="here")).replace('"here"', "[" * depth + "]" * depth)
        return gateway.request(route, body.encode())

    assert send(256).status == 200
    for depth in (257, 500_000):
        assert_refused(send(depth), route, 400, "256 levels")


def test_the_limit_on_memory_in_flight(serve, provider):
    gateway, body = serve(config="max_body_mb = 1\nmax_in_flight_mb = 2"), body_of(MIB)
    provider.answer = lambda request: Reply(status=200 + request.is_cancelled_within(PATIENCE))
    waiting = [gateway.send(CHAT, body) for _ in range(2)]
    wait_for(lambda: len(provider.requests) == 2)
    provider.answer = lambda _: Reply()
    refused = gateway.request(MESSAGES, hello(MESSAGES))
    assert_refused(refused, MESSAGES, 503, "max_in_flight_mb")
    assert refused.headers["retry-after"] == "1"
    assert gateway.request("/health", method="GET").status == 200
    waiting[0].close()
    wait_for(lambda: gateway.request(CHAT, body).status == 200)


def test_a_client_that_stops_sending_is_timed_out(serve):
    gateway = serve(config="idle_timeout_secs = 0.5")
    assert gateway.send(CHAT, b"{", {"content-length": "2"}).getresponse().status == 408
    with socket.create_connection(("127.0.0.1", gateway.port), PATIENCE) as silent:
        assert silent.recv(1) == b""


def begin_upload(gateway, size, start):
    """The gateway answers `100 Continue` only once it has begun to take the body."""
    upload = gateway.send(CHAT, None, {"content-length": str(size), "expect": "100-continue"})
    assert upload.sock.recv(1024).startswith(b"HTTP/1.1 100")
    upload.send(start)
    return upload


def test_bytes_that_are_only_announced_take_no_memory_in_flight(serve):
    gateway, body = serve(config="max_body_mb = 1\nmax_in_flight_mb = 2"), body_of(MIB)
    uploads = [begin_upload(gateway, MIB, body[:10]) for _ in range(8)]
    assert gateway.request(CHAT, body).status == 200
    for upload in uploads:
        upload.send(body[10:])
        assert upload.getresponse().status == 200


@pytest.mark.parametrize("drip", [b"", b" "])
def test_an_upload_that_has_stalled_gives_up_its_room(serve, drip):
    gateway, body = serve(config="max_body_mb = 1\nmax_in_flight_mb = 1"), body_of(MIB)

    def is_answered():
        if select.select([stalled.sock], [], [], 0.1)[0]:
            return True
        stalled.send(drip)
        gateway.request(CHAT, body_of(MIB // 8))

    stalled = begin_upload(gateway, MIB, body[: MIB - MIB // 16])
    wait_for(is_answered)
    # It is the one that finds no room, if another request gets in before all of it is read.
    assert stalled.getresponse().status in (408, 503)
    assert gateway.request(CHAT, body).status == 200
