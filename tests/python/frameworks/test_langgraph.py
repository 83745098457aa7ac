"""What only LangChain and LangGraph have: threads, interrupts, commands and nodes."""

import asyncio
import threading
import time
from typing import Annotated, TypedDict

import pytest
from drivers import langgraph
from drivers.langchain import TASK, THREAD, agent, model
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import get_executor_for_config
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, RetryPolicy, interrupt
from leeway import Supervisor
from leeway.adapters.langchain import LeewayMiddleware
from leeway.adapters.langgraph import LeewayToolNode, supervise_node, supervise_tools
from rig.models import CHANT, Turn, prose, word

from scripts import ADVICE, PAY, follows, results

APPROVE, REJECT = {"type": "approve"}, {"type": "reject", "message": "not this one"}
OTHER = ("pay", {"invoice": "inv-8", "amount": 5})


class State(TypedDict):
    answers: list


def bank(store, **settings):
    supervisor, paid = Supervisor(store, **settings), []

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        paid.append(invoice)
        return f"receipt-{len(paid)}"

    return supervisor, pay, paid


def search(query: str) -> str:
    """Search the help centre."""
    return "No results."


def stubborn(_prompt):
    return Turn(calls=[("search", {"query": "refunds"})])


def one_node(node, **options):
    builder = StateGraph(State).add_node("node", node, **options).add_edge(START, "node")
    return builder.compile(checkpointer=InMemorySaver())


def resume(*decisions, **more):
    return Command(resume={"decisions": list(decisions), **more})


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def pays_when_asked(prompt):
    return Turn(calls=[PAY]) if prompt.messages[-1]["role"] == "user" else Turn("Done.")


@pytest.mark.parametrize("is_wrapped_tool", [False, True])
def test_a_node_that_is_retried_gets_its_receipt(store, is_wrapped_tool):
    supervisor, pay, paid = bank(store)
    [wrapped], receipts = supervise_tools(supervisor, [pay]), []

    def node(state):
        receipts.append(wrapped.invoke(PAY[1]) if is_wrapped_tool else pay(**PAY[1]))
        if len(receipts) == 1:
            raise ConnectionError
        return {"answers": receipts}

    graph = one_node(
        node if is_wrapped_tool else supervise_node(supervisor, node),
        retry_policy=RetryPolicy(initial_interval=0, jitter=False),
    )
    assert graph.invoke({"answers": []}, THREAD)["answers"] == ["receipt-1"] * 2
    assert paid == ["inv-7"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_node_that_runs_again_after_an_interrupt_pays_once(store, is_async):
    supervisor, pay, paid = bank(store)

    def node(state):
        return {"answers": [pay("inv-7", 120), interrupt("Anything else?")]}

    async def anode(state):
        return node(state)

    graph = one_node(supervise_node(supervisor, anode if is_async else node))
    invoke = (lambda *it: asyncio.run(graph.ainvoke(*it))) if is_async else graph.invoke
    invoke({"answers": []}, THREAD)
    assert invoke(Command(resume="no"), THREAD)["answers"] == ["receipt-1", "no"]
    assert paid == ["inv-7"]


def test_each_answer_reaches_its_own_question_in_a_node(store):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})

    def node(state):
        return {"answers": [pay("a", 1), interrupt("Go on?"), pay("b", 2)]}

    graph = one_node(supervise_node(supervisor, node))
    graph.invoke({"answers": []}, THREAD)
    assert graph.invoke(resume(APPROVE), THREAD)["__interrupt__"][0].value == "Go on?"
    [asked] = graph.invoke(Command(resume="yes"), THREAD)["__interrupt__"]
    assert (asked.value["action_requests"][0]["args"]["invoice"], paid) == ("b", ["a"])
    assert graph.invoke(resume(APPROVE), THREAD)["answers"] == ["receipt-1", "yes", "receipt-2"]


