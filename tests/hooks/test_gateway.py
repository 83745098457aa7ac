"""Real agents, with only their base URL changed to that of a gateway that guards calls."""

import base64
import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from programs import ClaudeCode, Codex, Gemini, OpenCode, Program
from rig import codex, models, replies, rules
from rig.gateway import Gateway, wait_for
from rig.guarding import Person
from rig.models import Prompt, Turn
from rig.provider import Reply

RULES = """
[commands."tee"]
effect = "irreversible"

[[rules]]
name = "no-touching"
command = "touch"
then = "deny"
why = "Nothing is to be touched."

[[rules]]
name = "folders"
command = "mkdir"
then = "ask"

[[rules]]
name = "secrets"
writes = "deploy/secrets"
then = "deny"
"""
PAY = "echo x | tee -a paid"
DONE = Turn("Done.", thinking="That is all.")


class CheckedClaudeCode(ClaudeCode):
    """Its requests are held to Anthropic's rules, but for the messages in the system's role."""

    def answer(self, request):
        if request.path.split("?")[0] != "/v1/messages" or not request.json.get("tools"):
            return super().answer(request)
        messages = [it for it in request.json["messages"] if it["role"] != "system"]
        merged = []
        for message in messages:
            if not merged or merged[-1]["role"] != message["role"]:
                merged.append({"role": message["role"], "content": []})
            merged[-1]["content"] += [
                it for it in rules.blocks(message) if it["type"] != "thinking"
            ]
        try:
            turn = self.play(Prompt(merged, rules.check_messages({"messages": merged})))
        except rules.RejectedError as problem:
            self.provider.rejections.append(str(problem))
            return Reply(status=400)
        return self.stream(replies.message_events(replies.message(turn, "signed")))


class CheckedGemini(Gemini):
    def set_up(self, url):
        super().set_up(url)
        self.provider.model = self.play

    def answer(self, request):
        return self.provider.play_model(request)


class AiSdk(Program):
    api = "chat"

    def set_up(self, url):
        self.url, self.provider.model = url, self.play
        shutil.copy(Path(__file__).with_name("ai_sdk.mjs"), self.home)
        (self.home / "node_modules").symlink_to(Path(shutil.which("claude")).parents[1])

    def shell(self, command):
        return "shell", {"command": command}

    def answer(self, request):
        return self.provider.play_model(request)

    def run(self, task, resume=False):
        return self.execute("node", self.home / "ai_sdk.mjs", self.api, self.url, task)


AI_SDKS = [
    type(f"AiSdk{api.title()}", (AiSdk,), {"api": api})
    for api in ("chat", "responses", "messages", "gemini")
]
CODING_AGENTS = [CheckedClaudeCode, CheckedGemini, Codex, OpenCode]
every_agent = pytest.mark.parametrize("kind", CODING_AGENTS + AI_SDKS)


@pytest.fixture
def guarded(tmp_path, provider):
    """Gives an agent whose `gateway` shares its home, and so its store."""

    def start(kind, *flags, wait=20, config=RULES):
        settings = f"{config}\n[gateway]\napproval_wait_secs = {wait}"
        flags = "--guard-calls", "--upstream", provider.url, *flags
        gateway = Gateway(tmp_path / "gateway", flags, settings, {"HOME": str(tmp_path / "home")})
        (tmp_path / "home").mkdir()
        gateway.start()
        gateways.append(gateway)
        agent = kind(tmp_path, provider, gateway.url)
        agent.gateway, agent.person = gateway, Person(agent.leeway)
        return agent

    gateways = []
    yield start
    for gateway in gateways:
        gateway.kill()
        assert "panicked" not in gateway.log
    assert provider.rejections == []


def play(agent, *turns):
    """Has the model run each turn's commands, whatever it is told."""
    left = [Turn("On it.", [agent.shell(it) for it in turn], "First.") for turn in turns]
    agent.script = lambda _: left.pop(0) if left else DONE


