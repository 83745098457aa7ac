"""Errors, timeouts, kills and rollbacks."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import leeway
import pytest
from leeway import Supervisor


def flaky(calls, error):
    def pay(invoice: str) -> str:
        calls.append(invoice)
        if len(calls) == 1:
            raise error
        return "paid"

    return pay


def killed_in(work):
    child = os.fork()
    if child == 0:
        try:
            work()
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


@pytest.mark.parametrize(
    ("resolution", "result", "runs"), [("happened", "by hand", 1), ("did_not_happen", "paid", 2)]
)
def test_an_exception_waits_for_a_persons_word(supervisor, resolution, result, runs):
    calls = []
    pay = supervisor.tool(flaky(calls, ConnectionError()), effect="irreversible")
    with supervisor.run():
        with pytest.raises(ConnectionError):
            pay("inv-7")
        with pytest.raises(leeway.NeedsReview) as needs:
            pay("inv-7")
        supervisor.resolve(needs.value.review, resolution, result="by hand", by="ana")
        assert pay("inv-7") == result
    assert len(calls) == runs
    assert supervisor.review(needs.value.review.id).decided_by == "ana"


@pytest.mark.parametrize("error", [leeway.NotApplied(), PermissionError()])
def test_a_tool_that_changed_nothing_may_run_again(supervisor, error):
    pay = supervisor.tool(flaky([], error), effect="irreversible", not_applied=PermissionError)
    with supervisor.run():
        with pytest.raises(type(error)):
            pay("inv-7")
        assert pay("inv-7") == "paid"


def test_a_kill_in_mid_call_is_reconciled_when_the_run_opens(supervisor):
    def look_up(invoice):
        return "found" if Path(leeway.current_call().idempotency_key).exists() else None

    @supervisor.tool(effect="irreversible", reconcile=look_up)
    def pay(invoice):
        Path(leeway.current_call().idempotency_key).touch()
        os.kill(os.getpid(), signal.SIGKILL)

    killed_in(lambda: supervisor.run("run").open().call("pay", {"invoice": "inv-7"}))
    with supervisor.run("run") as run:
        assert run.effects()[0].state == "done"
        assert pay("inv-7") == "found"


def test_a_reconcile_hook_that_fails_leaves_it_to_a_person(supervisor):
    def look_up(invoice):
        raise leeway.NotApplied("the bank is down")

    calls = []
    pay = supervisor.tool(flaky(calls, OSError()), effect="irreversible", reconcile=look_up)
    with supervisor.run():
        with pytest.raises(OSError):
            pay("inv-7")
        with pytest.raises(leeway.NeedsReview):
            pay("inv-7")
    assert len(calls) == 1


def test_a_reworded_call_after_a_restart_is_put_to_a_person(supervisor):
    send = supervisor.tool(lambda text: f"sent {text}", name="send", effect="irreversible")
    with supervisor.run("run"):
        send("Hello Ana")
    with supervisor.run("run"):
        with pytest.raises(leeway.NeedsReview) as needs:
            send("Hi Ana")
        assert needs.value.review.kind == "diverged"
        supervisor.resolve(needs.value.review, "same")
        assert send("Hi Ana") == "sent Hello Ana"


def test_a_checkpoint_says_which_results_the_agent_has(supervisor):
    send = supervisor.tool(lambda text: text, name="send", effect="irreversible")
    with supervisor.run("run") as run:
        send("one")
        checkpoint = run.checkpoint()
    with supervisor.run("run", checkpoint=checkpoint):
        assert send("two") == "two"


def test_a_timeout_leaves_a_doubt_and_the_late_result_as_evidence(supervisor):
    release = threading.Event()
    pay = supervisor.tool(release.wait, name="pay", effect="irreversible", timeout=0.01)
    with supervisor.run("run"):
        with pytest.raises(TimeoutError):
            pay()
        with pytest.raises(leeway.NeedsReview):
            pay()
    release.set()
    deadline = time.monotonic() + 20
    while supervisor.history("run")[-1].kind != "late_result":
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_rollback_undoes_the_newest_first(supervisor):
    undone = []

    def cancel(room):
        undone.append((room, leeway.current_call().result))

    book = supervisor.tool(
        lambda room: f"b{room}", name="book", effect="compensatable", compensate=cancel
    )
    mail = supervisor.tool(lambda: "sent", name="mail", effect="irreversible")
    with supervisor.run() as run:
        book(1), mail(), book(2)
        rollback = run.rollback()
    assert undone == [(2, "b2"), (1, "b1")]
    assert [effect.tool for effect in rollback.standing] == ["mail"]


def test_a_second_worker_is_told_that_the_run_is_busy_or_waits(store):
    with Supervisor(store).run("run") as first:
        with pytest.raises(leeway.RunBusy):
            Supervisor(store).run("run", wait_for_lease=0.01).open()
        threading.Timer(0.05, first.close).start()
        with Supervisor(store).run("run", wait_for_lease=20) as second:
            assert [it.kind for it in second.history()].count("attempt_started") == 2


def test_a_store_that_cannot_be_opened_is_named(tmp_path):
    (tmp_path / "bad.db").write_text("not a database, and long enough to be looked at " * 9)
    with pytest.raises(leeway.StoreError, match=r"bad\.db"):
        Supervisor(f"sqlite:///{tmp_path}/bad.db")


def test_an_audit_export_verifies_here_and_by_the_command(supervisor):
    with supervisor.run("run"):
        supervisor.tool(lambda amount: "paid", name="pay")(120)
    head = supervisor.export_audit("run", Path("run.jsonl"), key_file="audit.key")
    assert leeway.verify_audit("run.jsonl", public_key=head.public_key) == head
    subprocess.run([sys.executable, "-m", "leeway", "audit", "verify", "run.jsonl"], check=True)

    Path("run.jsonl").write_text(Path("run.jsonl").read_text().replace("paid", "owed"))
    with pytest.raises(leeway.AuditError):
        leeway.verify_audit("run.jsonl")
