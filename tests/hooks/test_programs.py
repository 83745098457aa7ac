"""The real agents, with the hooks that `leeway hook install` gave them."""

import json
import shutil

import pytest
from programs import ClaudeCode, Codex, Gemini
from rig.models import Turn

DONE = Turn("Done.")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini])
def test_a_loop_is_blocked(start, kind):
    agent = start(kind)
    stuck = Turn(calls=[agent.shell("echo try >> tries; cat config.h")])
    agent.script = lambda calls: stuck if calls < 16 else DONE
    agent.run("Read the header.")
    assert (agent.work / "tries").read_text().count("try") == 7
    assert "Leeway did not run this call" in agent.shown
    assert "If you carry on as before" in agent.shown.split("Leeway did not run")[0]
    # Codex lets no hook end its turn.
    assert (agent.shown.count("echo try") >= 16) == (kind is Codex)
    [run] = map(json.loads, agent.leeway("runs", "--json").splitlines())
    assert "Read the header." in json.dumps(run)


def test_codex_waits_out_a_quiet_build(start):
    agent = start(Codex)
    (agent.work / "build.log").write_text("Compiling app v0.1.0\n")
    poll = Turn(calls=[agent.shell("sleep 1; echo poll >> polls; tail -n 1 build.log")])
    agent.script = lambda calls: poll if calls < 60 else DONE
    assert "Done." in agent.run("Wait for the build.").stdout
    assert (agent.work / "polls").read_text().count("poll") == 60
    [run] = map(json.loads, agent.leeway("runs", "--json").splitlines())
    assert "nudge" not in agent.leeway("show", run["id"])
    assert "Leeway" not in agent.shown


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini])
def test_a_call_waits_for_a_person_and_runs_as_they_edited_it(start, kind):
    agent = start(kind)
    (agent.work / "leeway.toml").write_text(f"[interrupt_on]\n{agent.shell_tool} = true")
    argument = json.dumps({"command": "echo edited >> deployed"})
    deploy = Turn(calls=[agent.shell("echo original >> deployed")])

    def script(calls):
        if calls == 1:
            assert not (agent.work / "deployed").exists()
            agent.leeway("review", "edit", agent.reviews()[0]["id"], "--args", argument)
        return deploy if calls < 2 else DONE

    agent.script = script
    assert "Done." in agent.run("Deploy.").stdout
    assert (agent.work / "deployed").read_text() == "edited\n"
    assert agent.reviews() == []
    [run] = map(json.loads, agent.leeway("runs", "--json").splitlines())
    assert "never said how it ended" not in agent.leeway("show", run["id"])


def paying(start, kind):
    """An agent that asks for one irreversible payment whenever `wanted` has an item."""
    agent = start(kind)
    (agent.work / "leeway.toml").write_text(f'[tools.{agent.add_bank()}]\neffect = "irreversible"')
    wanted = []
    agent.script = lambda _: Turn(calls=[(agent.pay_tool, wanted.pop())]) if wanted else DONE
    return agent, wanted


@pytest.mark.parametrize("kind", [ClaudeCode, Gemini])
def test_a_job_that_starts_over_under_its_old_id_pays_once(start, kind):
    agent, wanted = paying(start, kind)
    for _ in range(2):
        wanted.append({})
        agent.run("Pay.", "--session-id", "0b1e6c1e-aaaa-4bbb-8ccc-1234567890ab")
        shutil.rmtree(agent.home / agent.transcripts)
    assert "This call has already run" in agent.shown and "receipt 4411" in agent.shown
    assert (agent.work / "paid").read_text() == "paid\n"


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini])
def test_a_resumed_session_pays_again_when_a_person_asks(start, kind):
    agent, wanted = paying(start, kind)
    for resume in (False, True):
        wanted.append({})
        agent.run("Pay once more." if resume else "Pay.", resume=resume)
    assert (agent.work / "paid").read_text() == "paid\n" * 2
    assert len(agent.listing("runs")) == 1


def test_claude_code_still_applies_its_own_permissions(start):
    agent = start(ClaudeCode)
    agent.script = lambda calls: DONE if calls else Turn(calls=[agent.shell("touch made")])
    assert "Done." in agent.run("Make it.", allowed=()).stdout
    assert not (agent.work / "made").exists()


def test_claude_code_is_stopped_in_a_loop_of_calls_that_it_rejects_itself(start):
    agent = start(ClaudeCode)
    (agent.work / "notes").write_text("first")
    edit = {"file_path": str(agent.work / "notes"), "old_string": "absent", "new_string": "new"}
    agent.script = lambda calls: Turn(calls=[("Edit", edit)]) if calls < 30 else DONE
    assert "Done." not in agent.run("Edit.", allowed=["Edit"]).stdout
    assert "If you carry on as before" in agent.shown
