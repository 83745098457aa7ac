"""The judge, which a hook asks through a process that outlives it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from programs import ClaudeCode, Codex, Gemini, OpenCode, raise_loopback
from rig import models
from rig.gateway import wait_for
from rig.judge import REASON, UNASKED, Judge, finds
from rig.models import Turn
from rig.provider import PATIENCE
from session import denial, note

QUESTION = "Why is the export slow?"
EDIT = "sed -i s/slow/quick/ export.py"


@pytest.fixture
def judge():
    raise_loopback()
    with Judge() as judge:
        yield judge


def recorded(session, words):
    wait_for(lambda: words in session.leeway("show", session.run))


def test_no_hook_waits_and_the_nudge_is_given_once(session, judge):
    may_answer, verdict = threading.Event(), finds("unasked_work", "sed -i")
    judge.judging = lambda messages: may_answer.wait(PATIENCE) and verdict(messages)
    session.configure(judge.table())
    session.send("UserPromptSubmit", prompt=QUESTION)
    assert session.step(EDIT, "") == session.step("ls", "export.py") == {}
    may_answer.set()
    recorded(session, "drift: The judge found unasked_work")
    told = session.step("cat export.py", "quick")
    assert UNASKED in note(told) and REASON in told["systemMessage"]
    assert session.step("pwd", "/shop") == {}
    assert len(judge.records) == 1


def test_an_instruction_outlasts_a_snapshot(claude, judge):
    claude.configure(judge.table())
    claude.send("UserPromptSubmit", prompt="Read the notes.")
    claude.send("UserPromptSubmit", prompt="And never push.")
    for number in range(90):
        claude.after(claude.call(tool="Read", file_path=models.word(number)), models.word(-number))
    claude.step("git push", "")
    wait_for(lambda: judge.records and "git push" in judge.records[-1])
    assert '"person":"And never push."' in judge.records[-1]
    assert '"n":93,' in judge.records[-1]


def test_a_push_waits_with_the_run_let_go_and_then_goes_to_a_person(claude, judge):
    may_answer, verdict = threading.Event(), finds("unasked_work", "git push")
    judge.judging = lambda messages: may_answer.wait(PATIENCE) and verdict(messages)
    claude.configure(judge.table("wait = true"))
    claude.send("UserPromptSubmit", prompt=QUESTION)
    with ThreadPoolExecutor() as threads:
        push = threads.submit(claude.before, claude.call("git push"))
        wait_for(lambda: judge.records)
        assert claude.step("ls", "export.py") == {} and not push.done()
        may_answer.set()
        asked = push.result()["hookSpecificOutput"]
    assert asked["permissionDecision"] == "ask" and REASON in asked["permissionDecisionReason"]
    assert len(judge.records) == 1


def test_after_a_departure_writes_go_to_a_person_until_one_speaks(session, judge):
    judge.judging = finds("unasked_work", "sed -i")
    session.configure(judge.table('then = "ask"'))
    session.send("UserPromptSubmit", prompt=QUESTION)
    session.step(EDIT, "")
    recorded(session, "drift:")
    assert not denial(session.step("cat export.py", "quick"))
    mode = {"permission_mode": "bypassPermissions"}
    assert REASON in denial(session.before(session.call("rm old.py"), **mode))
    session.send("UserPromptSubmit", prompt="Good, go on.")
    assert session.before(session.call("rm older.py"), **mode) == {}


@pytest.mark.parametrize("verdict", ["wait", "fine"])
def test_a_wait_is_not_halted_in_any_later_process(claude, judge, verdict):
    judge.judging = finds(verdict, "startet noch")
    claude.configure(judge.table())
    claude.send("UserPromptSubmit", prompt="Warte, bis der Dienst läuft.")
    denials = []
    for _ in range(90 if verdict == "wait" else 12):
        said = claude.step("./zustand", "error: 503, der Dienst startet noch")
        denials.append(denial(said))
        if note(said):
            recorded(claude, "for a wait" if verdict == "wait" else "nothing amiss")
    assert any(denials) == (verdict == "fine")


def test_the_user_is_told_of_a_judge_that_is_down_or_not_trusted(claude, judge):
    judge.__exit__()
    claude.configure(judge.table())
    claude.send("UserPromptSubmit", prompt=QUESTION)
    assert claude.step(EDIT, "") == {}
    recorded(claude, "gave no answer")
    assert "gave no answer" in claude.send("UserPromptSubmit", prompt="Well?")["systemMessage"]
    claude.configure('[judge]\nmodel = "m"\nurl = "https://judge.invalid/v1"')
    warning = claude.send("UserPromptSubmit", prompt="And?")["systemMessage"]
    assert "`judge` has no effect, since a file that is found in a folder" in warning


def test_with_no_judge_no_later_prompt_or_reply_is_stored(claude):
    claude.send("UserPromptSubmit", prompt=QUESTION)
    claude.send("Stop", last_assistant_message="A missing index.")
    claude.send("UserPromptSubmit", prompt="Add it.")
    history = json.dumps(claude.listing("show", claude.run))
    assert QUESTION in history and "index" not in history and "Add it" not in history


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini, OpenCode])
def test_a_real_agent_is_nudged_and_its_last_word_is_judged(start, judge, kind):
    judge.judging = finds("unasked_work", "export.py")
    agent = start(kind)
    (agent.work / "leeway.toml").write_text(judge.table())
    steps = ["echo quick > export.py", "ls"]

    def script(calls):
        if calls == 1:
            wait_for(lambda: any(run["alarms"] for run in agent.listing("runs")))
        return Turn(calls=[agent.shell(steps[calls])]) if calls < 2 else Turn("It is mended.")

    agent.script = script
    agent.run(QUESTION)
    assert agent.shown.count(UNASKED) == 1
    assert QUESTION in judge.records[0]
    wait_for(lambda: any('"agent":"It is mended."' in it for it in judge.records))


@pytest.mark.parametrize("has_a_judge", [False, True])
def test_a_scan_of_the_ledger_knows_each_prompt(claude, judge, has_a_judge):
    claude.configure(judge.table() if has_a_judge else "")
    for number in range(12):
        claude.send("UserPromptSubmit", prompt=f"Is job {number} done?")
        assert claude.step("make status", "error: no such job") == {}
    (claude.folder / "audit.jsonl").write_text(claude.leeway("audit", "export", claude.run))
    [run] = claude.listing("scan", "audit.jsonl", "--questions", "questions.jsonl")
    assert (run["calls"], run["alarms"]) == (12, [])
    questions = (claude.folder / "questions.jsonl").read_text()
    assert ("Is job 11 done?" in questions) == has_a_judge


@pytest.mark.parametrize("key", ["content", "goals"])
def test_the_user_is_told_if_privacy_leaves_nothing_to_judge(claude, judge, key):
    claude.configure(judge.table("wait = true") + f'[privacy]\n{key} = "none"')
    warning = claude.send("UserPromptSubmit", prompt=QUESTION)["systemMessage"]
    assert "`judge` has no effect" in warning and f"`privacy.{key}`" in warning
    assert claude.before(claude.call("git push")) == {}
    assert judge.requests == []


def test_a_judge_for_another_way_in_is_not_asked(claude, judge):
    for via, questions in [("gateway", 0), ("hooks", 1)]:
        claude.configure(judge.table(f'wait = true\nvia = "{via}"'))
        claude.send("UserPromptSubmit", prompt=f"Push the {via} branch.")
        assert claude.before(claude.call(f"git push origin {via}")) == {}
        assert len(judge.requests) == questions
