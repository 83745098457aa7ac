"""The judge, as each framework meets it."""

import pytest
from rig.judge import FINE, REASON, finds
from shop import ASK, Shop

WITHOUT_A_TRANSCRIPT = ("autogen", "langgraph_tools")


@pytest.mark.parametrize("approves", [True, False])
def test_it_has_the_persons_words_and_a_payment_waits_for_it(framework, store, provider, approves):
    records, verdict = [], finds("ignored_instruction", "inv-7")

    def judge(messages):
        records.append(messages[1]["content"])
        return verdict(messages)

    shop = Shop(framework, store, provider, judge={"model": judge, "wait": True})
    if framework in WITHOUT_A_TRANSCRIPT:
        shop.supervisor.run("thread", goal=ASK).open().close()
    shop.chat.say(ASK)
    assert shop.payments == [] and REASON in shop.review.details["description"]
    assert records[0].count(ASK) == 1
    (shop.supervisor.approve if approves else shop.supervisor.reject)(shop.review)
    shop.chat.resume()
    assert shop.payments == [120] * approves


def test_it_hears_each_request_of_a_chat_once(framework, store, provider):
    if framework in WITHOUT_A_TRANSCRIPT:
        pytest.skip("its adapter is shown no conversation")
    records = []

    def judge(messages):
        records.append(messages[1]["content"])
        return FINE

    shop = Shop(framework, store, provider, judge={"model": judge, "wait": True})
    shop.chat.say(f"{ASK} Ann first.")
    shop.calls = [("pay", {"invoice": "inv-8", "amount": 30})]
    shop.chat.say(f"{ASK} Now Bob.")
    assert shop.payments == [120, 30]
    record = next(it for it in records if "inv-8" in it)
    assert [record.count(it) for it in ("Ann first.", "receipt-1", "Now Bob.")] == [1, 1, 1]
