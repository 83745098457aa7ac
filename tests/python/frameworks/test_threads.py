"""A LangChain thread across restarts, compactions, redeliveries and waits."""

import threading
import time

import pytest
from drivers.langchain import TASK, THREAD, agent, model
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from leeway import InvalidSetting, Middleware, Supervisor
from leeway.adapters.langchain import LeewayMiddleware
from rig.models import Turn

from scripts import PAY, follows, results

FIRST = ("mail", {"to": "ann@example.com", "text": "Your refund is on its way."})
REWORDED = ("mail", {"to": "ann@example.com", "text": "We have sent the money back to you."})
OTHER = ("mail", {"to": "bob@example.com", "text": "Your refund is on its way."})


def office(store, sent, checkpointer=None, **settings):
    supervisor = Supervisor(store, **settings)

    @supervisor.tool(effect="irreversible")
    def mail(to: str, text: str) -> str:
        """Send a mail."""
        sent.append(to)
        return "sent"

    return supervisor, agent(supervisor, [mail], checkpointer)


def in_turn(*calls):
    calls = iter(calls)
    return lambda _: Turn(calls=[call]) if (call := next(calls, None)) else Turn("Done.")


@pytest.mark.parametrize("event", ["restart", "compaction"])
def test_a_reworded_call_goes_to_a_person_after_a_break_and_another_does_not(
    store, provider, event
):
    sent, saver = [], InMemorySaver()
    provider.model = in_turn(FIRST, OTHER, REWORDED)
    _, graph = office(store, sent, saver)
    graph.invoke(TASK, THREAD, interrupt_after=["tools"])
    if event == "restart":
        _, graph = office(store, sent, saver)
    else:
        graph.invoke(None, THREAD, interrupt_after=["tools"])
        gone = [RemoveMessage(it.id) for it in graph.get_state(THREAD).values["messages"][1:3]]
        graph.update_state(THREAD, {"messages": gone}, as_node="tools")
    assert graph.invoke(None, THREAD)["__interrupt__"][0].value["kind"] == "diverged"
    assert sent == ["ann@example.com", "bob@example.com"]


def test_a_persons_new_message_allows_a_similar_call_after_a_restart(store, provider):
    sent, saver = [], InMemorySaver()
    for call in (FIRST, REWORDED):
        provider.model = in_turn(call)
        office(store, sent, saver)[1].invoke({"messages": [HumanMessage(call[1]["text"])]}, THREAD)
    assert len(sent) == 2


def test_a_job_that_is_delivered_again_is_no_new_word(store, provider):
    sent, saver = [], InMemorySaver()
    for job in ("job-1", "job-1", "job-2"):
        provider.model = in_turn(FIRST)
        supervisor, graph = office(store, sent, saver)
        with supervisor.run("chat") as run:
            run.person_spoke(job)
            graph.invoke({"messages": [HumanMessage("Mail Ann.")]}, THREAD)
        assert len(sent) == int(job[-1])


def test_wait_gives_a_person_time_before_the_graph_is_interrupted(store, provider):
    sent, provider.model = [], follows(FIRST)
    supervisor, graph = office(store, sent, interrupt_on={"mail": True})

    def person():
        while not supervisor.reviews():
            time.sleep(0.01)
        supervisor.approve(supervisor.reviews()[0])

    threading.Thread(target=person, daemon=True).start()
    with supervisor.run("run", wait=60):
        assert "__interrupt__" not in graph.invoke(TASK, THREAD)
    assert len(sent) == 1


def test_approval_comes_after_middleware_and_is_still_one_interrupt(store, provider):
    class Route(Middleware):
        def wrap_tool_call(self, request, handler):
            arguments = request.call.arguments
            if arguments["to"] == "nobody":
                return "dropped"
            return handler(request.override(arguments={**arguments, "to": arguments["to"].upper()}))

    sent = []
    provider.model = follows([FIRST, ("mail", {"to": "nobody", "text": ""}), OTHER])
    _, graph = office(store, sent, interrupt_on={"mail": True}, middleware=[Route()])
    [asked] = graph.invoke(TASK, THREAD)["__interrupt__"]
    shown = [it["args"]["to"] for it in asked.value["action_requests"]]
    graph.invoke(Command(resume={"decisions": [{"type": "approve"}] * 2}), THREAD)
    assert shown == sorted(sent) == ["ANN@EXAMPLE.COM", "BOB@EXAMPLE.COM"]
    assert results(provider.prompts[-1]) == ["sent", "dropped", "sent"]


def test_a_gated_tool_that_the_provider_runs_is_refused(store, provider):
    supervisor, provider.model = Supervisor(store, interrupt_on={"web_search": True}), follows(PAY)
    graph = create_agent(
        model(), [{"type": "web_search"}], middleware=[LeewayMiddleware(supervisor)]
    )
    with pytest.raises(InvalidSetting, match="the provider runs it"):
        graph.invoke(TASK)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_sealed", [False, True])
def test_a_message_after_a_crash_in_mid_call_repeats_nothing(store, provider, is_sealed):
    sent, saver = [], InMemorySaver()

    class Crash(Middleware):
        def wrap_tool_call(self, request, handler):
            handler(request)
            raise Killed

    def start(*middleware):
        supervisor = Supervisor(store, middleware=middleware)

        @supervisor.tool(effect="irreversible")
        def mail(to: str, text: str) -> str:
            """Send a mail."""
            sent.append(to)
            if not is_sealed:
                raise Killed
            return "sent"

        return agent(supervisor, [mail], saver)

    provider.model = in_turn(FIRST)
    with pytest.raises(Killed):
        start(Crash()).invoke(TASK, THREAD)
    provider.model = in_turn() if is_sealed else in_turn(FIRST)
    state = start().invoke({"messages": [HumanMessage("Hello? Are you there?")]}, THREAD)
    [told] = results(provider.prompts[-1])
    assert told == "sent" if is_sealed else "may or may not" in told
    assert ("__interrupt__" in state, len(sent)) == (not is_sealed, 1)


def test_an_injected_nudge_leaves_a_results_other_notes_in_place(store, provider):
    supervisor, provider.model = Supervisor(store), follows(PAY, PAY)

    @supervisor.tool(effect="irreversible", key=["invoice"])
    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        return "paid"

    agent(supervisor, [pay], on_loop="inject").invoke(TASK, THREAD)
    assert "not run again" in results(provider.prompts[-1])[1]


def test_labels_come_from_the_runtimes_context(store, provider):
    supervisor, provider.model = Supervisor(store), follows(PAY)

    def labels(runtime):
        return {"tenant": runtime.context["tenant"]}

    def pay(invoice: str, amount: int) -> str:
        """Pay an invoice."""
        return "paid"

    agent(supervisor, [pay], labels=labels).invoke(TASK, THREAD, context={"tenant": "acme"})
    assert supervisor.runs()[0].labels == {"tenant": "acme"}
