"""Old tool output is masked, and an edit that the provider rejects is taken back."""

import json
from itertools import pairwise

import pytest
from rig import models
from rig.agents import HELD_HISTORY, WHOLE_HISTORY, Chat, Messages
from rig.gateway import CHAT
from rig.models import NOTE, Turn, prose
from rig.provider import Reply

TASK = "Read the files, and NEVER touch prod. " + prose("task", lines=20)


def sent(provider):
    return json.dumps(provider.prompts[-1].messages)


def test_pruning_is_off_by_default(gateway, provider):
    provider.model = models.reads_files(50)
    agent = Chat(gateway.url)
    agent.run(TASK, models.cat)
    assert provider.prompts[-1].messages == agent.history[:-1]


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_old_output_is_masked_in_rare_steps(serve, provider, kind):
    provider.model = models.reads_files(50)
    agent = kind(serve("--max-tokens", "8000").url)
    assert agent.run(TASK, models.cat).text == "All read."
    steps = sum(
        later.messages[: len(earlier.messages) - 1] != earlier.messages[:-1]
        for earlier, later in pairwise(provider.prompts)
    )
    assert 1 <= steps <= 6
    assert len(sent(provider)) < len(json.dumps(agent.history)) / 2
    last = provider.prompts[-1].messages
    assert (len(last), json.dumps(TASK) in json.dumps(last[0])) == (len(agent.history) - 1, True)
    for prompt in provider.prompts:
        assert NOTE not in json.dumps(prompt.messages[-4:])
    assert provider.rejections == []


def test_only_tool_output_is_touched(serve, provider):
    provider.model = models.reads_files(12)
    agent = Chat(serve("--max-tokens", "100").url)
    agent.history = [{"role": role, "content": prose(role, 50)} for role in ("system", "developer")]
    agent.run(TASK, lambda arguments: prose(arguments, lines=800))
    provider.model = models.reads_files(24)
    agent.run(prose("more words from a person", lines=50), models.cat)
    pairs = zip(provider.prompts[-1].messages, agent.history, strict=False)
    assert {original["role"] for edited, original in pairs if edited != original} == {"tool"}


def test_a_repeated_error_is_collapsed_and_source_code_is_no_error(serve, provider):
    def tool(arguments):
        endings = [models.FAILURE, "class RetryException(Exception): pass"]
        return f"{endings[provider.prompts[-1].calls_made % 2]}\n{prose(arguments, lines=40)}"

    provider.model = models.reads_files(20)
    Chat(serve("--max-tokens", "3000", config="[loops.tools.shell]\nexempt = true").url).run(
        TASK, tool
    )
    results = [m["content"] for m in provider.prompts[-1].messages if m["role"] == "tool"]
    assert results[:4] == [
        f"{NOTE} Old output removed. It said: {models.FAILURE}",
        f"{NOTE} Old output removed.",
        f"{NOTE} Same error as before.",
        f"{NOTE} Old output removed.",
    ]


def test_results_in_block_form_are_masked(serve, provider):
    provider.model = models.reads_files(20)
    agent = Messages(serve("--max-tokens", "3000").url)
    agent.run(TASK, lambda arguments: [{"type": "text", "text": models.cat(arguments)}])
    masked = [{"type": "text", "text": f"{NOTE} Old output removed."}]
    assert provider.prompts[-1].messages[2]["content"][0]["content"] == masked


def test_under_signed_thinking_results_are_capped_and_never_rewritten(serve, provider):
    provider.model = models.thinking(models.reads_files(12))
    agent = Messages(serve("--max-tokens", "8000").url)
    assert agent.run(TASK, lambda arguments: prose(arguments, lines=300)).text == "All read."
    assert "bytes left out here" in sent(provider)
    assert len(sent(provider)) < len(json.dumps(agent.history)) / 2
    assert provider.rejections == []


@pytest.mark.parametrize("kind", HELD_HISTORY)
def test_a_history_that_the_provider_holds_is_not_pruned(serve, provider, kind):
    provider.model = models.reads_files(20)
    kind(serve("--max-tokens", "100").url).run(TASK, models.cat)
    assert provider.prompts[-1].notes == 0


def test_thinking_signed_without_the_gateway_is_dropped_and_that_is_logged(gateway, provider):
    provider.model = models.thinking(
        lambda prompt: models.stubborn(prompt) if prompt.calls_made < 6 else Turn("Stuck.")
    )
    direct, agent = Messages(provider.url), Messages(gateway.url)
    direct.run("Build it.", models.fails)
    agent.history = direct.history
    assert agent.run("Why?").text == "Stuck."
    assert len(provider.rejections) == 1
    assert '"thinking"' not in sent(provider)
    assert "sending it again without its thinking blocks" in gateway.log


@pytest.mark.parametrize("rejects_all", [False, True])
def test_a_rejected_edit_is_taken_back_once(gateway, provider, rejects_all):
    provider.model = models.heedful
    agent = Chat(gateway.url)
    agent.run("Build it.", models.fails)
    provider.requests.clear()
    provider.answer = lambda r: Reply(status=400 if rejects_all or NOTE.encode() in r.body else 200)
    body = json.dumps({"messages": agent.history[:-1]}).encode()
    assert gateway.request(CHAT, body).status == (400 if rejects_all else 200)
    assert [request.body == body for request in provider.requests] == [False, True]
    assert "sending it again without Leeway's edits" in gateway.log
