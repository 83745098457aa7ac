"""Async tools, threads, nested calls, Ctrl-C and forks."""

import asyncio
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import leeway
import pytest
from leeway import Supervisor


def test_concurrent_async_runs_do_not_mix(supervisor):
    @supervisor.tool(effect="irreversible")
    async def pay(invoice):
        await asyncio.sleep(0)
        return leeway.current_call().run.id

    async def agent(name):
        async with supervisor.run(name):
            return await asyncio.gather(pay("a"), pay("b"))

    async def main():
        return await asyncio.gather(*map(agent, names))

    names = [f"run-{number}" for number in range(40)]
    assert asyncio.run(main()) == [[name, name] for name in names]
    assert {run.effects for run in supervisor.runs()} == {2}


def test_threads_that_race_for_one_payment_get_one_receipt(supervisor):
    calls = []
    pay = supervisor.tool(
        lambda invoice: calls.append(invoice) or "paid",
        name="pay",
        effect="irreversible",
        key="invoice",
    )
    with supervisor.run(), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pay, ["inv-7"] * 8)) == ["paid"] * 8
    assert calls == ["inv-7"]


def test_with_two_runs_open_a_thread_must_be_told_which(supervisor):
    which = supervisor.tool(lambda: leeway.current_call().run.id, name="which")
    with supervisor.run("a") as a, supervisor.run("b"), ThreadPoolExecutor(1) as pool:
        with pytest.raises(leeway.RunClosed):
            pool.submit(which).result()
        assert pool.submit(a.bind(which)).result() == "a"


def test_a_nested_effect_is_not_repeated_when_its_parent_is(supervisor):
    charges, tries = [], []
    charge = supervisor.tool(lambda: charges.append(1), name="charge", effect="irreversible")

    @supervisor.tool(effect="idempotent")
    def order():
        charge()
        tries.append(1)
        if len(tries) == 1:
            raise ConnectionError

    with supervisor.run():
        with pytest.raises(ConnectionError):
            order()
        order()
    assert (len(charges), len(tries)) == (1, 2)


def test_sync_and_async_tools_can_each_be_called_the_other_way(supervisor):
    @supervisor.tool
    async def in_loop():
        return "async"

    supervisor.tool(lambda: threading.get_ident(), name="thread")

    async def main():
        async with supervisor.run() as run:
            return run.call("in_loop"), await run.acall("thread") == threading.get_ident()

    assert asyncio.run(main()) == ("async", False)


@pytest.mark.parametrize("timeout", [{}, {"timeout": 0.01}])
def test_a_cancelled_or_overdue_tool_leaves_a_doubt(supervisor, timeout):
    async def main():
        started = asyncio.Event()

        @supervisor.tool(effect="irreversible", **timeout)
        async def pay():
            started.set()
            await asyncio.Event().wait()

        async with supervisor.run():
            task = asyncio.create_task(pay())
            await started.wait()
            if not timeout:
                task.cancel()
            with pytest.raises(leeway.ToolTimeout if timeout else asyncio.CancelledError):
                await task
            with pytest.raises(leeway.NeedsReview):
                await pay()

    asyncio.run(main())


def test_the_event_loop_goes_on_while_the_store_is_locked_and_while_a_person_thinks(store):
    supervisor = Supervisor(store, interrupt_on={"pay": True})

    @supervisor.tool(effect="irreversible")
    async def pay():
        return "paid"

    def locked():
        lock = "import sqlite3; db = sqlite3.connect('leeway.db'); db.execute('begin immediate')"
        program = f"{lock}; print(flush=True); input()"
        return subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1)

    async def main():
        async with supervisor.run(wait=60):
            with locked() as locker:
                locker.stdout.readline()
                paying = asyncio.create_task(pay())
                await asyncio.sleep(0.1)
                assert not paying.done()
                locker.communicate(b"\n")
            while not supervisor.reviews():
                await asyncio.sleep(0.01)
            supervisor.approve(supervisor.reviews()[0])
            return await paying

    assert asyncio.run(main()) == "paid"


def test_ctrl_c_ends_a_wait_for_a_person(store):
    program = f"""
import leeway
supervisor = leeway.Supervisor({store!r}, interrupt_on={{"pay": True}})
with supervisor.run("run", wait=600):
    supervisor.tool(lambda: None, name="pay")()
"""
    supervisor = Supervisor(store)
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as agent:
        while not supervisor.reviews():
            assert agent.poll() is None
        agent.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in agent.communicate(timeout=30)[1]
    assert supervisor.runs()[0].state == "closed"


def test_forked_children_have_their_own_runs_and_leave_the_parents_alone(supervisor):
    @supervisor.tool(effect="idempotent")
    def write(name):
        return name

    def child(name):
        with pytest.raises(leeway.RunClosed):
            write(name)
        parent.close()

        async def main():
            async with supervisor.run(name) as run:
                Path(await run.acall("write", {"name": name})).touch()

        asyncio.run(main())

    def keep_writing():
        for number in range(10**6):
            if done.is_set():
                return number
            asyncio.run(
                parent.acall("write", {"name": "".join(chr(97 + int(d)) for d in str(number))})
            )

    done, fork = threading.Event(), multiprocessing.get_context("fork")
    with supervisor.run("parent") as parent, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(keep_writing)
        children = [fork.Process(target=child, args=(f"child-{it}",)) for it in range(6)]
        try:
            [it.start() for it in children]
            [it.join(30) for it in children]
        finally:
            done.set()
            [it.kill() for it in children]
        assert writing.result() == len(parent.effects())
    assert [it.exitcode for it in children] == [0] * 6
    assert len(list(Path().glob("child-*"))) == 6
