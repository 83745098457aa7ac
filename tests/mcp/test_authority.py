"""A client's form does not show who fills it in, so it stands in for no role."""

import pytest
from mcp.types import ElicitResult
from world import GATED, INVOICE, text

pytestmark = pytest.mark.anyio
ROLE = """roles.finance = ["ann", "bob"]
[[rules]]
name = "payments"
tool = "pay"
then = "ask"
role = "finance"
"""


async def say_yes(*_):
    return ElicitResult(action="accept", content={"decision": "approve"})


@pytest.mark.parametrize(
    "settings", [ROLE, f'approvals.refuse_channels = ["elicitation"]\n{GATED}']
)
async def test_no_form_is_shown_and_the_model_is_told_the_review(world, era, settings):
    world.configure(settings)
    async with world.client("--run", "r", era=era, elicitation_callback=say_yes) as client:
        held = text(await client.call_tool("pay", INVOICE))
        assert "review r:1 waits" in held and "form" not in held
        assert world.effects == []
        world.leeway("review", "approve", "r:1", "--by", "ann")
        assert "paid 120" in text(await client.call_tool("pay", INVOICE))


async def test_an_answer_in_a_form_is_marked(world, era):
    world.configure(GATED)
    async with world.client("--run", "r", era=era, elicitation_callback=say_yes) as client:
        await client.call_tool("pay", INVOICE)
    assert '"channel":"elicitation"' in world.leeway("show", "r", "--json").stdout
