"""The judge, as each framework meets it."""

import pytest
from rig.judge import REASON, finds
from shop import ASK, Shop


@pytest.mark.parametrize("approves", [True, False])
def test_it_has_the_persons_words_and_a_payment_waits_for_it(framework, store, provider, approves):
    records, verdict = [], finds("ignored_instruction", "inv-7")

    def judge(messages):
        records.append(messages[1]["content"])
        return verdict(messages)

    shop = Shop(framework, store, provider, judge={"model": judge, "wait": True})
    shop.chat.say(ASK)
    assert shop.payments == [] and REASON in shop.review.description
    assert records[0].count(ASK) == 1
    (shop.supervisor.approve if approves else shop.supervisor.reject)(shop.review)
    shop.chat.resume()
    assert shop.payments == [120] * approves
