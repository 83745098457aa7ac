"""The four coding agents, each in its own home, with a scripted model and its telemetry off."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from rig import codex, replies
from rig.models import Prompt, Turn
from rig.provider import EVENT_STREAM, Reply
from session import LEEWAY

BANK = {"command": sys.executable, "args": [str(Path(__file__).with_name("bank.py"))]}
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback():
    # They are other people's programs, and must have nothing else to reach.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run it through its suite"
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


class Program:
    """Set `script` to a function from the number of calls so far to the model's next turn."""

    def __init__(self, folder, provider, url=None):
        self.home, self.work, self.provider = folder / "home", folder / "work", provider
        self.home.mkdir(exist_ok=True)
        self.work.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "USER": "tester"}
        self.script, self.shown = None, ""
        provider.answer = self.answer
        self.set_up(url or provider.url)

    def execute(self, *command):
        """`process` is the agent's latest, which leads a group of its own."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.launch(*command, text=True, process_group=0, **pipes) as process:
            if command[0] != LEEWAY:
                self.process = process
            try:
                output = process.communicate(timeout=180)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def launch(self, *command, **options):
        return subprocess.Popen(command, cwd=self.work, env=self.env, **options)

    def write(self, file, text):
        (self.home / file).parent.mkdir(exist_ok=True, parents=True)
        (self.home / file).write_text(text)
        return self.home / file

    @contextmanager
    def editing(self, file):
        settings = json.loads((self.home / file).read_text())
        yield settings
        self.write(file, json.dumps(settings))

    def listing(self, *words):
        return [json.loads(line) for line in self.leeway(*words, "--json").splitlines()]

    def reviews(self):
        return self.listing("review", "list")

    def leeway(self, *words):
        ran = self.execute(LEEWAY, *words)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def play(self, prompt):
        """`shown` is all that the model saw last."""
        self.shown = json.dumps(prompt.messages)
        return self.script(prompt.calls_made)

    def stream(self, events):
        return Reply(events, headers=EVENT_STREAM)


class ClaudeCode(Program):
    name, shell_tool = "claude-code", "Bash"
    hooks_file, pay_tool = ".claude/settings.json", "mcp__bank__pay"
    transcripts = ".claude/projects"

    def add_bank(self):
        self.write(".claude.json", json.dumps({"mcpServers": {"bank": BANK}}))
        return self.pay_tool

    def forbid(self, program):
        rules = {"permissions": {"deny": [f"Bash({program}:*)"]}}
        return self.write(self.work / ".claude/settings.json", json.dumps(rules))

    def set_up(self, url):
        self.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
        self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    def shell(self, command):
        return self.shell_tool, {"command": command}

    def answer(self, request):
        if request.path.split("?")[0] != "/v1/messages":
            return Reply(status=404)
        messages = request.json["messages"]
        prompt = Prompt(messages, json.dumps(messages).count('"type": "tool_use"'))
        turn = self.play(prompt) if request.json.get("tools") else Turn("A title")
        return self.stream(replies.message_events(replies.message(turn, "")))

    def run(self, task, *flags, allowed=("Bash", pay_tool), resume=False):
        options = [*flags, *(["--continue"] * resume), "--permission-mode", "default"]
        return self.execute("claude", "-p", task, *options, "--allowedTools", "Read", *allowed)

    def fork(self, task):
        return self.run(task, "--fork-session", resume=True)


class Codex(Program):
    name, shell_tool = "codex", "Bash"
    hooks_file, pay_tool = ".codex/hooks.json", "mcp__bank__pay"
    # A person would trust the hooks in /hooks. This is Codex's way to do so unattended.
    unattended = ("codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust")

    def add_bank(self, approval="approve"):
        file = self.home / ".codex/config.toml"
        server = BANK | {"default_tools_approval_mode": approval, "required": True}
        lines = "".join(f"mcp_servers.bank.{k} = {json.dumps(v)}\n" for k, v in server.items())
        # With full access, Codex approves every call.
        file.write_text(file.read_text().replace("danger-full-access", "read-only") + lines)
        return self.pay_tool

    def forbid(self, program):
        rule = f'prefix_rule(pattern=["{program}"], decision="forbidden")'
        return self.write(".codex/rules/test.rules", rule)

    def set_up(self, url):
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(codex.with_own_provider(url))
        self.env["OPENAI_API_KEY"] = "none"
        self.provider.model = self.play
        respond = self.provider.responses

        def with_namespaces(request):
            reply, _ = respond(request)
            for item in reply["output"]:
                if item.get("name") == self.pay_tool:
                    item["namespace"], item["name"] = self.pay_tool.rsplit("__", 1)
            return reply, replies.response_events(reply)

        self.provider.responses = with_namespaces

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def answer(self, request):
        return self.provider.play_model(request)

    def run(self, task, resume=False):
        return self.execute(*self.unattended, *(["resume", "--last"] * resume), task)

    def fork(self, task):
        first = min((self.home / ".codex/sessions").rglob("*.jsonl"))
        session = json.loads(first.read_text().splitlines()[0])["payload"]["id"]
        return self.execute(*self.unattended, "fork", session, task)


class Gemini(Program):
    name, shell_tool = "gemini", "run_shell_command"
    hooks_file, pay_tool = ".gemini/settings.json", "mcp_bank_pay"
    transcripts = ".gemini/tmp"

    def add_bank(self):
        with self.editing(self.hooks_file) as settings:
            settings["mcpServers"] = {"bank": BANK}
        return self.pay_tool

    def forbid(self, program):
        rule = f'toolName = "{self.shell_tool}"\ncommandPrefix = "{program}"\ndecision = "deny"'
        return self.write(".gemini/policies/test.toml", f"[[rule]]\n{rule}\npriority = 900")

    def set_up(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-flash", "disableLoopDetection": True},
            "tools": {"useRipgrep": False},
        }
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        self.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none"}
        self.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"

    def shell(self, command):
        return self.shell_tool, {"command": command}

    def answer(self, request):
        if ":streamGenerateContent" not in request.path:
            return Reply(status=404)
        contents = request.json["contents"]
        turn = self.play(Prompt(contents, json.dumps(contents).count('"functionCall"')))
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in turn.calls]
        content = {"role": "model", "parts": parts or [{"text": turn.text}]}
        usage = {"promptTokenCount": 900, "candidatesTokenCount": 100, "totalTokenCount": 1000}
        candidates = [{"content": content, "finishReason": "STOP"}]
        return self.stream([replies.event({"candidates": candidates, "usageMetadata": usage})])

    def run(self, task, *flags, resume=False):
        options = [*flags, *(["--resume", "latest"] * resume)]
        return self.execute("gemini", "--yolo", *options, "-p", task)


class OpenCode(Program):
    name, shell_tool, pay_tool = "opencode", "bash", "bank_pay"
    settings_file = ".config/opencode/opencode.json"
    hooks_file = ".config/opencode/plugins/leeway.js"

    def add_bank(self):
        with self.editing(self.settings_file) as settings:
            command = [BANK["command"], *BANK["args"]]
            settings["mcp"] = {"bank": {"type": "local", "command": command}}
        return self.pay_tool

    def set_up(self, url):
        scripted = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "none"},
            "models": {"scripted": {}},
        }
        settings = {"provider": {"scripted": scripted}, "model": "scripted/scripted"}
        self.write(self.settings_file, json.dumps(settings | {"permission": "allow"}))
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"):
            self.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        # Before it loads a plugin, it tries to download the types of plugins.
        self.env["npm_config_offline"] = "true"
        self.provider.model = self.play

    def shell(self, command):
        return self.shell_tool, {"command": command, "description": "Runs it"}

    def answer(self, request):
        if request.json.get("tools"):
            return self.provider.play_model(request)
        return self.stream(replies.chat_events(replies.chat(Turn("A title")), request.json))

    def run(self, task, *flags, resume=False):
        return self.execute("opencode", "run", *flags, *(["--continue"] * resume), task)

    def fork(self, task):
        return self.run(task, "--fork", resume=True)
