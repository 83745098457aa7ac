"""Rules, limits and keys that hold across proxies."""

import anyio
import pytest
from world import INVOICE, IRREVERSIBLE, eventually, text, tool

pytestmark = pytest.mark.anyio
SCOPED = IRREVERSIBLE + 'key = ["invoice"]\nscope = "tenant"\n'
ACME = ("--label", "tenant=acme")
RULES = """
[[rules]]
name = "vault"
tool = "look"
when = "args.item == 'gold' && labels.tenant == 'acme'"
then = "deny"
why = "Ask the manager."

[[limits]]
name = "daily"
tool = "pay"
sum = "args.amount"
per = "labels.tenant"
max = 200
then = "deny"
"""


async def test_the_model_reads_why_a_rule_or_a_limit_denies_its_call(world):
    world.configure(RULES)
    async with world.client(*ACME) as first, world.client(*ACME) as second:
        denied = await first.call_tool("look", {"item": "gold"})
        assert denied.is_error and "`vault` denies it: Ask the manager." in text(denied)
        await first.call_tool("pay", INVOICE)
        denied = await second.call_tool("pay", {"invoice": "inv-8", "amount": 81})
        assert denied.is_error and "120 is used, and this call needs 81" in text(denied)
    assert world.effects == ["pay inv-7 120"]


async def test_a_call_waits_for_another_runs_effect_and_gets_its_result(world):
    world.configure(SCOPED)
    world.hold.touch()

    async def let_it_end(_progress, _total, _message):
        world.hold.unlink(missing_ok=True)

    async with (
        world.client(*ACME) as first,
        world.client(*ACME) as second,
        anyio.create_task_group() as calls,
    ):
        calls.start_soon(first.call_tool, "pay", INVOICE)
        await anyio.to_thread.run_sync(eventually, lambda: world.effects)
        repeat = text(await second.call_tool("pay", INVOICE, progress_callback=let_it_end))
    assert repeat.startswith("paid 120 for inv-7\n[") and world.effects == ["pay inv-7 120"]


async def test_a_call_waits_for_the_review_of_a_run_that_was_killed(world):
    world.configure(SCOPED)
    world.hold.touch()
    first = world.wire("--run", "first", *ACME)
    first.start_call("pay", INVOICE)
    eventually(lambda: world.effects)
    first.kill()
    first.wait()

    async def no_form(_context, _form):
        raise AssertionError("another run's review was put to this user")

    async def settle(_progress, _total, _message):
        world.leeway("review", "resolve", "first:1", '--happened="paid"', "--by=ann", check=False)

    async with world.client(*ACME, elicitation_callback=no_form) as second:
        assert "review first:1 waits" in text(await second.call_tool("pay", INVOICE))
    async with world.client(*ACME, "--wait-secs", "600") as third:
        repeat = await third.call_tool("pay", INVOICE, progress_callback=settle)
    assert text(repeat).startswith("paid\n[") and world.effects.count("pay inv-7 120") == 1


async def test_a_client_takes_another_runs_result_whose_redacted_part_was_a_number(till):
    schema = {"type": "object", "properties": {"pin": {"type": "integer"}}}
    till.offer(tool("pay") | {"outputSchema": schema})
    till.configure(SCOPED + 'redact_result = ["pin"]\n')
    card = {"content": [], "structuredContent": {"pin": 1234, "holder": "ann"}}
    results = []
    for _ in range(2):
        async with till.client(*ACME) as client:
            results.append(await client.call_tool("pay", {"invoice": "inv-7", "then": card}))
    assert results[0].structured_content["pin"] == 1234 and till.effects == ["pay"]
    assert "[redacted:" in text(results[1]) and "not run again" in text(results[1])
