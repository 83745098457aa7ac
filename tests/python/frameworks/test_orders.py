"""Labels, rules, keys across runs and people's orders, as each framework meets them."""

import pytest
from leeway import Paused, Stopped
from shop import ASK, Shop

from scripts import PAY

ACME = {"tenant": "acme"}


def halt_in(error):
    """CrewAI ends a task with an error of its own."""
    return error if isinstance(error, Paused | Stopped) else error.__cause__


def test_a_rule_goes_by_labels_and_the_model_is_told_why(framework, store, provider):
    rule = {"name": "frozen", "tool": "pay", "when": "labels.tenant == 'acme'", "then": "deny"}
    labels = ACME if framework == "autogen" else lambda _context: ACME
    shop = Shop(framework, store, provider, labels, rules=[rule])
    shop.chat.say(ASK)
    assert "frozen" in shop.heard
    assert shop.payments == []
    with shop.supervisor.run("thread") as run:
        assert run.labels == ACME


def test_a_rule_that_asks_goes_by_labels_too(framework, store, provider):
    rule = {"name": "new", "tool": "pay", "when": "labels.tenant == 'acme'", "then": "ask"}
    shop = Shop(framework, store, provider, ACME, rules=[rule])
    shop.chat.say(ASK)
    shop.supervisor.approve(shop.review)
    assert shop.chat.resume()
    assert shop.payments == [120]


def test_another_runs_payment_is_given_with_a_note(framework, store, provider):
    shop = Shop(framework, store, provider, ACME, {"key": ["invoice"], "scope": "tenant"})
    with shop.supervisor.run("other", labels=ACME):
        shop.pay(**PAY[1])
    shop.chat.say(ASK)
    assert "receipt-1" in shop.heard and "not run again" in shop.heard
    assert shop.payments == [120]


def test_it_waits_for_another_runs_review_and_pays_nothing(framework, store, provider):
    shop = Shop(framework, store, provider, tool={"key": ["invoice"], "scope": "store"})

    @shop.supervisor.tool(effect="irreversible", key=["invoice"], scope="store", operation="pay")
    def wire(invoice: str, amount: int) -> str:
        raise ConnectionError

    with shop.supervisor.run("other"), pytest.raises(ConnectionError):
        wire(**PAY[1])
    state = shop.chat.say(ASK)
    told = f"{state} {shop.heard}"
    assert shop.review.id in told and "idempotency_key" not in told
    assert not shop.chat.resume()

    shop.supervisor.resolve(shop.review, "happened", result="found at the bank")
    shop.chat.resume()
    if "found at the bank" not in shop.heard:
        shop.chat.say(f"Try again. {ASK}")
    assert "found at the bank" in shop.heard
    assert shop.payments == []


@pytest.mark.parametrize("order", ["pause", "stop"])
def test_a_halted_run_takes_no_turn(framework, store, provider, order):
    shop = Shop(framework, store, provider, ACME)
    with shop.supervisor.run("thread", labels=ACME):
        pass
    getattr(shop.supervisor, order)(label=ACME)
    with pytest.raises(Exception) as raised:
        shop.chat.say(ASK)
    assert halt_in(raised.value).code == {"pause": "paused", "stop": "stopped"}[order]
    assert provider.prompts == []


def test_a_pause_in_mid_turn_makes_no_call_and_no_further_turn(framework, store, provider):
    shop = Shop(framework, store, provider, ACME)

    def model(prompt):
        shop.supervisor.pause(label=ACME)
        return shop.model(prompt)

    provider.model = model
    with pytest.raises(Exception) as raised:
        shop.chat.say(ASK)
    assert halt_in(raised.value).code == "paused"
    assert (shop.payments, len(provider.prompts)) == ([], 1)


def test_an_approved_call_outlasts_a_pause(framework, store, provider):
    shop = Shop(framework, store, provider, interrupt_on={"pay": True})
    shop.chat.say(ASK)
    shop.supervisor.approve(shop.review)
    shop.supervisor.pause("thread")
    with pytest.raises(Paused):
        shop.chat.resume()
    shop.supervisor.resume("thread")
    assert shop.chat.resume()
    assert shop.payments == [120]


def test_what_a_person_tells_the_run_reaches_the_model(framework, store, provider):
    shop = Shop(framework, store, provider)
    with shop.supervisor.run("thread"):
        pass
    shop.supervisor.tell("thread", "Be brief.")
    shop.chat.say(ASK)
    assert "receipt-1" in shop.heard and "Be brief." in shop.heard


def test_a_customers_card_number_is_not_stored(framework, store, provider):
    shop = Shop(framework, store, provider, interrupt_on={"pay": True})
    shop.chat.say(f"My card is 4111 1111 1111 1111. {ASK}")
    shop.chat.say("Again: 4111 1111 1111 1111.")
    shop.supervisor.approve(shop.review)
    shop.chat.resume()
    assert shop.payments == [120]
    assert "4111 1111" not in str([shop.supervisor.runs(), shop.supervisor.history("thread")])