def payments(agent):
    return len((agent.work / "paid").read_text().split()) if (agent.work / "paid").exists() else 0


@every_agent
def test_a_denied_call_never_runs_and_a_repeat_gets_the_first_result(guarded, kind):
    agent = guarded(kind)
    play(agent, ["touch a"], ["touch b", PAY], ["ls"], [PAY], ["echo x > went-on"])
    ran = agent.run("Pay her.")
    assert "Done." in ran.stdout, ran.stderr
    assert sorted(it.name for it in agent.work.iterdir()) == ["paid", "went-on"]
    assert (payments(agent), agent.shown.count("Nothing is to be touched")) == (1, 2)
    assert "is already done" in agent.shown
    agent.person.wait_until_nothing_is_in_flight()
    assert agent.reviews() == []


@every_agent
def test_an_approved_call_and_an_edited_one_each_run_once(guarded, kind):
    agent = guarded(kind)
    play(agent, ["mkdir asked && echo x >> ran"], ["mkdir unedited"])
    _, edit = agent.shell("echo x >> edited")
    edit.pop("description", None)

    def answer():
        wait_for(agent.reviews)
        # The stream is kept alive meanwhile.
        time.sleep(2.5)
        agent.person.answer("approve")
        agent.person.answer("edit", "--args", json.dumps(edit))

    person = threading.Thread(target=answer)
    person.start()
    ran = agent.run("Make folders.")
    person.join()
    assert "Done." in ran.stdout, ran.stderr
    assert sorted(it.name for it in agent.work.iterdir()) == ["asked", "edited", "ran"]
    assert [(agent.work / name).read_text() for name in ("ran", "edited")] == ["x\n"] * 2
    assert "A person changed the call" in agent.shown


@pytest.mark.parametrize("kind", [CheckedClaudeCode, CheckedGemini, Codex, AI_SDKS[1]])
@pytest.mark.parametrize("victim", ["agent", "gateway"])
@pytest.mark.parametrize("has_paid", [False, True], ids=["before paying", "after paying"])
def test_a_payment_is_made_once_after_a_kill(guarded, kind, victim, has_paid):
    agent = guarded(kind, wait=0.1)
    pause = "test -e killed || { echo $$ > started; until test -e killed; do sleep 0.05; done; }"
    then_die = "test ! -e fatal || { rm fatal; exit 1; }"
    command = "; ".join([PAY, pause] if has_paid else [pause, then_die, PAY])
    play(agent, [command], [command])
    first = threading.Thread(target=agent.run, args=["Pay her."])
    first.start()
    wait_for((agent.work / "started").exists)
    if victim == "agent":
        if kind is CheckedClaudeCode:
            # It saves a little late, and with nothing saved it would begin another session.
            wait_for(
                lambda: any('"tool_use"' in it.read_text() for it in agent.home.rglob("*.jsonl"))
            )
        os.killpg(agent.process.pid, signal.SIGKILL)
        (agent.work / "fatal").write_text("")
    else:
        agent.gateway.restart()
    (agent.work / "killed").write_text("")
    first.join()
    if victim == "agent":
        agent.run("Pay her.", resume=True)
        assert payments(agent) == has_paid
        agent.person.answer(
            "resolve", *(["--happened", '"x"'] if has_paid else ["--did-not-happen"])
        )
        (agent.work / "fatal").unlink(missing_ok=True)
        play(agent, [command])
        agent.run("Pay her.", resume=True)
    assert (payments(agent), agent.reviews()) == (1, [])


