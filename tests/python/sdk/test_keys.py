"""Labels, and keys and limits that hold across runs and processes."""

import asyncio
import multiprocessing
import os
import signal
import time
from decimal import Decimal
from pathlib import Path

import leeway
import pytest
from leeway import Call, Supervisor

ONCE = {"effect": "irreversible", "key": "order", "scope": "store"}


def shop(supervisor, **options):
    refunds = []

    @supervisor.tool(**{**ONCE, **options})
    def refund(order: str, amount: Decimal = Decimal(1)) -> str:
        refunds.append(order)
        return f"refund {len(refunds)}"

    return refund, refunds


def in_processes(count, work):
    """Starts `work(number)` in all of them at the same moment, and gives their exit codes."""
    fork = multiprocessing.get_context("fork")
    start = fork.Barrier(count)

    def main(number):
        start.wait()
        work(number)

    workers = [fork.Process(target=main, args=(number,)) for number in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return [worker.exitcode for worker in workers]


def note(file, line):
    with open(file, "a") as lines:
        lines.write(f"{line}\n")


def lines(file):
    return sorted(Path(file).read_text().splitlines())


@pytest.mark.parametrize("is_async", [False, True])
def test_racing_processes_refund_each_order_once_and_all_get_its_result(supervisor, is_async):
    @supervisor.tool(**ONCE)
    def refund(order: str) -> str:
        note("bank", order)
        return f"{order} by {os.getpid()}"

    def work(number):
        with supervisor.run(f"chat-{number}") as run:
            for order in "abcde":
                arguments = {"order": order}
                made = asyncio.run(run.acall("refund", arguments)) if is_async else refund(order)
                note("told", made)

    assert in_processes(4, work) == [0] * 4
    assert lines("bank") == list("abcde")
    assert (len(lines("told")), len(set(lines("told")))) == (20, 5)


def test_racing_processes_fill_a_limit_exactly(store):
    limit = {"name": "daily", "tool": "refund", "sum": "args.amount", "max": Decimal("0.7")}
    supervisor = Supervisor(store, limits=[limit])

    @supervisor.tool(**ONCE)
    def refund(order: str, amount: Decimal) -> None:
        note("bank", order)

    def work(number):
        with supervisor.run():
            for order in range(5):
                try:
                    refund(f"{number}-{order}", Decimal("0.1"))
                except leeway.Denied as denied:
                    note("denied", denied.rule)

    assert in_processes(4, work) == [0] * 4
    assert len(lines("bank")) == 7
    assert lines("denied") == ["daily"] * 13


def test_another_runs_result_comes_with_a_note(supervisor):
    refund, refunds = shop(supervisor, normalize=["case", "punctuation"])
    with supervisor.run("first"):
        refund("O-1")
    with supervisor.run("second") as run:
        reply = run.dispatch(Call("refund", {"order": "#o-1"}))
        with pytest.raises(leeway.Conflict):
            refund("O-1", Decimal(2))
    assert (reply.result, reply.source, reply.first_run) == ("refund 1", "replayed", "first")
    assert reply.text.startswith("refund 1\n\n[") and refunds == ["O-1"]


def test_tools_that_share_an_operation_share_its_keys(supervisor):
    refund, _ = shop(supervisor, operation="refund")

    @supervisor.tool(**ONCE, operation="refund")
    def refund_by_hand(order: str, amount: Decimal = Decimal(1)) -> str:
        return "by hand"

    for tool in (refund, refund_by_hand):
        with supervisor.run():
            assert tool("o-1") == "refund 1"


def test_a_label_is_a_scope_and_stays_with_its_run(supervisor):
    refund, refunds = shop(supervisor, scope="tenant")
    for id, tenant in [("a", "acme"), ("b", "acme"), ("c", "bolt")]:
        with supervisor.run(id, labels={"tenant": tenant}):
            refund("o-1")
    assert len(refunds) == 2
    again = supervisor.run("c", labels={"user": "ann"})
    assert again.labels == {"user": "ann"}
    with again:
        assert again.labels == supervisor.runs()[0].labels == {"tenant": "bolt", "user": "ann"}
    with supervisor.run(), pytest.raises(leeway.InvalidCall, match="`tenant`"):
        refund("o-1")
    with pytest.raises(leeway.InvalidSetting, match=r"`labels\.tenant` must be a string"):
        supervisor.run(labels={"tenant": 7}).open()


def test_a_key_is_free_once_it_has_been_kept_long_enough(supervisor):
    refund, refunds = shop(supervisor, keep_key_secs=0.001)
    for _ in range(2):
        with supervisor.run():
            refund("o-1")
        time.sleep(0.01)
    assert len(refunds) == 2


def test_a_person_releases_a_key(supervisor):
    refund, _ = shop(supervisor)
    with supervisor.run("first"):
        refund("o-1")
    key = supervisor.key_id("refund", {"order": "o-1"})
    assert supervisor.keys_of("first") == {key: supervisor.effects("first")[0]}
    supervisor.release_key(key, by="ann", why="it bounced")
    with supervisor.run():
        assert refund("o-1") == "refund 2"


def killed_while_refunding(store, **options):
    def work(_):
        supervisor = Supervisor(store)

        @supervisor.tool(**{**ONCE, **options})
        def refund(order: str, amount: Decimal = Decimal(1)) -> str:
            os.kill(os.getpid(), signal.SIGKILL)

        with supervisor.run("dead", labels={"region": "eu"}):
            refund("o-1")

    assert in_processes(1, work) == [-signal.SIGKILL]


def test_an_unknown_outcome_holds_the_key_for_every_run(supervisor, store):
    killed_while_refunding(store)
    refund, refunds = shop(supervisor)
    with supervisor.run("next"):
        with pytest.raises(leeway.NeedsReview) as needs:
            refund("o-1")
        assert needs.value.review.run == "dead"
        with pytest.raises(leeway.NeedsReview):
            supervisor.release_key(supervisor.key_id("refund", {"order": "o-1"}))
        supervisor.resolve(needs.value.review, "happened", result="found at the bank")
        assert (refund("o-1"), refunds) == ("found at the bank", [])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_hook_that_settles_another_runs_effect_is_in_that_run(supervisor, store, is_async):
    look_up = supervisor.tool(lambda region: f"found in {region}", name="look_up")

    def reconcile(order, amount):
        return look_up(leeway.current_call().run.labels["region"])

    killed_while_refunding(store, reconcile=reconcile)
    refund, refunds = shop(supervisor, reconcile=reconcile)
    with supervisor.run("next", labels={"region": "us"}) as run:
        result = asyncio.run(run.acall("refund", {"order": "o-1"})) if is_async else refund("o-1")
        assert supervisor.current_run is run
    assert (result, refunds) == ("found in eu", [])
    assert [it.tool for it in supervisor.effects("dead")] == ["refund", "look_up"]
    supervisor.run("dead").open().close()


def test_a_function_never_runs_under_a_looser_scope_than_it_declared(supervisor):
    refund, _ = shop(supervisor)
    shop(supervisor, scope="run")
    with supervisor.run(), pytest.raises(leeway.InvalidSetting, match="declared again"):
        refund("o-1")
