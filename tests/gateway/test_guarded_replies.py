"""Replies that are awkward to hold: compressed, mislabelled, cut short or past reading."""

import gzip
import json

import brotli
import pydantic
import pytest
from rig import replies
from rig.agents import API_ERRORS, WHOLE_HISTORY, Chat, Messages, Responses
from rig.gateway import CHAT, MESSAGES, RESPONSES, hello
from rig.guarding import WHY, in_order, pay, plays, shown
from rig.models import Turn
from rig.provider import EVENT_STREAM, Reply
from rig.replies import event

every_api = pytest.mark.parametrize("kind", WHOLE_HISTORY)
plain_and_streamed = pytest.mark.parametrize("streams", [False, True], ids=["plain", "streamed"])


def respelled(provider, change, **headers):
    """Has the provider send each reply's bytes as `change` makes them, in chunks."""

    def answer(request):
        reply = provider.play_model(request)
        body = reply.body if isinstance(reply.body, bytes) else b"".join(reply.body)
        kept = {name: value for name, value in (reply.headers | headers).items() if value}
        return Reply(change(body), headers=kept)

    provider.answer = answer


AWKWARD = {
    "gzip": (lambda body: [gzip.compress(body)], {"content-encoding": "gzip"}),
    "brotli": (lambda body: [brotli.compress(body)], {"content-encoding": "br"}),
    "no type": (lambda body: [body], {"content-type": None}),
    "CRLF": (lambda body: [body.replace(b"\n", b"\r\n")], {}),
    "bytes": (lambda body: [body[at : at + 7] for at in range(0, len(body), 7)], {}),
}


@every_api
@plain_and_streamed
@pytest.mark.parametrize("way", AWKWARD)
def test_an_awkward_reply_is_guarded_all_the_same(guard, provider, bank, kind, streams, way):
    provider.model = in_order([pay(5000)], [pay(5)])
    change, headers = AWKWARD[way]
    respelled(provider, change, **headers)
    agent = kind(guard().url, streams)
    # Anthropic's SDK gives a body of no type as text.
    if (kind, streams, way) == (Messages, False, "no type"):
        agent.streams = True
    assert (agent.run("Pay.", bank).text, bank, provider.rejections) == ("Done.", [5], [])


UNREADABLE = {
    "not JSON": (lambda body: [body.replace(b'"pay"', b'"pay",,')], {}),
    "cut short": (lambda body: [body[: body.rindex(b"pay") + 20]], {}),
    "compressed in no known way": (lambda body: [body], {"content-encoding": "lzw"}),
}


@every_api
@plain_and_streamed
@pytest.mark.parametrize("way", UNREADABLE)
def test_a_reply_that_cannot_be_read_is_an_error(guard, provider, kind, streams, way):
    provider.model = plays([pay(5)])
    change, headers = UNREADABLE[way]
    respelled(provider, change, **headers)
    made = []
    with pytest.raises(API_ERRORS, match="Leeway: "):
        kind(guard().url, streams).run("Pay.", made.append)
    assert made == []


