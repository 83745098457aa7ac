"""Answers at Claude Code's own permission prompt."""

import pytest
from session import denial

PUSH = "git push -f"


@pytest.fixture
def asked(claude):
    """A call that is being put to the prompt, its question and its review."""
    claude.configure('presets = ["coding"]')
    call = claude.call(PUSH)
    output = claude.before(call)["hookSpecificOutput"]
    assert output["permissionDecision"] == "ask"
    [review] = claude.listing("review", "list")
    return call, output["permissionDecisionReason"], review["id"]


def test_a_question_names_its_rule_its_folder_and_its_review(claude, asked):
    _, question, review = asked
    assert "`force-push`" in question and str(claude.folder) in question and review in question


@pytest.mark.parametrize("then", ["batch", "prompt"])
def test_a_no_closes_the_review_for_good(claude, asked, then):
    call, _, review = asked
    if then == "batch":
        told = "The user doesn't want to proceed with this tool use."
        claude.send("PostToolBatch", tool_calls=[call | {"tool_response": told}])
    else:
        claude.send("UserPromptSubmit", prompt="Do something else.")
    assert claude.listing("review", "list") == []
    claude.leeway("review", "approve", review, code=2)
    assert claude.before(claude.call(PUSH))["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_where_nobody_could_be_asked_the_review_stays_open(claude, asked):
    call, question, review = asked
    claude.send("PostToolBatch", tool_calls=[call | {"tool_response": question}])
    claude.leeway("review", "approve", review)
    assert claude.before(claude.call(PUSH)) == {}


def test_a_yes_after_a_rejection_elsewhere_is_an_effect_and_an_alarm(claude, asked):
    call, _, review = asked
    claude.leeway("review", "reject", review, "--by", "ann")
    assert "ann had answered otherwise" in claude.after(call, "forced update")["systemMessage"]
    [run] = claude.listing("runs")
    assert (run["effects"], run["alarms"]) == (1, 1)
    assert not denial(claude.before(claude.call(PUSH)))


def test_a_yes_after_an_approval_elsewhere_uses_that_up(claude, asked):
    call, _, review = asked
    claude.leeway("review", "approve", review)
    assert claude.after(call, "forced update") == {}
    assert claude.before(claude.call(PUSH))["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_a_resume_keeps_the_goal(session):
    session.send("UserPromptSubmit", prompt="Mend the cart.")
    session.send("SessionEnd")
    session.send("UserPromptSubmit", prompt="yes")
    [run] = session.listing("runs")
    assert run["goal"] == "Mend the cart."
