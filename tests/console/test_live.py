"""Pages that stay open while agents work, and while the connection or the sign-in fails."""

import os
import subprocess
import time

import leeway
import psycopg
import pytest
from playwright.sync_api import expect
from rig.gateway import LEEWAY, wait_for
from stage import ask, bearer, new_token, on_both_stores, press, sign_in, waiting_agent

REASON = "Your reason, for the ledger (optional)"


@on_both_stores
def test_every_review_can_be_reached_by_search_filters_and_pages(page, console, store):
    rule = {"name": "large", "tool": "refund", "then": "ask", "role": "finance"}
    supervisor = leeway.Supervisor(
        store=store, roles={"finance": ["ann"]}, rules=[rule], interrupt_on={"mail": True}
    )
    for name in ("refund", "mail"):
        supervisor.tool(lambda **_: "done", name=name, effect="irreversible")
    with supervisor.run("r", labels={"tenant": "acme"}) as run:
        run.request_approvals(
            [leeway.Call("mail", {"to": [{"name": f"Zoë {n}."}]}) for n in range(59)]
        )
        run.request_approvals([leeway.Call("refund", {"order": "A-1042"})])
    ask(store, "other")

    def ids(query):
        found = console.api(f"reviews?{query}")
        return [it["id"] for it in found["reviews"]], found.get("next")

    assert len(ids("")[0]) == 61
    assert ids("search=ZO%C3%8B+57.") == (["r:58"], None)
    assert ids("role=finance") == ids("search=a-1042") == (["r:60"], None)
    assert ids("kind=drift") == ([], None)
    first, after = ids("label=tenant%3Dacme&limit=59")
    console.decide(first[-1], {"type": "reject"}, **bearer(console.token))
    assert ids(f"label=tenant%3Dacme&after={after}") == (["r:60"], None)

    sign_in(page, console)
    for _ in range(2):
        expect(page.locator(".review")).to_have_count(25)
        page.get_by_role("link", name="Newer").click()
    expect(page.locator(".review").last).to_have_attribute("data-review", "other:1")
    page.get_by_role("searchbox").fill("zoë 57.")
    page.keyboard.press("Enter")
    expect(page.locator(".review")).to_have_count(1)
    page.goto(console.url)
    page.get_by_role("link", name="For finance: 1").click()
    expect(page.locator(".review")).to_contain_text("A-1042")


