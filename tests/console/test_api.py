"""The JSON API, and who may use it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from stage import ask, bearer, loop, new_token, request

PRIVATE = ["/", "/runs", "/run?id=r", "/run/audit?id=r", "/review?id=r:1", "/overview", "/metrics"]
PRIVATE += ["/agents", "/rules", "/keys", "/api/v1/agents"]
PRIVATE += [f"/api/v1/{path}" for path in ["runs", "runs/r/events", "reviews", "overview"]]

BODIES = {
    "decide": {"type": "approve", "why": "fine"},
    "pause": {"target": {"run": "circles"}},
    "stop": {"target": "all", "why": "fine"},
    "tell": {"target": {"label": {"name": "tenant", "value": "acme"}}, "text": "Hello."},
    "resume": {"target": "all"},
    "withdraw": {},
}


def assert_described(description, schema, value):
    Draft202012Validator({**schema, "components": description["components"]}).validate(value)


def test_every_operation_answers_as_openapi_describes(console, store):
    review = ask(store, "a/b c", amount=1)
    loop(store, "circles")
    description = console.api("openapi.json")
    validate(description)

    def call(method, path, body, run, status, headers):
        url = "/api/v1" + path.format(run=run, review=f"{run}:1", order=9 if run == "none" else 1)
        answer = request(console.port, method.upper(), url, body, headers)
        assert answer.status == status, (path, answer.body)
        responses = description["paths"][path][method]["responses"]
        media_type = answer.headers["content-type"]
        schema = responses.get(str(status), responses["default"])["content"][media_type]["schema"]
        is_json = media_type == "application/json"
        assert_described(description, schema, answer.json if is_json else answer.body.decode())

    mine = bearer(console.token)
    call("post", "/orders/pause", {"target": {"run": "a/b c"}}, "", 200, mine)
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            body = BODIES[operation["operationId"]] if "requestBody" in operation else None
            if body is not None:
                content = operation["requestBody"]["content"]["application/json"]
                assert_described(description, content["schema"], body)
            call(method, path, body, "a%2Fb%20c", 401 if "security" in operation else 200, {})
            call(method, path, body, "a%2Fb%20c", 200, mine)
            if "{" in path:
                call(method, path, body, "none", 404, mine)
    for path in ["/runs/{run}", "/runs/{run}/events"]:
        call("get", path, None, "circles", 200, mine)
    ruling = console.api("reviews/a%2Fb%20c:1")["status"]["decided"]["ruling"]
    assert (review, ruling) == ("a/b c:1", {"decision": "approve", "by": "tester", "why": "fine"})


def test_the_described_bounds_of_a_parameter_are_the_real_ones(console, store):
    loop(store, "r")
    bounded = [
        (path.format(run="r"), it["name"], it["schema"])
        for path, operations in console.api("openapi.json")["paths"].items()
        for it in operations.get("get", {}).get("parameters", ())
        if "maximum" in it["schema"]
    ]
    assert len(bounded) == 6
    for path, name, schema in bounded:
        values = [
            schema["minimum"],
            schema["maximum"],
            schema["minimum"] - 1,
            schema["maximum"] + 1,
        ]
        answers = [console.get(f"/api/v1{path}?{name}={it}") for it in [*values, "x"]]
        assert [it.status for it in answers] == [200, 200, 400, 400, 400]
        assert all(f"`{name}`" in it.json["error"]["message"] for it in answers[2:])


@pytest.mark.parametrize(
    ("method", "path", "status", "media_type"),
    [
        ("GET", "/", 200, "text/html"),
        ("HEAD", "/runs", 200, "text/html"),
        ("GET", "/runs?search=&unsettled=&limit=&limit=2&limit=3", 200, "text/html"),
        ("GET", "/sign-in", 200, "text/html"),
        ("GET", "/console.js", 200, "text/javascript"),
        ("POST", "/healthz", 200, "text/plain"),
        ("GET", "/run", 400, "text/html"),
        ("GET", "/run?id=none", 404, "text/html"),
        ("GET", "/nowhere", 404, "text/html"),
        ("GET", "/api/v1/session", 404, "application/json"),
        ("POST", "/sign-in", 405, "text/html"),
        ("PUT", "/api/v1/runs", 405, "application/json"),
        ("POST", "/api/v1/session", 401, "application/json"),
    ],
)
def test_every_answer_has_its_type_and_the_guarding_headers(
    console, method, path, status, media_type
):
    answer = request(console.port, method, path, None, {})
    assert (answer.status, answer.headers["content-type"].split(";")[0]) == (status, media_type)
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")
    names = ["x-content-type-options", "referrer-policy", "cache-control"]
    assert [answer.headers[it] for it in names] == ["nosniff", "same-origin", "no-store"]
    assert answer.headers["www-authenticate"] == ("Bearer" if status == 401 else None)


def test_runs_are_searched_filtered_and_paged(console, store):
    ask(store, "Refund-1")
    loop(store, "search-1")
    loop(store, "refund-2", calls=1)

    def ids(query):
        page = console.api(f"runs?{query}")
        return [run["id"] for run in page["runs"]], page["next"]

    assert ids("search=REFUND&limit=1") == (["refund-2"], "refund-2")
    assert ids("search=REFUND&limit=1&after=refund-2") == (["Refund-1"], None)
    assert ids("search=2+efund") == (["refund-2"], None)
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
        ('{"type": "edit", "args": {"amount": 1, "amount": 2}}', 422, "one name two values"),
        ({"type": "approve", "revision": 1}, 409, "has changed"),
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


def test_a_body_of_unknown_length_may_take_17_mib(console, store):
    review, decision = ask(store, "r"), b'{"type": "approve"}'
    for size, status in [((17 << 20) + 1, 413), (17 << 20, 200)]:
        chunks = iter([decision.ljust(size)])
        assert console.decide(review, chunks, **bearer(console.token)).status == status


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
    cookie, *attributes = cookie.headers["set-cookie"].split("; ")
    assert set(attributes) == {"Path=/", "Max-Age=2592000", "HttpOnly", "SameSite=Lax"}
    assert console.get("/runs", cookie=f"other=é; {cookie}").status == 200
    digest = re.search('digest = "(.*)"', config)[1]
    for headers in [{"cookie": cookie}, bearer(cookie.split("=")[1]), bearer(digest)]:
        assert console.decide(review, {"type": "approve"}, **headers).status == 401
    assert console.get("/runs", cookie=f"{cookie.split('=')[0]}={digest}").status == 401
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
