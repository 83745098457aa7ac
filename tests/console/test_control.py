"""Orders and labels, in the API and on the pages."""

import leeway
import pytest
from stage import MARKUP, bearer, new_token, request

ACME = {"label": {"name": "tenant", "value": "acme"}}


def post(console, path, body, token=None):
    headers = bearer(token or console.token)
    return request(console.port, "POST", f"/api/v1/orders/{path}", body, headers)


def look(store, run, **labels):
    """One call by a new process's supervisor, as the model reads it."""
    supervisor = leeway.Supervisor(store=store)
    supervisor.tool(name="look", effect="read_only")(lambda: "seen")
    with supervisor.run(run, labels=labels) as opened:
        return opened.dispatch(leeway.Call("look", {})).text


def test_orders_are_given_in_the_tokens_name_and_shown_as_text(console, store, page):
    paused = post(console, "pause", {"target": ACME, "why": MARKUP}).json
    told = post(console, "tell", {"target": {"run": "r"}, "text": MARKUP}).json
    assert (paused["by"], console.api("orders")["orders"]) == ("tester", [paused, told])
    with pytest.raises(leeway.Refused, match="tester has paused"):
        look(store, "r", tenant="acme")
    assert look(store, "other", tenant=MARKUP) == "seen"
    [run] = console.api("runs?label=tenant%3Dacme")["runs"]
    assert (run["id"], run["halted_by"]) == ("r", paused)

    page.goto(f"{console.url}/run?id=r")
    assert f"holds it back: tester paused runs with tenant=acme ({MARKUP})" in page.inner_text(
        "main"
    )
    page.get_by_role("link", name="tenant=acme").click()
    assert page.locator("tbody tr").count() == 1 and "Paused" in page.inner_text("tbody")

    assert post(console, "resume", {"target": ACME}).json == {"lifted": [paused]}
    assert look(store, "r").endswith(MARKUP)
    page.goto(f"{console.url}/run?id=r")
    assert f"Order 2: tester told run r: {MARKUP}" in page.inner_text(".timeline")


def test_an_order_reaches_another_process_through_postgresql(start, postgres):
    console = start(store=postgres)
    target = {"label": {"name": "site", "value": "north"}}
    post(console, "stop", {"target": target})
    post(console, "tell", {"target": target, "text": "Welcome back."})
    with pytest.raises(leeway.Refused, match="tester has stopped"):
        look(postgres, "ordered", site="north")
    post(console, "resume", {"target": target})
    assert look(postgres, "ordered").endswith("Welcome back.")
    assert look(postgres, "ordered") == "seen"


def test_an_order_takes_a_token_that_may_decide_and_a_body_that_fits(start):
    (reader, reads), (writer, writes) = new_token("reader", "--read-only"), new_token("ann")
    console = start(reads + writes)
    cases = [
        ("stop", {"target": "all"}, reader, 403),
        ("stop", {}, writer, 400),
        ("stop", {"target": "everything"}, writer, 400),
        ("stop", {"target": "all", "by": "bob"}, writer, 400),
        ("stop", {"target": {"label": {"name": "a", "value": ""}}}, writer, 400),
        ("tell", {"target": "all", "text": " "}, writer, 400),
        ("1/withdrawal", {}, writer, 404),
        ("stop", {"target": "all"}, writer, 200),
        ("1/withdrawal", {}, reader, 403),
        ("1/withdrawal", {}, writer, 200),
    ]
    assert [post(console, *case[:3]).status for case in cases] == [case[3] for case in cases]
    assert console.get("/api/v1/orders").status == 401
    for path in ("/api/v1/runs/{}/events", "/api/v1/runs/{}/audit", "/run?id={}"):
        shared = path.format("leeway:%2F%2Fcontrol%2Forders")
        assert console.get(shared, **bearer(writer)).status == 404
