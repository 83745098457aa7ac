"""Approvals in Slack, against a stand-in that signs and checks with Slack's own SDK."""

import html
import json
import time
from urllib.parse import urlencode

import leeway
import pytest
from rig.gateway import wait_for
from rig.provider import Provider, Reply
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier
from stage import MARKUP, ask, bearer, on_both_stores, request

TOKEN, SIGNING_SECRET = "xoxb-of-a-test", "signing-secret-of-a-test"
SETTINGS = """
[console.slack]
channel = "C0APPROVALS"
token_env = "SLACK_TOKEN"
signing_secret_env = "SLACK_SECRET"
people = {{ U0ANN = "ann", U0BOB = "bob", U0EVE = "eve" }}
api_url = "{}/api"
"""
TWO_OF_FINANCE = {"name": "large", "tool": "refund", "then": "ask", "role": "finance", "people": 2}


class Slack(Provider):
    """It refuses the first try of each method for its rate limit, as Slack may any."""

    def __init__(self):
        super().__init__()
        self.answer, self.messages, self.whispers, self.tried = self.serve_api, {}, [], set()

    def serve_api(self, request):
        method, body = request.path.removeprefix("/api/"), request.json
        if method not in self.tried and method != "chat.postEphemeral":
            self.tried.add(method)
            return Reply(status=429, headers={"retry-after": "1"})
        if request.headers["authorization"] != f"Bearer {TOKEN}":
            return Reply(b'{"ok": false, "error": "invalid_auth"}')
        if len(json.dumps(body["blocks"])) > 13_000 or len(body["blocks"]) > 50:
            return Reply(b'{"ok": false, "error": "msg_blocks_too_long"}')
        for block in Block.parse_all(body["blocks"]):
            block.to_dict()
        if method == "chat.postEphemeral":
            self.whispers.append((body["user"], words(body)))
            return Reply(b'{"ok": true}')
        ts = body["ts"] if method == "chat.update" else f"1700000000.{len(self.messages):06}"
        assert body["channel"] == "C0APPROVALS" and (ts in self.messages) == (
            method == "chat.update"
        )
        self.messages[ts] = body
        return Reply(json.dumps({"ok": True, "channel": body["channel"], "ts": ts}).encode())

    def message(self, having):
        found = wait_for(
            lambda: [it for it in self.messages.copy().values() if having in words(it)]
        )
        return found[0]

    def click(self, console, message, label, user, secret=SIGNING_SECRET, age=0):
        action = buttons(message)[label] | {"block_id": "b1", "action_ts": "1700000001.1"}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": "ann", "team_id": "T0TEAM"},
            "channel": {"id": "C0APPROVALS", "name": "approvals"},
            "container": {"type": "message", "channel_id": "C0APPROVALS"},
            "message": message,
            "actions": [action],
        }
        body, sent_at = urlencode({"payload": json.dumps(payload)}), str(int(time.time()) - age)
        headers = {
            "host": "leeway.example.com",
            "content-type": "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": sent_at,
            "x-slack-signature": SignatureVerifier(secret).generate_signature(
                timestamp=sent_at, body=body
            ),
        }
        return request(console.port, "POST", "/slack/actions", body, headers).status


def texts(message):
    items = [it for block in message["blocks"] for it in block.get("elements", [block])]
    return [it["text"] if isinstance(it["text"], dict) else it for it in items]


def words(message):
    return html.unescape("\n".join(it["text"] for it in texts(message)))


def buttons(message):
    rows = [it for it in message["blocks"] if it["type"] == "actions"]
    return {it["text"]["text"]: it for row in rows for it in row["elements"]}


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture
def start_with_slack(start, slack):
    env = {"SLACK_TOKEN": TOKEN, "SLACK_SECRET": SIGNING_SECRET}
    return lambda **changed: start(SETTINGS.format(slack.url), **env | changed)


def refunder(store, made, **terms):
    rule = TWO_OF_FINANCE | {"description": "Refund order {{order}}"} | terms
    roles = {"finance": ["ann", "bob"], "board": ["eve"]}
    supervisor = leeway.Supervisor(store=store, roles=roles, rules=[rule])
    options = {"name": "refund", "effect": "irreversible", "redact": "iban"}
    supervisor.tool(lambda order, iban: made.append(iban), **options)

    def refund():
        with supervisor.run("r") as run:
            run.call("refund", {"order": MARKUP, "iban": "DE89370400440532013000"})

    with pytest.raises(leeway.NeedsReview):
        refund()
    return refund


