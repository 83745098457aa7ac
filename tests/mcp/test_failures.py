"""A call counts as not applied only if it never reached the tool."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp import MCPError
from world import INVOICE, IRREVERSIBLE, TILL, text, tool

FORMS = {"elicitation": {"form": {}}}
KEYED = IRREVERSIBLE + 'key = ["invoice"]\n'
CODES = [-32700, -32600, -32601, -32602, -32603, -32020, -32021, -32022, -32042]


@pytest.mark.anyio
@pytest.mark.parametrize("style", ["stdio", "json"])
async def test_no_error_code_shows_that_the_tool_did_not_run(till, era, style):
    till.configure(KEYED + "[loops]\nobserve_only = true")
    if style != "stdio":
        till.serve_http(style, program=TILL)
    async with till.client(era=era) as client:
        for code in CODES:
            call = {"invoice": f"inv{code}", "then": code}
            # After one of these codes, the client makes the call again by itself.
            with suppress(MCPError):
                await client.call_tool("pay", call)
            assert "is unknown" in text(await client.call_tool("pay", call))
    assert len(till.effects) == len(till.reviews()) == len(CODES)


def test_an_error_is_a_plain_failure_for_a_tool_of_no_declared_kind(till):
    proxy = till.wire()
    codes = [proxy.call("pay", {"then": -32602})["error"]["code"] for _ in range(2)]
    assert (codes, len(till.effects), till.reviews()) == ([-32602] * 2, 2, [])


@pytest.mark.parametrize("kind", ["irreversible", "read_then_write"])
def test_a_tool_that_asks_for_input_may_have_acted_already(till, kind):
    till.configure(f'[tools.pay]\neffect = "{kind}"')
    proxy = till.wire("--no-elicitation")
    assert "requestState" not in proxy.call("pay", {"then": "ask"}, FORMS)["result"]
    assert "is unknown" in proxy.ask("pay", {"then": "ask"}, FORMS)
    assert till.effects == ["pay"]


def test_a_later_round_that_cannot_be_sent_does_not_undo_the_first(till):
    till.configure(IRREVERSIBLE)
    server, _ = till.serve_http(program=TILL)
    proxy = till.wire("--no-elicitation")
    proxy.call("pay", {"then": "ask"}, FORMS)
    server.kill()
    server.wait()
    answers = {"receipt": {"action": "accept", "content": {}}}
    lost = proxy.call("pay", {"then": "ask"}, FORMS, inputResponses=answers)
    assert "outcome is unknown" in lost["error"]["message"]
    assert len(till.reviews()) == 1


def test_a_client_of_another_version_learns_so_before_its_call_is_sent(till):
    till.configure(IRREVERSIBLE)
    till.serve_http(program=TILL)
    proxy = till.wire()
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2099-01-01",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    error = proxy.call("pay", INVOICE, _meta=meta)["error"]
    assert error["code"] == -32022 and error["data"]["supported"]
    assert proxy.ask("pay", INVOICE) == "receipt 1"


class Gateway(BaseHTTPRequestHandler):
    """Keeps a session, and gives every call the server's `reply`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        result = {"protocolVersion": "2025-11-25", "tools": [tool("pay")]}
        answer = {"id": request.get("id"), "result": result}
        status, headers, body = 200, {"mcp-session-id": "s"}, json.dumps(answer)
        if request["method"] == "tools/call":
            self.server.calls += 1
            status, headers, body = self.server.reply
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def gateway(world):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.calls = 0
        world.server = ["--url", f"http://127.0.0.1:{server.server_port}/mcp"]
        yield server
        server.shutdown()


NAMELESS = json.dumps({"id": None, "error": {"code": -32600, "message": "No."}})


@pytest.mark.parametrize("body", ["", NAMELESS])
@pytest.mark.parametrize(
    ("status", "headers", "may_have_run"),
    [
        *((status, {}, True) for status in (400, 403, 404, 409, 413, 422, 429, 499, 504)),
        (401, {}, False),
        (403, {"www-authenticate": 'Bearer error="insufficient_scope"'}, False),
        (415, {}, False),
    ],
)
def test_only_some_statuses_come_before_the_tool(
    world, gateway, status, headers, body, may_have_run
):
    world.configure(IRREVERSIBLE)
    gateway.reply = (status, headers, body)
    proxy = world.wire()
    assert ("did not run" in proxy.call("pay", INVOICE)["error"]["message"]) != may_have_run
    proxy.call("pay", INVOICE)
    assert gateway.calls == (1 if may_have_run else 2)


def test_a_gateways_timeout_is_no_plain_failure(world, gateway):
    gateway.reply = (504, {}, json.dumps({"error": {"code": 504, "message": "Timed out."}}))
    proxy = world.wire()
    proxy.call("pay", INVOICE)
    assert "is unknown" in proxy.ask("pay", INVOICE)


def test_a_call_whose_session_ends_under_it_is_not_sent_again(world, gateway):
    gateway.reply = (404, {}, NAMELESS)
    proxy = world.wire()
    proxy.write(b'{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}')
    proxy.read()
    assert "outcome is unknown" in proxy.call("pay", INVOICE, _meta={})["error"]["message"]
    assert "is unknown" in proxy.ask("pay", INVOICE, _meta={})
    assert gateway.calls == 1
