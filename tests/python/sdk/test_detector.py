"""Loop detection alone, pruning and templates."""

import asyncio
import json
import time

import leeway
import ollama
import openai
import pytest
from leeway import Detector
from rig.models import prose, word
from rig.provider import Reply


def transcript(steps):
    messages = [{"role": "user", "content": "Find it."}]
    for number, (arguments, result) in enumerate(steps):
        function = {"name": "search", "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        reply = openai.types.chat.ChatCompletionMessage(role="assistant", tool_calls=[call])
        messages += [reply, {"role": "tool", "tool_call_id": f"c{number}", "content": result}]
    return messages


def test_a_repeat_raises_an_alarm_until_the_detector_is_reset():
    detector = Detector(laps=3)
    alarms = [detector.record("search", {"query": "x"}, {"hits": []}) for _ in range(5)]
    assert [alarm and alarm.kind for alarm in alarms] == [None] * 4 + ["identical_call"]
    detector.reset()
    assert detector.record("search", {"query": "x"}, {"hits": []}) is None


def test_a_result_with_no_json_form_is_taken_as_its_text_and_an_iterator_is_not_used_up():
    detector, rows = Detector(laps=3), iter([1, 2])
    alarms = [detector.record("search", {"query": "x"}, rows) for _ in range(4)]
    alarms.append(detector.record("search", {"query": "x"}, str(rows)))
    assert [alarm and alarm.kind for alarm in alarms] == [None] * 4 + ["identical_call"]
    assert list(rows) == [1, 2]


def test_inspecting_keeps_no_state():
    detector, looping = Detector(), transcript([({"query": "x"}, "No results.")] * 4)
    assert [alarm.message for alarm in detector.inspect(looping)] == [8]
    assert detector.inspect(looping[:-2]) == []
    with pytest.raises(leeway.LeewayError):
        detector.inspect({"no": "messages"})


@pytest.mark.parametrize("is_async", [False, True])
def test_a_guard_blocks_the_loop_and_lets_another_call_through(is_async):
    def search(query):
        return "No results."

    async def asearch(query):
        return "No results."

    guarded = Detector().guard(asearch if is_async else search)
    call = (lambda query: asyncio.run(guarded(query))) if is_async else guarded
    with pytest.raises(leeway.LoopBlocked):
        for _ in range(20):
            call("refunds")
    assert call("something else") == "No results."


@pytest.mark.parametrize("kind", ["callable", "openai", "async openai", "ollama"])
def test_each_thought_is_embedded_once(kind, provider):
    embedded = []

    def embed(text):
        embedded.append(text)
        return [1.0, 0.0]

    def answer(request):
        vector = embed(request.json["input"])
        body = {"embeddings": [vector], "data": [{"embedding": vector, "index": 0}]}
        return Reply(json.dumps(body).encode())

    provider.answer = answer
    embedder = {
        "callable": lambda: embed,
        "openai": openai.OpenAI,
        "async openai": lambda: openai.AsyncOpenAI(default_headers={"connection": "close"}),
        "ollama": lambda: ollama.Client(provider.url),
    }[kind]()
    thoughts = [prose(number, lines=2) for number in range(12)]

    def kinds(detector):
        steps = [
            detector.record(
                "look", {"at": thoughts.index(it) % 3}, prose(thoughts.index(it) % 3, 9), thought=it
            )
            for it in thoughts
        ]
        return {alarm.kind for alarm in steps if alarm}

    assert "repeated_thought" not in kinds(Detector(streak=2))
    assert "repeated_thought" in kinds(Detector(embedder=embedder, streak=2))
    assert len(embedded) == len(set(embedded))


@pytest.mark.parametrize(("duration", "first"), [(None, range(3, 9)), (30, range(19, 23))])
def test_a_slow_call_is_a_wait_until_patience_runs_out(duration, first):
    detector = Detector(patience_secs=600)
    alarms = [detector.record("job", {}, "In the pipeline.", duration=duration) for _ in range(30)]
    assert next(poll for poll, alarm in enumerate(alarms) if alarm) in first


def test_a_guard_times_its_calls():
    detector = Detector(laps=0)

    @detector.guard
    def job(seconds):
        time.sleep(seconds)
        return "In the pipeline."

    assert [(job(1), detector.last_alarm)[1] for _ in range(3)] == [None] * 3
    detector.reset()
    assert any((job(0), detector.last_alarm)[1] for _ in range(3))


@pytest.mark.parametrize("duration", [-1, float("nan"), float("inf"), "long"])
def test_a_duration_that_is_none_such_is_refused(duration):
    with pytest.raises(leeway.LeewayError, match="`duration` must be a number"):
        Detector().record("job", duration=duration)


def test_a_new_task_clears_the_loop_checks_and_allows_no_repeat(supervisor):
    supervisor.tool(effect="irreversible", name="pay")(lambda: "receipt")
    supervisor.tool(effect="read_only", name="inbox")(lambda: "No results.")
    with supervisor.run() as run:
        run.call("pay", {})
        for _ in range(12):
            run.new_task()
            run.call("inbox", {})
        assert not run.alarms
        with pytest.raises(leeway.Duplicate):
            run.call("pay", {})


def test_a_misspelt_setting_is_named():
    with pytest.raises(leeway.InvalidSetting, match="patience"):
        Detector(patiense=3)


def test_pruning_masks_old_results_and_nothing_else():
    messages = transcript([({"page": word(it)}, prose(it, lines=60)) for it in range(60)])
    pruned = leeway.prune_context(messages, 8000)
    assert len(pruned) == len(messages)
    assert (pruned[0], pruned[-1]) == (messages[0], messages[-1])
    assert len(pruned[2]["content"]) < len(messages[2]["content"]) / 4


@pytest.mark.parametrize("template", ["{{x.y}} {{x}}", "{{x}} {{x.y}}"])
def test_a_templates_schema(template):
    assert "y" in leeway.mustache_schema(template)["properties"]["x"]["properties"]
