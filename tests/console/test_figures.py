"""Each figure, against traffic whose right answer is known."""

import gzip
import hashlib
import json
import sqlite3
import time
from contextlib import closing, suppress

import leeway
import psycopg
import pytest
from playwright.sync_api import expect
from rig import agents, guarding, models
from rig.gateway import CHAT, wait_for
from rig.models import Turn
from rig.provider import Reply
from stage import SECRET, SIGNED, converse, figures, loop, on_both_stores, request

pytestmark = on_both_stores
CONTENT = '[console]\nrecord = "content"\n'
# A scripted reply reads 900 tokens and writes 100, so it costs a cent.
PRICES = "[prices.scripted]\ninput = 10\noutput = 10\n"
THREE_PAYMENTS = guarding.plays([guarding.pay(1)], [guarding.pay(2)], [guarding.pay(3)])


def url(console):
    return f"http://127.0.0.1:{console.gateway}"


def open_run(page, console, run, turns):
    wait_for(
        lambda: [
            it for it in console.api("runs")["runs"] if (it["id"], it["turns"]) == (run, turns)
        ]
    )
    page.goto(f"{console.url}/run?id={run}")


def awkward(provider, failing=()):
    """It compresses every reply, and answers the requests with these numbers with a 429."""

    def answer(request):
        if len(provider.requests) in failing:
            headers = {"content-type": "application/json", "retry-after-ms": "1"}
            return Reply(b'{"error": {"message": "slow down, sk-private"}}', 429, headers)
        reply = provider.play_model(request)
        whole = reply.body if isinstance(reply.body, bytes) else b"".join(reply.body)
        return Reply(gzip.compress(whole), headers=reply.headers | {"content-encoding": "gzip"})

    provider.answer = answer


@pytest.mark.parametrize(
    ("kind", "streams"),
    [
        (agents.Chat, False),
        (agents.Messages, True),
        (agents.PreviousResponse, True),
        (agents.Thread, False),
    ],
)
def test_a_clients_retries_are_provider_errors_and_no_calls(page, start, provider, kind, streams):
    console, provider.model = start(CONTENT + PRICES, provider.url), THREE_PAYMENTS
    awkward(provider, failing=(3, 4))
    agent = kind(url(console), streams, headers={"x-leeway-run": "job"})
    agent.openai.max_retries = agent.anthropic.max_retries = 2
    agent.run("Pay them.", guarding.Bank())
    open_run(page, console, "gateway/job", turns=6)
    assert figures(page) == {
        "Calls": "3",
        "Alarms": "0",
        "Tokens": "4,000",
        "Tokens in loops": "0",
        "Money spent": "≈$0.040",
    }
    expect(page.locator(".call .tool")).to_have_text(["pay"] * 3)
    expect(page.locator(".result pre")).to_have_text([f"receipt 441{n}" for n in (1, 2, 3)])
    expect(page.locator(".failure")).to_contain_text(["answered 429 Too Many Requests"] * 2)
    assert "Repeats" not in page.inner_text("main") and "sk-private" not in page.content()
    expect(page.locator(".status")).to_have_text("Idle")


@pytest.mark.parametrize("kind", [agents.Chat, agents.Gemini])
def test_a_job_that_is_run_again_with_no_name_has_all_its_calls(page, start, provider, kind):
    console, provider.model = start(upstream=provider.url), THREE_PAYMENTS
    for _ in range(2):
        kind(url(console)).run("Pay them.", guarding.Bank())
    [run] = wait_for(lambda: console.api("runs")["runs"])
    open_run(page, console, run["id"], turns=8)
    assert figures(page)["Calls"] == "6"
    expect(page.locator(".call")).to_have_count(6)


@pytest.mark.parametrize("kind", [agents.Chat, agents.Gemini])
def test_a_guarded_call_is_shown_once(page, start, provider, kind):
    console = start(guarding.RULES, provider.url, flags=["--guard-calls"])
    provider.model = guarding.in_order([models.shell("ls"), guarding.pay(1)], [guarding.pay(5000)])
    kind(url(console), headers={"x-leeway-run": "job"}).run("Pay.", guarding.Bank())
    open_run(page, console, "gateway/job", turns=3)
    assert figures(page)["Calls"] == "3"
    assert sorted(page.locator(".call .tool").all_inner_texts()) == ["pay", "pay", "shell"]
    expect(page.locator(".call", has_text="5000")).to_contain_text("Refused")


