"""What the proxy does with exact bytes, bad input and servers that no SDK would write."""

import json
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from world import GATED, INVOICE, IRREVERSIBLE, PATIENCE

# Answers each request with the line that it came in, and sends every other line back.
MIRROR = """
import json, sys
for line in sys.stdin.buffer:
    message = json.loads(line)
    if "id" in message and "method" in message:
        result = {"content": [{"type": "text", "text": line.decode()}], "tools": [], "big": 10**30}
        line = json.dumps({"result": result, "jsonrpc": "2.0", "id": message["id"]}).encode() + b"\\n"
    sys.stdout.buffer.write(line)
    sys.stdout.flush()
"""
CALL = b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"pay","arguments":%s}}'


@pytest.fixture
def mirror(world):
    world.server = ["--", sys.executable, "-c", MIRROR]
    return world


def test_messages_pass_byte_for_byte_in_both_directions(mirror):
    proxy = mirror.wire()
    for line in [
        b'{ "method":"acme/unknown" ,"params":{"n":1.10,"s":"\\ud800"},"jsonrpc":"2.0"}',
        b'{"jsonrpc":"2.0","id":"asked-by-the-server","result":{"z":1,"a":[1e400]}}',
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}',
    ]:
        proxy.write(line)
        assert proxy.stdout.readline() == line + b"\n"
    call = CALL % (1, b'{"z": 123456789012345678901234567890, "a": 1.10}')
    proxy.write(b"\n\xef\xbb\xbf" + call)
    answer = proxy.stdout.readline()
    assert answer.startswith(b'{"result": {"content": ') and str(10**30).encode() in answer
    assert json.loads(answer)["result"]["content"][0]["text"].encode() == call + b"\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (lambda: b"not json", "not JSON-RPC"),
        (lambda: b"\xff", "not UTF-8"),
        (lambda: b"[]", "batch is empty"),
        (lambda: CALL % (1, b'{"amount": NaN}'), "not JSON-RPC"),
        (lambda: b'{"id":1,"method":"ping","method":"tools/call"}', "duplicate field"),
        (lambda: b'{"id":1,"method":"tools/call"}', "names no tool"),
        (lambda: CALL % (1, b"[1]"), "must be a JSON object"),
        (
            lambda: CALL % (1, b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
            "nest more than 64",
        ),
        (lambda: b"x" * (65 << 20), "longer than 64 MiB"),
    ],
)
def test_what_cannot_be_judged_is_refused_and_the_session_goes_on(mirror, line, cause):
    proxy = mirror.wire()
    proxy.write(line())
    assert cause in proxy.read()["error"]["message"]
    assert "inv-7" in proxy.ask("pay", INVOICE)


def test_a_call_in_a_batch_is_judged(mirror):
    mirror.configure(GATED)
    proxy = mirror.wire()
    proxy.write(b"[%s]" % (CALL % (1, b"{}")))
    assert "needs approval" in proxy.read()["result"]["content"][0]["text"]


def test_calls_in_flight_are_answered_after_the_end_of_input(mirror):
    calls = b"".join(CALL % (n, b'{"n":%d}' % n) + b"\r\n" for n in range(3))
    output, _ = mirror.wire().communicate(calls, PATIENCE)
    assert sorted(json.loads(line)["id"] for line in output.splitlines()) == [0, 1, 2]


def test_no_write_runs_while_the_store_is_gone(world):
    proxy = world.wire("--run", "r")
    proxy.ask("look", {"item": "tea"})
    (world.folder / "leeway.db").unlink()
    assert "moved or deleted" in proxy.ask("pay", INVOICE)
    assert proxy.ask("look", {"item": "jam"}) == "jam is on the top shelf"
    assert world.effects == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--", "./absent"], "cannot start `./absent`"),
        (["--url", "ftp://127.0.0.1"], "must begin with http"),
        (["--url", "http://me:secret@127.0.0.1"], "no password"),
        (["--url", "http://127.0.0.1", "--header", "secret"], "`Name: value`"),
        (["--run", "", "--", "cat"], "a run's id"),
    ],
)
def test_a_bad_command_line_names_its_fault(world, words, cause):
    ran = world.leeway("mcp", *words, check=False)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert cause in ran.stderr and "secret" not in ran.stderr


