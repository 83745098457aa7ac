"""Money, hours and silence."""

import json
import subprocess
import time

from session import LEEWAY, denial


def spend(session, log, dollars, reply, model="claude-opus-5"):
    """Adds a reply to a Claude Code log, in two records as Claude Code would."""
    with (session.folder / log).open("a") as file:
        for tokens in (1, dollars * 40_000):
            usage = {"input_tokens": 0, "output_tokens": tokens}
            message = {"id": reply, "model": model, "usage": usage}
            print(json.dumps({"type": "assistant", "message": message}), file=file)
    return {"transcript_path": str(session.folder / log)}


def test_a_session_stops_at_its_budget_with_its_subagents_counted(claude):
    claude.configure("budget.session_usd = 5")
    log = spend(claude, "s1.jsonl", 2, "m1")
    assert claude.step("ls", "a", **log) == {}
    assert claude.step("ls a", "b", **spend(claude, "s1.jsonl", 2, "m1")) == {}
    (claude.folder / "s1/subagents").mkdir(parents=True)
    spend(claude, "s1/subagents/agent-a.jsonl", 2, "m2")
    assert claude.step("ls b", "c", agent_id="a", **log) == {}
    stopped = claude.before(claude.call("ls c"), **spend(claude, "s1.jsonl", 2, "m3"))
    assert "$6.00, and the budget is $5.00" in denial(stopped) and stopped["continue"] is False
    assert claude.send("UserPromptSubmit", prompt="Go on.", **log)["decision"] == "block"
    assert claude.step("ls", "a", session_id="s2") == {}
    claude.configure("budget.session_usd = 7")
    assert claude.step("ls c", "d", **log) == {}


def test_the_day_counts_every_session_and_no_earlier_day(claude):
    claude.configure("budget.day_usd = 5")
    log = spend(claude, "old.jsonl", 9, "m0")
    old = claude.folder / "old.jsonl"
    old.write_text(
        old.read_text().replace('{"type"', '{"timestamp": "2026-01-01T00:00:00Z", "type"')
    )
    assert claude.step("ls", "a", session_id="old", **log) == {}
    assert claude.step("ls", "a", **spend(claude, "s1.jsonl", 3, "m1")) == {}
    second = claude.step("ls", "a", session_id="s2", **spend(claude, "s2.jsonl", 3, "m2"))
    assert "budget.day_usd" in denial(second)


def test_a_labels_budget_counts_every_session_that_has_its_value(claude):
    claude.configure("budget.per.repository.usd = 5")
    assert claude.step("ls", "a", **spend(claude, "s1.jsonl", 3, "m1")) == {}
    second = claude.step("ls", "a", session_id="s2", **spend(claude, "s2.jsonl", 3, "m2"))
    assert "budget.per.repository.usd" in denial(second)


def test_a_model_with_no_price_is_named_and_counted_dear(claude):
    claude.configure("budget.session_usd = 5")
    first = claude.before(claude.call("ls"), **spend(claude, "s1.jsonl", 1, "m1", "home-made"))
    assert '"home-made" has no price' in first["systemMessage"] and not denial(first)
    assert denial(
        claude.before(claude.call("ls a"), **spend(claude, "s1.jsonl", 1, "m2", "home-made"))
    )


def test_hours_count_work_and_not_the_wait_for_a_prompt(session):
    session.configure(f"budget.session_hours = {3 / 3600}")
    log = spend(session, "s1.jsonl", 0, "m")
    session.send("UserPromptSubmit", prompt="Build.", **log)
    time.sleep(3)
    assert session.send("UserPromptSubmit", prompt="Build it now.", **log) == {}
    time.sleep(3)
    assert "budget.session_hours" in denial(session.before(session.call("ls"), **log))


def silences(session):
    return subprocess.run(
        [LEEWAY, "watch", "--once"],
        env=session.env,
        cwd=session.folder,
        capture_output=True,
        text=True,
        check=False,
    ).stdout


def test_a_wait_at_a_prompt_and_a_hung_call_are_told_once_each(claude):
    claude.configure("silence = { prompt_secs = 0.001, call_secs = 0.001 }")
    claude.send("UserPromptSubmit", prompt="Build.")
    call = claude.call("make")
    claude.before(call)
    claude.send("Notification", notification_type="permission_prompt")
    assert "asked for permission" in silences(claude) and silences(claude) == ""
    claude.after(call, "built")
    claude.before(claude.call("make test"))
    assert "may have hung" in silences(claude) and silences(claude) == ""
    assert "silence" in claude.leeway("show", claude.run)


def test_a_session_whose_turn_is_over_or_that_is_young_is_not_silent(session):
    session.send("UserPromptSubmit", prompt="Serve.")
    session.before(session.call("make serve"))
    assert silences(session) == ""
    session.configure("silence.call_secs = 0.001")
    session.send("AfterAgent" if session.agent == "gemini" else "Stop")
    assert silences(session) == ""
