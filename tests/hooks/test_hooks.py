"""A session's hooks, each a process of its own, act as one supervisor."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig.models import FAILURE, prose, word
from session import Session, denial, note

PAY = '[tools.pay]\neffect = "irreversible"\n'


def test_healthy_work_gets_no_word_and_is_all_recorded(session):
    assert session.send("UserPromptSubmit", prompt="Tidy the notes.") == {}
    for n in range(8):
        assert session.step(f"touch {word(n)}", "") == {}
        assert session.step("make test", prose(n, lines=3)) == {}
    assert session.send("SessionEnd") == {}
    shown = session.leeway("show", session.run)
    assert "Tidy the notes." in shown and all(word(n) in shown for n in range(8))
    assert session.listing("review", "list") == []


def test_a_loop_is_nudged_blocked_and_stopped_until_a_person_speaks(session):
    said = [session.step("make", FAILURE) for _ in range(4)]
    assert said[:3] == [{}] * 3 and note(said[3])
    session.send("PreCompact", trigger="auto")
    session.send("SessionStart", source="compact")
    said = [session.step("make", FAILURE) for _ in range(8)]
    assert denial(said[3]) and "continue" not in said[3]
    assert denial(said[-1]) and said[-1].get("continue") is (
        None if session.agent == "codex" else False
    )
    assert session.before(session.call("ls")) == {}
    session.send("UserPromptSubmit", prompt="I have added the header.")
    assert session.step("make", FAILURE) == {}


def test_observe_only_records_a_loop_and_says_nothing(claude):
    claude.configure("[loops]\nobserve_only = true")
    assert [claude.step("make", FAILURE) for _ in range(12)] == [{}] * 12
    assert "would nudge" in claude.leeway("show", claude.run)


TICKS = [
    {"prompt": "Carry on.", "source": "loop_wakeup"},
    {"prompt": "<task-notification>done</task-notification>"},
    {"prompt": "[heartbeat] Check the build."},
]
REMARKS = [
    {"prompt": "Here is a summary of the conversation so far:\n\nThe build fails."},
    {"prompt": '<codex_internal_context source="goal">Keep going.</codex_internal_context>'},
    {"prompt": "Stop hook feedback:\nThe build still fails."},
    {"prompt": "System: Please continue."},
    {"prompt": "Pay it again.", "source": "peer"},
]


@pytest.mark.parametrize("prompt", TICKS + REMARKS)
def test_a_machines_prompt_allows_no_repeat_and_only_a_new_task_excuses_a_loop(session, prompt):
    session.configure(PAY)
    payment = session.call(tool="pay")
    assert session.before(payment) == session.after(payment, "receipt 4411") == {}
    for _ in range(3):
        session.step("make", FAILURE)
    session.send("UserPromptSubmit", **prompt)
    assert bool(note(session.step("make", FAILURE))) == (prompt in REMARKS)
    assert "already ran" in denial(session.before(session.call(tool="pay")))


def test_a_subagents_prompt_is_its_goal_and_no_persons_word(claude):
    claude.configure(PAY)
    claude.send("UserPromptSubmit", prompt="Settle the bills.", agent_id="a")
    payment = claude.call(tool="pay")
    claude.before(payment, agent_id="a"), claude.after(payment, "receipt 4411", agent_id="a")
    claude.send("UserPromptSubmit", prompt="Pay it again.", agent_id="a")
    assert "already ran" in denial(claude.before(claude.call(tool="pay"), agent_id="a"))
    assert "Settle the bills." in claude.leeway("show", f"{claude.run}/a")


TASK = "Find out why the nightly export drops the last row, and fix it."


def hand_on(session, prompt, agent):
    """What the hook says when `agent`, or the main one, starts a subagent."""
    tool, name = ("spawn_agent", "message") if session.agent == "codex" else ("Agent", "prompt")
    who = {"agent_id": agent} if agent else {}
    return session.before(session.call(tool=tool, **{name: prompt}), **who)


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_task_handed_down_a_chain_is_nudged_and_then_refused(agent, tmp_path):
    session = Session(agent, tmp_path)
    said = [hand_on(session, TASK, agent) for agent in [None, *"abcde"]]
    assert said[:2] == [{}] * 2
    assert "3 times" in note(said[2]) and not any(map(denial, said[:5]))
    assert "Do not hand it on again" in denial(said[5])
    assert "delegation" in session.leeway("show", f"{session.run}/b")


def test_siblings_and_subagents_that_work_first_are_no_chain(claude):
    assert [hand_on(claude, TASK, None) for _ in range(3)] == [{}] * 3
    assert [hand_on(claude, TASK, agent) for agent in "abc"] == [{}] * 3
    for agent in "defgh":
        assert claude.step(f"cat {word(agent)}", prose(agent, lines=2), agent_id=agent) == {}
        assert hand_on(claude, TASK, agent) == {}


def test_a_stall_grows_past_the_calls_that_one_hook_recalls(claude):
    said = [claude.step("cat notes", "The notes are about tea.") for _ in range(100)]
    assert not any(map(denial, said[:70])) and denial(said[-1])


def test_a_slow_call_is_a_wait(claude):
    claude.configure("[loops]\nlaps = 0")
    for _ in range(3):
        call = claude.call("job 7")
        claude.before(call)
        time.sleep(1)
        assert claude.after(call, "Job 7 is in the pipeline.") == {}


@pytest.mark.parametrize("duration_ms", [20, 20_000])
def test_a_readers_time_is_what_claude_code_reports(claude, duration_ms):
    fetch = claude.call(tool="WebFetch", url="https://example.com/job/7")
    said = [claude.after(fetch, "In the pipeline.", duration_ms=duration_ms) for _ in range(8)]
    assert any(said) == (duration_ms == 20)


def test_a_long_error_is_the_same_failure_in_every_process(claude):
    def fail():
        call = claude.call("make")
        return claude.before(call) or claude.send(
            "PostToolUseFailure", **call, error=prose("log", lines=300)
        )

    assert denial([fail() for _ in range(8)][-1])


def test_a_long_session_that_starts_over_gets_its_first_payment_replayed(claude):
    claude.configure(PAY)

    def pay():
        call = claude.call(tool="pay")
        return claude.before(call) or claude.after(call, "receipt 4411")

    def work(steps):
        assert not any(claude.step(f"cat {word(n)}", prose(n, lines=2)) for n in steps)

    assert claude.send("SessionStart", source="startup") == {} and claude.listing("runs") == []
    assert pay() == {}
    # Each stretch is long enough for a snapshot to pass the payment.
    work(range(90))
    claude.before(claude.call("make"))
    claude.send("SessionStart", source="startup")
    claude.send("UserPromptSubmit", prompt="Pay the bill.")
    work(range(90, 180))
    assert denial(pay()).startswith("This call has already run")
    assert "already ran" in denial(pay())
    assert claude.listing("review", "list") == []


def test_a_setting_that_no_hook_can_enforce_is_shown_at_a_prompt(session):
    session.configure(PAY + "timeout_secs = 5")
    assert "timeout_secs" in session.send("UserPromptSubmit", prompt="Hi")["systemMessage"]


def test_a_declared_write_is_blocked_soon(claude):
    claude.configure('[tools.stamp]\neffect = "idempotent"')

    def repeat(tool):
        call = claude.call(tool=tool)
        return claude.before(call) or claude.after(call, "The form has a blue mark.")

    assert not denial([repeat("peek") for _ in range(9)][-1])
    claude.send("UserPromptSubmit", prompt="Now the other one.")
    assert denial([repeat("stamp") for _ in range(9)][-1])


@pytest.mark.parametrize("shape", ["list", "object"])
def test_a_hook_stays_small_after_a_call_with_many_small_values(claude, shape):
    rows = {"list": {"rows": [{"x": 1}] * 450_000}, "object": dict.fromkeys(range(330_000), 1)}
    call = claude.call(tool="insert") | {"tool_input": rows[shape]}
    assert claude.before(call) == claude.after(call, "Stored.") == {}
    assert claude.peak_megabytes("PreToolUse", **claude.call("ls")) < 100


def test_subagents_are_kept_apart(claude):
    for _ in range(3):
        for who in ({}, {"agent_id": "a"}, {"agent_id": "b"}):
            assert claude.step("make", FAILURE, **who) == {}
    claude.send("SubagentStop", agent_id="b")
    assert note(claude.step("make", FAILURE, agent_id="a"))
    assert note(claude.step("make", FAILURE))


def test_parallel_calls_each_get_their_own_result(session):
    session.configure(PAY + 'key = ["invoice"]')
    calls = [session.call(tool="pay", invoice=word(n)) for n in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(session.before, calls)) == [{}] * 12
        list(pool.map(lambda n: session.after(calls[n], f"receipt {word(-n)}"), range(11, -1, -1)))
    for n in range(12):
        told = denial(session.before(session.call(tool="pay", invoice=word(n))))
        assert word(-n) in told and told.startswith("This call has already run.")


def test_a_change_in_the_middle_of_a_long_result_is_news(claude):
    ends = prose("end", lines=400)
    assert [claude.step("cat log", f"{ends}\n{word(n)}\n{ends}") for n in range(6)] == [{}] * 6
    assert any(note(claude.step("cat log", f"{ends}\n{ends}")) for _ in range(4))


def test_an_irreversible_call_runs_once_until_a_person_speaks(session):
    session.configure(PAY)
    first, second, third = (session.call(tool="pay", invoice="inv-7") for _ in range(3))
    assert session.before(first) == session.after(first, "receipt 4411") == {}
    assert "receipt 4411" in denial(session.before(second))
    session.send("UserPromptSubmit", prompt="Pay it again.")
    assert session.before(third) == {}


def test_a_call_with_no_reported_end_needs_a_person_only_if_its_kind_is_declared(session):
    session.configure(PAY)
    session.before(session.call(tool="pay", invoice="inv-7"))
    session.before(session.call("make"))
    assert "already started" in denial(session.before(session.call(tool="pay", invoice="inv-7")))
    session.send("UserPromptSubmit", prompt="Go on.")
    told = denial(session.before(session.call(tool="pay", invoice="inv-7")))
    assert "is unknown" in told and "may be running still" in told
    assert session.before(session.call("make")) == {}
    assert len(session.listing("review", "list")) == 1


def test_a_volatile_name_that_looks_misspelt_is_reported(session):
    session.configure(PAY + 'volatile = ["mmeo", "note"]')
    said = session.before(session.call(tool="pay", invoice=7, memo="March"))
    assert "did you mean `memo`?" in said["systemMessage"] and not denial(said)
    assert session.before(session.call(tool="pay", invoice=8)) == {}


def test_an_approval_is_for_one_call_once(session):
    session.configure(f"[interrupt_on]\n{session.shell} = true")

    def push(command="git push", **more):
        return session.before(session.call(command, **more), permission_mode="bypassPermissions")

    assert f"review {session.run}:1 waits" in denial(push(description="Push"))
    session.leeway("review", "approve", f"{session.run}:1")
    assert denial(push("git push --force"))
    assert push(description="Publish the branch") == {}
    assert denial(push())


def test_claude_code_asks_at_its_own_prompt_and_the_answer_is_recorded(claude):
    claude.configure(PAY + "[interrupt_on]\nBash = true\npay = true")
    push = claude.call("git push")
    assert claude.before(push)["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert claude.after(push, "pushed") == {}
    assert claude.listing("review", "list") == []
    assert "permission prompt" in claude.leeway("show", claude.run)
    assert (
        claude.before(claude.call("git push"))["hookSpecificOutput"]["permissionDecision"] == "ask"
    )
    assert denial(claude.before(claude.call(tool="pay", invoice="inv-7")))


def test_an_emulated_tool_is_denied_with_its_result(session):
    session.configure('[emulate]\ntools = "pay"\nfixtures.pay = "receipt 0"')
    assert denial(session.before(session.call(tool="pay"))).endswith("receipt 0")


def test_with_no_store_only_guarded_calls_are_denied(session):
    (session.folder / "broken.db").write_text("not a database, " * 100)
    session.configure(f'store = "sqlite:///broken.db"\n{PAY}[interrupt_on]\ndeploy = true')
    for tool in ("deploy", "pay"):
        assert "broken.db" in denial(session.before(session.call(tool=tool)))
    for said in (session.before(session.call("ls")), session.send("UserPromptSubmit", prompt="Hi")):
        assert list(said) == ["systemMessage"]


def test_with_unreadable_settings_every_call_is_denied(session):
    session.configure("[interupt_on]\ndeploy = true")
    assert "Did you mean `interrupt_on`?" in denial(session.before(session.call("ls")))
    assert list(session.send("UserPromptSubmit", prompt="Hi")) == ["systemMessage"]


def test_a_projects_rules_follow_claude_code_into_other_folders(claude):
    claude.configure("[interrupt_on]\nBash = true")
    claude.env["CLAUDE_PROJECT_DIR"] = str(claude.folder)
    assert "needs approval" in json.dumps(
        claude.before(claude.call("ls"), cwd=claude.folder.parent)
    )


def test_odd_but_valid_input_is_taken(claude):
    assert claude.send("UserPromptSubmit", prompt="half a pair: \ud83d") == {}
    assert claude.after(claude.call("cat cut"), "half a pair: \ud83d") == {}
    assert claude.before({"tool_name": "patch", "tool_input": "free text"}) == {}
    assert claude.send("AnEventOfTomorrow") == {}
    marked = b'\xef\xbb\xbf{"session_id": "s2", "hook_event_name": "SessionEnd"}\r\n'
    assert claude.leeway("hook", "claude-code", stdin=marked) == ""
    assert [run["id"] for run in claude.listing("runs")] == [claude.run]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda: b"", "not an agent's"),
        (lambda: b'{"hook_event_name": "PreToolUse"}', "`session_id`"),
        (lambda: b'{"hook_event_name": "PreToolUse", "session_id": "s"}', "`tool_name`"),
        (lambda: b'{"hook_event_name": "BeforeTool", "session_id": "s"}', "an event of gemini"),
        (lambda: b" " * (65 << 20), "longer than 64 MiB"),
    ],
)
def test_bad_input_gets_the_exit_code_that_denies(claude, given, cause):
    assert cause in claude.leeway("hook", "claude-code", stdin=given(), code=2)
