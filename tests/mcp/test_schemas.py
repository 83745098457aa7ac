"""Calls and settings are held to the tools that the server lists, and results to their schemas."""

import socket

import pytest
from world import INVOICE, IRREVERSIBLE, text, tool

KEYED = IRREVERSIBLE + 'key = ["invoice"]\n'
NUMBER, WORDS = {"type": "integer"}, {"type": "string"}


@pytest.mark.anyio
async def test_a_mistyped_argument_is_named_and_the_corrected_call_runs(world, transport, era):
    world.configure(KEYED)
    async with world.client(era=era) as client:
        for arguments, cause in [
            ({**INVOICE, "amount": "lots"}, '/amount: "lots" is not of type "integer"'),
            ({"invoice": "inv-7", "amuont": 120}, '"amount" is a required property'),
            ({**INVOICE, "amount": "9" * 100_000}, '/amount: value is not of type "integer"'),
        ]:
            refused = await client.call_tool("pay", arguments)
            assert refused.is_error and cause in text(refused)
        assert text(await client.call_tool("pay", INVOICE)) == "paid 120 for inv-7"
    assert (world.effects, world.reviews()) == (["pay inv-7 120"], [])


def test_a_key_that_the_server_would_coerce_pays_once(world):
    world.configure(IRREVERSIBLE + 'key = ["amount"]')
    proxy = world.wire()
    assert "was not run" in proxy.ask("pay", {**INVOICE, "amount": "120"})
    assert "paid 120" in proxy.ask("pay", INVOICE)
    assert "was not run" in proxy.ask("pay", {**INVOICE, "amount": "120"})
    assert "was not run" in proxy.ask("pay", {**INVOICE, "amount": "120", "rate": 10**400})
    assert world.effects == ["pay inv-7 120"]


def test_insisting_on_a_mistyped_argument_is_a_loop(world):
    proxy = world.wire()
    said = [proxy.ask("pay", {**INVOICE, "amount": "lots"}) for _ in range(4)]
    assert said[3].startswith(said[0]) and len(said[3]) > len(said[0]) + 40


def test_a_read_and_a_format_are_left_to_the_server(till):
    dated = {"type": "string", "format": "date"}
    pay = tool("pay", day=dated)
    pay["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#"
    till.offer(pay, tool("look", page=NUMBER) | {"annotations": {"readOnlyHint": True}})
    proxy = till.wire()
    assert proxy.ask("look", {"page": "7"}) == "receipt 1"
    assert proxy.ask("pay", {"day": "tomorrow"}) == "receipt 2"


def test_a_schema_that_cannot_be_compiled_still_has_its_types_checked(till, capfd):
    with socket.create_server(("127.0.0.1", 0)) as remote:
        flaws = {
            "remote": {"$ref": f"http://127.0.0.1:{remote.getsockname()[1]}/memo.json"},
            "dangling": {"$ref": "#/$defs/absent"},
            "pattern": {"pattern": "("},
            "type": {"type": "text"},
            "circular": {"$ref": "#/properties/memo"},
        }
        till.offer(*(tool(name, invoice=NUMBER, memo=flaw) for name, flaw in flaws.items()))
        proxy = till.wire()
        for name in flaws:
            assert "/invoice" in proxy.ask(name, {"invoice": "7", "memo": "March"})
            assert "receipt" in proxy.ask(name, {"invoice": 7, "memo": "March"})
        remote.setblocking(False)
        with pytest.raises(BlockingIOError):
            remote.accept()
    assert "only required names and plain types are checked for `remote`" in capfd.readouterr().err


def test_a_list_that_changes_unannounced_is_asked_for_again(till):
    till.configure(KEYED)
    till.offer(tool("pay", invoice=WORDS), tool("note", text=WORDS))
    proxy = till.wire()
    assert proxy.ask("pay", {"invoice": "6"}) == "receipt 1"
    till.offer(tool("pay", invoice=WORDS), tool("note", text=NUMBER))
    assert proxy.ask("note", {"text": 1}) == "receipt 2"
    till.offer(tool("pay", invoice=NUMBER))
    assert "was not run" in proxy.ask("pay", {"invoice": "7"})
    # To be told to correct this one would be to pay it again.
    assert "receipt 1" in proxy.ask("pay", {"invoice": "6"})
    assert till.effects == ["pay", "note"]


@pytest.mark.parametrize("setting", ["key", "volatile"])
def test_a_misspelt_argument_in_the_settings_lets_nothing_run(world, setting):
    world.configure(IRREVERSIBLE + f'{setting} = ["invioce"]')
    proxy = world.wire("--allow-unknown-tools")
    assert all("did you mean `invoice`?" in proxy.ask("pay", INVOICE) for _ in range(2))
    assert world.effects == []


def test_a_name_that_an_open_schema_does_not_list_is_logged(till, capfd):
    till.configure(IRREVERSIBLE + 'volatile = ["mmeo"]')
    assert till.wire().ask("pay", {"memo": "March"}) == "receipt 1"
    assert "`volatile` names `mmeo`" in capfd.readouterr().err


def test_calling_a_misspelt_tool_does_not_make_its_name_right(world):
    world.configure("[interrupt_on]\npya = true")
    proxy = world.wire()
    proxy.call("pya", INVOICE)
    assert "did you mean `pay`?" in proxy.ask("pay", INVOICE)
    assert world.effects == []


def test_a_tool_that_is_renamed_does_not_slip_its_settings(till):
    till.configure(IRREVERSIBLE)
    proxy = till.wire()
    assert proxy.ask("pay", INVOICE) == "receipt 1"
    till.offer(tool("pay_v2"))
    assert "there is no tool `pay`" in proxy.ask("pay_v2", INVOICE)
    assert till.effects == ["pay"]


def test_two_different_tools_of_one_name_are_not_called(till):
    till.configure('[interrupt_on]\n"effect:irreversible" = true')
    reads = {"annotations": {"readOnlyHint": True}}
    till.offer(tool("run"), tool("run") | reads, *[tool("look") | reads] * 2)
    proxy = till.wire()
    assert "two different tools called `run`" in proxy.ask("run", {})
    assert proxy.ask("look", {}) == "receipt 1"


@pytest.mark.anyio
@pytest.mark.parametrize("others", [False, WORDS])
async def test_a_nudge_leaves_images_and_structured_content_as_they_are(till, era, others):
    schema = {"type": "object", "properties": {"tea": WORDS}, "additionalProperties": others}
    till.configure(KEYED)
    till.offer(tool("pay", invoice=NUMBER) | {"outputSchema": schema})
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    call = {"invoice": 7, "then": {"content": [image], "structuredContent": {"tea": "green"}}}
    async with till.client(era=era) as client:
        results = [await client.call_tool("pay", call) for _ in range(12)]
    assert len(results[0].content) == 1 and len({it.content[-1].text for it in results[1:]}) > 1
    for result in results:
        assert not result.is_error and result.content[0] == results[0].content[0]
        assert result.structured_content == {"tea": "green"}
    assert till.effects == ["pay"]