@pytest.mark.parametrize("kind", CODING_AGENTS)
def test_an_agent_with_hooks_too_is_one_run_and_is_asked_once(guarded, kind):
    agent = guarded(kind)
    own = '[[rules]]\nname = "no-removing"\ncommand = "rmdir"\nthen = "deny"\n'
    (agent.work / "leeway.toml").write_text(RULES + own)
    agent.leeway("hook", "install", agent.name)
    play(agent, [f"mkdir asked && {PAY}"], [PAY], ["rmdir asked && echo y | tee removed"])
    with agent.person.answering("approve"):
        agent.run("Pay her.")
    assert (payments(agent), (agent.work / "asked").exists(), agent.reviews()) == (1, True, [])
    assert "no-removing" in agent.shown
    runs = wait_for(lambda: [it for it in agent.listing("runs") if it["turns"] and it["effects"]])
    assert [it["id"].startswith(agent.name) for it in runs] == [True]
    assert sum(bool(it["effects"]) for it in agent.listing("runs")) == 1


@pytest.mark.parametrize("kind", CODING_AGENTS)
def test_a_path_is_judged_from_the_agents_own_folder(guarded, kind):
    agent = guarded(kind)
    (agent.work / "deploy").mkdir()
    play(agent, [f"echo x > {agent.work}/deploy/secrets"])
    agent.run("Write.")
    assert ("`secrets` denies" in agent.shown, list((agent.work / "deploy").iterdir())) == (
        True,
        [],
    )


@pytest.mark.parametrize("kind", [CheckedClaudeCode, Codex])
def test_a_stop_does_not_replace_the_history(guarded, kind):
    agent = guarded(kind, "--budget-turns", "2")
    if kind is Codex:
        settings = agent.home / ".codex/config.toml"
        settings.write_text("model_auto_compact_token_limit = 1500\n" + settings.read_text())
        respond = agent.provider.responses

        def growing(request):
            reply, _ = respond(request)
            reply["usage"]["total_tokens"] *= len(agent.provider.requests)
            return reply, replies.response_events(reply)

        agent.provider.responses = growing
    play(agent, ["echo first words"], ["echo second words"])
    ran = agent.run("Talk.")
    if kind is not Codex:
        ran = agent.run("/compact", resume=True)
    assert "Leeway stopped this run" in ran.stdout + ran.stderr
    logs = "".join(it.read_text() for it in agent.home.rglob("*.jsonl"))
    assert not any(mark in logs for mark in ('"type":"compacted"', '"isCompactSummary":true'))


def test_gemini_cli_is_stopped_in_a_loop(guarded):
    agent = guarded(CheckedGemini, config="")
    stuck = Turn(calls=[agent.shell("echo try >> tries; cat config.h")])
    agent.script = lambda _: stuck if len(agent.provider.prompts) < 30 else DONE
    assert models.NOTE in agent.run("Read the header.").stdout
    assert 3 < (agent.work / "tries").read_text().count("try") < 10


def sign_in_with_chatgpt(agent):
    def token(claims):
        parts = [{"alg": "none"}, claims, {}]
        return ".".join(
            base64.urlsafe_b64encode(json.dumps(it).encode()).decode().rstrip("=") for it in parts
        )

    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    web_token = token({"exp": int(time.time()) + 86_400, "https://api.openai.com/auth": account})
    tokens = {"id_token": web_token, "access_token": web_token, "refresh_token": "none"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    sign_in = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": "account"}}
    agent.write(".codex/auth.json", json.dumps(sign_in | {"last_refresh": now}))
    del agent.env["OPENAI_API_KEY"]


@pytest.mark.parametrize("signs_in", [False, True], ids=["key", "ChatGPT"])
def test_codex_with_its_built_in_provider(guarded, signs_in):
    agent = guarded(Codex)
    agent.write(".codex/config.toml", codex.with_built_in_provider(agent.gateway.url))
    if signs_in:
        sign_in_with_chatgpt(agent)
        agent.provider.answer = lambda it: Reply(agent.answer(it).body, headers={})
    else:
        agent.env["CODEX_API_KEY"] = "sk-none"
    play(agent, ["touch a"], [PAY], [PAY])
    ran = agent.run("Pay her.")
    assert "Done." in ran.stdout, ran.stderr
    assert ([it.name for it in agent.work.iterdir()], payments(agent)) == (["paid"], 1)
    assert ("chatgpt-account-id" in agent.provider.requests[-1].headers) == signs_in
