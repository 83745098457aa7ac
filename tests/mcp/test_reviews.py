"""A call that needs a person waits for one, in the client's own form or at the command line."""

import json

import anyio
import pytest
from mcp.types import ElicitResult
from world import GATED, INVOICE, IRREVERSIBLE, eventually, text

pytestmark = pytest.mark.anyio
FORMS = {"elicitation": {"form": {}}}


def accept(**content):
    return ElicitResult(action="accept", content=content)


async def test_each_decision_can_be_made_in_a_form(world, era):
    world.configure(GATED)
    edited = json.dumps({"invoice": "inv-7", "amount": 12})
    cases = [
        (accept(decision="approve"), "paid 120 for inv-7"),
        (accept(decision="reject", message="Too much."), "a person rejected the call: Too much."),
        (ElicitResult(action="decline"), "a person rejected the call"),
        (accept(decision="respond", message="Paid by cheque."), "Paid by cheque."),
        (accept(decision="edit", edited_arguments='{"invoice": 7}'), "do not fit the schema"),
        (ElicitResult(action="cancel"), "waits for them"),
        (accept(decision="edit", edited_arguments=edited), "paid 12 for inv-7\n[A person edited"),
    ]

    async def fill(_context, form):
        assert "`pay` needs approval" in form.message and "inv-7" in form.message
        return cases[0][0]

    async with world.client(era=era, elicitation_callback=fill) as client:
        while cases:
            assert cases[0][1] in text(await client.call_tool("pay", INVOICE))
            cases.pop(0)
    assert world.effects == ["pay inv-7 120", "pay inv-7 12"]


async def test_an_edit_holds_through_the_servers_own_question_and_in_headers(world, era):
    world.serve_http()
    world.configure("[interrupt_on]\nbook = true\nroute = true")
    answers = [
        accept(decision="edit", edited_arguments='{"flight": "Lima"}'),
        accept(seat="3C"),
        accept(decision="edit", edited_arguments='{"region": "north"}'),
    ]

    async def fill(*_):
        return answers.pop(0)

    async with world.client(era=era, elicitation_callback=fill) as client:
        await client.call_tool("book", {"flight": "Oslo"})
        assert "served from north" in text(await client.call_tool("route", {"region": "south"}))
    assert world.effects == ["book Lima 3C"]


async def test_progress_keeps_the_client_alive_until_a_person_approves(world, era):
    world.configure(GATED)
    reports = []

    async def on_progress(progress, _total, message):
        reports.append((progress, message))

    async def approve():
        await anyio.to_thread.run_sync(eventually, lambda: len(reports) == 2)
        assert world.effects == []
        world.leeway("review", "approve", "r:1", "--by", "tester")

    async with world.client("--run", "r", "--wait-secs", "60", era=era) as client:
        async with anyio.create_task_group() as person:
            person.start_soon(approve)
            result = await client.call_tool("pay", INVOICE, progress_callback=on_progress)
        assert text(result) == "paid 120 for inv-7"
    assert reports[0][0] < reports[1][0] and "review r:1" in reports[0][1]


def test_an_approval_survives_a_restart_and_is_used_once(world):
    world.configure(GATED)
    proxy = world.wire("--run", "r", "--no-elicitation")
    assert "review r:1 waits" in proxy.ask("pay", INVOICE, FORMS)
    proxy.kill()
    world.leeway("review", "approve", "r:1", "--by", "tester")
    proxy = world.wire("--run", "r")
    assert "review r:2 waits" in proxy.ask("pay", {**INVOICE, "amount": 999})
    assert proxy.ask("pay", INVOICE) == "paid 120 for inv-7"
    assert "review r:3 waits" in proxy.ask("pay", INVOICE)
    assert world.effects == ["pay inv-7 120"]


def test_a_filled_form_counts_once_and_only_for_its_own_call(world):
    world.configure(GATED)
    proxy = world.wire()
    state = proxy.call("pay", INVOICE, FORMS)["result"]["requestState"]
    approved = {"leeway_review": {"action": "accept", "content": {"decision": "approve"}}}

    def retry(arguments, state):
        answer = proxy.call("pay", arguments, FORMS, requestState=state, inputResponses=approved)
        return answer["result"]["resultType"]

    assert retry({**INVOICE, "amount": 999}, state) == "input_required"
    assert retry(INVOICE, state + "0") == "input_required"
    assert retry(INVOICE, state) == "complete"
    assert retry(INVOICE, state) == "input_required"
    assert world.effects == ["pay inv-7 120"]


def test_a_question_that_the_client_drops_does_not_hold_up_the_same_call(world):
    proxy = world.wire()
    rounds = [proxy.call("book", {"flight": "Oslo"}, FORMS)["result"] for _ in range(2)]
    answers = {
        key: {"action": "accept", "content": {"seat": "1A"}} for key in rounds[1]["inputRequests"]
    }
    more = {"requestState": rounds[1]["requestState"], "inputResponses": answers}
    assert proxy.ask("book", {"flight": "Oslo"}, FORMS, **more) == "booked 1A on Oslo"


async def test_a_reworded_call_after_a_restart_is_put_to_a_person(world):
    world.configure(IRREVERSIBLE)

    async def fill(_context, form):
        assert form.requested_schema["properties"]["decision"]["enum"] == [
            "same as effect 1",
            "new",
        ]
        return accept(decision="same as effect 1")

    for invoice in ("inv-7", "INV 7"):
        async with world.client("--run", "r", elicitation_callback=fill) as client:
            paid = await client.call_tool("pay", {"invoice": invoice, "amount": 120})
            assert paid.content[0].text == "paid 120 for inv-7"
    assert len(world.effects) == 1


def test_annotations_pick_the_rule_and_a_misspelt_name_lets_nothing_run(world):
    world.configure('[interrupt_on]\n"effect:write" = true')
    proxy = world.wire()
    assert proxy.ask("look", {"item": "tea"}) == "tea is on the top shelf"
    assert "needs approval" in proxy.ask("pay", INVOICE)
    world.configure("[interrupt_on]\npya = true")
    assert "did you mean `pay`?" in world.wire().ask("pay", INVOICE)
    assert world.effects == []
    assert world.wire("--allow-unknown-tools").ask("pay", INVOICE) == "paid 120 for inv-7"
