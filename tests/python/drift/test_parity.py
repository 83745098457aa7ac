"""`PUBLISHED` against the real laserbrain 0.4.1, which has no key here and so stays offline."""

import random

import laserbrain
import pytest
from leeway import PUBLISHED, Supervisor, Team

WORDS = """build building builds rebuilt the a to up JSON parser parsers parsing tests tested
    repeatedly migration deployment settings user's don't cache caches v2 3.5 fix-it snake_case
    boxes is IT edly ings ers café , ! 解析""".split()  # noqa: SIM905 (a list would fill a page)
PROGRESS = ["advancing"] * 12 + ["stuck", "circling"] * 2 + ["Advancing", "", None]
ODD_DISTANCES = [None, None, -3, 42, 2.9, "4", " 7.5 ", "far", "", float("nan"), float("inf"), []]


def phrase(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(0, 6)))


def states(chance):
    ground, distance = phrase(chance), chance.randint(0, 10)
    for _ in range(chance.randint(1, 14)):
        distance += chance.choice([-1, -1, 0, 0, 0, 1])
        goal = chance.choice([ground] * 4 + [f"{ground} {phrase(chance)}", phrase(chance)])
        odd = chance.random() < 0.1
        yield goal, chance.choice(PROGRESS), chance.choice(ODD_DISTANCES) if odd else distance


def settings(chance):
    if chance.random() < 0.8:
        return {}
    weights = chance.choice([(0.5, 0.3, 0.2), (0.25, 0.25, 0.5), (0.7, 0.15, 0.15)])
    return {
        "goal_min": chance.choice([0, 0.25, 0.5, 1]),
        "self_report_min": chance.choice([0, 0.2, 0.3]),
        "stall_window": chance.randint(1, 5),
        "echo_min": chance.choice([0.1, 0.2, 0.5]),
        "dialogue_window": chance.randint(1, 4),
        **dict(zip(["w_goal", "w_distance", "w_progress"], weights, strict=True)),
    }


def reading(verdict):
    return verdict.drifting, verdict.reason, verdict.phi, verdict.ground_score


@pytest.fixture
def harness():
    """A harness with no ground, under the published rules with these changes."""
    with Supervisor("memory:").run() as run:

        def fresh(changes):
            harness = run.harness(calibration=PUBLISHED.replace(**changes))
            harness.reset()
            return harness

        yield fresh


def test_10000_sequences_get_the_same_verdicts(harness):
    assert laserbrain.__version__ == "0.4.1"
    seen = set()
    for seed in range(10_000):
        chance = random.Random(seed)
        changes = settings(chance)
        ours = harness(changes)
        theirs = laserbrain.Harness(calibration=laserbrain.Calibration(**changes))
        for state in states(chance):
            verdict = ours.check(*state)
            assert reading(verdict) == reading(theirs.check(*state)), (seed, state)
            seen.add((verdict.reason, verdict.drifting))
    assert len(seen) == 10, "every reason came up, and each warning both ways"


def test_trees_stall_alike():
    supervisor, stalls = Supervisor("memory:"), 0
    for seed in range(100):
        chance = random.Random(seed)
        with supervisor.run() as run:
            nodes = [(run.harness(calibration=PUBLISHED), laserbrain.Harness())]
            for _ in range(20):
                pair, distance = chance.choice(nodes), chance.choice([None, *range(11)])
                if chance.random() < 0.2:
                    nodes.append(tuple(it.sub("a part", distance) for it in pair))
                else:
                    assert (
                        len({reading(it.check("the goal", distance=distance)) for it in pair}) == 1
                    )
                ours, theirs = (it.tree_status() for it in pair)
                for key in ("depth", "nodes", "steps", "since_progress", "root_checks", "stalled"):
                    assert ours[key] == theirs[key], (seed, key)
                stalls += ours["stalled"]
    assert stalls > 100


@pytest.mark.parametrize("preset", laserbrain.PRESETS)
def test_teams_are_judged_alike(preset, harness):
    seen = set()
    for seed in range(150):
        chance = random.Random(seed)
        changes, goal, refrain = settings(chance), phrase(chance), phrase(chance)
        said = [(chance.choice([refrain, phrase(chance)]), chance.randint(0, 9)) for _ in range(12)]

        def agent(_role, history, _injected, said=said):
            return said[len(history)]

        ours = Team(preset, goal, harness=harness(changes)).run(agent)
        theirs = laserbrain.Team(preset, goal, calibration=laserbrain.Calibration(**changes))
        assert [
            (it["role"], it["reason"], it["echo"], it["distance"], bool(it["return"]))
            for it in ours
        ] == [
            (it["role"], it["reason"], it["echo"], it["dist"], it["return"])
            for it in theirs.run(agent, verbose=False)
        ], seed
        seen |= {turn["reason"] for turn in ours}
    assert len(seen) == 5
