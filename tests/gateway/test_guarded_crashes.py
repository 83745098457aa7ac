"""A payment is made once, wherever the agent or the gateway is killed."""

import copy
import json
import os
import pickle
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from rig.agents import API_ERRORS, EVERY_KIND, WHOLE_HISTORY, Chat, Gemini, PreviousResponse
from rig.gateway import wait_for
from rig.guarding import RULES, in_order, pay, plays, shown
from rig.models import Turn, shell
from rig.provider import EVENT_STREAM, Reply

BRIEFLY = 0.05
every_kind = pytest.mark.parametrize("kind", EVERY_KIND)
# The test's other threads hold no lock that the child needs.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class Job:
    """An agent in a process of its own, which saves its state before each request."""

    def __init__(self, kind, folder):
        self.kind, self.paid, self.saved = kind, folder / "paid", folder / "saved"
        self.paid.touch()

    @property
    def payments(self):
        return len(self.paid.read_text())

    def start(self, url, dies="", resumes=False):
        if pid := os.fork():
            return pid
        try:
            self.work(self.kind(url, streams=True), dies, resumes)
        finally:
            os._exit(0)

    def run(self, *args, **options):
        os.waitpid(self.start(*args, **options), 0)

    def work(self, agent, dies, resumes):
        def tool(_):
            if dies == "before paying":
                die()
            self.paid.write_text(self.paid.read_text() + "x")
            return die() if dies == "after paying" else "receipt 4411"

        def ask(ask=agent.ask):
            self.saved.write_bytes(pickle.dumps(agent.state()))
            said = ask()
            return die() if dies == "after reporting" and not said.calls else said

        agent.add_task("Pay.")
        if resumes:
            vars(agent).update(pickle.loads(self.saved.read_bytes()))
        agent.ask = ask
        agent.carry_on(tool)


def finish(job, gateway, person, resumes):
    """Runs the job again, and has a person who can see the bank answer any question."""
    job.run(gateway.url, resumes=resumes)
    asked = person.reviews()
    if asked:
        truth = ["--happened", '"receipt 4411"'] if job.payments else ["--did-not-happen"]
        person.answer("resolve", *truth)
        job.run(gateway.url)
    return len(asked)


@every_kind
@pytest.mark.parametrize("resumes", [False, True], ids=["afresh", "resumed"])
@pytest.mark.parametrize("point", ["before paying", "after paying", "after reporting"])
def test_an_agent_that_is_killed(guard, provider, person, tmp_path, kind, point, resumes):
    provider.model = plays([pay(5)])
    if resumes and kind.__name__ == "Conversation":
        # Its provider keeps the unanswered call, and takes no request but one with that call's result.
        resumes = False
    job, gateway = Job(kind, tmp_path), guard(wait=BRIEFLY)
    job.run(gateway.url, dies=point)
    if point == "after reporting":
        person.wait_until_nothing_is_in_flight()
    asked = finish(job, gateway, person, resumes)
    assert (job.payments, asked, provider.rejections) == (1, point != "after reporting", [])
    assert "receipt 4411" in shown(provider)


@every_kind
@pytest.mark.parametrize("point", ["in the reply", "at the call", "at the result"])
def test_a_gateway_that_is_killed(guard, provider, person, tmp_path, kind, point):
    provider.model = plays([pay(5)])
    job, gateway, replica = Job(kind, tmp_path), guard(), guard(wait=BRIEFLY)

    def fatally(request):
        *most, last = provider.play_model(request).body
        yield from most
        if point == "in the reply" or (point == "at the result" and job.payments):
            gateway.kill()
        yield last
        if point == "at the call":
            # The kill races with the intent, with the release and with the payment.
            time.sleep(len(kind.__name__) / 1000)
            gateway.kill()

    provider.answer = lambda request: Reply(fatally(request), headers=EVENT_STREAM)
    job.run(gateway.url)
    provider.answer = provider.play_model
    finish(job, replica, person, resumes=False)
    assert (job.payments, provider.rejections) == (1, [])


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
@pytest.mark.parametrize("victim", ["agent", "gateway"])
def test_a_kill_while_a_call_waits_for_approval(guard, provider, person, tmp_path, kind, victim):
    provider.model = plays([pay(500)])
    job, gateway = Job(kind, tmp_path), guard()
    agent = job.start(gateway.url)
    wait_for(person.reviews)
    gateway.kill() if victim == "gateway" else os.kill(agent, signal.SIGKILL)
    os.waitpid(agent, 0)
    person.answer("approve")
    assert (finish(job, guard(wait=BRIEFLY), person, resumes=True), job.payments) == (0, 1)


@pytest.mark.parametrize(
    "words",
    [
        "aborted",
        "[Tool call interrupted: its outcome is unknown]",
        "Operation interrupted or cancelled.",
        "Tool call execution denied.",
        "Error: the request timed out",
    ],
)
@pytest.mark.parametrize("table", ['effect = "irreversible"', 'key = ["to"]'])
def test_words_in_a_results_place_leave_the_outcome_unknown(guard, provider, person, words, table):
    provider.model = in_order([pay(5)], [pay(5)])
    made = []
    agent = Chat(guard(f"[tools.pay]\n{table}", wait=BRIEFLY).url)
    said = agent.run("Pay.", lambda it: made.append(it) or words)
    [review] = person.reviews()
    assert (len(made), review["id"] in said.text) == (1, True)


