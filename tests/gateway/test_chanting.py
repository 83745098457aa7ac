"""A streamed reply that repeats itself is cut, and ends validly."""

import json

import pytest
from rig import models
from rig.agents import EVERY_KIND, WHOLE_HISTORY, Chat
from rig.gateway import wait_for
from rig.models import CHANT, Turn, prose
from rig.provider import PATIENCE, Reply

LONG_CHANT = CHANT * 200
STRUCTURED = "\n".join(
    [
        "Here is the report.",
        "| not started | no owner has been assigned yet |\n" * 100,
        "- Nothing was found in this place.\n" * 100,
        "```python",
        "Retry the call here.\n" * 100,
        "```",
    ]
)


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize(
    "turn",
    [Turn(LONG_CHANT), Turn(thinking=LONG_CHANT), Turn(LONG_CHANT, thinking=prose(0, lines=1))],
    ids=["text", "reasoning", "text after reasoning"],
)
def test_a_chant_is_cut_and_the_conversation_goes_on(gateway, provider, kind, turn):
    provider.model = lambda _: turn
    agent = kind(gateway.url, streams=True)
    said = agent.run("Think it over.")
    assert said.marks["leeway"]["cut"] is True
    assert said.text.endswith("it kept repeating itself.")
    assert len(said.text) < len(LONG_CHANT) / 4
    assert "cut: chanting" in gateway.log

    provider.model = models.thinking(models.reads_files(2))
    assert agent.run("Read the files.", models.cat).text == "All read."
    assert provider.rejections == []


@pytest.mark.parametrize("verse", ["let me think about it once more ", "让我再想一想这个问题"])
def test_a_chant_with_no_punctuation_is_cut_as_soon(gateway, provider, verse):
    provider.model = lambda _: Turn(verse * 200)
    said = Chat(gateway.url, streams=True).run("Think it over.")
    assert 1000 <= len(said.text.split("\n")[0].encode()) < 1250


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_a_cut_cancels_the_upstream(gateway, provider, kind):
    cancelled = []

    def never_ending(request):
        reply = provider.play_model(request)

        def chunks():
            yield b"".join(list(reply.body)[:-10])
            cancelled.append(request.is_cancelled_within(PATIENCE))

        return Reply(chunks(), headers=reply.headers)

    provider.model, provider.answer = lambda _: Turn(LONG_CHANT), never_ending
    kind(gateway.url, streams=True).run("Think it over.")
    assert wait_for(lambda: cancelled) == [True]


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_tables_lists_and_code_are_not_chanting(gateway, provider, kind):
    provider.model = lambda _: Turn(STRUCTURED)
    said = kind(gateway.url, streams=True).run("Report.")
    assert (said.text, said.marks) == (STRUCTURED, {})


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_the_arguments_of_a_call_are_never_cut(gateway, provider, kind):
    provider.model = lambda p: (
        Turn("Done.") if p.calls_made else Turn(calls=[models.shell(LONG_CHANT)])
    )
    said = kind(gateway.url, streams=True).run("Write.", lambda _: "ok")
    assert said.text == "Done."
    assert LONG_CHANT in json.dumps(provider.prompts[-1].messages)


@pytest.mark.parametrize(
    "setting",
    [
        "observe_only = true",
        "chanting = false",
        "signs.chanting = false",
        'highest_level = "nudge"',
    ],
)
def test_cutting_can_be_turned_off(serve, provider, setting):
    provider.model = lambda _: Turn(LONG_CHANT)
    assert Chat(serve(config=f"[loops]\n{setting}").url, streams=True).run("Go.").text == LONG_CHANT
