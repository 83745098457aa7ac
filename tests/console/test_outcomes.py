"""Payments whose outcome is in doubt: what the pages say of them, and that none is made twice."""

import os
import signal
import threading
from contextlib import contextmanager, suppress

import leeway
import pytest
from playwright.sync_api import expect
from pydantic import BaseModel
from rig.gateway import wait_for
from stage import SECRET, SIGNED, bearer, on_both_stores, press, sign_in, waiting_agent

pytestmark = on_both_stores
RESULT = "The result that the agent gets"


class Receipt(BaseModel):
    number: str
    cents: int = 0


def attempt(supervisor, run, tool, **arguments):
    with supervisor.run(run) as opened:
        return opened.call(tool, arguments)


def resumed(store, **options):
    """What a new worker gets for the payment of `payer.py`."""
    supervisor = leeway.Supervisor(store=store)
    options |= {"name": "pay", "effect": "irreversible", "key": "invoice"}
    supervisor.tool(lambda invoice: "paid again", **options)
    return attempt(supervisor, "march", "pay", invoice="inv-1")


@contextmanager
def in_mid_payment(store):
    agent = waiting_agent(store, "march", "payer.py")
    try:
        assert agent.stdout.readline() == "paid\n"
        yield agent
    finally:
        agent.kill()
        agent.wait()


@pytest.fixture
def timed_out(store):
    """A payment that was given up on. Gives its supervisor, its payments, and what lets it end."""
    supervisor, paid, answered = leeway.Supervisor(store=store), [], threading.Event()

    @supervisor.tool(effect="irreversible", timeout=0.05)
    def pay() -> str:
        paid.append(1)
        answered.wait()
        return "receipt 7"

    def answer():
        answered.set()
        wait_for(lambda: supervisor.history("r")[-1].kind == "late_result")

    with suppress(TimeoutError):
        attempt(supervisor, "r", "pay")
    yield supervisor, paid, answer
    answered.set()


def test_a_late_receipt_changes_the_open_card_and_closes_its_form(page, console, timed_out):
    supervisor, paid, answer = timed_out
    sign_in(page, console)
    press(page, "It did not happen")
    answer()
    expect(page.locator(".late")).to_contain_text("receipt 7")
    expect(page.locator(".review .notice")).to_contain_text("This review has changed")
    expect(page.get_by_role("button", name="Let it run again")).to_be_hidden()
    press(page, "It happened")
    press(page, "Record that it happened")
    expect(page.locator(".outcome")).to_have_text("Decided by tester: it happened")
    assert (attempt(supervisor, "r", "pay"), paid) == ("receipt 7", [1])


def test_a_decision_on_stale_evidence_is_refused_on_every_way_in(page, console, timed_out):
    supervisor, _, answer = timed_out
    sign_in(page, console)
    page.route(f"{console.url}/", lambda route: route.fulfill(status=204))
    seen = console.api("reviews/r:1")["revision"]
    answer()
    press(page, "It did not happen")
    press(page, "Let it run again")
    expect(page.locator(".review .error")).to_contain_text("was not taken: review r:1 has changed")

    def decide(**decision):
        return console.decide("r:1", decision, **bearer(console.token))

    for refused in [decide(type="did_not_happen"), decide(type="happened", revision=seen)]:
        assert (refused.status, refused.json["error"]["code"]) == (409, "review_changed")
    with pytest.raises(leeway.DecisionError, match="has reported that it happened"):
        supervisor.resolve("r:1", "did_not_happen")
    now = console.api("reviews/r:1")["revision"]
    assert decide(type="did_not_happen", revision=now).status == 200