@pytest.mark.parametrize("kind", [Chat, Gemini])
def test_a_lost_call_that_comes_back_in_other_words_goes_to_a_person(guard, provider, person, kind):
    gateway = guard(wait=BRIEFLY)
    provider.model = in_order([pay(5, memo="rent")], [pay(5, memo="The rent.")])
    for calls in (1, 0):
        agent = kind(gateway.url)
        agent.add_task("Pay.")
        assert len(agent.ask().calls) == calls
    assert len(person.reviews()) == 2


@pytest.mark.parametrize("kind", [Chat, Gemini, PreviousResponse])
@pytest.mark.parametrize("words", [["Pay."], ["Go on."], ["Pay.", "Pay."], ["Pay.", "Go on."]])
def test_words_that_are_sent_into_a_lost_exchange_allow_no_repeat(
    guard, provider, bank, kind, words
):
    agent = kind(guard().url)
    agent.run("Hello.")
    saved = copy.deepcopy(agent.state())
    provider.model = in_order([pay(5)], [], [pay(5)])
    agent.run("Pay.", bank)
    vars(agent).update(saved)
    for task in words:
        agent.add_task(task)
    assert ("receipt 4411" in agent.carry_on(bank).text, bank) == (True, [5])


@every_kind
def test_a_conversation_that_is_played_again_pays_nothing_more(guard, provider, bank, kind):
    gateway = guard()
    for answer in ("Paid.", "She has it."):
        agent = kind(gateway.url)
        for task in ("Pay.", "Pay her once more."):
            turns = iter([Turn(calls=[pay(5)]), Turn(answer)])
            provider.model = lambda _, turns=turns: next(turns)
            agent.run(task, bank)
    assert bank == [5, 5]


def test_a_result_that_comes_after_all_ends_the_review(guard, provider, person, bank):
    provider.model = plays([pay(5)])
    gateway = guard(wait=BRIEFLY)
    slow, hasty = Chat(gateway.url), Chat(gateway.url)

    def slowly(arguments):
        assert "waits for a person" in hasty.run("Pay.", bank).text
        return bank(arguments)

    slow.run("Pay.", slowly)
    wait_for(lambda: person.reviews() == [])
    Chat(gateway.url).run("Pay.", bank)
    assert (bank, "receipt 4411" in shown(provider)) == ([5], True)


def test_a_key_that_another_run_never_answered_for_goes_to_a_person(guard, provider, person, bank):
    provider.model = plays([pay(5)])
    gateway = guard('tools.pay = { effect = "irreversible", key = ["to"], scope = "store" }')
    lost = Chat(gateway.url, headers={"x-leeway-run": "first"})
    lost.add_task("Pay.")
    assert lost.ask().calls
    with person.answering("resolve", "--happened", '"receipt 7"'):
        Chat(gateway.url, True, headers={"x-leeway-run": "second"}).run("Pay.", bank)
    assert (bank, "receipt 7" in shown(provider)) == ([], True)


def test_a_provider_that_numbers_its_calls_from_0_in_each_reply(guard, provider, bank, person):
    def renumbered(request):
        reply, _ = provider.chat(request.json)
        for number, call in enumerate(reply["choices"][0]["message"].get("tool_calls", [])):
            call["id"] = f"call_{number}"
        return Reply(json.dumps(reply).encode())

    provider.answer = renumbered
    provider.model = in_order([shell("ls")], [pay(5)], [shell("ls")], [pay(6)], [pay(5)])
    limit = 'limits = [{ name = "shell", tool = "shell", max = 100, then = "deny" }]\n'
    Chat(guard(limit + RULES).url).run("Pay.", bank)
    assert (bank, person.reviews()) == ([None, 5, None, 6], [])
    assert "receipt 4412" in provider.prompts[-1].messages[-1]["content"]


@every_kind
def test_with_no_store_a_guarded_call_is_held_back_and_others_pass(serve, provider, bank, kind):
    nowhere = {"LEEWAY_STORE": "postgres://127.0.0.1:1/leeway"}
    gateway = serve("--guard-calls", config=RULES + "[gateway]", env=nowhere)
    provider.model = in_order([shell("ls")], [pay(5)])
    try:
        words = kind(gateway.url, True).run("Pay.", bank).text
    except API_ERRORS as error:
        words = str(error)
    assert bank == [None]
    assert "Leeway has failed" in words or "cannot be journalled" in words


def test_a_store_that_comes_back_has_lost_nothing(guard, provider, bank, tmp_path):
    provider.model = in_order([pay(5)], [shell("ls")], [pay(5)])
    agent = Chat(guard().url)
    with closing(sqlite3.connect(tmp_path / "leeway.db", isolation_level=None)) as database:

        def lock_or_unlock(arguments):
            database.execute("BEGIN IMMEDIATE" if "amount" in arguments else "ROLLBACK")
            return bank(arguments)

        agent.run("Pay.", lock_or_unlock)
    assert bank == [5, None]
    assert "receipt 4411" in provider.prompts[-1].messages[-1]["content"]