@on_both_stores
def test_two_people_approve_a_redacted_call_and_the_message_follows(start_with_slack, slack, store):
    one, other, made = start_with_slack(), start_with_slack(), []
    refund = refunder(store, made)
    message = slack.message("May `refund` run?")
    assert f"Refund order {MARKUP}" in words(message) and '"iban": "' in words(message)
    assert all("<" not in it["text"] and it["type"] == "plain_text" for it in texts(message)[1:])

    for user in ("U0EVE", "U0STRANGER", "U0ANN", "U0ANN"):
        assert slack.click(one, message, "Approve", user) == 200
    assert "still needs 1 person in `finance` (bob)" in words(slack.message("Approved by ann"))
    wait_for(lambda: len(slack.whispers) == 3)
    reasons = ["not in the role", "Add U0STRANGER to `people`", "would not count"]
    assert all(reason in said for reason, (_, said) in zip(reasons, slack.whispers, strict=True))

    slack.click(other, message, "Approve", "U0BOB")
    assert buttons(slack.message("Decided by bob: approved")) == {}
    refund()
    assert (made, len(slack.messages)) == (["DE89370400440532013000"], 1)
    assert not any(b"DE8937" in it.body for it in slack.requests)
    assert not any(secret in one.log + other.log for secret in (TOKEN, SIGNING_SECRET))


def test_only_a_fresh_signature_of_slacks_decides(start_with_slack, slack, store):
    console, review = start_with_slack(), ask(store, "r")
    message = slack.message("Review r:1")
    assert slack.click(console, message, "Approve", "U0ANN", secret="a guess") == 401
    assert slack.click(console, message, "Approve", "U0ANN", age=400) == 401
    assert request(console.port, "POST", "/slack/actions", "payload={}", {}).status == 401
    assert console.api(f"reviews/{review}")["status"] == "open"
    slack.click(console, message, "Reject", "U0EVE")
    slack.click(console, message, "Approve", "U0ANN")
    assert "In Slack, as U0EVE" in words(slack.message("Decided by eve: rejected"))
    assert "already decided by eve" in wait_for(lambda: slack.whispers)[0][1]


def test_a_message_shows_an_answer_from_elsewhere_even_after_a_restart(
    start_with_slack, slack, store
):
    console, first, second = start_with_slack(), ask(store, "first"), ask(store, "second")
    slack.message(first), slack.message(second)
    console.decide(first, {"type": "reject", "why": "a duplicate"}, **bearer(console.token))
    assert "a duplicate" in words(slack.message("Decided by tester"))
    console.kill()
    leeway.Supervisor(store=store).approve(second, by="cy")
    console.start()
    slack.message("Decided by cy")
    assert len(slack.messages) == 2


def test_a_call_that_is_not_shown_whole_cannot_be_approved_there(start_with_slack, slack, store):
    start_with_slack()
    ask(store, "long", text="<" * 3_000)
    ask(store, "fits", text="word\u202e " * 400)
    assert list(buttons(slack.message("too long to show whole"))) == ["Reject"]
    fits = slack.message("Review fits:1")
    assert list(buttons(fits)) == ["Approve", "Reject"]
    assert words(fits).replace("\n", "").count("word\\u202e") == 400


def test_a_button_from_before_the_terms_changed_is_refused_and_an_escalation_is_told(
    start_with_slack, slack, store
):
    console = start_with_slack()
    terms = {"on_expiry": "escalate", "escalate_to": "board", "people": 1}
    refunder(store, [], expires_secs=3600, **terms)
    stale = slack.message("Review r:1")
    refunder(store, [], expires_secs=0.001, **terms)
    assert slack.message("`board` may answer too")["reply_broadcast"] is True
    slack.click(console, stale, "Approve", "U0ANN")
    assert "has changed" in wait_for(lambda: slack.whispers)[0][1]


def test_a_setting_that_cannot_work_is_said_without_its_secret(start_with_slack, store):
    with pytest.raises(AssertionError, match="its `signing_secret_env` names"):
        start_with_slack(SLACK_SECRET="")
    console = start_with_slack(SLACK_TOKEN="xoxb-revoked")
    ask(store, "r")
    wait_for(lambda: "invalid_auth" in console.log)
    assert "xoxb-revoked" not in console.log