@on_both_stores
def test_what_is_erased_leaves_the_open_pages_and_every_search(page, console, store):
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(lambda query: "No results.", name="search", effect="read_only")
    with supervisor.run("r", goal="Find Zoë's address") as run:
        [run.call("search", {"query": "Zoë"}) for _ in range(4)]
    paths = ["runs?search=zoë", "run?id=r", "runs"]
    for path in paths:
        page.goto(f"{console.url}/{path}")
        expect(page.locator("main")).to_contain_text("Zoë")
    supervisor.erase("r", by="ann")
    expect(page.locator("tbody")).to_contain_text("Erased")
    for path in paths:
        page.goto(f"{console.url}/{path}")
        assert "Zoë" not in page.content(), path


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_console_whose_role_does_not_own_the_tables_is_still_live(page, start, store):
    first, role = ask(store, "first"), store.rpartition("/")[2].partition("?")[0]
    with psycopg.connect(store, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
        owner.execute(
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
        )
    sign_in(page, start(store=f"postgres://{role}:secret@{store.partition('@')[2]}"))
    ask(store, "second")
    expect(page.locator(".review")).to_have_count(2)
    leeway.Supervisor(store=store).reject(first, by="ann")
    expect(page.locator(".review.closed")).to_contain_text("ann")


@on_both_stores
def test_an_open_page_fetches_only_what_has_changed(page, console, store):
    ask(store, "first", note="the first note")
    sign_in(page, console)
    with page.expect_response(f"{console.url}/") as idle:
        pass
    assert idle.value.status == 204
    with page.expect_response(lambda it: it.status == 200) as changed:
        ask(store, "second", note="the second note")
    assert (
        "the second note" in changed.value.text() and "the first note" not in changed.value.text()
    )
    expect(page.locator(".review")).to_contain_text(["the first note", "the second note"])


@on_both_stores
def test_every_agent_is_shown_at_what_it_does_and_takes_orders(page, console, store):
    sign_in(page, console)
    page.get_by_role("link", name="Agents").click()
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(lambda query: f"Nothing for {query}.", name="search", effect="read_only")
    waiting, payer = waiting_agent(store, "lamp"), waiting_agent(store, "march", "payer.py")

    def row(run):
        return page.locator(f'.agent[data-run="{run}"]')

    def order(place, button, **fields):
        press(place, button)
        for label, text in fields.items():
            page.locator("#order").get_by_label(label).fill(text)
        press(page, "Confirm")
        expect(page.locator("#order")).to_be_hidden()

    def search(query):
        return run.dispatch(leeway.Call("search", {"query": query})).text

    with supervisor.run("busy", goal="Find the lamp", labels={"tenant": "acme"}) as run:
        search("lamps")
        expect(row("busy")).to_contain_text("Find the lamp")
        expect(row("busy").locator(".status")).to_have_text("Working")
        expect(row("busy").locator(".latest")).to_contain_text('search {"query":"lamps"}')
        expect(row("lamp").locator(".status")).to_have_text("Waiting")
        expect(row("lamp")).to_contain_text("Needs 1 person")
        expect(row("march")).to_contain_text("In a call")
        payer.kill()
        payer.wait()
        expect(row("march").locator(".status")).to_have_text("Dead")
        [search("lamps") for _ in range(3)]
        expect(row("busy").locator(".status")).to_have_text("Stuck")
        search("lights")
        expect(row("busy").locator(".status")).to_have_text("Working")

        order(row("busy"), "Pause", reason="checking")
        expect(row("busy")).to_contain_text("Paused")
        assert wait_for(lambda: run.halted).why == "checking"
        order(row("busy"), "Message", told="Try the attic.")
        order(row("busy"), "Resume")
        wait_for(lambda: not run.halted)
        assert search("bulbs").endswith("Try the attic.")
        order(page, "Stop all")
        expect(row("lamp")).to_contain_text("Stopped")
        assert wait_for(lambda: run.halted).by == "tester"
        order(page.locator("#orders .line").first, "Lift")
        wait_for(lambda: not run.halted)
    expect(row("busy")).to_have_count(0)
    waiting.kill()
    waiting.wait()


def test_on_a_stalled_connection_an_answer_shows_and_a_second_is_not_dropped(page, console, store):
    review, stalled = ask(store, "r"), []
    sign_in(page, console)
    page.route("**/decision", lambda route: route.continue_() if stalled else stalled.append(route))
    press(page, "Approve")
    expect(page.locator(".review .notice")).to_have_text("Sending “Approve”…")
    press(page, "Reject")
    page.get_by_label("What the model is told").fill("Not this one.")
    page.get_by_label(REASON).fill("wrong order")
    press(page, "Reject the call")
    expect(page.locator(".outcome")).to_have_text("Decided by tester: rejected")
    expect(page.locator(".review pre")).to_have_text(["wrong order", "Not this one."])
    expect(page.locator(".closing time")).to_contain_text(time.strftime("%Y"))
    stalled[0].continue_()
    expect(page.locator(".review .error")).to_contain_text(
        "“Approve” was not taken: review r:1 was"
    )
    assert "reject" in console.api(f"reviews/{review}")["status"]["decided"]["ruling"]["decision"]


def test_a_lost_answer_is_not_called_a_failure_and_an_approval_takes_a_reason(page, console, store):
    review = ask(store, "r")
    sign_in(page, console)
    page.route("**/decision", lambda route: (route.fetch(), route.abort()))
    page.get_by_label(REASON).fill("checked by phone")
    press(page, "Approve")
    expect(page.locator(".review .error")).to_contain_text("may or may not have been taken")
    expect(page.locator(".outcome")).to_have_text("Decided by tester: approved")
    assert (
        console.api(f"reviews/{review}")["status"]["decided"]["ruling"]["why"] == "checked by phone"
    )


def test_the_loser_of_a_race_is_told_and_sees_no_green(page, console, store):
    lost, _ = ask(store, "lost"), ask(store, "won")
    sign_in(page, console)

    def overtake(route):
        leeway.Supervisor(store=store).reject(lost, by="bob")
        route.continue_()

    page.route("**/lost%3A1/decision", overtake)
    for card in page.locator(".review").all():
        press(card, "Approve")
        expect(card.locator(".outcome")).to_be_visible()
    expect(page.locator(".review .error").first).to_contain_text("already decided by bob")
    colours = page.locator(".outcome, h1").evaluate_all(
        "all => all.map(it => getComputedStyle(it).color)"
    )
    assert colours[0] == colours[1] != colours[2]


def test_sign_ins_do_not_mix_between_consoles_or_tabs_and_a_lapse_says_so(page, start, store):
    review, tokens = ask(store, "r"), {name: new_token(name) for name in ("ann", "bob")}
    one, other = (start("".join(lines for _, lines in tokens.values())) for _ in range(2))
    tab = page.context.new_page()
    for place, console, name in [(page, one, "ann"), (tab, other, "bob")]:
        place.goto(f"{console.url}/sign-in#{tokens[name][0]}")
        expect(place.locator(".who")).to_contain_text(name)
    page.reload()
    expect(page.locator(".who")).to_contain_text("ann")

    page.route(f"{one.url}/", lambda route: route.fulfill(status=204))
    tab.goto(f"{one.url}/sign-in#{tokens['bob'][0]}")
    tab.wait_for_url(f"{one.url}/")
    press(page, "Approve")
    expect(page.locator(".review .error")).to_contain_text("another name than bob")
    assert leeway.Supervisor(store=store).reviews()[0].id == review
    page.unroute(f"{one.url}/")
    expect(page.locator(".who")).to_contain_text("bob")

    press(tab, "Sign out")
    expect(page.locator("#offline")).to_contain_text("Your sign-in has lapsed")
    one.kill()
    expect(page.locator("#offline")).to_contain_text("cannot be reached")


def test_long_and_nested_arguments_are_folded_and_shown_as_what_they_are(page, console, store):
    edit = {"old_string": "keep\nold line\n", "new_string": "keep\nnew line\n"}
    text = "\n".join(f"line {n}" for n in range(2000))
    hidden = "a\u3164b\ufe0fc\u034fd\u2800"
    ask(store, "r", command="rm -rf build", edits=[edit], text=text, hidden=hidden, amount=5)
    ask(store, "huge", text=text * 10)
    sign_in(page, console)
    card, huge = page.locator(".review").all()
    assert card.bounding_box()["height"] < 800
    expect(card.locator(".command")).to_have_text("rm -rf build")
    expect(card.locator(".diff > *")).to_have_text(["keep", "old line", "new line"])
    expect(card.locator("del")).to_have_text("old line")
    expect(card.locator("mark")).to_have_text(["\\u3164", "\\ufe0f", "\\u034f", "\\u2800"])
    card.get_by_role("button", name="Show all").click()
    assert card.bounding_box()["height"] > 30_000

    expect(huge.get_by_role("button")).to_have_count(0)
    huge.get_by_role("link", name="Open the review").click()
    expect(page.locator(".arguments .fold")).to_have_text(f'"{text * 10}"')
    press(page, "Edit")
    press(page, "Approve as edited")
    expect(page.locator(".outcome")).to_contain_text("Decided by tester")


def test_a_second_token_for_one_name_is_refused_and_the_file_stays_whole(tmp_path):
    def add():
        with (tmp_path / "leeway.toml").open("a") as file:
            command = [LEEWAY, "console", "token", "ann"]
            options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}, "text": True}
            return subprocess.run(
                command, stdout=file, stderr=subprocess.PIPE, check=False, **options
            )

    assert add().returncode == 0
    before = (tmp_path / "leeway.toml").read_text()
    assert "has a token already" in add().stderr
    assert (tmp_path / "leeway.toml").read_text() == before


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_demo_fills_the_store_that_is_named_and_every_page_fits_a_phone(
    page, store, tmp_path, scheme
):
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([LEEWAY, "demo", "--store", store], env=env, check=True, capture_output=True)
    command = [LEEWAY, "demo", "--console=127.0.0.1:0", "--store", store]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout if "reviews wait" in line).split()[-1]
            runs = {it.id for it in leeway.Supervisor(store=store).runs()}
            assert runs >= {"invoices", "invoices-2", "ticket-4821-2"}
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": 340, "height": 700})
            page.goto(link)
            expect(page.locator(".review")).to_have_count(3)
            paths = ["", "agents", "runs", "rules", "keys", "overview?days=1", "overview?days=30"]
            for path in paths + [f"run?id={it}" for it in sorted(runs)]:
                page.goto(link.partition("sign-in")[0] + path)
                assert page.evaluate(OVERFLOWS) == [], path
            page.goto(link.partition("sign-in")[0] + "runs?drifted=true")
            expect(page.locator("tbody")).to_contain_text("build the JSON parser")
        finally:
            demo.kill()


# What scrolls sideways, and the labels of an axis that touch.
OVERFLOWS = """() => [
    ...[document.documentElement, ...document.querySelectorAll('.plot, .card')]
        .filter(it => it.scrollWidth > it.clientWidth + 1),
    ...[...document.querySelectorAll('.axis > * + *')].filter(it =>
        it.getBoundingClientRect().left < it.previousElementSibling.getBoundingClientRect().right + 4),
].map(it => it.outerHTML.slice(0, 80))"""
