"""Gives `leeway hook` the events of a session, in the shapes that each agent sends."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

LEEWAY = os.environ.get("LEEWAY_BIN", str(Path(__file__).parents[2] / "target/debug/leeway"))
GEMINI_EVENTS = {
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
}


def denial(output):
    """Why the call is denied, or None."""
    specific = output.get("hookSpecificOutput", {})
    if "deny" in (output.get("decision"), specific.get("permissionDecision")):
        return output.get("reason") or specific["permissionDecisionReason"]
    return None


def note(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext")


class Session:
    def __init__(self, agent, folder):
        self.agent, self.folder, self.ids = agent, folder, itertools.count()
        self.shell = "run_shell_command" if agent == "gemini" else "Bash"
        self.env = {"HOME": str(folder), "USER": "tester"}
        self.run = f"{agent}-s1"

    def configure(self, settings):
        (self.folder / "leeway.toml").write_text(settings)

    def leeway(self, *words, stdin=b"", cwd=None, code=0):
        options = {"input": stdin, "env": self.env, "capture_output": True, "timeout": 60}
        ran = subprocess.run([LEEWAY, *words], cwd=cwd or self.folder, check=False, **options)
        assert ran.returncode == code, ran.stderr
        return (ran.stderr if code else ran.stdout).decode()

    def send(self, event, cwd=None, **fields):
        if self.agent == "gemini":
            event = GEMINI_EVENTS.get(event, event)
            fields.pop("tool_use_id", None)
        given = json.dumps({"session_id": "s1", "hook_event_name": event, **fields}).encode()
        printed = self.leeway("hook", self.agent, stdin=given, cwd=cwd)
        assert printed.strip() != "{}"
        return json.loads(printed or "{}")

    def peak_megabytes(self, event, **fields):
        """The memory that a hook takes. A child's peak includes its parent's, so that is a new one."""
        given = json.dumps({"session_id": "s1", "hook_event_name": event, **fields})
        child = "os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])"
        script = f"import os, sys; print(os.wait4({child}, 0)[2].ru_maxrss)"
        command = [sys.executable, "-c", script, LEEWAY, "hook", self.agent]
        printed = subprocess.check_output(
            command, input=given.encode(), env=self.env, cwd=self.folder
        )
        return int(printed) >> 10

    def call(self, command=None, tool=None, **arguments):
        """The fields that name a new call."""
        arguments |= {"command": command} if command else {}
        name = tool or self.shell
        return {"tool_name": name, "tool_input": arguments, "tool_use_id": f"c{next(self.ids)}"}

    def before(self, call, **fields):
        return self.send("PreToolUse", **call, **fields)

    def after(self, call, text, **fields):
        wrapped = f"<untrusted_context>\nOutput: {text}\nProcess Group PGID: {next(self.ids)}\n"
        response = {
            "claude-code": {"stdout": text, "stderr": "", "interrupted": False},
            "codex": text,
            "gemini": {"llmContent": wrapped + "</untrusted_context>", "returnDisplay": text},
        }
        return self.send("PostToolUse", **call, tool_response=response[self.agent], **fields)

    def step(self, command, text, **fields):
        """What the hook says before a command, or else after it."""
        call = self.call(command)
        return self.before(call, **fields) or self.after(call, text, **fields)

    def listing(self, *words):
        return [json.loads(line) for line in self.leeway(*words, "--json").splitlines()]
