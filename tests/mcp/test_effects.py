"""No death of the proxy or the server repeats an effect, or leaves a process behind."""

import signal

import pytest
from mcp import MCPError
from world import INVOICE, IRREVERSIBLE, PATIENCE, eventually, free_port, is_alive, text

PAID = "paid 120 for inv-7"


def test_a_killed_proxy_repeats_nothing(world, transport):
    world.configure(IRREVERSIBLE)
    earlier = {"invoice": "inv-6", "amount": 80}
    proxy = world.wire("--run", "march")
    first = proxy.call("pay", earlier)["result"]
    world.hold.touch()
    proxy.start_call("pay", INVOICE)
    eventually(lambda: len(world.effects) == 2)
    proxy.kill()
    proxy.wait()
    world.hold.unlink()

    proxy = world.wire("--run", "march")
    replayed = proxy.call("pay", earlier)["result"]
    assert all(replayed[part] == first[part] for part in ("content", "structuredContent"))
    assert "review march:1 waits" in proxy.ask("pay", INVOICE)
    filled = {"action": "accept", "content": {"decision": "happened", "message": "receipt 4411"}}
    forms = {"elicitation": {}}
    state = proxy.call("pay", INVOICE, forms)["result"]["requestState"]
    answers = {"leeway_review": filled}
    told = proxy.ask("pay", INVOICE, forms, requestState=state, inputResponses=answers)
    assert told.splitlines()[0] == "receipt 4411"
    assert [it for it in world.effects if it != "cancelled"] == ["pay inv-6 80", "pay inv-7 120"]


def test_only_a_declared_kind_stops_a_repeat_and_each_start_is_a_new_run(world):
    proxy = world.wire()
    assert [proxy.ask("pay", INVOICE) for _ in range(2)] == [PAID, PAID]
    world.configure(IRREVERSIBLE)
    proxy = world.wire()
    assert proxy.ask("pay", INVOICE) == PAID
    assert proxy.ask("pay", INVOICE).startswith("`pay` already ran")
    assert len(world.effects) == 3


def test_a_call_reissued_while_the_first_runs_is_the_same_effect(world):
    world.configure(IRREVERSIBLE + 'key = ["invoice"]')
    world.hold.touch()
    proxy = world.wire()
    proxy.start_call("pay", INVOICE)
    eventually(lambda: world.effects)
    proxy.start_call("pay", INVOICE)
    assert "other arguments" in proxy.ask("pay", {**INVOICE, "amount": 1})
    world.hold.unlink()
    assert [proxy.read()["result"]["content"][0]["text"] for _ in range(2)] == [PAID, PAID]
    assert len(world.effects) == 1


@pytest.mark.anyio
async def test_a_server_that_dies_in_mid_call_leaves_the_outcome_unknown(world, transport, era):
    async with world.client("--run", "r", era=era) as client:
        with pytest.raises(MCPError, match="outcome is unknown"):
            await client.call_tool("crash")
    if transport == "http":
        world.serve_http()
    assert "review r:1 waits" in world.wire("--run", "r").ask("crash", {})
    assert world.effects == ["crash"]


def test_a_call_that_never_reached_the_server_may_be_made_again(world):
    world.configure(IRREVERSIBLE)
    port = free_port()
    world.server = ["--url", f"http://127.0.0.1:{port}/mcp?key=secret"]
    proxy = world.wire()
    error = proxy.call("pay", INVOICE)["error"]["message"]
    assert "did not run" in error and "secret" not in error
    world.serve_http(port=port)
    assert proxy.ask("pay", INVOICE) == PAID


def test_a_tool_is_given_up_on_at_its_timeout(world):
    world.configure(IRREVERSIBLE + "timeout_secs = 0.5")
    world.hold.touch()
    proxy = world.wire()
    assert "timed out" in proxy.call("pay", INVOICE)["error"]["message"]
    eventually(lambda: "cancelled" in world.effects)
    assert "is unknown" in proxy.ask("pay", INVOICE)


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGKILL, "crash"])
def test_no_process_is_left_behind(world, ending):
    proxy = world.wire()
    family = [int(pid) for pid in proxy.ask("start_helper", {}).split()]
    assert all(map(is_alive, family))
    if ending == "end of input":
        proxy.stdin.close()
    elif ending == "crash":
        assert "exit status: 3" in proxy.call("crash", {})["error"]["message"]
    else:
        proxy.send_signal(ending)
    assert proxy.wait(PATIENCE) == {signal.SIGKILL: -9, "crash": 2}.get(ending, 0)
    eventually(lambda: not any(map(is_alive, family)))


@pytest.mark.anyio
async def test_an_emulated_tool_does_not_run_and_its_result_fits_the_schema(world, era):
    world.configure('[emulate]\ntools = "effect:write"\ntemplates.pay = "would pay {{amount}}"')
    async with world.client(era=era) as client:
        assert (await client.call_tool("pay", INVOICE)).structured_content == {
            "result": "would pay 120"
        }
        assert "could not be emulated" in text(await client.call_tool("crash"))
        assert text(await client.call_tool("look", {"item": "tea"})) == "tea is on the top shelf"
    assert world.effects == []
