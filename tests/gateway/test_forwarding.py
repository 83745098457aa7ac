"""With nothing to change, each side gets the other's bytes."""

import gzip
import json
import threading

import pytest
import zstandard
from rig import models
from rig.agents import API_ERRORS, WHOLE_HISTORY, Chat
from rig.gateway import CHAT, MESSAGES, ROUTES, hello
from rig.provider import EVENT_STREAM, PATIENCE, Provider, Reply

every_route = pytest.mark.parametrize("route", ROUTES)
COMPRESSORS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def test_health_is_answered_without_the_upstream(gateway, provider):
    assert gateway.request("/health", method="GET").json == {"status": "ok"}
    assert provider.requests == []


@every_route
def test_clean_bytes_headers_and_query_arrive_unchanged(gateway, provider, route):
    body = (
        b'{ "big":123456789012345678901234567890, "f":1.50,\n"messages" : [ %s ],"input":[%s],'
        b'"system":[{"type":"text","text":"\\u00e9\\/","cache_control":{"type":"ephemeral"}}]}\n'
    ) % ((b'{"content":"caf\xc3\xa9","role":"user"}',) * 2)
    names = ["authorization", "api-key", "idempotency-key", "traceparent", "anthropic-beta"]
    sent = {name: f"value of {name}" for name in [*names, "x-codex-turn-state"]}
    returned = {"x-request-id": "req_1", "x-codex-turn-state": "2", "content-type": "text/odd"}
    provider.answer = lambda _: Reply(b'{ "odd" : 1.0 }', 201, returned)
    answer = gateway.request(f"{route}?beta=true&a=%20", body, sent)
    [request] = provider.requests
    assert (request.path, request.body) == (f"{route}?beta=true&a=%20", body)
    assert {name: request.headers[name] for name in sent} == sent
    assert request.headers["host"] == provider.url.removeprefix("http://")
    assert (answer.status, answer.body) == (201, b'{ "odd" : 1.0 }')
    assert {name: answer.headers[name] for name in returned} == returned


def test_headers_for_one_hop_are_not_passed_on(gateway, provider):
    private = {"x-leeway-run": "1", "proxy-authorization": "1", "x-hop": "1"}
    gateway.request(CHAT, hello(CHAT), {**private, "connection": "x-hop"})
    assert not private.keys() & set(provider.requests[0].headers)


@every_route
def test_a_stream_is_passed_on_as_it_arrives(gateway, provider, route):
    first, rest, was_read = b': comment\r\n\r\ndata: {"ha', b'lf":1}\n\n', threading.Event()

    def chunks():
        yield first
        was_read.wait(2 * PATIENCE)
        yield rest

    provider.answer = lambda _: Reply(chunks(), headers=EVENT_STREAM)
    reply = gateway.send(route, hello(route, stream=True)).getresponse()
    assert reply.read(len(first)) == first
    was_read.set()
    assert reply.read() == rest


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("status", [401, 429])
def test_an_error_keeps_its_status_headers_and_body(gateway, provider, kind, streams, status):
    body = b'{"error": {"message": "Not now."}}'
    provider.answer = lambda _: Reply(body, status, {"retry-after": "7"})
    with pytest.raises(API_ERRORS) as raised:
        kind(gateway.url, streams).run("Hello")
    reply = raised.value.response
    assert (reply.status_code, reply.headers["retry-after"], reply.content) == (status, "7", body)


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_a_compressed_stream_keeps_its_encoding(gateway, provider, kind):
    def compressed(request):
        events = gzip.compress(b"".join(provider.play_model(request).body))
        return Reply([events], headers={**EVENT_STREAM, "content-encoding": "gzip"})

    provider.answer = compressed
    assert kind(gateway.url, streams=True).run("Hello").text == "Hello there."


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/v1/models?limit=2", None),
        ("HEAD", "/api/hello", None),
        ("POST", "/v1/embeddings", b'{"input": "text"}'),
        ("POST", "/v1/messages/count_tokens", b'{"messages": []}'),
        ("POST", "/v1/files", [b"\x00\xff", b"in chunks"]),
        ("DELETE", "/v1/responses/resp_1", None),
    ],
)
def test_other_routes_pass_through(gateway, provider, method, path, body):
    provider.answer = lambda _: Reply(b"passed", 202)
    answer = gateway.request(path, body, method=method)
    [request] = provider.requests
    sent = b"".join(body) if isinstance(body, list) else body or b""
    assert (request.method, request.path, request.body) == (method, path, sent)
    assert (answer.status, answer.headers["content-length"]) == (202, "6")
    assert answer.body == (b"" if method == "HEAD" else b"passed")


