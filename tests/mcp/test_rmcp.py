"""rmcp's client and server work through the proxy."""

import json
import subprocess

import pytest
from world import HERE, IRREVERSIBLE, LEEWAY, PATIENCE

PEER = str(HERE.parents[1] / "target/rmcp/debug/examples/rmcp-peer")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_payment_is_made_once_and_a_loop_is_blocked(world, transport, era):
    world.configure(IRREVERSIBLE)
    world.server = ["--", PEER, "stdio"]
    if transport == "http":
        world.serve_http(program=[PEER])
    client = [PEER, "client", era, LEEWAY, "mcp", *world.server]
    printed = subprocess.check_output(client, cwd=world.folder, timeout=PATIENCE)
    texts = [[block["text"] for block in json.loads(it)["content"]] for it in printed.splitlines()]
    assert (texts[0], texts[2]) == (["did pay"], ["No results."])
    assert texts[1][0].startswith("`pay` already ran")
    assert any(len(blocks) == 2 for blocks in texts)
    assert texts[-1][0].startswith("Leeway did not run this call")
    assert world.effects == ["pay"]