class Endpoint(BaseHTTPRequestHandler):
    """Gives each call, and each request for a stream, the next of the server's `replies`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/mcp":
            return self.reply(307, "", location="/mcp/")
        if request["method"] == "tools/list":
            return self.reply(200, json.dumps({"id": request["id"], "result": {"tools": []}}))
        self.do_GET()

    def do_GET(self):
        if self.path == "/mcp":
            return self.reply(307, "", location="/mcp/")
        self.server.seen.append(self.headers)
        self.reply(*self.server.replies.pop(0), **{"content-type": "text/event-stream"})

    def reply(self, status, body, **headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def serving(world, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.seen, server.replies = [], []
        scheme = "https" if tls else "http"
        world.server = ["--url", f"{scheme}://127.0.0.1:{server.server_port}/mcp"]
        world.configure(IRREVERSIBLE)
        yield server
        server.shutdown()


@pytest.fixture
def endpoint(world):
    with serving(world) as server:
        yield server


def test_https_goes_by_the_systems_roots(world, monkeypatch):
    for name in ("own", "other"):
        command = (
            f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.pem"
            f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
            " -addext basicConstraints=CA:FALSE"
        )
        subprocess.run(command.split(), cwd=world.folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(world.folder / "own.pem", world.folder / "own.key")
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    with serving(world, tls) as server:
        server.replies = [(200, 'data: {"id": 1, "result": {"content": [{"text": "paid"}]}}\n\n')]
        monkeypatch.setenv("SSL_CERT_FILE", "none.pem")
        assert "no native root" in world.leeway("mcp", *world.server, check=False).stderr
        monkeypatch.setenv("SSL_CERT_FILE", "other.pem")
        assert "certificate" in world.wire().call("pay", INVOICE)["error"]["message"]
        monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
        assert world.wire().ask("pay", INVOICE) == "paid"


@pytest.mark.parametrize("reply", [(200, ": working\n\n"), (502, "")])
def test_a_call_reissued_after_a_broken_stream_is_not_sent_again(world, endpoint, reply):
    endpoint.replies = [(401, ""), reply]
    proxy = world.wire("--header", "Authorization: Bearer secret")
    assert (
        "401 Unauthorized. The call did not run" in proxy.call("pay", INVOICE)["error"]["message"]
    )
    assert "outcome is unknown" in proxy.call("pay", INVOICE)["error"]["message"]
    assert "is unknown" in proxy.ask("pay", INVOICE)
    assert [it["authorization"] for it in endpoint.seen] == ["Bearer secret"] * 2
    assert not any(b"secret" in file.read_bytes() for file in world.folder.iterdir())


def test_a_stream_that_can_be_resumed_is(world, endpoint):
    answer = 'data: {"id": 1,\r\ndata: "result": {"content": [{"type": "text", "text": "paid"}]}}\r\n\r\n'
    endpoint.replies = [(200, "id: e7\nretry: 10\ndata:\n\n"), (200, answer)]
    assert world.wire().ask("pay", INVOICE) == "paid"
    assert endpoint.seen[1]["last-event-id"] == "e7"


def test_a_result_with_only_structured_content_is_replayed_in_its_shape(world, endpoint):
    world.configure(IRREVERSIBLE + 'key = ["invoice"]')
    endpoint.replies = [(200, 'data: {"id": 1, "result": {"structuredContent": {"id": 7}}}\n\n')]
    proxy = world.wire()
    results = [proxy.call("pay", INVOICE)["result"] for _ in range(2)]
    assert [result["structuredContent"]["id"] for result in results] == [7, 7]