@pytest.mark.parametrize(
    ("body", "encoding", "cause"),
    [
        (b'{"messages": [{"role": "user", "content": "\xff"}]}', "identity", "not UTF-8"),
        (b'{"messages": 5}', "identity", "no `messages` list"),
        (b'{"messages": [5]}', "identity", "is not an object"),
        (b'{"messages": [{"role": "us', "identity", "ends too early"),
        (b"", "identity", "ends too early"),
        (b"not gzip", "gzip", "damaged"),
        (b"not zstd", "zstd", "damaged"),
        (b"anything", "br", "neither gzip nor zstd"),
    ],
)
def test_an_unreadable_request_is_forwarded_and_counted(gateway, provider, body, encoding, cause):
    provider.answer = lambda _: Reply(b"the provider's own words", 400)
    answer = gateway.request(CHAT, body, {"content-encoding": encoding})
    assert (answer.status, answer.body) == (400, b"the provider's own words")
    assert [request.body for request in provider.requests] == [body]
    assert "unread (1 so far)" in gateway.log
    assert cause in gateway.log


@pytest.fixture
def nudged(gateway, provider):
    """The messages of a request that gets a note."""
    provider.model = models.heedful
    agent = Chat(gateway.url)
    agent.run("Build it.", models.fails)
    return agent.history[:-1]


def test_half_a_surrogate_pair_does_not_hide_a_loop(gateway, provider, nudged):
    body = json.dumps({"messages": nudged}).replace("directory", r"directory \ud83d")
    assert gateway.request(CHAT, body.encode()).status == 200
    assert provider.prompts[-1].notes == 1
    assert provider.requests[-1].body.count(rb"\ud83d") == body.count(r"\ud83d")


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_request_is_screened(gateway, provider, nudged, encoding):
    clean, looping = (
        COMPRESSORS[encoding](json.dumps({"messages": messages}).encode())
        for messages in (nudged[:1], nudged)
    )
    assert gateway.request(CHAT, clean, {"content-encoding": encoding}).status == 200
    assert provider.requests[-1].body == clean
    assert gateway.request(CHAT, looping, {"content-encoding": encoding}).status == 200
    assert provider.prompts[-1].notes == 1


def test_the_upstream_connection_is_reused(gateway, provider):
    for _ in range(20):
        gateway.request(CHAT, hello(CHAT))
    # A request may arrive just before the previous connection is back in the pool.
    assert len({request.port for request in provider.requests}) <= 4


def test_a_key_goes_only_to_its_own_provider(serve, provider):
    openai_key = {"authorization": "Bearer sk-proj-1"}
    old_anthropic_key = {"x-api-key": "sk-ant-1", "anthropic-version": "2023-06-01"}
    new_anthropic_key = {"authorization": "Bearer sk-ant-1"}
    with Provider() as second:
        gateway = serve(anthropic=second)
        for key, routes in [
            (openai_key, [CHAT, "/v1/responses", "/v1/models"]),
            (old_anthropic_key, [MESSAGES, CHAT, "/v1/models"]),
            (new_anthropic_key, [MESSAGES, CHAT, "/v1/models"]),
        ]:
            for route in routes:
                gateway.request(route, hello(route), key)
    assert ["sk-proj-1" in str(request.headers) for request in provider.requests] == [True] * 3
    assert ["sk-ant-1" in str(request.headers) for request in second.requests] == [True] * 6


def test_a_redirect_is_not_followed(gateway, provider):
    provider.answer = lambda _: Reply(b"", 307, {"location": f"{provider.url}/elsewhere"})
    assert gateway.request(CHAT, hello(CHAT)).status == 307
    assert len(provider.requests) == 1


def test_a_websocket_upgrade_is_told_to_fall_back(gateway, provider):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    assert gateway.request("/v1/responses", headers=upgrade, method="GET").status == 426
    assert provider.requests == []


def test_it_is_not_an_open_proxy(gateway, provider):
    with Provider() as other:
        address = other.url.removeprefix("http://")
        assert gateway.request(address, method="CONNECT").status == 400
        assert gateway.request(f"{other.url}/v1/models", method="GET").status == 400
        assert gateway.request("/v1/%2e%2e/admin", method="GET").status == 400
        assert provider.requests == []
        gateway.request(f"//{address}/v1/models", headers={"host": address}, method="GET")
    assert (len(provider.requests), other.requests) == (1, [])
