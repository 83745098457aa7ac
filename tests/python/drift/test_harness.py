import asyncio
import pickle
from types import SimpleNamespace
from typing import TypedDict

import pytest
from langgraph.graph import END, START, StateGraph
from leeway import (
    PUBLISHED,
    Calibration,
    Harness,
    InvalidSetting,
    NeedsReview,
    Session,
    Supervisor,
    Team,
    Verdict,
)
from leeway.adapters.drift import (
    crewai_step_callback,
    from_openai_agents,
    guard,
    langgraph_node,
    middleware,
)

GOAL, TANGENT = "build the JSON parser", "add a caching layer"


def stubborn(context):
    """Works on the tangent until a person tells it not to."""
    if context.get("return") == "Drop it.":
        return {"goal": GOAL, "distance": 0}
    return {"goal": TANGENT}


def test_a_run_is_checked_against_its_goal_until_a_person_moves_it(supervisor):
    with supervisor.run("r", goal=GOAL) as run:
        assert run.check(goal=TANGENT, progress="advancing", distance=4).reason == "goal-drift"
        run.set_goal(TANGENT)
    with supervisor.run("r") as run:
        assert not run.check(TANGENT).drifting
        assert "2 steps · 1 drift" in run.harness().report()


def test_calibrations_are_checked_and_cannot_change():
    with pytest.raises(InvalidSetting, match="sum to 1"):
        Calibration(w_goal=0.9)
    with pytest.raises(InvalidSetting, match="Did you mean `goal_min`"):
        Supervisor("memory:", drift={"goal_mn": 0.9})
    with pytest.raises(AttributeError):
        PUBLISHED.goal_min = 0.1
    assert pickle.loads(pickle.dumps(PUBLISHED)).is_published
    assert not PUBLISHED.replace(goal_min=0.6).is_published


@pytest.mark.parametrize("is_async", [False, True])
def test_a_persons_answer_replaces_the_return(is_async):
    returns = []

    async def ask(_verdict, _context):
        return "Drop it."

    harness = Harness(GOAL)
    options = {"on_return": lambda _, it: returns.append(it["return"]), "escalate_after": 3}
    if is_async:
        context = asyncio.run(harness.arun(stubborn, on_escalate=ask, **options))
    else:
        context = harness.run(stubborn, on_escalate=ask, **options)
    assert (context["steps"], context["returns"], context["decision"]) == (4, 3, "Drop it.")
    assert "return" not in context
    assert [GOAL in note for note in returns] == [True] * 3


@pytest.mark.parametrize(("decision", "steps", "returns"), [("allow", 30, 1), ("stop", 1, 1)])
def test_a_person_may_allow_or_stop(decision, steps, returns):
    context = Harness(GOAL).run(
        stubborn, escalate_after=1, on_escalate=lambda *_: {"decision": decision}
    )
    assert (context["steps"], context["returns"]) == (steps, returns)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_harness_that_can_ask_nobody_warns_once_and_carries_on(is_async, caplog):
    harness = Harness(GOAL)
    if is_async:
        context = asyncio.run(harness.arun(stubborn, max_steps=5, escalate_after=2))
    else:
        context = harness.run(stubborn, max_steps=5, escalate_after=2)
    assert (context["steps"], context["returns"]) == (5, 5)
    assert caplog.text.count("nobody will be asked") == 1


def test_a_harness_that_can_ask_or_need_not_ask_does_not_warn(store, caplog):
    Harness(GOAL).run(stubborn, max_steps=1)
    Harness(GOAL).run(stubborn, escalate_after=1, on_escalate=lambda *_: "Drop it.")
    with Harness(GOAL, store=store) as harness:
        harness.run(stubborn, max_steps=1, escalate_after=2)
    assert "nobody will be asked" not in caplog.text


