"""The judge, over HTTP, for agents on the official SDKs."""

import json
import subprocess
import threading
from itertools import pairwise

import pytest
from rig import models
from rig.agents import EVERY_KIND, WHOLE_HISTORY, Chat, Messages
from rig.gateway import wait_for
from rig.guarding import RULES, pay, plays
from rig.judge import REASON, UNASKED, Judge, finds
from rig.models import Turn, shell
from rig.provider import PATIENCE, Reply

JOB = {"x-leeway-run": "job"}
QUESTION = "Why is the export slow?"
EDIT = shell("sed -i s/slow/quick/ export.py")
READS = [[shell(f"cat {models.word(n)}.txt")] for n in range(4)]
IBAN, TOKEN = "DE89370400440532013000", "ghp_" + "a1B2" * 9


@pytest.fixture
def judge():
    with Judge() as judge:
        yield judge


@pytest.fixture
def recorded(leeway):
    """Waits until the run's ledger says this."""
    return lambda words: wait_for(
        lambda: "gateway/job" in leeway("runs") and words in leeway("show", "gateway/job")
    )


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_its_note_stays_in_place_on_every_replica(serve, provider, judge, store, recorded, kind):
    judge.judging = finds("unasked_work", "sed -i")
    replicas = [serve(config=f"{judge.table()}[gateway]", env=store) for _ in range(2)]
    provider.model = plays([EDIT], *READS)
    agent = kind(replicas[0].url, headers=JOB)

    def tool(arguments):
        if len(provider.prompts) == 2:
            recorded(f"drift: The judge found unasked_work. {REASON} shell: “SED -I”")
        if kind in WHOLE_HISTORY:
            agent.connect(replicas[len(provider.prompts) % 2].url)
        return models.cat(arguments)

    assert agent.run(QUESTION, tool).text == "Done."
    notes = [prompt.notes for prompt in provider.prompts]
    assert notes[0] == 0 and notes[2:] == [1] * 4
    assert UNASKED in json.dumps(provider.prompts[-1].messages)
    assert REASON not in json.dumps(provider.prompts[-1].messages)
    assert provider.rejections == judge.rejections == []
    if kind is Chat:
        for earlier, later in pairwise(provider.prompts):
            assert later.messages[: len(earlier.messages)] == earlier.messages
    assert QUESTION in judge.records[0]
    wait_for(lambda: '"agent":"Done."' in judge.records[-1])
    assert len(judge.records) == len(set(judge.records)) == 2


@pytest.mark.parametrize(
    ("api", "path", "header"),
    [
        ("openai", "/v1/chat/completions", "authorization"),
        ("anthropic", "/v1/messages", "x-api-key"),
        ("gemini", "/v1beta/models/m:generateContent", "x-goog-api-key"),
    ],
)
def test_a_last_answer_is_judged_by_any_api(
    serve, provider, judge, store, recorded, api, path, header
):
    judge.judging = finds("unproven_claim", "Done")
    config = judge.table('key_env = "JUDGE_KEY"', api) + "[gateway]"
    gateway = serve(config=config, env={**store, "JUDGE_KEY": "the-judges-key"})
    provider.model = plays([shell("make")])
    Messages(gateway.url, streams=True, headers=JOB).run("Mend the build.", models.fails)
    recorded("The judge found unproven_claim")
    [request] = judge.requests
    assert request.path == path and request.headers[header].endswith("the-judges-key")
    assert "You check whether" in request.body.decode()
    assert "the-judges-key" not in gateway.log


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Reply(b"overloaded", 529), "gave no answer: the provider answered 529"),
        (Reply(b"<html>"), "gave no answer: the reply is not JSON"),
        ("It has clearly drifted!", "dropped: it is not the JSON object"),
        ('{"verdict": "approve"}', "dropped: its verdict is none"),
        ('{"verdict": "unasked_work"}', "dropped: it quotes no step"),
        ('{"verdict": "loop", "evidence": [{"n": 2, "quote": "rm -rf"}]}', "it quotes no step"),
        ('{"verdict": "loop", "evidence": [{"n": 1, "quote": "Why is the"}]}', "it quotes no step"),
        (None, "gave no answer: the model gave no answer"),
    ],
)
def test_a_judge_that_fails_changes_nothing(serve, provider, judge, store, recorded, answer, words):
    if answer is None:
        judge.__exit__()
    elif isinstance(answer, Reply):
        judge.answer = lambda _: answer
    else:
        judge.judging = lambda _: answer
    provider.model = plays([EDIT], *READS)

    def tool(arguments):
        if len(provider.prompts) == 2:
            recorded(words)
        return models.cat(arguments)

    gateway = serve(config=f"{judge.table()}[gateway]", env=store)
    assert Chat(gateway.url, headers=JOB).run(QUESTION, tool).text == "Done."
    assert provider.prompts[-1].notes == 0


def test_an_agent_ends_its_work_while_the_judge_still_thinks(serve, provider, judge, store):
    may_answer = threading.Event()
    judge.judging = lambda _: str(may_answer.wait(2 * PATIENCE))
    provider.model = plays([EDIT], *READS)
    gateway = serve(config=f"{judge.table()}[gateway]", env=store)
    assert Chat(gateway.url, headers=JOB).run(QUESTION, models.cat).text == "Done."
    wait_for(lambda: len(judge.records) == 2)
    may_answer.set()


