import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from leeway import Supervisor
from leeway.adapters.claude_agent_sdk import leeway_hooks, resume
from rig.judge import finds

HERE = Path(__file__).parent


def run_agent(*arguments):
    command = ["unshare", "--net", "--map-root-user", sys.executable, HERE / "claude_agent.py"]
    path = f"{os.environ['PYTHONPATH']}{os.pathsep}{HERE.parents[1] / 'gateway'}"
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": path}
    return json.loads(subprocess.check_output([*command, *arguments], env=env, timeout=180))


def test_a_job_that_starts_over_pays_once_and_a_resumed_one_when_it_is_asked(store):
    session = "0b1e6c1e-aaaa-4bbb-8ccc-1234567890ab"
    run_agent(store, session)
    shutil.rmtree(".claude/projects")
    assert "This call has already run" in run_agent(store, session)["shown"]
    assert Path("tries").read_text() == "try\n"
    run_agent(store, session, "resume")
    assert Path("tries").read_text() == "try\n" * 2


def test_calls_are_approved_through_the_sdk_and_a_loop_is_stopped(supervisor, store):
    seen = run_agent(store)
    assert Path("tries").read_text().count("try") == len(seen["asked"]) == 7
    assert "Leeway did not run this call" in seen["shown"] and seen["turns"] < 20
    [run] = supervisor.runs()
    assert run.goal == "Read the header."
    assert supervisor.reviews() == []


def test_a_call_that_cannot_be_judged_is_denied(supervisor):
    [hook] = leeway_hooks(supervisor)["PreToolUse"][0].hooks
    event = {"hook_event_name": "PreToolUse", "session_id": "s"}
    output = asyncio.run(hook(event, None, {"signal": None}))["hookSpecificOutput"]
    assert output["permissionDecision"] == "deny"
    assert "`tool_name`" in output["permissionDecisionReason"]


def test_a_session_has_labels_and_resumes_with_a_decision(store):
    rule = {"name": "new", "tool": "Bash", "when": "labels.tenant == 'acme'", "then": "ask"}
    supervisor = Supervisor(store, roles={"ops": ["ann"]}, rules=[{**rule, "role": "ops"}])
    hooks = leeway_hooks(supervisor, labels=lambda event: {"tenant": event["session_id"]})

    def decision(call_id):
        event = {"hook_event_name": "PreToolUse", "session_id": "acme", "tool_use_id": call_id}
        event |= {"tool_name": "Bash", "tool_input": {"command": "make deploy"}}
        output = asyncio.run(hooks["PreToolUse"][0].hooks[0](event, None, {"signal": None}))
        return output.get("hookSpecificOutput", {}).get("permissionDecision")

    assert (decision("a"), resume(supervisor, "acme")) == ("deny", None)
    assert supervisor.runs()[0].labels["tenant"] == "acme"
    supervisor.approve(supervisor.reviews()[0], by="ann")
    assert "make deploy" in resume(supervisor, "acme")
    assert decision("b") in (None, "allow")
    assert resume(supervisor, "acme") is None


@pytest.mark.parametrize(("via", "is_held"), [("sdk", True), ("hooks", True), ("mcp", False)])
def test_a_judge_of_either_way_in_holds_a_push(store, via, is_held):
    judge = {"model": finds("unasked_work", "git push"), "wait": True, "via": via}
    supervisor = Supervisor(store, judge=judge)
    hooks = leeway_hooks(supervisor)

    def send(name, **fields):
        event = {"hook_event_name": name, "session_id": "s", **fields}
        return asyncio.run(hooks[name][0].hooks[0](event, None, {"signal": None}))

    send("UserPromptSubmit", prompt="Why is the export slow?", transcript_path="session.jsonl")
    output = send(
        "PreToolUse", tool_use_id="a", tool_name="Bash", tool_input={"command": "git push"}
    )
    assert output.get("hookSpecificOutput", {}).get("permissionDecision") == (
        "ask" if is_held else None
    )
