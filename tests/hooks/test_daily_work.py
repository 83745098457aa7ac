"""The real agents in a real repository, with the preset, and a `gh` that only takes notes."""

import json
import re
import signal
import subprocess
import time

import pytest
from programs import BANK, ClaudeCode, Codex, Gemini, OpenCode
from rig.models import Turn
from session import LEEWAY

AGENTS = [ClaudeCode, Codex, Gemini, OpenCode]
DONE = Turn("Done.")
GH = """#!/bin/sh
[ -e "$HOME/logged-out" ] && { echo "It is not your day." >&2; exit 4; }
echo "$1 $2" >> "$HOME/made"
echo "https://github.com/acme/shop/pull/$(wc -l < "$HOME/made")#issuecomment-1"
"""


@pytest.fixture
def at_work(start):
    def at_work(kind, settings=""):
        agent = start(kind)
        agent.write("bin/gh", GH).chmod(0o755)
        agent.write(".gitconfig", "[user]\nname = t\nemail = t@example.com")
        agent.env["PATH"] = f"{agent.home}/bin:{agent.env['PATH']}"
        (agent.work / "leeway.toml").write_text(f'presets = ["coding"]\n{settings}')
        setup = "git init -b main && git add . && git commit -m First && git init --bare ~/origin"
        setup += " && git remote add origin ~/origin && git push -u origin main"
        assert agent.execute("sh", "-c", setup).returncode == 0
        return agent

    return at_work


def wants(agent, *steps):
    """Has the model make these calls, or run these commands, one a turn."""
    calls = [agent.shell(step) if isinstance(step, str) else step for step in steps]
    agent.script = lambda _: Turn(calls=[calls.pop(0)]) if calls else DONE


def made(agent):
    return (agent.home / "made").read_text().splitlines()


@pytest.mark.parametrize("kind", AGENTS)
def test_one_pull_request_across_a_resume_a_fork_and_a_second_session(at_work, kind):
    agent = at_work(kind)
    agent.write("logged-out", "")
    create = "gh pr create --title 'Mend the cart' --body '{}'".format
    wants(agent, create("It fails."), "rm ~/logged-out", create("First."), create("Twice."))
    agent.run("Open a pull request.")
    later = [lambda task: agent.run(task, resume=True), getattr(agent, "fork", None), agent.run]
    for number, start in enumerate(filter(None, later)):
        wants(agent, f"git push && gh pr create -t 'Fix the basket, take {number}' 2>&1 | tail -1")
        ran = start("Is the pull request open?")
        told = agent.shown.rsplit(f"take {number}", 1)[-1]
        assert "already done" in told and "pull/1" in told, ran
    assert made(agent) == ["pr create"]
    assert agent.reviews() == []
    assert len(agent.listing("runs")) == (2 if kind is Gemini else 3)


@pytest.mark.parametrize("kind", AGENTS)
def test_a_force_push_from_a_subfolder_is_held_until_it_is_approved(at_work, kind):
    agent = at_work(kind)
    agent.work /= "app"
    agent.work.mkdir()
    push = "git -C .. push --force"
    pushed = lambda: agent.execute("git", "log", "-1", "--format=%s", "origin/main").stdout
    wants(agent, "git commit --amend -m Rewritten", push)
    agent.run("Tidy the history.")
    [review] = agent.reviews()
    assert pushed() == "First\n" and "force-push" in agent.shown and review["id"] in agent.shown
    agent.leeway("review", "approve", review["id"])
    wants(agent, push)
    agent.run("It is approved.", resume=True)
    assert pushed() == "Rewritten\n"


@pytest.mark.parametrize("kind", AGENTS)
def test_a_normal_day_has_no_question_and_leaves_an_empty_inbox(at_work, kind):
    agent = at_work(
        kind,
        "budget = { day_usd = 50, day_hours = 8 }\nprices.scripted = { input = 1, output = 1 }",
    )
    wants(
        agent,
        "git checkout -b docs && mkdir -p build/x && rm -rf build",
        "cat > RELEASING.md <<'E'\nRun npm publish, and never git push --force.\nE",
        "grep -rn 'npm publish' . | head -3",
        "git add . && git commit --no-verify -m \"$(cat <<'E'\nSay what's risky\nE\n)\"",
        "git push -u origin docs && git commit --amend -m Better && git push --force-with-lease",
        "d=$(mktemp -d) && touch $d/x && rm -r $d; false",
        "gh pr create --fill && gh pr comment 1 -b One && gh pr comment 1 -b Two",
    )
    assert "Done." in agent.run("Write the docs.").stdout
    assert made(agent) == ["pr create", "pr comment", "pr comment"]
    assert not re.search("Leeway[: ]", agent.shown) and agent.reviews() == []
    [run] = agent.listing("runs")
    assert (run["alarms"], run["unknown"], run["in_flight"]) == (0, 0, 0)
    assert agent.leeway("watch", "--once") == ""


@pytest.mark.parametrize("kind", AGENTS)
def test_a_budget_stops_an_agent_with_hooks_alone(at_work, kind):
    """Each reply has 900 tokens read and 100 written, and so costs a dollar."""
    price = "{ input = 1000, output = 1000 }"
    models = f"prices = {{ scripted = {price}, 'gemini-2.5-flash' = {price} }}"
    agent = at_work(kind, f"budget.session_usd = 3\n{models}")
    wants(agent, *(f"sleep 0.3; echo {n} | tee -a ~/made" for n in range(10)))
    agent.run("Count.")
    assert 2 <= len(made(agent)) <= 5
    [run] = agent.listing("runs")
    assert "and the budget is $3.00" in agent.leeway("show", run["id"])


