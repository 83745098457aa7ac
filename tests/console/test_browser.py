"""The console in Chromium, with agents that use the Python package."""

from contextlib import suppress
from urllib.parse import urlencode

import leeway
import pytest
from playwright.sync_api import expect
from rig.judge import finds
from stage import MARKUP, ask, bearer, loop, new_token, press, sign_in, waiting_agent


def test_a_waiting_agents_call_is_edited_and_approved_and_runs_once(page, console, store):
    sign_in(page, console)
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    agent = waiting_agent(store, "lamp")
    press(page, "Edit")
    editor = page.get_by_label("Arguments, as JSON")
    original = editor.input_value()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_disabled()

    editor.fill(original.replace(": 900\n", ': "half"\n'))
    press(page, "Approve as edited")
    expect(page.locator(".review .error")).to_contain_text('/amount: "half" is not of type')
    ask(store, "another")
    expect(page.locator(".review")).to_have_count(2)
    assert "half" in editor.first.input_value()

    editor.first.fill(original.replace(": 900\n", ": 450\n"))
    page.get_by_role("button", name="Approve as edited").dblclick()
    assert agent.communicate()[0] == "refunded 9007199254740993 450\n"
    expect(page.locator(".outcome").first).to_contain_text("Decided by tester: edited")
    assert [review["id"] for review in console.api("reviews")["reviews"]] == ["another:1"]


def test_markup_in_a_name_an_argument_or_a_result_appears_as_text(page, console, store):
    review = ask(store, MARKUP, tool=MARKUP, **{MARKUP: f"{MARKUP}\u202e"})
    loop(store, "..", tool=MARKUP, result=MARKUP)
    sign_in(page, console)
    expect(page.locator(".arguments td")).to_have_text(f'"{MARKUP}\\u202e"')
    pages = [("review", review), ("run", MARKUP), ("runs", ""), ("overview", ""), ("run", "..")]
    for path, name in pages:
        page.goto(f"{console.url}/{path}?{urlencode({'id': name})}")
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
        assert page.locator("main img, main script").count() == 0
    page.locator("#call-1 summary").click()
    expect(page.locator("#call-1 pre").last).to_have_text(MARKUP)


def test_without_a_token_that_may_decide_no_decision_goes_through(page, start, store):
    review, (token, config) = ask(store, "lamp"), new_token("auditor", "--read-only")
    decide = f"""token => fetch('/api/v1/reviews/{review}/decision', {{
        method: 'POST', body: '{{"type": "approve"}}', headers: token ? {{authorization: token}} : {{}}
    }}).then(reply => reply.status)"""
    console = start()
    page.goto(console.url)
    expect(page.locator(".review")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert page.evaluate(decide) == 401
    sign_in(page, console)
    assert page.evaluate(decide) == 401, "the cookie alone must not decide"

    page.goto(start(config).url)
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")
    expect(page.locator(".review")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert page.evaluate(decide, f"Bearer {token}") == 403
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert console.api(f"reviews/{review}")["status"] == "open"


def test_an_unknown_outcome_and_a_diverged_call_are_settled_on_a_phone(page, console, store):
    supervisor, sent = leeway.Supervisor(store=store), []

    @supervisor.tool(effect="irreversible")
    def send(body: str) -> str:
        sent.append(body)
        if body == "lost":
            raise ConnectionError("reset")
        return "sent"

    def attempt(run, body):
        with supervisor.run(run):
            return send(body)

    attempt("notice", "It ships on Monday")
    for run, body in [("courier", "lost"), ("notice", "It ships next Monday")]:
        with suppress(ConnectionError, leeway.NeedsReview):
            attempt(run, body)
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, console)
    expect(page.locator("del")).to_have_text("on")
    expect(page.locator("ins")).to_have_text("next")
    press(page, "Same as effect 1")
    press(page, "It happened")
    page.get_by_label("The result that the agent gets").fill("booked by phone")
    press(page, "Record that it happened")
    expect(page.locator(".outcome:visible")).to_have_count(2)
    assert attempt("courier", "lost") == "booked by phone"
    assert attempt("notice", "It ships next Monday") == "sent"
    assert sent == ["It ships on Monday", "lost"]
    for path in ["/", "/runs", "/run?id=notice", "/overview"]:
        page.goto(console.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_the_keyboard_is_enough_and_a_review_decided_elsewhere_stays_put(page, console, store):
    first, second = ask(store, "first"), ask(store, "second")
    sign_in(page, console)
    place = page.locator(".review").last.bounding_box()
    console.decide(first, {"type": "approve"}, **bearer(console.token))
    expect(page.locator(".outcome").first).to_have_text("Decided by tester: approved")
    assert page.locator(".review").last.bounding_box() == pytest.approx(place, abs=1)

    for key in ["j", "j", *["Tab"] * 5, "Enter"]:
        page.keyboard.press(key)
    page.keyboard.type("just no")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".outcome").last).to_contain_text("rejected")
    ruling = console.api(f"reviews/{second}")["status"]["decided"]["ruling"]
    assert ruling["decision"] == {"reject": {"message": "just no"}}


