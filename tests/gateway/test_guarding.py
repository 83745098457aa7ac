"""Rules, limits, approvals, loop blocks and never-twice, for agents on the official SDKs."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import models
from rig.agents import EVERY_KIND, WHOLE_HISTORY, Chat, Gemini, Messages, Responses
from rig.gateway import wait_for
from rig.guarding import RULES, WHY, in_order, pay, plays, shown
from rig.models import NOTE, Turn, shell
from rig.provider import EVENT_STREAM, PATIENCE, Reply

every_kind = pytest.mark.parametrize("kind", EVERY_KIND)
plain_and_streamed = pytest.mark.parametrize("streams", [False, True], ids=["plain", "streamed"])
BRIEFLY = 0.05


@every_kind
@plain_and_streamed
def test_an_allowed_call_runs_and_its_result_is_journalled(
    guard, provider, bank, leeway, kind, streams
):
    provider.model = plays([pay(5), shell("ls")], [pay(6)])
    gateway = guard()
    said = kind(gateway.url, streams, headers={"x-leeway-run": "job"}).run("Pay.", bank)
    assert (said.text, bank, provider.rejections) == ("Done.", [5, None, 6], [])
    assert NOTE not in shown(provider)
    assert "receipt 4411" in leeway("show", "gateway/job")
    assert "WARN" not in gateway.log


@every_kind
@plain_and_streamed
def test_a_denied_call_never_runs_and_the_model_goes_on(guard, provider, bank, kind, streams):
    provider.model = in_order([pay(5000)], [pay(50)])
    agent = kind(guard().url, streams)
    assert (agent.run("Pay.", bank).text, bank) == ("Done.", [50])
    assert agent.requests == 2
    assert all(WHY in json.dumps(prompt.messages) for prompt in provider.prompts[1:])
    assert agent.run("Thank you.").text == "Done."
    assert (len(provider.prompts), provider.rejections) == (4, [])


@every_kind
@plain_and_streamed
@pytest.mark.parametrize("calls", [[pay(5000), pay(7)], [shell("ls"), pay(5000), pay(7)]])
def test_the_other_calls_of_its_reply_still_run_on_any_replica(
    guard, provider, bank, kind, streams, calls
):
    provider.model = in_order(calls)
    first, second = guard(), guard()
    agent = kind(first.url, streams)

    def pay_and_move(arguments):
        agent.connect(second.url)
        return bank(arguments)

    assert agent.run("Pay.", pay_and_move).text == "Done."
    assert (bank[-1], len(bank), provider.rejections) == (7, len(calls) - 1, [])
    assert WHY in shown(provider)
    agent.connect(first.url)
    assert (agent.run("Thank you.").text, provider.rejections) == ("Done.", [])


@every_kind
@plain_and_streamed
def test_a_model_that_insists_has_its_turn_ended(guard, provider, bank, kind, streams):
    provider.model = lambda _: Turn(calls=[pay(5000)], thinking="Once more.")
    agent = kind(guard().url, streams)
    assert WHY in agent.run("Pay.", bank).text
    assert (bank, len(provider.prompts)) == ([], 4)
    provider.model = in_order([pay(5)])
    assert (agent.run("Pay less.", bank).text, bank, provider.rejections) == ("Done.", [5], [])


@every_kind
@plain_and_streamed
def test_an_approved_call_runs_once(guard, provider, bank, person, kind, streams):
    provider.model = plays([pay(500)])
    with person.answering("approve"):
        said = kind(guard().url, streams).run("Pay.", bank)
    assert (said.text, bank, provider.rejections) == ("Done.", [500], [])


@every_kind
@plain_and_streamed
def test_an_edited_call_runs_once_and_is_explained(guard, provider, bank, person, kind, streams):
    provider.model = plays([pay(500)])
    agent = kind(guard().url, streams)
    with person.answering("edit", "--args", '{"to": "ann", "amount": 60}'):
        said = agent.run("Pay.", bank)
    assert (said.text, bank) == ("Done.", [60])
    assert "A person changed the call" in shown(provider)
    assert (agent.run("Thank you.").text, provider.rejections) == ("Done.", [])


@pytest.mark.parametrize(
    "answer", [("reject", "--message", "Not so."), ("respond", "--message", "Not so.")]
)
def test_a_persons_words_reach_the_model(guard, provider, bank, person, answer):
    provider.model = plays([pay(500)])
    with person.answering(*answer):
        Chat(guard().url).run("Pay.", bank)
    assert (bank, "Not so." in provider.prompts[-1].messages[-1]["content"]) == ([], True)


@every_kind
@plain_and_streamed
def test_an_approval_outlasts_the_turn_that_waited_for_it(
    guard, provider, bank, person, kind, streams
):
    provider.model = in_order([pay(500)], [pay(500)], [pay(500)])
    agent = kind(guard(wait=BRIEFLY).url, streams)
    waits = agent.run("Pay.", bank).text
    assert agent.run("And now?", bank).text.endswith(waits[waits.index(NOTE) :])
    assert (person.answer("approve")["id"] in waits, bank) == (True, [])
    agent.connect(guard().url)
    assert (agent.run("It is approved.", bank).text, bank) == ("Done.", [500])
    assert (person.reviews(), provider.rejections) == ([], [])


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
@plain_and_streamed
def test_a_wait_longer_than_the_clients_patience(guard, provider, bank, person, kind, streams):
    provider.model = plays([pay(500)])
    agent = kind(guard().url, streams, patience=3)
    approval = threading.Timer(3.5, person.answer, ["approve"])
    approval.start()
    said = agent.run("Pay.", bank)
    approval.join()
    assert (said.text, bank, provider.rejections) == ("Done.", [500], [])


def test_two_calls_wait_together_and_a_third_waits_for_them(guard, provider, bank, person, leeway):
    provider.model = plays([pay(5), pay(500), pay(600)])
    agent = threading.Thread(target=Chat(guard().url, True).run, args=("Pay.", bank))
    agent.start()
    for review in wait_for(lambda: len(it := person.reviews()) == 2 and it):
        assert json.loads(leeway("runs", "--json"))["in_flight"] == 0
        leeway("review", "approve", review["id"])
    agent.join()
    assert bank == [5, 500, 600]


@every_kind
@plain_and_streamed
def test_a_repeat_gets_the_first_result(guard, provider, bank, kind, streams):
    provider.model = in_order([pay(5)], [shell("ls")], [pay(5)])
    agent = kind(guard().url, streams)
    assert ("receipt 4411" in agent.run("Pay.", bank).text, bank) == (True, [5, None])
    assert "receipt 4411" in json.dumps(provider.prompts[-1].messages[-1])
    provider.model = in_order([pay(5)], [pay(5)])
    assert "receipt 4413" in agent.run("Pay her once more.", bank).text
    assert (bank, provider.rejections) == ([5, None, 5], [])


def test_one_reply_with_the_same_call_twice(guard, provider, bank, person):
    provider.model = in_order([pay(5), pay(5)])
    assert (Chat(guard().url).run("Pay.", bank).text, bank) == ("Done.", [5])
    assert person.reviews() == []


def test_a_conversation_is_known_by_its_calls_when_its_opening_changes(guard, provider, bank):
    provider.model = in_order([pay(5)], [shell("ls")], [pay(5)])
    agent = Chat(guard().url)
    agent.history = [{"role": "system", "content": "The time is 0."}]

    def tool(arguments):
        agent.history[0]["content"] = f"The time is {time.monotonic()}."
        return bank(arguments)

    agent.run("Pay.", tool)
    assert bank == [5, None]
    assert "receipt 4411" in provider.prompts[-1].messages[-1]["content"]


def test_a_limit_and_a_key_hold_across_runs_and_apis(guard, provider, bank):
    rules = """
    tools.pay = { effect = "irreversible", key = ["to"], scope = "store" }
    limits = [{ name = "daily", tool = "pay", sum = "args.amount", max = 10, then = "deny" }]
    """
    gateway = guard(rules)
    payments = [(Chat, "ann"), (Messages, "ann"), (Gemini, "bob"), (Responses, "cy")]
    for kind, payee in payments:
        provider.model = plays([pay(4, to=payee)])
        kind(gateway.url, headers={"x-leeway-run": kind.__name__}).run("Pay.", bank)
    assert bank == [4, 4]
    assert "`daily`" in shown(provider)


@every_kind
def test_a_call_that_goes_on_with_a_loop_is_blocked(serve, provider, kind):
    def runs_of(*flags):
        made = []
        kind(serve(*flags).url, True).run("Build it.", lambda it: made.append(it) or models.FAILURE)
        return len(made)

    provider.model = models.thinking(models.stubborn)
    assert 2 < runs_of("--guard-calls") < runs_of()
    assert provider.rejections == []


def test_a_guarded_command_between_edits_is_no_loop(guard, provider):
    turns = [[it] for n in range(12) for it in (shell("make"), ("write", {"text": models.word(n)}))]
    provider.model = plays(*turns)
    limit = 'limits = [{ name = "shell", tool = "shell", max = 100, then = "deny" }]'
    gateway = guard(limit + '\nloops.highest_level = "block"')
    made = []

    def tool(arguments):
        made.append(arguments)
        return models.prose(len(made), 3) if "text" in arguments else "Built."

    assert (Chat(gateway.url).run("Write.", tool).text, len(made)) == ("Done.", 24)


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_text_and_other_calls_pass_while_the_reply_goes_on(guard, provider, kind):
    route, body = kind.hello()
    has_text = threading.Event()

    def slowly(request):
        reply = provider.play_model(request)
        *most, last = reply.body
        yield from most
        assert has_text.wait(PATIENCE)
        yield last

    provider.model = lambda _: Turn("Look", [shell("ls")] * (kind is not Gemini) + [pay(5000)])
    provider.answer = lambda request: Reply(slowly(request), headers=EVENT_STREAM)
    stream = guard().send(route, body).getresponse()
    passed = b""
    while b"Look" not in passed or (kind is not Gemini and b"ls" not in passed.split(b"shell")[-1]):
        passed += stream.read1()
    has_text.set()
    assert b'"pay"' not in passed + stream.read()


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_a_reply_whose_calls_are_released_keeps_its_bytes(guard, provider, kind):
    route, body = kind.hello()
    sent = []

    def kept(request):
        sent.extend(provider.play_model(request).body)
        return Reply(sent, headers=EVENT_STREAM)

    provider.model, provider.answer = plays([shell("ls"), pay(5)]), kept
    assert guard().request(route, body).body == b"".join(sent)


@pytest.mark.parametrize("kind", [Chat, Responses, Gemini])
def test_a_customer_need_see_no_word_of_leeways(guard, provider, bank, kind):
    gateway = guard(wait=BRIEFLY, more='stop_text = "A colleague will write."')
    provider.model = in_order([pay(5000)], [], [pay(500)])
    agent = kind(gateway.url, True)
    assert agent.run("Pay.", bank).text == "Let me see.Let me see."
    assert agent.run("Pay less.", bank).text == "Let me see.\n\nA colleague will write."
    assert (agent.run("Thank you.").text, bank, provider.rejections) == ("Done.", [], [])


def test_a_redacted_value_reaches_the_tool_and_not_the_store(guard, provider, tmp_path, leeway):
    provider.model = plays([pay(5, iban="DE89370400440532013000")], [pay(6, iban="none")])
    gateway = guard(RULES.replace("[[rules]]", 'redact = ["iban"]\n[[rules]]', 1))
    Chat(gateway.url, headers={"x-leeway-run": "job"}).run("Pay.", lambda it: f"Paid {it['iban']}")
    assert "Paid DE89" in shown(provider)
    assert "Paid [redacted" in leeway("show", "gateway/job")
    assert all(b"DE8937" not in file.read_bytes() for file in tmp_path.glob("leeway.db*"))


def test_a_rule_that_only_observes_is_recorded(guard, provider, bank, leeway):
    provider.model = plays([pay(5)])
    rule = 'rules = [{ name = "watched", tool = "pay", then = "deny", observe_only = true }]'
    Chat(guard(rule).url, headers={"x-leeway-run": "job"}).run("Pay.", bank)
    assert (bank, "watched" in leeway("show", "gateway/job")) == ([5], True)


def test_an_emulated_call_never_reaches_the_client(guard, provider, bank):
    provider.model = plays([pay(5)])
    Chat(guard('[emulate]\ntools = ["pay"]\ntemplates.pay = "As if {{amount}}."').url).run(
        "Pay.", bank
    )
    assert (bank, "As if 5." in provider.prompts[-1].messages[-1]["content"]) == ([], True)


def test_a_rule_that_is_added_holds_with_no_restart(guard, provider, bank):
    gateway = guard("")
    settings = gateway.folder / "leeway.toml"
    rule = '[[rules]]\nname = "new"\ntool = "pay"\nthen = "deny"\nvia = "gateway"\n'
    settings.write_text(f"{settings.read_text()}\n{rule}")
    wait_for(lambda: "took up" in gateway.log)
    provider.model = plays([pay(5)])
    assert ("`new` denies" in Chat(gateway.url).run("Pay.", bank).text, bank) == (True, [])


def test_a_stop_holds_for_a_call_that_is_approved_after_it(guard, provider, bank, person, leeway):
    provider.model = plays([pay(500)])
    with ThreadPoolExecutor() as pool:
        said = pool.submit(Chat(guard().url, True).run, "Pay.", bank)
        wait_for(person.reviews)
        leeway("stop", "--all")
        # No gateway goes by an older view of the orders.
        time.sleep(0.6)
        person.answer("approve")
    assert ("stopped" in said.result().text, bank, len(provider.prompts)) == (True, [], 1)
