"""Reviews that need several people, and what becomes of them: the API, the inbox and webhooks."""

import leeway
import pytest
from playwright.sync_api import expect
from rig.gateway import wait_for
from stage import MARKUP, SECRET, SIGNED, ask, bearer, new_token
from standardwebhooks import Webhook

ROLES = {"finance": ["ann", "bob", MARKUP], "board": ["eve"]}


def ask_finance(store, run, **terms):
    rule = {"name": "large", "tool": "refund", "then": "ask", "role": "finance", "people": 2}
    supervisor = leeway.Supervisor(store=store, roles=ROLES, rules=[rule | terms])
    supervisor.tool(name="refund", effect="irreversible")(lambda **_: "done")
    with supervisor.run(run) as opened, pytest.raises(leeway.NeedsReview) as needs:
        opened.call("refund", {"card": "4111-private"})
    return needs.value.review.id


def start_with(start, *names):
    """A console, and the token of each of these people."""
    made = [new_token(name) for name in names]
    console = start("".join(lines for _, lines in made))
    console.token = made[0][0]
    return console, *(token for token, _ in made)


def test_the_api_says_who_still_must_approve_and_what_was_never_made(start, store):
    console, ann, bob, eve = start_with(start, "ann", "bob", "eve")
    review = ask_finance(store, "r")

    def decide(token, kind="approve"):
        return console.decide(review, {"type": kind}, **bearer(token))

    first = decide(ann).json
    assert (first["status"], first["approved_by"][0]["by"]) == ("open", "ann")
    assert [(it["people"], it["role"]["members"][0]) for it in first["still_needed"]] == [
        (1, "bob")
    ]
    assert [decide(token).status for token in (ann, eve)] == [422, 422]
    assert "decided" in decide(bob).json["status"]
    assert console.api("reviews")["reviews"] == []
    assert [it["id"] for it in console.api("unmade-calls")["reviews"]] == [review]
    assert [decide(token, "dismiss").status for token in (eve, bob, bob)] == [422, 200, 422]
    assert console.api("unmade-calls")["reviews"] == []


def test_the_inbox_follows_a_review_from_its_first_approval_to_its_dismissal(page, start, store):
    console, ann, bob = start_with(start, "ann", "bob")
    review = ask_finance(store, "r")
    page.goto(f"{console.url}/sign-in#{ann}")
    expect(page.locator(".people")).to_contain_text(
        f"Needs 2 people in finance (ann, bob, {MARKUP})"
    )
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator(".people")).to_contain_text("Approved by ann; still needs 1 person")
    console.decide(review, {"type": "approve"}, **bearer(bob))

    page.locator("#unmade").get_by_role("link", name=review).click()
    page.get_by_role("button", name="Dismiss", exact=True).click()
    page.get_by_role("button", name="Give up on the call").click()
    expect(page.locator(".outcome")).to_contain_text("Its call was dismissed")


def test_only_a_webhook_that_asks_is_told_of_decisions_and_expiries(start, store, receiver):
    both = f"{SIGNED}decisions = true\n{SIGNED.replace('pager', 'old').replace('HOOK', 'OLD')}"
    console = start(both, HOOK=f"{receiver.url}/new", OLD=f"{receiver.url}/old", SECRET=SECRET)
    decided = ask(store, "decided")
    console.decide(decided, {"type": "reject", "message": "private"}, **bearer(console.token))
    expired = ask_finance(store, "expired", expires_secs=0.2, on_expiry="reject")

    def told(path):
        requests = [it for it in receiver.requests if it.path == path]
        messages = [Webhook(SECRET).verify(it.body, dict(it.headers)) for it in requests]
        return {(it["type"], it["data"]["review"]["id"]): it["data"]["review"] for it in messages}

    wait_for(lambda: len(told("/new")) == 4)
    assert told("/new")["review.decided", decided].items() >= {
        ("decision", "reject"),
        ("by", "tester"),
    }
    assert told("/new")["review.expired", expired]["rejected"] is True
    assert told("/new")["review.opened", expired]["needs"] == [
        {"rule": "large", "role": "finance", "people": 2}
    ]
    last = ask(store, "last")
    wait_for(lambda: ("review.opened", last) in told("/old"))
    assert {kind for kind, _ in told("/old")} == {"review.opened"}
    assert not any(b"private" in it.body for it in receiver.requests)


def test_an_escalation_is_sent_as_a_request_though_the_worker_is_gone(start, store, receiver):
    start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    # The rule is changed while the review is open, so that only its first period is short.
    for seconds in (3600, 0.001):
        ask_finance(store, "r", expires_secs=seconds, on_expiry="escalate", escalate_to="board")
    sent = wait_for(lambda: [it for it in receiver.requests if it.json["type"] != "review.opened"])
    assert sent[0].json["type"] == "review.escalated"
    assert sent[0].json["data"]["review"]["escalated_to"] == "board"