def test_subagents_have_their_own_figures_and_an_estimate_is_marked(page, start, provider):
    console, provider.model = start(PRICES, provider.url), models.reads_files(2)
    session = {"x-claude-code-session-id": "s"}
    for headers in (session, session | {"x-claude-code-agent-id": "a"}):
        agents.Messages(url(console), True, headers=headers).run("Read.", models.cat)
    # A stream of Chat Completions has no usage unless it is asked for.
    body = {"model": "other", "stream": True, "messages": [{"role": "user", "content": "Hi."}]}
    request(console.gateway, "POST", CHAT, body, {"x-leeway-run": "unknown"})
    for run in ("gateway/s", "gateway/s/a"):
        open_run(page, console, run, turns=3)
        assert [figures(page)[it] for it in ("Calls", "Tokens")] == ["2", "3,000"]
    open_run(page, console, "gateway/unknown", turns=1)
    assert (figures(page)["Tokens"][0], figures(page)["Money spent"]) == ("≈", "No price")
    page.goto(f"{console.url}/runs")
    expect(page.locator("tr", has_text="unknown")).to_contain_text("≈")


def test_separate_loops_of_one_run_count_apart_with_every_tool_in_them(
    page, start, provider, store
):
    console = start(upstream=provider.url)
    for _ in range(2):
        loop(store, "twice")
    provider.model = models.heedful
    turns = sum(len(converse(console.gateway, "again")) for _ in range(2))
    supervisor = leeway.Supervisor(store=store)
    for name in ("left", "right"):
        supervisor.tool(lambda name=name: f"no {name}", name=name, effect="read_only")
    with supervisor.run("cycle") as run:
        while not run.alarms:
            [run.call(name, {}) for name in ("left", "right")]
    open_run(page, console, "gateway/again", turns)
    page.goto(f"{console.url}/overview")
    assert figures(page) == {
        "Alarms": "5",
        "Runs with an alarm": "3",
        "Loops that ended at a nudge": "5 of 5",
        "Tokens spent in loops": f"{(turns - 2) * 1000:,}",
    }
    ranking = [(it["tool"], it["loops"]) for it in console.api("overview")["tools"]]
    assert ranking == [("search", 2), ("shell", 2), ("left", 1), ("right", 1)]


def backdate(store, run, turns, days):
    """Makes a run's first turns older, with a chain that holds."""
    is_a_file = store.startswith("sqlite")
    db = sqlite3.connect(store.removeprefix("sqlite:///")) if is_a_file else psycopg.connect(store)
    leeway_, mark = ("", "?") if is_a_file else ("leeway_", "%s")
    of_run = f"run = (SELECT number FROM {leeway_}runs WHERE id = '{run}')"
    head = hashlib.sha256(f"leeway-ledger\n{run}".encode()).digest()
    with closing(db):
        for (body,) in db.execute(
            f"SELECT body FROM {leeway_}events WHERE {of_run} ORDER BY seq"
        ).fetchall():
            record = json.loads(body)
            record["at"] -= days * 86_400_000 if turns > 0 else 0
            turns -= "turn_relayed" in record["event"]
            head = hashlib.sha256(head + json.dumps(record).encode()).digest()
            change = f"UPDATE {leeway_}events SET body = {mark}, hash = {mark} WHERE {of_run} AND seq = {mark}"
            db.execute(change, [json.dumps(record), head, record["seq"]])
        db.commit()


def test_the_overview_counts_only_the_tokens_of_its_period(page, start, provider, store):
    gateway, provider.model = start(upstream=provider.url), models.stubborn
    open_run(page, gateway, "gateway/r", turns=len(converse(gateway.gateway, "r")))
    whole = gateway.api("overview")["loop_tokens"]
    gateway.kill()
    # The first turn brings no call, so two of these lie in the loop.
    backdate(store, "gateway/r", turns=3, days=10)
    console = start()
    for days, tokens in [(7, whole - 2000), (30, whole)]:
        page.goto(f"{console.url}/overview?days={days}")
        assert figures(page)["Tokens spent in loops"] == f"{tokens:,}"


@pytest.mark.parametrize("width", [1, 3])
def test_a_band_starts_with_its_loop_after_parallel_and_refused_calls(page, console, store, width):
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(lambda page: models.prose(page, 3), name="read", effect="read_only")

    def turn(*pages):
        calls = [leeway.Call("read", {"page": it}) for it in pages]
        run.start_turn("", calls)
        [run.dispatch(it) for it in calls]

    with supervisor.run("r") as run:
        turn("a", "b", "c")
        turn("d", "e")
        turn(*"xyz"[:width])
        supervisor.pause("r")
        with pytest.raises(leeway.Refused):
            run.call("read", {"page": "f"})
        supervisor.resume("r")
        while not run.alarms:
            turn(*"xyz"[:width])
    page.goto(f"{console.url}/run?id=r")
    expect(page.locator(".call", has_text="Refused")).to_have_count(1)
    expect(page.locator(".in-loop").first).to_have_id("call-6")
    expect(page.locator(".in-loop")).to_have_count(int(figures(page)["Calls"]) - 5)


