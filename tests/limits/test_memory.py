"""However a body is cut up, reading it takes a few times its size at most."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from rig.gateway import CHAT, LEEWAY, MESSAGES, RESPONSES, hello
from rig.provider import EVENT_STREAM, Reply

SIZE, TIMES = 6 << 20, 6
USER = '{"role":"user","content":"Go."}'
CALL = '{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"put","input":%s}]}'
RESULT = '{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":%s}]}'
# The route, the messages with "…" in them, and what stands there again and again.
REQUESTS = {
    "arguments": (MESSAGES, f"{USER},{CALL % '[…]'},{RESULT % '0'}", '{"x":1}'),
    "empty blocks": (
        MESSAGES,
        "…",
        '{{"role":"user","content":[{}]}}'.format(",".join(["{}"] * 900_000)),
    ),
    "blocks in a turn": (
        MESSAGES,
        "…",
        '{{"role":"user","content":[{}]}}'.format(",".join(["{}"] * 2000)),
    ),
    "texts": (MESSAGES, '{"role":"user","content":[…]}', '{"text":"a"},{}'),
    "a result's blocks": (MESSAGES, f"{USER},{CALL % '0'},{RESULT % '[…]'}", '{"type":1}'),
    "results": (MESSAGES, '{"role":"user","content":[…]}', '{"type":"tool_result"}'),
    "calls": (CHAT, '{"role":"assistant","tool_calls":[…]}', '{"function":{"name":"a"}}'),
    "fields": (CHAT, '{"role":"user",…,"content":[{"text":"a"}]}', '"":0'),
    "messages": (CHAT, "…", '{"role":"user"}'),
    "old results": (CHAT, "…", '{"role":"tool","content":"%s"}' % ("old " * 30)),
    "references": (RESPONSES, "…", '{"id":"a"}'),
}
WHOLE, EVENT = "%s", "data: %s\n\n"
CHANT = json.dumps({"type": "response.output_text.delta", "delta": "Let me think again. " * 99})
CUT = EVENT % '{"type":"response.output_item.added","item":{}}' + EVENT % CHANT
REPLIES = {
    "choices": (CHAT, WHOLE % '{"choices":[…]}'),
    "streamed choices": (CHAT, EVENT % '{"choices":[…]}'),
    "blocks": (MESSAGES, WHOLE % '{"content":[…]}'),
    "an item's blocks": (
        RESPONSES,
        WHOLE % '{"id":"r","output":[{"id":"m","type":"message","content":[…]}]}',
    ),
    "a response that is cut": (
        RESPONSES,
        EVENT % '{"type":"response.created","response":{"tools":[…]}}' + CUT,
    ),
}


def filled(text, piece):
    return text.replace("…", ",".join([piece] * (SIZE // (len(piece) + 1)))).encode()


def request(name):
    route, messages, piece = REQUESTS[name]
    field = "input" if route == RESPONSES else "messages"
    return route, filled(f'{{"model":"m","{field}":[{messages}]}}', piece)


def peak(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def growth(gateway, route, body):
    gateway.request(route, hello(route))
    before = peak(gateway.process.pid)
    connection = gateway.send(route, body)
    connection.sock.settimeout(300)
    reply = connection.getresponse()
    assert reply.status == 200
    reply.read()
    assert "unread" not in gateway.log
    return peak(gateway.process.pid) - before


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request(serve, provider, name):
    provider.answer = lambda _: Reply()
    assert growth(serve("--max-tokens", "1000"), *request(name)) < TIMES * SIZE


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply(gateway, provider, name):
    route, text = REPLIES[name]
    headers = EVENT_STREAM if text.startswith("data") else {}
    replies = [Reply(filled(text, '{"x":1}'), headers=headers), Reply()]
    provider.answer = lambda _: replies.pop()
    assert growth(gateway, route, hello(route)) < (TIMES + 2) * SIZE


def scan_peak(tmp_path, body):
    """It is measured once the scan has opened a second file, which is a pipe."""
    (tmp_path / "run.json").write_bytes(body)
    os.mkfifo(pipe := tmp_path / "then.json")
    command = [LEEWAY, "scan", "--json", "run.json", pipe]
    with subprocess.Popen(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE) as scan:
        with pipe.open("w") as then:
            size = peak(scan.pid)
            then.write(f"[{USER}]")
        assert len(scan.stdout.readlines()) == 2
    pipe.unlink()
    return size


@pytest.mark.parametrize("name", REQUESTS)
def test_a_scan(tmp_path, name):
    before = scan_peak(tmp_path, f"[{USER}]".encode())
    assert scan_peak(tmp_path, request(name)[1]) - before < TIMES * SIZE