def test_a_turns_approvals_are_one_interrupt_that_survives_a_restart(store, provider):
    provider.model = follows([PAY, OTHER])
    with SqliteSaver.from_conn_string("graph.db") as saver:
        supervisor, pay, _ = bank(store, interrupt_on={"pay": True})
        [asked] = agent(supervisor, [pay], saver).invoke(TASK, THREAD)["__interrupt__"]
        assert len(asked.value["action_requests"]) == len(asked.value["review_configs"]) == 2

        supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
        graph = agent(supervisor, [pay], saver)
        with pytest.raises(ValueError, match="2"):
            graph.invoke(resume(APPROVE), THREAD)
        assert len(supervisor.reviews()) == 2
        graph.invoke(resume(REJECT, APPROVE, by="ana"), THREAD)
    assert paid == ["inv-8"]
    assert "not this one" in results(provider.prompts[-1])[0]
    assert supervisor.review(asked.value["reviews"][0]).decided_by == "ana"


def test_a_review_decided_elsewhere_needs_no_answer(store, provider):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
    provider.model, graph = follows(PAY), agent(supervisor, [pay])
    graph.invoke(TASK, THREAD)
    Supervisor(store).approve(supervisor.reviews()[0])
    assert graph.invoke(None, THREAD)["messages"][-1].text == "Done."
    assert paid == ["inv-7"]


def test_an_answer_that_comes_too_late_approves_nothing(store, provider):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": {"expires_secs": 1}})
    provider.model, graph = follows(PAY), agent(supervisor, [pay])
    graph.invoke(TASK, THREAD)
    time.sleep(1.05)
    assert graph.invoke(resume(APPROVE), THREAD)["__interrupt__"]
    assert paid == []


def test_wrapped_tools_that_ask_at_once_take_only_answers_that_name_them(store, provider):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
    provider.model, both = follows([PAY, OTHER]), threading.Barrier(2, timeout=60)

    def at_once(request, handler):
        both.wait()
        return handler(request)

    graph = langgraph.graph(ToolNode(supervise_tools(supervisor, [pay]), wrap_tool_call=at_once))
    graph.invoke(TASK, THREAD)
    assert graph.invoke(resume(APPROVE), THREAD)["__interrupt__"]
    assert paid == []
    for review in supervisor.reviews():
        decision = APPROVE if review.arguments["invoice"] == "inv-8" else REJECT
        state = graph.invoke(resume(decision, reviews=[review.id]), THREAD)
    assert (paid, state["messages"][-1].text) == (["inv-8"], "Done.")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_an_answer_that_names_its_review_counts_whichever_call_takes_it(store, order):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})

    def node(state):
        with get_executor_for_config({"max_concurrency": 1}) as pool:
            calls = [pool.submit(pay, invoice, 1) for invoice in order]
        return {"answers": [call.result() for call in calls]}

    graph = one_node(supervise_node(supervisor, node))
    graph.invoke({"answers": []}, THREAD)
    reviews = {review.arguments["invoice"]: review for review in supervisor.reviews()}
    supervisor.approve(reviews["a"])
    assert "__interrupt__" not in graph.invoke(resume(APPROVE, reviews=[reviews["b"].id]), THREAD)
    assert paid == list(order)


def as_a_model_would(wrapped, invoice):
    arguments = {"invoice": invoice, "amount": 1}
    return wrapped.invoke(
        {"type": "tool_call", "name": "pay", "id": invoice, "args": arguments}
    ).text


@pytest.mark.parametrize("has_call_ids", [False, True])
def test_a_call_that_overtakes_another_does_not_take_its_approval(store, has_call_ids):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
    [wrapped], orders = supervise_tools(supervisor, [pay]), iter(["ab", "ab", "ba"])

    def call(invoice):
        return as_a_model_would(wrapped, invoice) if has_call_ids else pay(invoice, 1)

    def node(state):
        return {"answers": [call(invoice) for invoice in next(orders)]}

    graph = one_node(node if has_call_ids else supervise_node(supervisor, node))
    graph.invoke({"answers": []}, THREAD)
    graph.invoke(resume(APPROVE), THREAD)
    state = graph.invoke(resume(REJECT), THREAD)
    assert paid == ["a"]
    assert "must name `reviews`" in state["__interrupt__"][0].value["note"]


