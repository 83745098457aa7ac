"""Webhooks and OpenTelemetry, read by the standards' own libraries."""

import json

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from rig import models
from rig.gateway import wait_for
from rig.provider import Reply
from stage import MARKUP, SECRET, SIGNED, ask, converse, loop
from standardwebhooks import Webhook


def received(receiver, count):
    wait_for(lambda: len(receiver.requests) >= count)
    return receiver.requests


def test_a_review_is_signed_and_retried_across_a_restart(start, store, receiver):
    receiver.answer = lambda _: Reply(status=500)
    console = start(SIGNED + 'level = "block"', HOOK=f"{receiver.url}/private-path", SECRET=SECRET)
    loop(store, "only nudged")
    review = ask(store, "lamp", card="4111-private")
    wait_for(lambda: "cannot deliver" in console.log)
    assert "private-path" not in console.log
    console.kill()
    receiver.answer, failures = lambda _: Reply(), len(receiver.requests)
    console.start()

    first, *_, last = received(receiver, failures + 1)
    assert first.headers["webhook-id"] == last.headers["webhook-id"]
    message = Webhook(SECRET).verify(last.body, dict(last.headers))
    assert message["type"] == "review.opened"
    assert message["data"]["review"] == {"id": review, "kind": "approval", "tool": "refund"}
    assert b"4111-private" not in last.body
    assert b"4111-private" in console.get(message["data"]["url"].removeprefix(console.url)).body


def test_two_consoles_send_each_alert_once(start, store, receiver):
    for _ in range(2):
        start(SIGNED, HOOK=receiver.url, SECRET=SECRET)
    for run in range(12):
        loop(store, f"r{run}")
    received(receiver, 12)
    ask(store, "last")
    runs = [request.json["data"]["run"] for request in received(receiver, 13)]
    assert sorted(runs) == sorted(["last", *(f"r{run}" for run in range(12))])


def test_a_runs_text_stays_text_in_slack(start, store, receiver):
    config = '[console.webhooks.chat]\nurl_env = "HOOK"\nformat = "slack"'
    console = start(config, HOOK=receiver.url)
    ask(store, f"*{MARKUP}|", tool="<!channel>")
    message = received(receiver, 1)[0].json
    heading, *quoted = message["blocks"]
    link = heading["text"]["text"].removeprefix("*Leeway needs a person*  <")
    link = link.removesuffix("|Open the review>")
    assert link.startswith(console.url) and not set(link) & set("<>| ")
    assert [it.get("text", it.get("elements", [0])[0])["type"] for it in quoted] == [
        "plain_text"
    ] * 2
    assert "&lt;!channel&gt;" in json.dumps(quoted) and "<" not in json.dumps(quoted)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SECRET": SECRET}, "its `url_env` names"),
        ({"HOOK": "hunter2", "SECRET": SECRET}, "must be an http"),
        ({"HOOK": "http://127.0.0.1:1", "SECRET": "hunter2"}, "24 bytes or more"),
    ],
)
def test_a_webhook_that_cannot_work_stops_the_start(start, env, words):
    with pytest.raises(AssertionError, match=words) as failure:
        start(SIGNED, **env)
    assert "hunter2" not in str(failure.value)


def test_turns_and_alarms_reach_a_collector_in_one_trace(start, provider, receiver):
    config = f'[console]\notlp_endpoint = "{receiver.url}/"'
    console = start(config, upstream=provider.url, OTEL_EXPORTER_OTLP_HEADERS="x-team=a%20b")
    provider.model = models.heedful
    turns = len(converse(console.gateway, "r"))

    def items(signal, shape, name):
        bodies = [it.json for it in receiver.requests if it.path == f"/v1/{signal}"]
        for body in bodies:
            ParseDict(body, shape())
        kind = "Logs" if signal == "logs" else "Spans"
        return [it for body in bodies for it in body[f"resource{kind}"][0][f"scope{kind}"][0][name]]

    wait_for(lambda: len(items("traces", ExportTraceServiceRequest, "spans")) == turns)
    [event] = wait_for(lambda: items("logs", ExportLogsServiceRequest, "logRecords"))
    assert (event["eventName"], len(bytes.fromhex(event["traceId"]))) == ("leeway.alarm.raised", 16)
    spans = items("traces", ExportTraceServiceRequest, "spans")
    assert {(it["name"], it["traceId"]) for it in spans} == {("chat scripted", event["traceId"])}
    assert {request.headers["x-team"] for request in receiver.requests} == {"a b"}
