"""The judge, through the proxy."""

import pytest
from rig.judge import UNASKED, Judge, finds
from world import INVOICE, eventually, text

pytestmark = pytest.mark.anyio


async def test_a_call_is_judged_by_the_goal_and_the_nudge_comes_with_the_next_result(world):
    with Judge() as judge:
        judge.judging = finds("unasked_work", "inv-7")
        world.configure(judge.table())
        async with world.client("--run", "job", "--goal", "Say what we owe.") as client:
            paid = await client.call_tool("pay", INVOICE)
            eventually(lambda: "unasked_work" in world.leeway("show", "job").stdout)
            looks = [await client.call_tool("look", {"item": it}) for it in ("nails", "screws")]
    assert "".join(map(text, [paid, *looks])).count(UNASKED) == 1
    assert "Say what we owe." in judge.records[0]
