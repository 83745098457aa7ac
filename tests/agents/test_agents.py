"""Real agents finish a healthy task through the gateway, and are stopped in a looping one."""

import json
import os
import re
import subprocess

import pytest
from rig import codex
from rig.models import CHANT, NOTE, Turn

STEPS = ["ls", "echo first > notes.txt", "cat notes.txt", "echo second >> notes.txt"]


class Program:
    def __init__(self, folder, url):
        self.home, self.work, self.url = folder / "home", folder / "work", url
        self.home.mkdir()
        self.work.mkdir()

    def execute(self, command, **env):
        env = {"PATH": os.environ["PATH"], "HOME": self.home, "OPENAI_API_KEY": "sk-none", **env}
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        ran = subprocess.run(command, cwd=self.work, env=env, timeout=600, check=False, **pipes)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout


class Codex(Program):
    config = staticmethod(codex.with_own_provider)
    finish = Turn("Finished.")

    def shell(self, command):
        return Turn(calls=[("exec_command", {"cmd": command, "login": False})])

    def run(self, *words):
        """Returns its last message."""
        (self.home / "config.toml").write_text(self.config(self.url))
        command = ["codex", "exec", "--skip-git-repo-check", *words]
        return self.execute(command, CODEX_HOME=self.home, CODEX_API_KEY="sk-none").strip()


class CodexBuiltIn(Codex):
    """Its built-in provider, which tries a WebSocket first."""

    config = staticmethod(codex.with_built_in_provider)


class MiniSweAgent(Program):
    def shell(self, command):
        return Turn("Next step.", [("bash", {"command": command})])

    @property
    def finish(self):
        return self.shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo Finished.")

    def run(self, task):
        """Returns what it submitted, or else the last reply that it got."""
        record = self.home / "trajectory.json"
        command = ["mini", "--yolo", "--exit-immediately", "-t", task, "-o", record]
        command += ["-m", "openai/scripted", "-c", "mini.yaml", "-c", "agent.step_limit=60"]
        command += ["-c", f"model.model_kwargs.api_base={self.url}/v1"]
        quiet = {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        self.execute(command, MSWEA_CONFIGURED="true", **quiet)
        trajectory = json.loads(record.read_text())
        replies = [m.get("extra", {}).get("response") for m in trajectory["messages"]]
        last = [reply for reply in replies if reply][-1]["choices"][0]["message"]["content"]
        return trajectory["info"]["submission"].strip() or last


@pytest.fixture(params=[Codex, CodexBuiltIn, MiniSweAgent])
def agent(request, gateway, tmp_path):
    return request.param(tmp_path, gateway.url)


def test_a_healthy_task_is_finished(agent, gateway, provider):
    turns = [*map(agent.shell, STEPS), agent.finish]
    provider.model = lambda prompt: turns[prompt.calls_made]
    assert agent.run("Write the notes.") == "Finished."
    assert (agent.work / "notes.txt").read_text() == "first\nsecond\n"
    assert [prompt.notes for prompt in provider.prompts] == [0] * len(turns)
    assert "WARN" not in gateway.log


def test_a_loop_is_nudged_and_then_stopped(agent, gateway, provider):
    stuck = agent.shell("cat config.h")
    provider.model = lambda prompt: stuck if prompt.calls_made < 30 else agent.finish
    assert agent.run("Read the header.").startswith(f"{NOTE} This run was stopped.")
    assert provider.prompts[-1].notes > 0
    assert len(provider.prompts) == provider.prompts[-1].calls_made + 1
    assert provider.rejections == []


def test_codex_waits_out_a_quiet_build(gateway, provider, tmp_path):
    """Codex makes each poll last five seconds, so this takes five minutes."""
    codex = Codex(tmp_path, gateway.url)

    def model(prompt):
        seen = json.dumps(prompt.messages)
        if prompt.calls_made == 0:
            return codex.shell("until [ -e built ]; do sleep 1; done; printf 'Build %s' passed")
        if "Build passed" in seen:
            return codex.finish
        if prompt.calls_made > 60:
            (codex.work / "built").touch()
        build = int(re.search(r"session ID (\d+)", seen)[1])
        return Turn(calls=[("write_stdin", {"session_id": build, "chars": ""})])

    provider.model = model
    assert codex.run("Build it.") == "Finished."
    assert provider.prompts[-1].calls_made > 60
    assert provider.prompts[-1].notes == 0
    assert "WARN" not in gateway.log


@pytest.mark.parametrize(
    "turn", [Turn(CHANT * 200), Turn(thinking=CHANT * 200)], ids=["text", "thinking"]
)
def test_codex_carries_on_after_a_cut(gateway, provider, tmp_path, turn):
    codex, provider.model = Codex(tmp_path, gateway.url), lambda _: turn
    assert codex.run("Think.").endswith("it kept repeating itself.")
    provider.model = lambda _: codex.finish
    assert codex.run("resume", "--last", "Go on.") == "Finished."
    assert "kept repeating" in json.dumps(provider.prompts[-1].messages)
    assert (len(provider.prompts), provider.rejections) == (2, [])
