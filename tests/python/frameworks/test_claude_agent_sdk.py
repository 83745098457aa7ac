import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from leeway.adapters.claude_agent_sdk import leeway_hooks

HERE = Path(__file__).parent


def test_calls_are_approved_through_the_sdk_and_a_loop_is_stopped(supervisor, store):
    command = [
        "unshare",
        "--net",
        "--map-root-user",
        sys.executable,
        HERE / "claude_agent.py",
        store,
    ]
    path = f"{os.environ['PYTHONPATH']}{os.pathsep}{HERE.parents[1] / 'gateway'}"
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": path}
    seen = json.loads(subprocess.check_output(command, env=env, timeout=180))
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