def chat_stream(provider, *calls):
    chunks = [{"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls]
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}
    base = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    events = [event(base | chunk) for chunk in [*chunks, last]]
    reply = Reply([*events, b"data: [DONE]\n\n"], headers=EVENT_STREAM)
    provider.answer = lambda _: reply if len(provider.requests) == 1 else Reply(status=500)


def delta(index, **function):
    opening = {"id": replies.fresh("call_"), "type": "function"} if function.pop("opens", 0) else {}
    return {"index": index, **opening, "function": function}


def test_a_name_in_pieces_and_calls_that_interleave(guard, provider, bank):
    chat_stream(
        provider,
        delta(0, opens=True, name="look", arguments='{"amount"'),
        delta(1, opens=True, name="p"),
        delta(1, name="ay"),
        delta(2, opens=True, name="look", arguments='{"amount": 2}'),
        delta(1, arguments='{"amount": 5000}'),
        delta(0, arguments=": 1}"),
    )
    agent = Chat(guard().url, streams=True)
    agent.add_task("Pay.")
    said = agent.ask()
    assert ([arguments["amount"] for _, arguments in said.calls], WHY in said.text) == (
        [1, 2],
        True,
    )


def test_a_name_that_grows_after_it_has_passed(guard, provider):
    chat_stream(provider, delta(0, opens=True, name="p", arguments="{}"), delta(0, name="ay"))
    with pytest.raises(API_ERRORS, match="cannot be read"):
        Chat(guard().url, streams=True).run("Pay.")


def test_arguments_that_a_client_might_mend(guard, provider):
    chat_stream(provider, delta(0, opens=True, name="pay", arguments="{'amount': 5000}"))
    assert "not valid JSON" in Chat(guard().url, streams=True).run("Pay.").text


def test_the_providers_own_error_ends_a_held_reply(guard, provider):
    provider.model = plays([pay(5)])
    error = event({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
    respelled(provider, lambda body: [body[: body.index(b"event: message_delta")], error])
    body = guard().request(MESSAGES, hello(MESSAGES, stream=True)).body
    assert (body.endswith(error), b'"pay"' in body) == (True, False)


def test_a_call_in_one_of_several_choices(guard, provider):
    reply = replies.chat(Turn("Hello."))
    reply["choices"] += [{**replies.chat(Turn(calls=[pay(5)]))["choices"][0], "index": 1}]
    provider.answer = lambda _: Reply(json.dumps(reply).encode())
    answer = guard().request(CHAT, hello(CHAT, n=2))
    assert (answer.status, answer.json["error"]["code"]) == (502, "reply_unreadable")


def test_no_request_is_a_way_round(guard, provider):
    gateway = guard()
    answer = gateway.request(RESPONSES, hello(RESPONSES, background=True))
    assert (answer.json["error"]["code"], provider.requests) == ("background_unguarded", [])
    provider.answer = lambda _: Reply(json.dumps(replies.response(Turn(calls=[pay(5)]))).encode())
    [item] = gateway.request(RESPONSES, {"prompt": {"id": "stored"}}).json["output"]
    assert "its request cannot be read" in item["content"][0]["text"]


def test_numbers_keep_their_digits_in_a_reply_that_is_rewritten(guard, provider):
    provider.model = plays([pay(5000), pay(5, account=123456789012345678901234567890)])
    body = guard().request(MESSAGES, hello(MESSAGES)).body
    assert (b"123456789012345678901234567890" in body, b"5000" in body) == (True, False)


class Verdict(pydantic.BaseModel):
    paid: bool


def test_structured_output_is_left_fit_to_parse(guard, provider):
    client = Chat(guard(wait=0.05).url).openai

    def parsed(amount):
        def model(prompt):
            return Turn('{"paid": false}') if prompt.calls_made else Turn(calls=[pay(amount)])

        provider.model, asked = model, [{"role": "user", "content": "Pay."}]
        chat = client.chat.completions.parse(model="m", messages=asked, response_format=Verdict)
        response = client.responses.parse(model="m", input=asked, text_format=Verdict)
        return chat.choices[0].message, response

    message, response = parsed(5000)
    assert message.parsed == response.output_parsed == Verdict(paid=False)
    message, response = parsed(500)
    assert "waits for a person" in message.refusal
    assert "waits for a person" in response.output[-1].content[0].refusal


def test_a_built_in_shell_is_guarded_and_answered_in_its_own_shape(guard, provider):
    call = {"type": "shell_call", "id": "sh_1", "call_id": replies.fresh("call_")}
    first = replies.response(Turn()) | {
        "output": [call | {"action": {"commands": ["git push -f"]}}]
    }
    later = replies.response(Turn("I will not."))
    provider.answer = lambda _: Reply(
        json.dumps(later if provider.requests[1:] else first).encode()
    )
    rule = 'rules = [{ name = "no-push", command = "git push", then = "deny" }]'
    assert Responses(guard(rule).url).run("Push.").text.endswith("I will not.")
    [output] = provider.requests[1].json["input"][-1]["output"]
    assert ("no-push" in output["stdout"], output["outcome"]["exit_code"]) == (True, 1)


def test_what_cannot_be_seen_is_warned_of_once(guard, provider):
    script = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "tools.shell()"}
    remote = {"type": "mcp_call", "id": "mcp_1", "name": "pay", "arguments": "{}"}
    reply = replies.response(Turn()) | {"output": [script, remote]}
    provider.answer = lambda _: Reply(json.dumps(reply).encode())
    gateway = guard()
    assert [gateway.request(RESPONSES, hello(RESPONSES)).json for _ in range(2)] == [reply] * 2
    assert [gateway.log.count(f"what `{it}` does is not guarded") for it in ("exec", "pay")] == [
        1,
        1,
    ]


def test_a_follow_up_is_charged_to_the_budget(guard, provider, bank):
    provider.model = lambda _: Turn(calls=[pay(5000)])
    agent = Chat(guard(more="budget.turns = 2").url)
    assert WHY in agent.run("Pay.", bank).text
    assert (len(provider.prompts), WHY in shown(provider)) == (2, True)
    assert agent.run("Go on.").marks["leeway"]["kind"] == "budget"
