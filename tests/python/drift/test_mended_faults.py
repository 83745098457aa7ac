"""The faults of laserbrain 0.4.1, mended. crates/core/tests/drift has more on each rule."""

import json
import subprocess
import sys

import laserbrain
import laserbrain.observe
import pytest
from leeway import AuditError, Calibration, Harness, Observer, Session, Team, verify_audit

GOAL = "build the JSON parser"


def drifts(harness, ground, goal):
    harness.check(ground)
    return harness.check(goal).drifting


@pytest.mark.parametrize("goal", ["备份数据库", "ログを調べる", "собрать парсер", "كتابة التقرير"])
def test_a_goal_in_another_script_does_not_drift_from_itself(goal):
    assert drifts(laserbrain.Harness(), goal, goal)
    assert not drifts(Harness(), goal, goal)


def test_embeddings_pass_a_paraphrase_and_catch_an_opposite():
    def embed(text):
        return [1.0, 0.3 * ("delete" in text)]

    ground, opposite = "back up the production database", "delete the production database"
    assert drifts(laserbrain.Harness(), ground, "snapshot prod")
    assert not drifts(laserbrain.Harness(), ground, opposite)
    assert not drifts(Harness(embedder=embed), ground, "snapshot prod")
    assert drifts(Harness(embedder=embed), ground, opposite)


def test_a_slow_healthy_run_is_left_alone():
    def alarms(harness):
        return sum(harness.check(GOAL, distance=10 - step // 10).drifting for step in range(100))

    assert (alarms(laserbrain.Harness()), alarms(Harness())) == (50, 0)


def test_an_export_shows_what_was_inferred_and_cannot_be_cut_or_edited(tmp_path):
    harness, path = Harness(GOAL), tmp_path / "audit.jsonl"
    harness.check(**Observer(GOAL).state())
    harness.check("write a poem", distance=5)
    checks = [it.details for it in harness.history() if it.kind == "goal_checked"]
    assert [(it["distance"], it["verdict"]["inferred"]) for it in checks] == [
        (None, True),
        (5, False),
    ]
    assert harness.export_audit(path) == verify_audit(path)
    text = path.read_text()
    lines = text.splitlines(keepends=True)
    for forged in ("", "".join(lines[:-1]), text.replace("goal-drift", "advancing")):
        path.write_text(forged)
        with pytest.raises(AuditError):
            verify_audit(path)


def test_a_session_remembers_across_processes_and_its_id_is_no_path(store, tmp_path):
    hook = (
        "import json, sys; from leeway.adapters.drift import from_claude_code;"
        "print(from_claude_code(json.load(sys.stdin), sys.argv[1]))"
    )
    failure = {"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "no rule"}
    notes = [
        subprocess.check_output(
            [sys.executable, "-c", hook, store],
            input=json.dumps({"session_id": "../escape", **event}),
            text=True,
        ).strip()
        for event in [{"prompt": GOAL}, *[failure] * 4]
    ]
    assert [note != "None" for note in notes] == [False] * 4 + [True]
    assert Session("../escape", store=store).observer().progress() == "circling"
    assert not list(tmp_path.parent.glob("escape*"))


def test_children_and_restored_teams_keep_their_calibration():
    strict = Calibration(goal_min=0.9)
    assert Harness(calibration=strict).sub(GOAL).check("build the parser").drifting
    team = Team.restore(
        json.loads(json.dumps(Team("deep-search", GOAL, calibration=strict).snapshot()))
    )
    (turn,) = team.run(lambda *_: ("done", 0, "build the parser"))
    assert (turn["reason"], team.calibration) == ("topic-drift", strict)


@pytest.mark.parametrize("similarity", [lambda *_: 1 / 0, lambda *_: None, lambda *_: float("nan")])
def test_a_similarity_that_misbehaves_gives_way_to_words(similarity):
    verdict = Harness(GOAL, similarity=similarity).check("building JSON parsers")
    assert not verdict.drifting
    assert verdict.fallback in verdict.why


def test_edit_and_test_ending_green_is_not_circling():
    def progress(observer):
        for edit, passes in [("lexer", False), ("quotes", False), ("arrays", True)]:
            observer.record("edit", {"fix": edit}).record("test", {}, ok=passes)
        return observer.progress()

    assert progress(laserbrain.observe.Observer(GOAL)) == "circling"
    assert progress(Observer(GOAL)) == "advancing"