def test_a_run_shows_its_loop_and_its_audit_verifies(page, console, store):
    loop(store, "circles")
    page.goto(f"{console.url}/runs")
    page.get_by_role("link", name="circles").click()
    expect(page.locator("circle.new")).to_have_count(1)
    expect(page.locator("circle.repeat")).to_have_count(3)
    expect(page.locator(".arc")).to_have_count(3)
    expect(page.locator(".alarm")).to_contain_text("ran 4 times with the same result")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download audit").click()
    assert leeway.verify_audit(download.value.path()).run == "circles"
    key = page.locator("#audit pre").inner_text().split()[-1]
    assert leeway.verify_audit(download.value.path(), public_key=key).run == "circles"
    assert console.api("audit-key") == {"public_key": key}


def test_drift_shows_its_subtasks_and_a_person_redirects_the_agent(page, console, store):
    told = []

    def stubborn(ctx):
        told.append(ctx.get("return"))
        return {"goal": f"redesign {MARKUP}", "distance": 4}

    with leeway.Harness("build the parser", store=store, run_id="strays") as harness:
        harness.check("build the parser", "advancing", 6)
        harness.sub("write the tokenizer", distance=3).check("water the plants", "advancing", 3)
        with pytest.raises(leeway.NeedsReview):
            harness.run(stubborn, escalate_after=2)
    sign_in(page, console)
    expect(page.locator(".review")).to_contain_text(f"redesign {MARKUP}")
    press(page, "Redirect")
    page.get_by_label("What the agent is told", exact=True).fill("Finish the parser.")
    press(page, "Send")
    expect(page.locator(".outcome").first).to_contain_text("Decided by tester")
    with leeway.Harness(store=store, run_id="strays") as harness:
        harness.run(stubborn, max_steps=1)
    assert told[-1] == "Finish the parser."
    page.goto(f"{console.url}/run?id=strays")
    expect(page.locator(".tree li li")).to_contain_text("write the tokenizer 2 checks, 1 drift")
    expect(page.locator(".drift").first).to_contain_text("It was working on “water the plants”")
    expect(page.locator(".drift").first).to_contain_text("Overlap with the goal")


def test_the_judges_alarm_shows_its_evidence_as_text(page, console, store):
    judge = {"model": finds("unasked_work", MARKUP[:16], reason=MARKUP), "wait": True}
    supervisor = leeway.Supervisor(store, judge=judge)
    supervisor.tool(lambda text: "Sent.", name="send", effect="irreversible")
    with supervisor.run("r", goal="Draft a reply.") as run, pytest.raises(leeway.NeedsReview):
        run.call("send", {"text": MARKUP})
    sign_in(page, console)
    expect(page.locator(".review")).to_contain_text("The judge found unasked_work")
    page.goto(f"{console.url}/run?id=r")
    expect(page.locator(".alarm .evidence")).to_have_text(f"send {MARKUP[:16].upper()}")
    expect(page.locator("main")).to_contain_text("The judge was asked about an action")
    assert page.locator("main img").count() == 0
