"""People's orders, and labels, through the proxy."""

import json
import time

import anyio
import pytest
from world import INVOICE, text

pytestmark = pytest.mark.anyio
# A proxy goes by no view of the orders that is older than half a second.
NOTICED = 0.6
NAILS = {"item": "nails"}


def order(world, *words):
    world.leeway(*words, "--by", "ann")
    time.sleep(NOTICED)


async def test_a_label_is_paused_told_resumed_and_stopped(world, era):
    async with world.client("--label", "tenant=acme", era=era) as client:
        await client.call_tool("look", NAILS)
        order(world, "pause", "--label", "tenant=acme", "--why", "an audit")
        for call in [("look", NAILS), ("pay", INVOICE), ("pay", {"invoice": 7})] * 5:
            result = await client.call_tool(*call)
            assert result.is_error and "ann has paused this agent" in text(result)
        world.leeway("tell", "--all", "Pay half.", "--by", "bob")
        order(world, "resume", "--label", "tenant=acme")
        told = await client.call_tool("look", {"item": "screws"})
        message = "[Leeway] A message from bob, who supervises this run: Pay half."
        assert text(told) == f"screws is on the top shelf\n{message}"
        assert told.structured_content["leeway"] == message
        assert text(await client.call_tool("pay", INVOICE)) == "paid 120 for inv-7"
        order(world, "stop", "--all")
        assert "End your turn" in text(await client.call_tool("look", NAILS))
    assert world.effects == ["pay inv-7 120"]
    run = json.loads(world.leeway("runs", "--json").stdout)
    assert (run["labels"], run["alarms"]) == ({"tenant": "acme"}, 0)


async def test_a_call_that_may_wait_sits_out_a_pause_and_not_a_stop(world):
    progress, results = [], []

    async def lift(_progress, _total, message):
        progress.append(message)
        assert len(world.effects) == len(results)
        world.leeway("stop" if results else "resume", "job", "--by", "ann")

    async with world.client("--run", "job", "--wait-secs", "600") as client:
        for invoice in ("a", "b"):
            await anyio.to_thread.run_sync(order, world, "pause", "job")
            call = {"invoice": invoice, "amount": 1}
            results.append(text(await client.call_tool("pay", call, progress_callback=lift)))
    assert results[0] == "paid 1 for a" and "ann has stopped" in results[1]
    assert set(progress) == {"ann has paused this agent through Leeway."}
    assert world.effects == ["pay a 1"]
