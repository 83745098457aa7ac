"""Responses conversations whose history the provider holds."""

import json

import openai
import pytest
from rig import models
from rig.agents import PreviousResponse
from rig.models import NOTE, fails


@pytest.fixture
def stopped(gateway, provider):
    """An agent whose latest response is a stop, which the provider never saw."""
    provider.model = models.stubborn
    agent = PreviousResponse(gateway.url)
    assert "leeway" in agent.run("Build it.", fails).marks
    provider.model = models.greets
    return agent


def test_the_provider_is_told_all_that_it_missed(stopped, provider):
    assert stopped.run("Try again.").text == "Hello there."
    result, stop, person = provider.prompts[-1].messages[-3:]
    assert result["output"] == models.FAILURE
    assert (stop["role"], stop["content"].startswith(NOTE)) == ("assistant", True)
    assert person == {"role": "user", "content": "Try again."}


def test_a_stop_can_be_continued_from_with_a_plain_string(stopped, provider):
    reply = stopped.openai.responses.create(input="Again.", previous_response_id=stopped.previous)
    assert reply.output_text == "Hello there."
    assert provider.prompts[-1].messages[-1] == {
        "type": "message",
        "role": "user",
        "content": "Again.",
    }


def test_a_stop_can_be_continued_from_after_a_restart(stopped, gateway, provider):
    gateway.restart()
    assert stopped.run("Try again.").text == "Hello there."
    assert provider.rejections == []


def test_a_stop_holds_until_a_person_speaks(stopped, provider):
    forwarded = len(provider.requests)
    assert "leeway" in stopped.ask().marks
    assert len(provider.requests) == forwarded
    assert stopped.run("Try again.").text == "Hello there."


def test_another_credential_does_not_get_the_kept_input(stopped, gateway, provider):
    stranger = PreviousResponse(gateway.url, key="sk-another")
    stranger.previous = stopped.previous
    stranger.run("What was that?")
    assert models.FAILURE not in json.dumps(provider.requests[-1].json)


def test_a_stop_that_cannot_be_recalled_is_a_clear_error(gateway, provider):
    agent = PreviousResponse(gateway.url)
    agent.previous = "resp_leeway_0123456789abcdef"
    with pytest.raises(openai.BadRequestError, match="send the whole conversation again"):
        agent.run("Go on.")
    assert provider.requests == []


def test_a_forgotten_history_is_watched_afresh(gateway, provider):
    agent = PreviousResponse(gateway.url)
    agent.run("Hello")
    gateway.restart()
    provider.model = models.stubborn
    assert "leeway" in agent.run("Build it.", fails).marks
