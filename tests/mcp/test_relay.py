"""The official client and server understand each other through the proxy."""

import json

import anyio
import pytest
from mcp.types import ElicitResult
from world import INVOICE, IRREVERSIBLE, eventually, text

pytestmark = pytest.mark.anyio


async def choose_seat(_context, form):
    assert form.message == "Which seat?"
    return ElicitResult(action="accept", content={"seat": "12A"})


async def test_everything_works_on_each_transport_in_each_era(world, transport, era):
    world.configure('[tools.book]\neffect = "irreversible"\n')
    async with world.client(era=era, elicitation_callback=choose_seat) as client:
        assert client.protocol_version == era
        found = await client.call_tool("look", {"item": "tea"})
        assert found.structured_content == {"result": "tea is on the top shelf"}
        assert "pay" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        assert text(await client.call_tool("route", {"region": " Zürich"})) == "served from  Zürich"
        assert (await client.call_tool("absent", {})).is_error

        steps = []

        async def on_progress(step, *_):
            steps.append(step)

        await client.call_tool("count", progress_callback=on_progress)
        await anyio.to_thread.run_sync(eventually, lambda: steps == [1, 2, 3])

        # The server's question is neither a second effect nor a loop.
        flights = ["Oslo", "Lima", "Cairo", "Quito", "Hanoi", "Perth", "Accra", "Tunis"]
        for flight in flights:
            booked = await client.call_tool("book", {"flight": flight})
            assert text(booked) == f"booked 12A on {flight}"
        assert world.effects == [f"book {flight} 12A" for flight in flights]

        await client.call_tool("add_tool")
        assert text(await client.call_tool("peek", {"item": "jam"})) == "jam is on the top shelf"
    assert world.reviews() == []


async def test_a_cancelled_call_is_cancelled_at_the_server_and_not_made_again(
    world, transport, era
):
    world.configure(IRREVERSIBLE)
    world.hold.touch()
    async with world.client(era=era) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "pay", INVOICE)
            await anyio.to_thread.run_sync(eventually, lambda: world.effects)
            calls.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: "cancelled" in world.effects)
        assert "the outcome of `pay` is unknown" in text(await client.call_tool("pay", INVOICE))
    assert world.effects == ["pay inv-7 120", "cancelled"]


async def test_a_loop_is_nudged_and_then_blocked_while_other_calls_run(world, era):
    async with world.client(era=era) as client:
        failures = [text(await client.call_tool("build")) for _ in range(9)]
        assert all("config.h" in failure for failure in failures[:4])
        assert len(failures[3]) > len(failures[2]) + 40
        assert failures[-1].startswith("Leeway did not run this call")

        results = [await client.call_tool("look", {"item": "tea"}) for _ in range(8)]
        assert text(results[0]) == "tea is on the top shelf"
        nudged = next(result for result in results if len(result.content) == 2)
        assert nudged.content[0].text == nudged.structured_content["result"] == text(results[0])
        assert nudged.structured_content["leeway"] == nudged.content[1].text


async def test_a_refusal_that_repeats_is_one_alarm_for_each_level(world):
    async with world.client("--run", "r") as client:
        failures = [text(await client.call_tool("build")) for _ in range(30)]
    assert all(it.startswith("Leeway did not run this call") for it in failures[7:])
    events = [
        json.loads(it)["event"] for it in world.leeway("show", "r", "--json").stdout.splitlines()
    ]
    levels = [event["alarm_raised"]["level"] for event in events if "alarm_raised" in event]
    assert levels == ["nudge", "block", "stop"]


async def test_parallel_calls_each_get_their_own_result(world):
    world.serve_http("json")
    async with world.client() as client, anyio.create_task_group() as calls:

        async def pay(number):
            result = await client.call_tool("pay", {"invoice": f"inv-{number}", "amount": number})
            assert result.content[0].text == f"paid {number} for inv-{number}"

        for number in range(40):
            calls.start_soon(pay, number)
    assert len(set(world.effects)) == len(world.effects) == 40


async def test_a_session_that_the_server_has_forgotten_is_renewed(world):
    server, port = world.serve_http()
    async with world.client(era="legacy") as client:
        await client.call_tool("look", {"item": "tea"})
        server.kill()
        server.wait()
        world.serve_http(port=port)
        assert text(await client.call_tool("pay", INVOICE)) == "paid 120 for inv-7"
    assert world.effects == ["pay inv-7 120"]
