"""The JSON API, and who may use it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from stage import ask, bearer, loop, new_token, request

PRIVATE = ["/", "/runs", "/run?id=r", "/run/audit?id=r", "/review?id=r:1", "/overview", "/metrics"]
PRIVATE += [f"/api/v1/{path}" for path in ["runs", "runs/r/events", "reviews", "overview"]]


def test_every_operation_answers_as_openapi_describes(console, store):
    review = ask(store, "a/b c", amount=1)
    loop(store, "circles")
    description = console.api("openapi.json")
    validate(description)
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            url = "/api/v1" + path.format(run="a%2Fb%20c", review="a%2Fb%20c:1")
            body = {"type": "approve", "why": "fine"} if "requestBody" in operation else None
            answer = request(console.port, method.upper(), url, body, bearer(console.token))
            assert answer.status == 200, (path, answer.body)
            content = operation["responses"]["200"]["content"][answer.headers["content-type"]]
            if answer.headers["content-type"] == "application/json":
                schema = {**content["schema"], "components": description["components"]}
                Draft202012Validator(schema).validate(answer.json)
    ruling = console.api("reviews/a%2Fb%20c:1")["status"]["decided"]["ruling"]
    assert (review, ruling) == ("a/b c:1", {"decision": "approve", "by": "tester", "why": "fine"})


def test_runs_are_searched_filtered_and_paged(console, store):
    ask(store, "Refund-1")
    loop(store, "search-1")
    loop(store, "refund-2", calls=1)

    def ids(query):
        page = console.api(f"runs?{query}")
        return [run["id"] for run in page["runs"]], page["next"]

    assert ids("search=REFUND&limit=1") == (["refund-2"], "refund-2")
    assert ids("search=REFUND&limit=1&after=refund-2") == (["Refund-1"], None)
    assert ids("unsettled=true") == (["Refund-1"], None)
    assert ids("alarmed=true") == (["search-1"], None)


@pytest.mark.parametrize(
    ("decision", "status", "words"),
    [
        ("{", 400, "EOF"),
        ({"type": "aprove"}, 400, "unknown variant"),
        ({"type": "approve", "args": {"amount": 1}}, 400, "takes no `args`"),
        ({"type": "approve", "by": "somebody else"}, 400, "unknown field"),
        ({"type": "edit"}, 400, "needs `args`"),
        ({"type": "edit", "args": [1]}, 400, "JSON object"),
        ({"type": "new"}, 422, "it allows only"),
    ],
)
def test_a_decision_that_does_not_fit_changes_nothing(console, store, decision, status, words):
    review = ask(store, "r", amount=900)
    answer = console.decide(review, decision, **bearer(console.token))
    assert answer.status == status
    assert words in answer.json["error"]["message"]
    assert console.api(f"reviews/{review}")["status"] == "open"


def test_bad_addresses_and_sizes_are_refused(console):
    paths = ["runs/none", "reviews/none:1", "reviews/none", "runs?limit=0", "overview?days=x", "x"]
    assert [console.get(f"/api/v1/{it}").status for it in paths] == [404, 404, 400, 400, 400, 404]
    assert (
        console.decide("r:1", None, content_length="99000000", **bearer(console.token)).status
        == 413
    )


def test_of_two_people_who_decide_at_once_one_is_told_who_was_first(start, store):
    tokens = {name: new_token(name) for name in ["on call", "finance"]}
    console, review = start("".join(config for _, config in tokens.values())), ask(store, "r")

    def decide(name):
        return console.decide(review, {"type": "approve"}, **bearer(tokens[name][0])), name

    with ThreadPoolExecutor() as pool:
        (won, name), (lost, _) = sorted(pool.map(decide, tokens), key=lambda it: it[0].status)
    assert (won.status, lost.status) == (200, 409)
    assert f"already decided by {name}" in lost.json["error"]["message"]


@pytest.mark.parametrize("config", ['[console]\nurl = "https://leeway.test"', "tokens", "proxy"])
def test_a_console_that_is_not_just_local_shows_nothing_without_a_token(start, store, config):
    ask(store, "r", secret="hunter2")
    headers = {"x_forwarded_for": "192.0.2.1"} if config == "proxy" else {}
    token, tokens = new_token("reader", "--read-only")
    console = start({"tokens": tokens, "proxy": ""}.get(config, config))
    for path in PRIVATE:
        answer = console.get(path, **headers)
        assert (answer.status, b"hunter2" in answer.body) == (401, False), path
        assert console.get(path, **headers, **bearer("lwy_wrong")).status == 401
        assert console.get(path, **headers, **bearer(console.token or token)).status == 200


def test_nothing_in_the_configuration_the_cookie_or_the_log_can_decide(start, store):
    (token, config), review = new_token("finance"), ask(store, "r")
    console = start(config)
    cookie = request(console.port, "POST", "/api/v1/session", None, bearer(token))
    cookie = cookie.headers["set-cookie"].split(";")[0]
    assert console.get("/runs", cookie=f"other=1; {cookie}").status == 200
    digest = re.search('digest = "(.*)"', config)[1]
    for headers in [{"cookie": cookie}, bearer(cookie.split("=")[1]), bearer(digest)]:
        assert console.decide(review, {"type": "approve"}, **headers).status == 401
    assert console.get("/runs", cookie=f"leeway={digest}").status == 401
    assert token not in config + cookie + console.log


def test_other_sites_and_foreign_host_names_are_refused(console, store):
    review, mine = ask(store, "r"), bearer(console.token)
    assert console.get("/api/v1/runs", host="rebound.test").json["error"]["code"] == "foreign_host"
    assert console.get("/api/v1/runs", host=f"LOCALHOST:{console.port}").status == 200
    for headers in [
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
    ]:
        assert console.get("/api/v1/runs", **headers).status == 403
        assert console.decide(review, {"type": "approve"}, **headers, **mine).status == 403
    assert console.get("/", sec_fetch_site="cross-site", sec_fetch_dest="document").status == 200
    body = "\ufeff" + json.dumps({"type": "approve"}) + "\r\n"
    assert console.decide(review, body.encode(), origin=console.url, **mine).status == 200
    assert console.token not in console.log
