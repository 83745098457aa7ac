"""A call that waits for people: the chat goes on, and the agent resumes with what they decided."""

import time

import pytest
from shop import ASK, Shop

from scripts import PAY

GATED = {"interrupt_on": {"pay": True}}
FINANCE = {
    "roles": {"finance": ["ann", "bob"]},
    "rules": [{"name": "big", "tool": "pay", "then": "ask", "role": "finance", "people": 2}],
}
DECISIONS = {
    "approve": ({"type": "approve"}, [120], "receipt-1"),
    "edit": (
        {"type": "edit", "edited_action": {"name": "pay", "args": {**PAY[1], "amount": 55}}},
        [55],
        "A person edited",
    ),
    "reject": ({"type": "reject", "message": "Too dear."}, [], "Too dear."),
    "respond": ({"type": "respond", "message": "Paid by cheque."}, [], "Paid by cheque."),
}


@pytest.mark.parametrize("goes_on", [False, True], ids=["at once", "after a message"])
@pytest.mark.parametrize("kind", DECISIONS)
def test_it_resumes_once_with_what_was_decided(framework, store, provider, kind, goes_on):
    decision, payments, words = DECISIONS[kind]
    shop = Shop(framework, store, provider, **GATED)
    shop.chat.say(ASK)
    if goes_on:
        shop.chat.say("Yes, I approve. Is it done yet?")
        assert "Is it done yet?" in shop.heard
    assert not shop.chat.resume()
    assert shop.payments == []

    shop.supervisor.decide([shop.review], [decision])
    assert shop.chat.resume()
    assert words in shop.heard
    assert not shop.chat.resume()
    assert (shop.payments, shop.supervisor.reviews()) == (payments, [])


@pytest.mark.parametrize("goes_on", [False, True], ids=["at once", "after a message"])
def test_an_expiry_is_told_once_and_asks_nobody_again(framework, store, provider, goes_on):
    shop = Shop(framework, store, provider, interrupt_on={"pay": {"expires_secs": 1}})
    shop.chat.say(ASK)
    if goes_on:
        shop.chat.say("Is it done yet?")
    while shop.supervisor.reviews():
        time.sleep(0.05)
    assert shop.chat.resume()
    assert "in time" in shop.heard
    assert not shop.chat.resume()
    assert (shop.payments, shop.supervisor.reviews()) == ([], [])


def test_a_model_that_asks_again_while_it_waits_pays_once(framework, store, provider):
    shop = Shop(framework, store, provider, **GATED)
    shop.chat.say(ASK)
    shop.chat.say(f"Hurry. {ASK}")
    shop.supervisor.approve(shop.review)
    assert shop.chat.resume()
    assert not shop.chat.resume()
    assert (shop.payments, shop.supervisor.reviews()) == ([120], [])


def test_a_decided_call_is_made_while_a_later_one_still_waits(framework, store, provider):
    shop = Shop(framework, store, provider, tool={"key": ["invoice"]}, **GATED)
    shop.chat.say(ASK)
    first = shop.review
    shop.calls = [("pay", {"invoice": "inv-8", "amount": 5})]
    shop.chat.say(f"There is another. {ASK}")
    shop.supervisor.approve(first)
    assert shop.chat.resume()
    assert shop.payments == [120]

    shop.supervisor.approve(shop.review)
    assert shop.chat.resume()
    assert not shop.chat.resume()
    assert shop.payments == [120, 5]


def test_it_waits_for_the_second_person(framework, store, provider):
    shop = Shop(framework, store, provider, **FINANCE)
    shop.chat.say(ASK)
    shop.supervisor.approve(shop.review, by="ann")
    assert not shop.chat.resume()
    shop.supervisor.approve(shop.review, by="bob")
    assert shop.chat.resume()
    assert shop.payments == [120]


def test_a_limit_that_asks_is_resumed_too(framework, store, provider):
    limit = {"name": "cap", "tool": "pay", "sum": "args.amount", "max": 100, "window_secs": 3600}
    shop = Shop(framework, store, provider, limits=[{**limit, "then": "ask"}])
    shop.chat.say(ASK)
    assert not shop.chat.resume()
    shop.supervisor.approve(shop.review)
    assert shop.chat.resume()
    assert shop.payments == [120]


@pytest.mark.parametrize(
    "settings",
    [
        {**FINANCE, "rules": [{**FINANCE["rules"][0], "people": 1}]},
        {**GATED, "approvals": {"refuse_channels": ["chat"]}},
    ],
    ids=["a role", "the setting"],
)
def test_a_clients_approval_does_not_count_and_the_call_keeps_waiting(
    framework, store, provider, settings
):
    shop = Shop(framework, store, provider, **settings)
    if not hasattr(shop.chat, "approve"):
        pytest.skip("it has no approvals of its own")
    shop.chat.say(ASK)
    try:
        told = f"{shop.chat.approve()} {shop.heard}"
    except ValueError as error:
        told = str(error)
    assert "chat" in told
    assert (shop.payments, shop.chat.resume()) == ([], False)

    shop.supervisor.approve(shop.review, by="ann")
    assert shop.chat.resume()
    assert shop.payments == [120]


def test_an_edit_that_needs_more_people_waits_for_them(framework, store, provider):
    rule = {**FINANCE["rules"][0], "when": "args.amount > 500"}
    shop = Shop(framework, store, provider, **GATED, **{**FINANCE, "rules": [rule]})
    shop.chat.say(ASK)
    shop.chat.say("Is it done yet?")
    shop.supervisor.edit(shop.review, {**PAY[1], "amount": 900}, by="ann")
    assert shop.chat.resume()
    assert (shop.payments, shop.chat.resume()) == ([], False)
    shop.supervisor.approve(shop.review, by="bob")
    assert shop.chat.resume()
    assert shop.payments == [900]


def test_a_redacted_argument_comes_from_the_messages_and_never_from_the_ledger(
    framework, store, provider
):
    shop = Shop(framework, store, provider, tool={"redact": ["invoice"]}, **GATED)
    shop.chat.say(ASK)
    shop.chat.say("Is it done yet?")
    shop.supervisor.approve(shop.review)
    assert shop.chat.resume()
    if framework in ("autogen", "crewai"):
        assert "make the same call again" in shop.heard
        shop.chat.say(ASK)
    assert shop.payments == [120]
    assert "inv-7" not in str(shop.supervisor.history("thread"))


def test_one_call_of_a_turn_is_made_though_the_other_is_given_up(framework, store, provider):
    if framework == "langgraph_tools":
        pytest.skip("wrapped tools ask one at a time")
    shop = Shop(framework, store, provider, tool={"key": ["invoice"]}, **GATED)
    shop.calls = [PAY, ("pay", {"invoice": "inv-8", "amount": 5})]
    shop.chat.say(ASK)
    small, large = sorted(shop.supervisor.reviews(), key=lambda it: it.arguments["amount"])
    shop.supervisor.decide([small, large], [{"type": "approve"}] * 2)
    shop.supervisor.dismiss(large)
    assert shop.chat.resume()
    assert not shop.chat.resume()
    assert (shop.payments, shop.supervisor.reviews()) == ([5], [])