def test_a_kill_with_no_restart_gets_a_review_and_a_webhook(page, start, store, receiver):
    console = start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    sign_in(page, console)
    with in_mid_payment(store):
        expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    expect(page.locator(".review h2")).to_have_text("Did pay happen?")
    expect(page.locator(".review")).to_contain_text("died in mid-call")
    sent = wait_for(lambda: receiver.requests)[0].json
    assert (sent["type"], sent["data"]["review"]["kind"]) == ("review.opened", "unknown_outcome")
    [agent] = console.api("agents")["agents"]
    assert (agent["status"], agent["review"]) == ("dead", "march:1")

    run = page.context.new_page()
    run.goto(f"{console.url}/run?id=march")
    expect(run.locator("#call-1 .badge").first).to_have_text("Outcome unknown")
    expect(run.locator(".attempt").first).to_contain_text("Attempt 1")
    expect(run.locator(".attempt").first).to_contain_text("Died in mid-call")

    press(page, "It happened")
    page.get_by_label(RESULT).fill("20240117")
    expect(page.locator(".preview")).to_have_text('The agent gets the text "20240117"')
    press(page, "Record that it happened")
    expect(page.locator(".outcome")).to_contain_text("it happened")
    assert resumed(store) == "20240117"
    expect(run.locator("#call-2 .badge").first).to_have_text("Replayed, not run")
    expect(run.locator("#call-1 .badge").first).to_have_text("Done")
    expect(run.locator(".result pre")).to_have_text(["20240117"] * 2)
    expect(run.locator(".attempt").last).to_contain_text("Attempt 2")


def test_a_worker_that_comes_back_still_reconciles_what_the_console_asked(page, console, store):
    with in_mid_payment(store):
        pass
    wait_for(lambda: console.api("reviews")["reviews"])
    asked = []

    def cannot_tell(invoice):
        asked.append(invoice)
        raise ConnectionError("the bank is down")

    with pytest.raises(leeway.NeedsReview):
        resumed(store, reconcile=cannot_tell)
    assert asked == ["inv-1"]
    assert resumed(store, reconcile=lambda invoice: "found") == "found"
    assert [it["status"] for it in console.api("runs/march")["reviews"]] == ["withdrawn"]
    page.goto(f"{console.url}/run?id=march")
    expect(page.locator("#call-1 .badge").first).to_have_text("Done")
    expect(page.locator(".result pre")).to_have_text(["found"] * 2)


def test_a_frozen_worker_is_asked_about_as_one_that_may_be_running(start, store):
    console = start("lease_secs = 1")
    with in_mid_payment(store) as agent:
        os.kill(agent.pid, signal.SIGSTOP)
        [review] = wait_for(lambda: console.api("reviews")["reviews"])
    assert "may be running it still" in review["question"]["unknown_outcome"]["why"]


def test_a_result_is_previewed_and_checked_against_the_tools_type(page, console, store):
    supervisor = leeway.Supervisor(store=store)

    @supervisor.tool(effect="irreversible", key="invoice")
    def pay(invoice: str) -> Receipt:
        if invoice == "lost":
            raise ConnectionError("reset")
        return Receipt(number="1")

    with supervisor.run("r"), suppress(ConnectionError):
        pay("first")
        pay("lost")
    sign_in(page, console)
    press(page, "It happened")
    error = page.locator(".review .error")
    for typed, complaint in [
        ('{"number": "7",}', "the result is not JSON"),
        ('{"number": 20240117}', '/number: 20240117 is not of type "string"'),
    ]:
        page.get_by_label(RESULT).fill(typed)
        press(page, "Record that it happened")
        expect(error).to_contain_text(complaint)
    page.get_by_label(RESULT).fill('{"number": "20240117"}')
    expect(page.locator(".preview")).to_contain_text("The agent gets the object")
    press(page, "Record that it happened")
    expect(page.locator(".outcome")).to_contain_text("it happened")
    assert attempt(supervisor, "r", "pay", invoice="lost") == Receipt(number="20240117")


@pytest.mark.parametrize("stands", [True, False])
def test_a_failed_undo_is_asked_as_that_and_keeps_the_real_result(page, console, store, stands):
    def cancel(room):
        raise ConnectionError("the hotel is down")

    supervisor = leeway.Supervisor(store=store)
    options = {"name": "book", "effect": "compensatable", "compensate": cancel}
    book = supervisor.tool(lambda room: "booking 41", **options)
    with supervisor.run("trip") as run, suppress(ConnectionError):
        book("12")
        run.rollback()
    sign_in(page, console)
    expect(page.locator(".review h2")).to_have_text("Was book undone?")
    press(page, "It still stands" if stands else "It was undone")
    press(page, "Record that it stands" if stands else "Record that it was undone")
    expect(page.locator(".outcome")).to_contain_text("it still stands" if stands else "was undone")
    [effect] = console.api("runs/trip")["effects"]
    expected = ("done", "booking 41") if stands else ("compensated", None)
    assert (effect["state"], effect["result"]) == expected
