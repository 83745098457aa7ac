"""A stuck agent is nudged and then stopped, through the official SDKs."""

import json
from itertools import pairwise

import pytest
from rig import models
from rig.agents import EVERY_KIND, KEY, WHOLE_HISTORY, Chat, Messages
from rig.gateway import CHAT
from rig.models import NOTE, Turn, fails

every_kind = pytest.mark.parametrize("kind", EVERY_KIND)
plain_and_streamed = pytest.mark.parametrize("streams", [False, True], ids=["plain", "streamed"])


@every_kind
@plain_and_streamed
def test_a_healthy_agent_never_notices(gateway, provider, kind, streams):
    provider.model = models.thinking(models.reads_files(8))
    said = kind(gateway.url, streams).run("Read the files.", models.cat)
    assert (said.text, said.marks, said.tokens) == ("All read.", {}, 1000)
    assert [prompt.notes for prompt in provider.prompts] == [0] * 9
    assert "WARN" not in gateway.log


@every_kind
@plain_and_streamed
def test_a_nudge_reaches_the_model_and_not_the_client(gateway, provider, kind, streams):
    provider.model = models.thinking(models.heedful)
    agent = kind(gateway.url, streams)
    said = agent.run("Build it.", fails)
    assert (said.text, said.marks) == ("I will ask for config.h instead.", {})
    assert NOTE in json.dumps(provider.prompts[-1].messages[-1])
    assert NOTE not in json.dumps(agent.history)
    assert provider.rejections == []
    assert gateway.log.count("nudge: ") == 1


@every_kind
@plain_and_streamed
def test_a_loop_is_stopped_and_a_person_can_carry_on(gateway, provider, kind, streams):
    provider.model = models.thinking(models.stubborn)
    agent = kind(gateway.url, streams)
    said = agent.run("Build it.", fails)
    assert said.text.startswith(f"{NOTE} This run was stopped.")
    assert said.marks["leeway"]["level"] == "stop"
    assert said.marks["leeway"]["why"] in said.text
    assert said.tokens == 0
    assert len(provider.requests) == agent.requests - 1
    assert provider.prompts[-1].notes >= 2
    assert gateway.log.index("nudge: ") < gateway.log.index("block: ") < gateway.log.index("stop: ")

    provider.model = models.reads_files(provider.prompts[-1].calls_made + 11)
    assert agent.run("Read the docs first.", models.cat).text == "All read."
    assert provider.rejections == []
    assert KEY not in gateway.log


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_notes_stay_in_place_on_later_requests_and_after_a_restart(gateway, provider, kind):
    def restart_and_fail(arguments):
        if provider.prompts[-1].notes and len(provider.prompts) % 2:
            gateway.restart()
        return fails(arguments)

    provider.model = models.thinking(models.stubborn)
    assert "leeway" in kind(gateway.url).run("Build it.", restart_and_fail).marks
    assert provider.prompts[-3].notes > 0
    for earlier, later in pairwise(provider.prompts):
        assert later.messages[: len(earlier.messages) - 1] == earlier.messages[:-1]
        assert models.Prompt(later.messages[: len(earlier.messages)], 0).notes == earlier.notes
    assert provider.rejections == []


def test_a_note_on_plain_text_outlasts_a_moving_cache_mark(gateway, provider):
    provider.model = lambda _: Turn(models.CHANT * 40)
    agent = Messages(gateway.url)
    agent.run("Think.")
    provider.model = models.thinking(models.reads_files(2))
    assert agent.run("Go on.", models.cat).text == "All read."
    assert (provider.prompts[-1].notes, provider.rejections) == (1, [])


@every_kind
def test_parallel_calls_stay_paired_around_a_note(gateway, provider, kind):
    provider.model = lambda _: Turn(calls=[models.shell("make a"), models.shell("make b")])
    assert "leeway" in kind(gateway.url).run("Build both.", fails).marks
    assert provider.prompts[-1].notes > 0
    assert provider.rejections == []


@plain_and_streamed
def test_a_stop_is_a_success_with_a_header(gateway, provider, streams):
    provider.model = models.stubborn
    agent = Chat(gateway.url)
    kind = agent.run("Build it.", fails).marks["leeway"]["kind"]
    answer = gateway.request(CHAT, {"messages": agent.history[:-1], "stream": streams})
    assert (answer.status, answer.headers["x-leeway-stop"]) == (200, kind)
    assert answer.body.endswith(b"data: [DONE]\n\n") == streams


def test_observing_reports_alarms_and_changes_nothing(serve, provider):
    gateway = serve("--observe-only")
    provider.model = lambda p: models.stubborn(p) if p.calls_made < 30 else Turn("Gave up.")
    assert Chat(gateway.url).run("Build it.", fails).text == "Gave up."
    assert provider.prompts[-1].notes == 0
    assert "stop (observed only): " in gateway.log


def test_the_highest_level_can_be_a_nudge(serve, provider):
    provider.model = lambda p: models.stubborn(p) if p.calls_made < 30 else Turn("Gave up.")
    assert Chat(serve("--highest-level", "nudge").url).run("Build it.", fails).text == "Gave up."
    assert provider.prompts[-1].notes > 0


def test_text_from_a_run_cannot_steer_the_terminal(gateway, provider):
    hostile = "\x1b[2J\r\nforged\x9b\u202e"
    provider.model = lambda _: Turn(calls=[(f"tool{hostile}", {"command": hostile})])
    agent = Chat(gateway.url, headers={"x-leeway-run": "a\tb"})
    agent.run("Build it.", lambda _: f"error: {hostile}")
    assert "stop: " in gateway.log
    assert not set("\x1b\r\x9b\u202e\t") & set(gateway.log)
    assert "\nforged" not in gateway.log
