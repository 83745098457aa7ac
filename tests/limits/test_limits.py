"""The default limits on size and nesting, from both sides. The suite sets a cap on memory."""

import json
import subprocess
import sys

import leeway
import pytest
import zstandard
from rig.gateway import CHAT, LEEWAY, hello
from rig.provider import Reply

KIB, MIB = 1 << 10, 1 << 20
MCP_SERVER = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": {}}), flush=True)
"""


def padded(value, size):
    """As JSON of exactly `size` bytes, by filling out its one "…"."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.replace("…", "x" * (size - len(text) + 1))


def nested(depth):
    return json.loads('{"a":' * depth + "0" + "}" * depth)


@pytest.fixture
def command(tmp_path):
    def run(*words, given):
        options = {"capture_output": True, "text": True, "env": {"HOME": str(tmp_path)}}
        return subprocess.run([LEEWAY, *words], input=given, cwd=tmp_path, check=False, **options)

    return run


@pytest.fixture
def supervisor(tmp_path):
    supervisor = leeway.Supervisor(f"sqlite:///{tmp_path}/leeway.db")
    supervisor.tool(lambda a: "stored", name="store", effect="irreversible")
    supervisor.tool(lambda size: "x" * (size - 2), name="fetch", effect="irreversible")
    return supervisor


@pytest.mark.parametrize(
    ("arguments", "limit", "cause"),
    [(lambda size: json.loads(padded({"a": "…"}, size)), 16 * MIB, "bytes"), (nested, 64, "64")],
    ids=["size", "nesting"],
)
def test_a_calls_arguments(supervisor, arguments, limit, cause):
    with supervisor.run("run") as run:
        assert run.call("store", arguments(limit)) == "stored"
        with pytest.raises(leeway.InvalidCall, match=cause):
            run.call("store", arguments(limit + 1))
    assert len(supervisor.effects("run")) == 1


def test_a_result_past_the_limit_reaches_the_caller_and_goes_to_a_person(supervisor):
    with supervisor.run("run") as run:
        for size in (16 * MIB, 16 * MIB + 1):
            assert len(run.call("fetch", {"size": size})) == size - 2
    assert [effect.state for effect in supervisor.effects("run")] == ["done", "unknown"]
    assert len(supervisor.reviews()) == 1


def test_a_runs_id(supervisor):
    with supervisor.run("é" * 128) as run:
        assert run.id == "é" * 128
    with pytest.raises(leeway.LeewayError, match="256"), supervisor.run("é" * 128 + "x"):
        pass


def test_a_template():
    assert "a" in leeway.mustache_schema("{{a}}".ljust(64 * KIB, "x"))["properties"]
    with pytest.raises(leeway.InvalidSetting, match="65536"):
        leeway.mustache_schema("{{a}}".ljust(64 * KIB + 1, "x"))


def test_a_hooks_input(command):
    call = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "cat big"}}
    event = {**call, "hook_event_name": "PostToolUse", "tool_response": "…"}
    taken, refused = (command("hook", "codex", given=padded(event, 64 * MIB + n)) for n in (0, 1))
    assert (taken.returncode, taken.stdout) == (0, "")
    assert refused.returncode == 2
    assert "64 MiB" in refused.stderr


def test_an_mcp_message_past_the_limit_costs_only_itself(command):
    sizes = {1: 64 * MIB, 2: 64 * MIB + 1, 3: 100}
    ping = {"jsonrpc": "2.0", "method": "ping", "params": {"a": "…"}}
    lines = "".join(padded({**ping, "id": id}, size) + "\n" for id, size in sizes.items())
    ran = command("mcp", "--", sys.executable, "-c", MCP_SERVER, given=lines)
    answers = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [it["id"] for it in answers if "result" in it] == [1, 3]
    assert ["64 MiB" in it["error"]["message"] for it in answers if "error" in it] == [True]


def test_a_record_of_a_scan(tmp_path, command):
    opening, file = b'{"id":"large","messages":[]', tmp_path / "runs.jsonl.zst"
    with zstandard.open(file, "wb") as out:
        for size in (512 * MIB, 512 * MIB + 1):
            out.write(opening.ljust(size - 511 * MIB - 2))
            for _ in range(511):
                out.write(b" " * MIB)
            out.write(b"}\n")
    ran = command("scan", "--json", file, given="")
    assert [json.loads(line)["id"] for line in ran.stdout.splitlines()] == ["large"]
    assert ":2: larger than the limit of 512 MiB" in ran.stderr


def test_a_body_for_the_gateway(gateway, provider):
    provider.answer = lambda _: Reply()
    sizes = (64 * MIB, 64 * MIB + 1)
    bodies = (padded(hello(CHAT, user="…"), size).encode() for size in sizes)
    assert [gateway.request(CHAT, body).status for body in bodies] == [200, 413]


def test_a_body_that_would_inflate_past_the_cap_is_refused(gateway):
    body = zstandard.compress(b" " * 64 * MIB) * 64
    assert gateway.request(CHAT, body, {"content-encoding": "zstd"}).status == 413


def test_the_gateways_headers(gateway):
    answers = (gateway.request(CHAT, hello(CHAT), {"x-pad": "x" * n * KIB}) for n in (47, 49))
    assert [answer.status for answer in answers] == [200, 431]


def test_a_client_that_is_still_sending_learns_that_its_headers_were_refused(gateway):
    body = padded(hello(CHAT, user="…"), 16 * MIB).encode()
    assert gateway.request(CHAT, body, {"x-pad": "x" * 49 * KIB}).status == 431
