"""A stop fits what the client will do with it."""

import json

import pydantic
import pytest
from rig import models
from rig.agents import API_ERRORS, EVERY_KIND, Chat, PreviousResponse, Responses, Thread
from rig.gateway import CHAT, GEMINI, MESSAGES, RESPONSES, hello
from rig.provider import Reply

JOB = {"x-leeway-run": "job"}
ASKED = [{"role": "user", "content": "Hello"}]
SUMMARIES = [
    "Your task is to create a detailed summary of the conversation so far.",
    "You are performing a checkpoint compaction. Write a handoff summary for another model.",
    "First, reason in your scratchpad. Then, generate the <state_snapshot>.",
]


class Verdict(pydantic.BaseModel):
    paid: bool


@pytest.fixture
def spent(serve):
    """Starts a gateway whose run called `job` has used up its budget."""

    def start(config=""):
        gateway = serve("--budget-turns", "1", config=config)
        Chat(gateway.url, headers=JOB).run("Hello")
        return gateway

    return start


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("words", SUMMARIES)
def test_a_stop_is_never_taken_for_a_summary(spent, kind, words):
    with pytest.raises(API_ERRORS, match="its budget is 1") as raised:
        kind(spent().url, streams=True, headers=JOB).run(words)
    assert raised.value.response.status_code == 400


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_stop_can_have_the_users_own_words_or_be_an_error(spent, kind):
    words = 'stop_text = "A colleague will write."\n'
    assert kind(spent(words).url, True, headers=JOB).run("Hello").text == "A colleague will write."
    with pytest.raises(API_ERRORS, match="A colleague will write") as raised:
        kind(spent(words + "stop_as_error = true").url, headers=JOB).run("Hello")
    assert raised.value.response.headers["x-leeway-stop"] == "budget"


def test_a_client_that_parses_its_reply_gets_a_refusal_or_an_error(spent):
    agent = Chat(spent().url, headers=JOB)
    chat, responses = agent.openai.chat.completions, agent.openai.responses
    request = {"model": "m", "messages": ASKED, "response_format": Verdict, "n": 3}
    with chat.stream(**request) as stream:
        for reply in (chat.parse(**request), stream.get_final_completion()):
            assert ["budget" in it.message.refusal for it in reply.choices] == [True] * 3
    request = {"model": "m", "input": ASKED, "text_format": Verdict}
    with responses.stream(**request) as stream:
        for reply in (responses.parse(**request), stream.get_final_response()):
            assert "budget" in reply.output[0].content[0].refusal
    with pytest.raises(API_ERRORS, match="its budget is 1"):
        agent.anthropic.messages.parse(
            model="m", max_tokens=9, messages=ASKED, output_format=Verdict
        )


def test_a_stop_has_reasoning_only_for_a_provider_that_wants_it_back(spent):
    gateway = spent()
    reasoned = [*ASKED, {"role": "assistant", "content": "Hi", "reasoning_content": "Hm."}, *ASKED]

    def has_reasoning(**request):
        [choice] = gateway.request(CHAT, hello(CHAT) | request, JOB).json["choices"]
        return "reasoning_content" in choice["message"]

    requests = [{}, {"model": "deepseek-v4"}, {"messages": reasoned}]
    assert [has_reasoning(**request) for request in requests] == [False, True, True]


def test_geminis_stream_with_no_events_is_a_list(spent, provider):
    gateway, route = spent(), GEMINI.removesuffix("?alt=sse")
    key = {"authorization": "Bearer sk-test-credential"}
    [stop] = gateway.request(route, hello(GEMINI), JOB | key).json
    assert stop["leeway"]["kind"] == "budget"


@pytest.mark.parametrize("kind", [Responses, PreviousResponse])
@pytest.mark.parametrize("route", ["/compact", "/input_tokens"])
def test_leeways_own_ids_reach_no_other_route(gateway, provider, kind, route):
    provider.model = models.stubborn
    agent = kind(gateway.url)
    agent.run("Build it.", models.fails)
    request = {"model": "scripted", "input": agent.history, **agent.continuation()}
    assert "_leeway_" in json.dumps(request)
    gateway.request(RESPONSES + route, request)
    assert provider.requests[-1].path == RESPONSES + route
    assert b"_leeway_" not in provider.requests[-1].body


def test_after_a_restart_each_kind_of_result_keeps_its_shape(spent, provider):
    gateway = spent()
    kinds = ["shell_call_output", "computer_call_output", "function_call_output"]
    results = [{"type": kind, "call_id": kind, "output": "…"} for kind in kinds]
    request = {"previous_response_id": "resp_1", "input": results}
    stop = gateway.request(RESPONSES, request, JOB | {"authorization": "Bearer sk-test-credential"})
    gateway.restart()
    provider.answer = lambda _: Reply()
    gateway.request(RESPONSES, {"previous_response_id": stop.json["id"], "input": "Go on."})
    outputs = [it["output"] for it in provider.requests[-1].json["input"] if "output" in it]
    assert [type(output) for output in outputs] == [list, dict, str]


def test_a_thread_goes_on_from_a_stop_after_a_restart(gateway, provider):
    provider.model = models.stubborn
    agent = Thread(gateway.url)
    assert "leeway" in agent.run("Build it.", models.fails).marks
    gateway.restart()
    provider.model = models.greets
    assert (agent.run("Leave it.").text, provider.rejections) == ("Hello there.", [])
    assert provider.requests[-1].path == MESSAGES
