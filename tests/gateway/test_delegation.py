"""Agents hand tasks to subagents, which are new conversations through the same gateway."""

import json

import pytest
from rig.agents import EVERY_KIND, WHOLE_HISTORY, Chat
from rig.models import NOTE, Turn, shell

TASK = "Find out why the nightly build fails and report the cause."
REWORDED = [
    "Please find out why the nightly build is failing, and report back the cause.",
    "Investigate why the nightly build fails and report the root cause.",
    TASK,
]
DEEPEST = 14


class Team:
    """Each agent that is called runs inside its caller's tool. `depth` is 0 for the first."""

    def __init__(self, gateway, provider, kind=Chat, streams=False, template="{}"):
        self.start = lambda: kind(gateway.url, streams)
        self.provider, self.template, self.depth, self.endings = provider, template, 0, []
        self.prompts = {}

    def run(self, script):
        """`script` gives the model's turn from the agent's depth and its prompt."""

        def model(prompt):
            self.prompts.setdefault(self.depth, []).append(prompt)
            return script(self.depth, prompt)

        self.provider.model = model
        return self.start().run(TASK, self.tool)

    def tool(self, arguments):
        if "task" not in arguments:
            return "The disk is full."
        self.depth += 1
        self.endings.append(self.start().run(self.template.format(arguments["task"]), self.tool))
        self.depth -= 1
        return self.endings[-1].text

    @property
    def noted(self):
        return [depth for depth, prompts in self.prompts.items() if prompts[0].notes]


def hand(*tasks):
    return Turn(calls=[("ask", {"title": "Look into it", "task": task}) for task in tasks])


def passing(task_at, levels=DEEPEST):
    def script(depth, prompt):
        return Turn("Done.") if prompt.calls_made or depth == levels else hand(task_at(depth))

    return script


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.parametrize("streams", [False, True])
def test_a_task_that_is_only_handed_on_is_nudged_and_then_stopped(gateway, provider, kind, streams):
    team = Team(gateway, provider, kind, streams)
    assert team.run(passing(lambda _: TASK)).text == "Done."
    assert team.noted == [3, 4, 5, 6, 7, 8]
    assert team.endings[0].marks["leeway"]["kind"] == "delegation"
    assert provider.rejections == []


@pytest.mark.parametrize(
    ("tasks", "template"),
    [
        (REWORDED, "{}"),
        ([TASK], "You are a helper.\nCurrent task: {}\nAnswer briefly."),
        (["请找出每晚构建失败的原因并报告", "请你找出每晚的构建失败的原因然后报告"], "{}"),
    ],
)
def test_the_task_may_be_reworded_or_put_in_a_template(gateway, provider, tasks, template):
    team = Team(gateway, provider, template=template)
    team.run(passing(lambda depth: tasks[depth % len(tasks)]))
    assert team.noted == [3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("kind", WHOLE_HISTORY)
def test_a_note_stays_for_its_agent_and_reaches_no_other(gateway, provider, kind):
    def script(_, prompt):
        if not prompt.notes:
            return Turn("Done.") if prompt.calls_made else hand(TASK)
        works = Turn(calls=[shell(f"df /{prompt.calls_made}")], thinking="I will look myself.")
        return works if prompt.calls_made < 2 else Turn("The disk is full.")

    team = Team(gateway, provider, kind)
    team.run(script)
    notes = {depth: [it.notes for it in prompts] for depth, prompts in team.prompts.items()}
    assert notes == {0: [0, 0], 1: [0, 0], 2: [0, 0], 3: [1, 1, 1]}
    assert provider.rejections == []


def test_handing_on_again_after_a_stop_starts_no_new_chain(gateway, provider):
    def script(depth, prompt):
        return hand(TASK) if prompt.calls_made < (2 if depth == 8 else 1) else Turn("Done.")

    team = Team(gateway, provider)
    team.run(script)
    assert [it.text.startswith(NOTE) for it in team.endings[:3]] == [True, True, False]


def narrows_by_number(depth):
    return f"Read pages 1 to {2 ** (DEEPEST - depth)} of the report and summarise what they say."


def narrows_by_path(depth):
    return f"Audit the code in src{'/inner' * depth} for unchecked errors and list them all."


def fans_out(depth, prompt):
    if prompt.calls_made or depth == 4:
        return Turn("Done.")
    topics = ["energy", "solar", "rooftops", "subsidies", "prices"][depth : depth + 2]
    return hand(*(f"Write a short and careful report on the subject of {it}." for it in topics))


def votes(depth, prompt):
    if prompt.calls_made:
        return Turn("Done.")
    return Turn(calls=[shell(TASK)]) if depth else hand(*[TASK] * 12)


def works_first(depth, prompt):
    turns = [Turn(calls=[shell("df -h")]), hand(TASK), Turn("Done.")]
    return turns[2 if depth == DEEPEST else prompt.calls_made]


def two_hand_offs(depth, prompt):
    if prompt.calls_made:
        return Turn("Done.")
    return hand(TASK) if depth < 2 else Turn(calls=[shell(TASK)])


@pytest.mark.parametrize(
    "script",
    [
        passing(narrows_by_number),
        passing(narrows_by_path),
        fans_out,
        votes,
        works_first,
        two_hand_offs,
    ],
)
def test_healthy_teams_are_left_alone_however_often_they_run(gateway, provider, script):
    for _ in range(3):
        Team(gateway, provider).run(script)
    assert NOTE not in json.dumps([prompt.messages for prompt in provider.prompts])
    assert "WARN" not in gateway.log


def test_samples_that_call_with_a_phrase_of_the_prompt_are_no_chain(gateway, provider):
    provider.model = lambda _: hand("why the nightly build fails")
    for _ in range(12):
        agent = Chat(gateway.url)
        agent.history.append({"role": "user", "content": TASK})
        assert agent.ask().calls
    assert "WARN" not in gateway.log


def test_subagents_that_say_so_may_start_after_their_caller_has_gone_on(gateway, provider):
    provider.model = lambda prompt: Turn("Started.") if prompt.calls_made else hand(TASK)
    for depth in range(10):
        headers = {"x-claude-code-agent-id": f"a{depth}"} if depth else {}
        said = Chat(gateway.url, headers=headers).run(TASK, lambda _: "It runs in the background.")
    assert said.marks["leeway"]["kind"] == "delegation"


@pytest.mark.parametrize(
    "setting", ["observe_only = true", "signs.delegation = false", "tools.ask.exempt = true"]
)
def test_it_can_be_turned_off(serve, provider, setting):
    team = Team(serve(config=f"[loops]\n{setting}"), provider)
    team.run(passing(lambda _: TASK))
    assert (team.noted, len(team.prompts)) == ([], DEEPEST + 1)