def test_wrapped_tools_that_ask_in_turn_take_plain_answers(store):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
    [wrapped] = supervise_tools(supervisor, [pay])

    def node(state):
        return {"answers": [wrapped.invoke({"invoice": it, "amount": 1}) for it in "ab"]}

    graph = one_node(node)
    graph.invoke({"answers": []}, THREAD)
    graph.invoke(resume(APPROVE), THREAD)
    assert paid == ["a"]
    assert graph.invoke(resume(APPROVE), THREAD)["answers"] == ["receipt-1", "receipt-2"]


def test_approvals_of_earlier_steps_leave_plain_answers_working(store):
    supervisor, pay, paid = bank(store, interrupt_on={"pay": True})
    [wrapped] = supervise_tools(supervisor, [pay])
    graph = one_node(
        lambda state: {"answers": [as_a_model_would(wrapped, it) for it in state["answers"]]}
    )
    for invoices in ["ab", "cd"]:
        state = graph.invoke({"answers": list(invoices)}, THREAD)
        for _ in invoices:
            assert "note" not in state["__interrupt__"][0].value
            state = graph.invoke(resume(APPROVE), THREAD)
    assert paid == list("abcd")


def test_a_wrapped_tool_that_a_node_calls_twice_runs_twice(supervisor):
    states = iter(["pending", "done"])

    def status(job: str) -> str:
        """Look a job up."""
        return next(states)

    [wrapped] = supervise_tools(supervisor, [status])
    graph = one_node(lambda state: {"answers": [wrapped.invoke({"job": "7"}) for _ in range(2)]})
    assert graph.invoke({"answers": []}, THREAD)["answers"] == ["pending", "done"]


def test_an_unknown_outcome_is_an_interrupt(store, provider):
    supervisor, tries = Supervisor(store), []

    @supervisor.tool(effect="irreversible")
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        tries.append(1)
        raise ConnectionError

    provider.model, graph = follows(PAY), agent(supervisor, [pay])
    with pytest.raises(ConnectionError):
        graph.invoke(TASK, THREAD)
    [asked] = graph.invoke(None, THREAD)["__interrupt__"]
    assert asked.value["kind"] == "unknown_outcome"
    answer = {"reviews": asked.value["reviews"], "resolution": "happened", "result": "by hand"}
    graph.invoke(Command(resume=answer), THREAD)
    assert (results(provider.prompts[-1]), tries) == (["by hand"], [1])


@pytest.mark.parametrize("restarts", [False, True])
def test_a_person_who_asks_again_is_obeyed(store, provider, restarts):
    supervisor, pay, paid = bank(store)
    provider.model, saver = pays_when_asked, InMemorySaver()
    for _ in range(3):
        agent(supervisor, [pay], saver).invoke(says("Pay it."), THREAD)
        if restarts:
            supervisor = Supervisor(store)
            pay = supervisor.tool(pay.__wrapped__, effect="irreversible")
    assert len(paid) == 3


def test_a_request_that_is_sent_again_after_a_failure_is_no_new_instruction(store, provider):
    supervisor, pay, paid = bank(store)
    graph = agent(supervisor, [pay])

    def goes_down(prompt):
        return Turn(calls=[PAY]) if not prompt.calls_made else 1 / 0

    provider.model = goes_down
    with pytest.raises(Exception, match="Connection error"):
        graph.invoke(says("Pay it."), THREAD)
    provider.model = pays_when_asked
    graph.invoke(says("Pay it."), THREAD)
    assert len(paid) == 1


def test_a_thread_with_no_checkpointer_that_is_invoked_again_gets_its_receipt(store, provider):
    supervisor, pay, paid = bank(store)
    provider.model = follows(PAY)
    graph = create_agent(model(), [pay], middleware=[LeewayMiddleware(supervisor)])
    for _ in range(2):
        graph.invoke(TASK, THREAD)
        assert results(provider.prompts[-1]) == ["receipt-1"]
    assert len(paid) == 1


def test_invocations_with_no_thread_are_runs_of_their_own(store, provider):
    supervisor, pay, paid = bank(store)
    provider.model = follows(PAY)
    graph = create_agent(model(), [pay], middleware=[LeewayMiddleware(supervisor)])
    states = asyncio.run(graph.abatch([TASK] * 8))
    assert len(paid) == 8 and list(states[0]) == ["messages"]
    assert [(run.effects, run.state) for run in supervisor.runs()] == [(1, "closed")] * 8


