"""Rules, limits and keys that hold across sessions."""

import json

from session import denial

READERS = {"claude-code": "Read", "codex": "view_image", "gemini": "read_file"}
REFUND = '[tools.refund]\neffect = "irreversible"\nkey = ["order"]\nscope = "repository"\n'
OTHER = {"session_id": "s2"}


def secrets(tool):
    rule = f'name = "secrets"\ntool = "{tool}"\nwhen = "args.path.endsWith(\'.env\')"'
    return f'[[rules]]\n{rule}\nthen = "deny"\nwhy = "Ask for the value."\n'


def test_a_rule_denies_a_reader_with_its_reason_even_without_a_store(session):
    reader = READERS[session.agent]
    session.configure(secrets(reader))
    for store in ("sqlite:///leeway.db", "sqlite:////dev/null/leeway.db"):
        session.env["LEEWAY_STORE"] = store
        assert denial(session.before(session.call(tool=reader, path="README"))) is None
        assert "Leeway" in denial(session.before(session.call(tool=reader, path="a/.env")))
    session.env["LEEWAY_STORE"] = "sqlite:///leeway.db"
    assert "Ask for the value." in denial(session.before(session.call(tool=reader, path=".env")))
    assert f"secrets denies {reader}: Ask for the value." in session.leeway("show", session.run)


def test_an_observed_rule_is_only_shown(claude):
    claude.configure("observe_only = true\n" + secrets("Read"))
    assert claude.before(claude.call(tool="Read", path=".env")) == {}
    assert "secrets would deny Read" in claude.leeway("show", claude.run)


def test_a_limit_counts_writes_and_reads_of_all_a_users_sessions(session):
    reader = READERS[session.agent]
    limit = f'name = "few"\ntool = ["{session.shell}", "{reader}"]\nper = "labels.user"\nmax = 2'
    session.configure(f'[[limits]]\n{limit}\nthen = "deny"')
    assert session.step("make a", "built") == {}
    assert session.before(session.call(tool=reader, path="a"), **OTHER) == {}
    assert "the limit is 2, 2 is used" in denial(session.before(session.call("make b"), **OTHER))
    session.env["USER"] = "another"
    assert session.step("make b", "built", session_id="s3") == {}


def test_a_call_that_spends_of_a_limit_is_not_put_to_the_prompt(claude):
    def permission(settings, command):
        claude.configure(f"interrupt_on.Bash = true\n{settings}")
        return claude.before(claude.call(command))["hookSpecificOutput"]["permissionDecision"]

    limit = '[[limits]]\nname = "few"\ntool = "Bash"\nmax = 2\nthen = "deny"\n'
    assert permission(limit, "make a") == "deny"
    assert permission(limit + "observe_only = true", "make b") == "ask"


def test_a_yes_at_the_prompt_is_not_left_over_when_a_pause_comes_in_mid_call(claude):
    claude.configure("interrupt_on.Bash = true")
    claude.before(call := claude.call("deploy"))
    claude.leeway("pause", "--all")
    claude.after(call, "deployed")
    claude.leeway("resume", "--all")
    assert claude.before(claude.call("deploy"))["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_a_second_session_waits_for_the_first_and_then_gets_its_result(session):
    session.configure(REFUND)
    first = session.call(tool="refund", order="o-1")
    assert session.before(first) == {}
    again = session.call(tool="refund", order="o-1")
    assert "already started" in denial(session.before(again, **OTHER))
    session.after(first, "receipt 7")
    assert "receipt 7" in denial(session.before(again, **OTHER))
    shown = session.leeway("show", f"{session.agent}-s2")
    assert f"refund was not run again after effect 1 of run {session.run}" in shown
    elsewhere = {"session_id": "s4", "leeway_labels": {"repository": "example.com/other"}}
    assert session.before(again, **elsewhere) == {}


def test_a_second_session_waits_for_the_review_of_an_unknown_outcome(session):
    session.configure(REFUND)
    assert session.before(session.call(tool="refund", order="o-1")) == {}
    session.send("SessionEnd")
    again = session.call(tool="refund", order="o-1")
    assert f"review {session.run}:1 waits" in denial(session.before(again, **OTHER))
    session.leeway("review", "resolve", f"{session.run}:1", "--happened", json.dumps("receipt 7"))
    assert "receipt 7" in denial(session.before(again, **OTHER))


def test_each_persons_approval_is_shown(claude):
    claude.configure('[[rules]]\nname = "two"\ntool = "Bash"\nthen = "ask"\npeople = 2')
    assert "waits for a person" in denial(claude.before(claude.call("deploy")))
    for person in ("ann", "bob"):
        claude.leeway("review", "approve", f"{claude.run}:1", "--by", person)
    shown = claude.leeway("show", claude.run)
    assert "by ann: approved; it needs more people" in shown and "by bob: approved\n" in shown
    assert "1 approved call not made" in claude.leeway("runs")