def test_drift_that_will_not_return_is_a_review(store, supervisor):
    with Harness(GOAL, store=store, run_id="r") as harness, pytest.raises(NeedsReview):
        harness.run(stubborn, escalate_after=2)
    (review,) = supervisor.reviews()
    assert (review.kind, review.tool, review.details["goal"]) == ("drift", None, TANGENT)

    async def answer_while_it_waits():
        with Harness(store=store, run_id="r", wait=60) as harness:
            agent = asyncio.create_task(harness.arun(stubborn))
            await asyncio.sleep(0.05)
            supervisor.respond(review, "Drop it.")
            return await agent

    assert asyncio.run(answer_while_it_waits())["steps"] == 1


def test_a_roles_note_goes_to_the_next_speaker():
    notes = []

    def agent(role, _history, injected):
        notes.append((role["role"], injected))
        return "I agree", 5

    roles = [{"role": "a", "recurse": "deep"}, {"role": "b", "recurse": "tight", "return": "Back!"}]
    assert Team(roles, GOAL).run(agent, max_turns=5)[3]["reason"] == "echo-spiral"
    assert notes[3:] == [("b", None), ("a", "Back!")]
    with pytest.raises(InvalidSetting, match="deep-search"):
        Team("deep", GOAL)


def test_a_session_counts_its_coverage_and_asks_for_the_state(store):
    session = Session("s", GOAL, store=store, nudge_after=2)
    assert session.tool("read", {"path": "a"}, result="alpha") is None
    from_openai_agents("s", "read", '{"path": "b"}', store=store, output="beta")
    assert "2 steps" in session.nudge()
    assert not session.check(GOAL, distance=3).drifting
    assert (session.steps, session.coverage, session.nudge()) == (3, 1 / 3, None)


def test_a_guard_and_middleware_check_in_the_enclosing_run(supervisor):
    returned = []

    @guard(on_return=lambda verdict, _: returned.append(verdict.reason))
    async def step(goal):
        return {"goal": goal}

    with supervisor.run(goal=GOAL):
        assert asyncio.run(step(TANGENT))["leeway"].drifting
        assert middleware()(SimpleNamespace(goal=TANGENT)).drifting
    assert returned == ["goal-drift"]
    assert asyncio.run(step(TANGENT))["leeway"].reason == "grounded"


def test_a_step_callback_passes_over_steps_that_it_cannot_read():
    callback = crewai_step_callback(lambda step: (step.thought, "advancing", None), Harness(GOAL))
    assert callback(object()) is None
    assert callback(SimpleNamespace(thought=TANGENT)).drifting


def test_a_real_graph_is_routed_back_to_its_goal():
    class State(TypedDict, total=False):
        goal: str
        leeway: Verdict

    graph = StateGraph(State)
    graph.add_node("agent", lambda _: {"goal": TANGENT})
    graph.add_node("check", langgraph_node(harness=Harness(GOAL)))
    graph.add_node("return", lambda _: {"goal": GOAL})
    for edge in [(START, "agent"), ("agent", "check"), ("return", "check")]:
        graph.add_edge(*edge)
    graph.add_conditional_edges("check", lambda it: "return" if it["leeway"].drifting else END)
    state = graph.compile().invoke({})
    assert (state["goal"], state["leeway"].drifting) == (GOAL, False)


def test_calls_that_leave_the_goal_raise_a_nudge():
    supervisor = Supervisor(
        "memory:",
        drift={"unspelled": True},
        embedder=lambda text: [1, 0] if "JSON" in text else [0, 1],
    )
    search = supervisor.tool(lambda query: f"all about {query}", name="search", effect="read_only")
    with supervisor.run(goal=GOAL) as run:
        for query in ["JSON", "Oslo", "Lima", "Pune", "Cork", "Graz", "Nice"]:
            search(query)
    assert [(alarm.kind, alarm.level) for alarm in run.alarms] == [("drift", "nudge")]


def test_an_embedder_may_be_the_embeddings_table():
    with pytest.raises(InvalidSetting, match="`url` must be"):
        Harness(embedder={"url": "nowhere", "model": "m"})