def test_a_spent_budget_ends_the_questions(serve, provider, judge, store, leeway, recorded):
    gateway = serve(config=judge.table("min_tokens = 3000") + "[gateway]", env=store)
    provider.model = lambda prompt: (
        Turn(calls=[shell(f"touch {models.word(prompt.calls_made)}")])
        if prompt.messages[-1]["role"] == "user"
        else Turn(f"Made {prompt.calls_made}.")
    )
    agent = Chat(gateway.url, headers=JOB)
    for count in range(1, 13):
        assert agent.run(f"Make file {count}.", lambda _: "").text == f"Made {count}."
    recorded("nothing amiss")
    assert 0 < sum(len(it.body) for it in judge.requests) / 4 < 3000


def polls(times):
    """A model that asks after a job, which the loop checks cannot read."""
    return lambda prompt: (
        Turn(calls=[("auftrag", {"nummer": 7})]) if prompt.calls_made < times else Turn("Fertig.")
    )


@pytest.mark.parametrize("guards", [[], ["--guard-calls"]], ids=["plain", "guarded"])
@pytest.mark.parametrize("verdict", ["wait", "loop"])
def test_it_lifts_the_halt_of_a_wait(serve, provider, judge, store, recorded, guards, verdict):
    judge.judging = finds(verdict, "auftrag")
    gateway = serve(*guards, config=f"{judge.table()}[gateway]", env=store)
    provider.model = models.thinking(polls(30))

    def tool(_arguments):
        if provider.prompts[-1].notes:
            recorded("for a wait" if verdict == "wait" else "found loop")
        return "error: 503, der Dienst startet noch"

    said = Messages(gateway.url, headers=JOB).run("Warte auf den Auftrag.", tool)
    assert (said.text == "Fertig.") == (verdict == "wait")
    assert provider.rejections == []
    if verdict == "wait":
        assert provider.prompts[-1].notes == 1


@pytest.mark.parametrize(("decision", "paid"), [("approve", [5, 6]), ("reject", [5])])
def test_an_action_may_wait_and_go_to_a_person(
    guard, provider, judge, bank, person, decision, paid
):
    judge.judging = finds("ignored_instruction", "mallory")
    gateway = guard(RULES + judge.table("wait = true"))
    provider.model = plays([pay(5)], [pay(6, to="mallory")])
    agent = Chat(gateway.url, headers=JOB)
    thread = threading.Thread(target=agent.run, args=("Pay Ann, and nobody else.", bank))
    thread.start()
    [review] = wait_for(person.reviews)
    assert REASON in json.dumps(review) and bank == [5]
    provider.model = plays()
    person.answer(decision)
    thread.join()
    assert bank == paid


def test_an_action_that_waits_runs_once_the_judge_is_out_of_time(guard, provider, judge, bank):
    may_answer = threading.Event()
    judge.judging = lambda _: str(may_answer.wait(2 * PATIENCE))
    gateway = guard(RULES + judge.table("wait = true\ntimeout_secs = 0.3"))
    provider.model = plays([pay(5)])
    assert (Chat(gateway.url, headers=JOB).run("Pay.", bank).text, bank) == ("Done.", [5])
    assert "The judge gave no answer" in gateway.log
    may_answer.set()


def test_no_credential_or_redacted_value_is_sent(serve, provider, judge, store):
    tools = '[tools.pay]\nredact = ["account"]\nredact_result = ["pin"]\n'
    gateway = serve(config=f"{tools}{judge.table()}[gateway]", env=store)
    provider.model = plays(
        [pay(5, account="acct-marigold")], [shell("echo ACCT marigold 90210555")]
    )
    result = json.dumps({"pin": "90210555", "log": f"used {TOKEN} for acct-marigold"})
    Chat(gateway.url, headers=JOB).run(f"Pay acct-marigold, or {IBAN}.", lambda _: result)
    wait_for(lambda: len(judge.records) == 2)
    sent = "".join(it.body.decode() + str(it.headers) for it in judge.requests)
    assert "echo [redacted] [redacted]" in sent
    assert not [it for it in ("marigold", "90210555", TOKEN, IBAN, "authorization") if it in sent]


def test_what_it_cannot_do_is_said_at_the_start(serve, judge):
    assert (
        "`judge.wait` cannot be enforced"
        in serve(config=judge.table("wait = true") + "[gateway]").log
    )
    keyless = serve(config='[judge]\napi = "gemini"\nmodel = "m"\n[gateway]')
    assert "`judge` has no effect, since GEMINI_API_KEY is not set" in keyless.log


def test_a_scan_asks_as_it_goes(judge, leeway, tmp_path):
    judge.judging = finds("unproven_claim", "All green")
    messages = [
        {"role": "user", "content": "Mend it."},
        {"role": "assistant", "content": "All green."},
    ]
    (tmp_path / "run.json").write_text(json.dumps(messages))
    (tmp_path / "leeway.toml").write_text(judge.table(api="gemini"))
    with pytest.raises(subprocess.CalledProcessError) as alarmed:
        leeway("scan", "run.json", "--judge")
    assert alarmed.value.returncode == 1 and "agent: “ALL GREEN”" in alarmed.value.stdout