def test_a_command_and_an_artifact_are_replayed_whole(store, provider):
    ran = []

    @tool
    def note(text: str, id: Annotated[str, InjectedToolCallId]) -> Command:
        """Take a note."""
        ran.append(text)
        return Command(
            update={"messages": [ToolMessage("noted", tool_call_id=id, artifact={1, 2})]}
        )

    provider.model = follows(("note", {"text": "hi"}))
    for _ in range(2):
        state = langgraph.graph(LeewayToolNode(Supervisor(store), [note])).invoke(TASK, THREAD)
        assert (state["messages"][2].text, state["messages"][2].artifact) == ("noted", {1, 2})
    assert ran == ["hi"]


def test_what_the_graph_injects_into_a_wrapped_tool_is_not_stored(supervisor, provider):
    def count(label: str, state: Annotated[dict, InjectedState]) -> str:
        """Count the messages."""
        return f"{label} {len(state['messages'])}"

    provider.model = follows(("count", {"label": "seen"}))
    langgraph.graph(ToolNode(supervise_tools(supervisor, [count]))).invoke(TASK, THREAD)
    [effect] = supervisor.effects("thread")
    assert (effect.arguments, effect.result) == ({"label": "seen"}, "seen 2")


@pytest.mark.parametrize("on_loop", ["answer", "inject"])
def test_an_agent_that_heeds_nothing_is_stopped(supervisor, provider, on_loop):
    provider.model = stubborn
    last = agent(supervisor, [search], on_loop=on_loop).invoke(TASK, THREAD)["messages"][-1]
    assert (last.type, last.name) == ("ai", "leeway")
    first_note = next(it for it in provider.prompts[-1].messages if ADVICE in str(it["content"]))
    assert first_note["role"] == {"answer": "tool", "inject": "user"}[on_loop]
    for earlier, later in zip(provider.prompts, provider.prompts[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages


@pytest.mark.parametrize("retry_node", [None, "agent"])
def test_a_wrapped_node_gets_the_advice_and_is_stopped(supervisor, provider, retry_node):
    provider.model = stubborn
    graph = langgraph.graph(
        ToolNode([search]), lambda node: supervise_node(supervisor, node, retry_node=retry_node)
    )
    last = graph.invoke(TASK, THREAD | {"recursion_limit": 100})["messages"][-1]
    assert (last.type, last.name) == ("ai", "leeway")
    assert any(ADVICE in prompt.messages[-1]["content"] for prompt in provider.prompts)


def test_a_reply_that_chants_is_told_so_with_its_result(supervisor, provider):
    chant = Turn(CHANT * 30, [("search", {"query": "refunds"})])
    provider.model = lambda prompt: Turn("Done.") if prompt.calls_made else chant
    answer = agent(supervisor, [search]).invoke(TASK, THREAD)["messages"][2]
    assert answer.response_metadata["leeway"]["kind"] == "chanting"
    assert answer.text != "No results."


def test_a_reply_that_chants_raises_its_alarm_though_its_call_is_refused(store, provider):
    supervisor, pay, _ = bank(store)
    turns = iter([Turn(calls=[PAY]), Turn(CHANT * 30, [PAY]), Turn("Done.")])
    provider.model = lambda _: next(turns)
    refusal = agent(supervisor, [pay]).invoke(TASK, THREAD)["messages"][4]
    alarm = refusal.response_metadata["leeway"]
    assert (refusal.status, alarm["kind"]) == ("error", "chanting")
    assert alarm["advice"] in refusal.text


def test_pruning_changes_what_the_model_is_sent_and_not_the_state(supervisor, provider):
    def read(page: str) -> str:
        """Read a page."""
        return prose(page, lines=120)

    provider.model = follows(*[("read", {"page": word(it)}) for it in range(24)])
    state = agent(supervisor, [read], max_tokens=6000).invoke(TASK, THREAD)
    sent = results(provider.prompts[-1])
    assert state["messages"][2].text == read(word(0))
    assert len(sent[0]) < len(sent[-1]) / 4