def test_an_observed_alarm_never_reads_as_if_leeway_had_acted(
    page, start, provider, store, receiver
):
    console = start(
        SIGNED, provider.url, flags=["--observe-only"], HOOK=receiver.url, SECRET=SECRET
    )
    provider.model = lambda prompt: (
        models.stubborn(prompt) if prompt.calls_made < 12 else Turn("Oh.")
    )
    open_run(page, console, "gateway/r", turns=len(converse(console.gateway, "r")))
    expect(page.locator(".alarm .badge")).to_have_text(["Would nudge", "Would block", "Would stop"])
    expect(page.locator(".alarm").last).to_contain_text("the model was not told")
    supervisor = leeway.Supervisor(store=store, loops={"observe_only": True})
    supervisor.tool(lambda: "No results.", name="search", effect="read_only")
    with supervisor.run("sdk") as run:
        [run.call("search", {}) for _ in range(4)]
    page.goto(f"{console.url}/overview")
    assert figures(page)["Loops that ended at a nudge"] == "–"
    expect(page.locator("main")).to_contain_text("4 of these alarms were only observed")
    wait_for(lambda: len(receiver.requests) == 4)
    assert all("(observed only)" in it.json["data"]["text"] for it in receiver.requests)


def test_a_long_run_has_an_outline_that_links_to_each_alarm(page, console, store):
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(lambda page: models.prose(page, 99), name="read", effect="read_only")
    with supervisor.run("long", goal="Index the whole library") as run:
        [run.call("read", {"page": it}) for it in ["same"] * 4]
        [run.call("read", {"page": models.word(it)}) for it in range(400)]
    page.goto(f"{console.url}/runs?search=library+INDEX")
    page.get_by_role("link", name="Index the whole library").click()
    expect(page.locator(".timeline .alarm")).to_have_count(0)
    page.locator("#outline .landmarks").get_by_role("link").click()
    expect(page.locator(".alarm:target")).to_be_in_viewport()
    expect(page.locator(".timeline time").first).to_contain_text(time.strftime("%b"))
    page.locator("#call-1 summary").click()
    page.locator("#call-1").get_by_role("link", name="Show all of it").click()
    expect(page.locator(".result pre")).to_have_text(models.prose("same", 99))


def test_the_run_that_changed_last_is_listed_first(page, console, store):
    for run in ("older", "newer", "older"):
        loop(store, run, calls=1)
        time.sleep(0.01)
    page.goto(f"{console.url}/runs")
    expect(page.locator("tbody .name")).to_have_text(["older", "newer"])


def test_rules_limits_and_keys_show_what_matched_and_who_holds_what(page, start, store):
    console = start('[[rules]]\nname = "idle"\ntool = "other"\nthen = "deny"')

    def rule(name, least, **terms):
        return {"name": name, "tool": "refund", "when": f"args.amount > {least}", **terms}

    rules = [
        rule("huge", 900, then="deny"),
        rule("large", 500, then="ask"),
        rule("trial", 50, then="deny", observe_only=True),
    ]
    daily = {"sum": "args.amount", "per": "args.to", "max": 800, "window_secs": 86400}
    limits = [
        {"name": "daily", "tool": "refund", **daily},
        {"name": "looks", "tool": "look", "max": 9},
    ]
    supervisor = leeway.Supervisor(store=store, rules=rules, limits=limits)
    options = {"name": "refund", "effect": "irreversible", "key": "order", "scope": "store"}
    supervisor.tool(lambda order, to, amount: "done", **options)
    supervisor.tool(lambda: "seen", name="look", effect="read_only")
    page.goto(f"{console.url}/rules")
    for order, (to, amount) in enumerate(
        [("ann", 40), ("ann", 60.5), ("bob", 7), ("bob", 600), ("bob", 999)]
    ):
        with supervisor.run(f"r{order}") as run, suppress(leeway.Refused, leeway.NeedsReview):
            run.call("look", {})
            run.call("refund", {"order": order, "to": to, "amount": amount})
    expect(page.locator(".limit strong")).to_have_text(["100.5 of 800", "7 of 800", "5 of 9"])
    expect(page.locator(".limit").first).to_contain_text('"to":"ann"')
    rows = page.locator("#rules tbody tr")
    expect(rows.filter(has_text="huge").locator(".number")).to_have_text(["1", "–", "–", "–"])
    expect(rows.filter(has_text="large").locator(".number")).to_have_text(["–", "1", "–", "–"])
    expect(rows.filter(has_text="trial").locator(".number")).to_have_text(["–", "–", "1", "–"])
    expect(rows.filter(has_text="idle")).to_contain_text("denies")

    page.get_by_role("link", name="Keys").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    [key] = supervisor.keys_of("r1")
    expect(page.locator("tr", has_text=key)).to_contain_text(json.dumps(60.5))
    expect(page.locator("tr", has_text=key).get_by_role("link")).to_have_text("r1")
    supervisor.release_key(key, by="ann")
    expect(page.locator("tbody tr")).to_have_count(2)
