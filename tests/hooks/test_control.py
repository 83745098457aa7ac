"""People's orders, and labels, through the hooks."""

import json
import socket
import subprocess

import pytest
from programs import ClaudeCode, Codex, Gemini
from rig.models import Turn
from session import denial, note

DONE = Turn("Done.")
READERS = {"claude-code": "Read", "codex": "view_image", "gemini": "read_file"}


def labels(session, **fields):
    session.before(session.call("ls"), **fields)
    return session.listing("runs")[0]["labels"]


def git(folder, *words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def test_a_session_is_labelled(session):
    assert labels(session, leeway_labels={"tenant": "acme"}) == {
        "agent": session.agent,
        "session": "s1",
        "repository": str(session.folder),
        "user": "tester",
        "host": socket.gethostname(),
        "tenant": "acme",
    }
    session.step("pwd", "/")
    assert session.leeway("show", session.run).count(" labelled ") == 1


def test_clones_and_worktrees_are_one_repository_with_no_credentials(claude):
    main, tree = claude.folder / "main", claude.folder / "tree"
    git(claude.folder, "init", "main")
    git(main, "commit", "--allow-empty", "--message=first")
    git(main, "worktree", "add", str(tree))
    (tree / "src").mkdir()
    assert labels(claude, cwd=tree / "src")["repository"] == str(main)
    for url in [
        "git@Example.com:acme/shop.git",
        "ssh://git@example.com:22/acme/shop",
        "https://ann:hunter/2@example.com/acme/shop.git/",
        "https://example.com/acme/shop?token=hunter",
    ]:
        git(main, "config", "remote.origin.url", url)
        assert labels(claude, cwd=tree / "src")["repository"] == "example.com/acme/shop"
    assert "hunter" not in claude.leeway("show", claude.run, "--json")


def test_install_passes_labels_on(claude):
    claude.leeway("hook", "install", "claude-code", "--label", "team=web ops")
    settings = json.loads((claude.folder / ".claude/settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    given = json.dumps({"session_id": "s1", "hook_event_name": "PreToolUse", **claude.call("ls")})
    subprocess.run(["/bin/sh", "-c", command], input=given.encode(), env=claude.env, check=True)
    assert len(claude.listing("runs", "--label", "team=web ops", "--label", "user=tester")) == 1
    assert claude.listing("runs", "--label", "team=web") == []
    assert "NAME=VALUE" in claude.leeway("hook", "claude-code", "--label", "team", code=2)


def test_a_pause_holds_calls_readers_subagents_and_prompts_and_is_no_loop(session):
    session.leeway("pause", session.run, "--why", "lunch")
    for _ in range(12):
        output = session.before(session.call("make"))
        assert "tester has paused this agent through Leeway (lunch)" in denial(output)
        assert "continue" not in output and "leeway orders" in output["systemMessage"]
    assert "paused" in denial(session.before(session.call(tool=READERS[session.agent], path="a")))
    assert "paused" in denial(session.before(session.call("ls"), agent_id="helper"))
    blocked = session.send("UserPromptSubmit", prompt="Go on.")
    assert blocked["decision"] in ("block", "deny") and "lunch" in blocked["reason"]
    session.leeway("resume", session.run)
    assert session.step("make", "built") == {}
    shown = session.leeway("show", session.run)
    assert shown.count("tester paused run") == 1 and "new instructions" not in shown


def test_a_stop_records_the_call_in_flight_and_ends_the_turn(session):
    call = session.call("make")
    assert session.before(call) == {}
    session.leeway("stop", "--label", "user=tester")
    outputs = [session.after(call, "built"), session.before(session.call("ls"))]
    assert "has stopped" in note(outputs[0]) and "has stopped" in denial(outputs[1])
    assert [it.get("continue") for it in outputs] == [
        None if session.agent == "codex" else False
    ] * 2
    assert 'returned "' in session.leeway("show", session.run)


def test_a_message_is_given_once_and_never_spent_on_an_answer_that_the_model_misses(session):
    session.configure('[tools.pay]\neffect = "irreversible"')
    assert session.before(session.call("sleep 9")) == {}
    session.leeway("tell", "--all", "Use the mirror.")
    session.send("SessionEnd")
    call = session.call(tool="pay", sum=1)
    assert session.before(call) == {}
    assert note(session.after(call, "paid")).endswith("who supervises this run: Use the mirror.")
    assert session.step("ls", "a") == {}
    session.leeway("tell", session.run, "Pay again.")
    refusal = denial(session.before(session.call(tool="pay", sum=1)))
    assert refusal.endswith("Pay again.") and "not run" in refusal
    assert denial(session.before(session.call(tool="pay", sum=1)))
    session.leeway("tell", session.run, "Be brief.")
    assert note(session.send("UserPromptSubmit", prompt="Sum up.")).endswith("Be brief.")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini])
def test_a_real_agent_is_told_and_then_stopped(start, kind):
    agent = start(kind)
    shown = []

    def script(calls):
        shown.append(agent.shown)
        if calls == 0:
            agent.leeway("tell", "--all", "Mind the gap.")
        if calls == 2:
            agent.leeway("stop", "--all")
        return Turn(calls=[agent.shell(f"echo {calls} >> steps")]) if calls < 5 else DONE

    agent.script = script
    agent.run("Count.")
    assert (agent.work / "steps").read_text() == "0\n1\n"
    assert [it.count("Mind the gap.") for it in shown[:3]] == [0, 1, 1]
    # Codex lets no hook end its turn.
    assert len(shown) == (6 if kind is Codex else 3)
    shown.clear()
    agent.run("Count again.")
    assert shown == []


def test_erasing_a_run_removes_what_it_was_told_and_leaves_it_stopped(claude):
    claude.step("ls", "a")
    claude.leeway("tell", claude.run, "Her name is Zelda.")
    claude.step("pwd", "/")
    claude.leeway("tell", claude.run, "Zelda has called.")
    claude.send("SessionEnd")
    claude.leeway("stop", claude.run)
    claude.leeway("erase", claude.run)
    assert "Zelda" not in claude.leeway("orders", "--history")
    assert not any(b"Zelda" in file.read_bytes() for file in claude.folder.rglob("leeway.db*"))
    assert "has stopped" in denial(claude.before(claude.call("ls")))