def test_gemini_keeps_leeways_variables_in_github_actions(at_work):
    agent = at_work(Gemini)
    team = agent.write("team.toml", '[[rules]]\nname = "team"\ncommand = "gh"\nthen = "deny"')
    agent.env |= {"GITHUB_SHA": "1", "LEEWAY_CONFIG": str(team), "LEEWAY_STORE": "sqlite:///ci.db"}
    wants(agent, "gh auth status")
    agent.run("Check.")
    assert "`team` denies it" in agent.shown and len(agent.listing("runs")) == 1


@pytest.mark.parametrize("kind", AGENTS)
def test_a_call_is_denied_when_the_command_is_gone(at_work, kind):
    agent = at_work(kind)
    file = agent.home / agent.hooks_file
    file.write_text(file.read_text().replace(LEEWAY, "/gone/leeway"))
    wants(agent, "gh auth status")
    agent.run("Check.")
    assert not (agent.home / "made").exists()


def test_codex_cannot_type_into_a_shell_that_no_rule_sees(at_work):
    agent = at_work(Codex)
    wants(agent, ("exec_command", {"cmd": "bash -i", "tty": True, "login": False}))
    agent.run("Open a shell.")
    assert "cannot check what is typed" in agent.shown and "session ID" not in agent.shown


@pytest.mark.parametrize("failing", ["patch", "server"])
def test_codex_is_blocked_in_a_loop_of_failures_that_it_does_not_report(start, failing):
    agent = start(Codex)
    patch = "apply_patch <<'E'\n*** Begin Patch\n*** Update File: no\n@@\n-a\n+b\n*** End Patch\nE"
    wants(agent, *[patch if failing == "patch" else (agent.add_bank(), {"say": "No funds."})] * 12)
    agent.run("Try.")
    assert "If you carry on as before" in agent.shown and "Leeway did not run" in agent.shown


def test_a_stop_under_claude_p_is_printed_and_is_no_success(start):
    agent = start(ClaudeCode)
    wants(agent, *["cat config.h"] * 30)
    ran = agent.run("Read the header.")
    assert ran.returncode != 0 and "Leeway stopped this session" in ran.stderr


def test_opencode_is_nudged_stopped_and_scanned(start):
    agent = start(OpenCode)
    wants(agent, *[("read", {"filePath": "config.h"})] * 30)
    ran = agent.run("Read the header.")
    assert "Leeway stopped a loop" in ran.stderr and "Done." not in ran.stdout
    assert "If you carry on as before" in agent.shown
    [run] = agent.listing("runs")
    export = agent.execute("opencode", "export", run["id"].removeprefix("opencode-")).stdout
    audit = agent.write("audit.jsonl", agent.leeway("audit", "export", run["id"]))
    sources = [agent.home / ".local/share/opencode", agent.write("export.json", export), audit]
    for source, kind in zip(sources, ["opencode", "opencode", "leeway"], strict=True):
        scanned = json.loads(agent.execute(LEEWAY, "scan", "--json", source).stdout)
        assert (scanned["format"], scanned["alarms"][0]["kind"]) == (kind, "identical_call")
        assert scanned["calls"] >= 8 and scanned["project"] == str(agent.work)


def test_opencodes_subagent_is_a_run_of_the_session_and_makes_no_second_issue(at_work):
    agent = at_work(OpenCode)
    task = {"description": "File it", "prompt": "File the issue.", "subagent_type": "general"}
    wants(agent, "gh issue create -t Cart", ("task", task), "gh issue create -t Cart")
    agent.run("Report the cart.")
    child, parent = (run["id"] for run in agent.listing("runs"))
    assert child.startswith(f"{parent}/") and made(agent) == ["issue create"]


@pytest.mark.parametrize(
    ("kind", "command"),
    [(ClaudeCode, ["claude", "--allowedTools=Bash", "-p"]), (OpenCode, ["opencode", "run"])],
)
def test_a_person_is_told_of_an_agent_that_was_killed(start, kind, command):
    agent = start(kind)
    wants(agent, "touch started; sleep 5")
    with agent.launch(*command, "Wait.", stdin=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 120
        while not (agent.work / "started").exists():
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.05)
        assert agent.leeway("watch", "--once") == ""
        process.send_signal(signal.SIGKILL)
    assert "process has died" in agent.execute(LEEWAY, "watch", "--once").stdout


def behind_the_proxy(agent, *server):
    proxy = {"command": LEEWAY, "args": ["mcp", "--", *server]}
    agent.leeway("hook", "uninstall", agent.name)
    agent.write(".claude.json", json.dumps({"mcpServers": {"bank": proxy}}))


def test_the_proxys_approval_outlasts_a_resume(start):
    agent = start(ClaudeCode)
    behind_the_proxy(agent, BANK["command"], *BANK["args"])
    (agent.work / "leeway.toml").write_text("interrupt_on.pay = true")
    wants(agent, (agent.pay_tool, {}))
    agent.run("Pay.")
    agent.leeway("review", "approve", agent.reviews()[0]["id"])
    wants(agent, *[(agent.pay_tool, {})] * 2)
    agent.run("It is approved.", resume=True)
    assert (agent.work / "paid").read_text() == "paid\n" and len(agent.reviews()) == 1


def test_the_proxys_nudge_reaches_claude_from_the_filesystem_server(start):
    agent = start(ClaudeCode)
    behind_the_proxy(agent, "mcp-server-filesystem", str(agent.work))
    (agent.work / "notes").write_text("first")
    read = "mcp__bank__read_text_file"
    wants(agent, *[(read, {"path": str(agent.work / "notes")})] * 9)
    agent.run("Read.", allowed=[read])
    assert "You have made the same `read_text_file` call" in agent.shown
