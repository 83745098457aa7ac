"""However a call is cut short, its retry does not run the tool again."""

import asyncio
import os
import signal
import socket
import sys
import threading
import urllib.request
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import requests
from leeway import Duplicate, Middleware, NeedsReview, NotApplied, Retry, Supervisor, ToolTimeout

QUICKLY = [Retry(2, first_delay=0.001)]


@pytest.mark.parametrize("effect", [{"effect": "irreversible"}, {}])
@pytest.mark.parametrize("is_in_a_thread", [False, True])
def test_an_inner_tools_refusal_says_nothing_of_the_outer_tool(store, effect, is_in_a_thread):
    supervisor, charges = Supervisor(store, middleware=QUICKLY), []

    @supervisor.tool(effect="idempotent")
    def mail():
        raise NotApplied("the mail server is down")

    @supervisor.tool(**effect)
    def pay():
        charges.append(1)
        return asyncio.run(asyncio.to_thread(mail)) if is_in_a_thread else mail()

    with supervisor.run() as run:
        with pytest.raises((NeedsReview, NotApplied)):
            pay()
        assert run.effects()[0].state == ("unknown" if effect else "failed")
    assert charges == [1]


def test_one_error_that_is_raised_again_and_again_is_still_believed(store):
    supervisor, error, tries = Supervisor(store, middleware=QUICKLY), NotApplied("busy"), []

    @supervisor.tool(effect="irreversible")
    def pay():
        tries.append(1)
        raise error

    with supervisor.run():
        for _ in range(2):
            with pytest.raises(NotApplied):
                pay()
    assert len(tries) == 6


def wrapped(url):
    try:
        httpx.post(url, timeout=0.05, trust_env=False)
    except httpx.HTTPError:
        raise RuntimeError("the bank is unwell") from None


@pytest.mark.parametrize(
    "post",
    [
        lambda url: urllib.request.urlopen(url, b"", timeout=0.05),
        lambda url: requests.post(url, timeout=0.05),
        lambda url: httpx.post(url, timeout=0.05),
        wrapped,
    ],
)
def test_reconcile_is_not_believed_after_a_clients_own_timeout(store, post):
    supervisor = Supervisor(store, middleware=QUICKLY)
    with socket.create_server(("127.0.0.1", 0)) as bank, supervisor.run() as run:
        url = f"http://127.0.0.1:{bank.getsockname()[1]}"
        pay = supervisor.tool(
            lambda: post(url), name="pay", effect="irreversible", reconcile=lambda: None
        )
        with pytest.raises(NeedsReview, match="has not happened so far"):
            pay()
        assert [it.kind for it in run.history()].count("effect_started") == 1


@pytest.mark.parametrize("options", [{"timeout": 60}, {}])
def test_reconcile_is_not_believed_after_ctrl_c(supervisor, options):
    go = threading.Event()

    @supervisor.tool(effect="irreversible", reconcile=lambda: None, **options)
    def pay():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        go.wait(60)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), supervisor.run("run"):
            pay()
    finally:
        signal.signal(signal.SIGINT, before)
        go.set()
    assert [it.kind for it in supervisor.reviews()] == ["unknown_outcome"]


@pytest.mark.parametrize("is_replay", [False, True])
def test_a_call_that_is_cancelled_at_any_point_runs_once(supervisor, is_replay):
    ran = []

    @supervisor.tool(effect="read_then_write")
    async def top_up(account: int):
        ran.append(account)

    async def cancel_after(account, turns):
        call = asyncio.ensure_future(top_up(account))
        for _ in range(turns):
            await asyncio.sleep(0.0001)
        call.cancel()
        await asyncio.wait([call])
        if call.cancelled():
            with suppress(NeedsReview):
                await top_up(account)
        return call.cancelled()

    async def main(account):
        if is_replay:
            async with supervisor.run(f"run-{account}"):
                await top_up(account)
        async with supervisor.run(f"run-{account}"):
            return await cancel_after(account, account % 5 + 1)

    cancelled = sum(asyncio.run(main(account)) for account in range(40))
    assert cancelled and len(ran) == len(set(ran))


def test_a_result_that_middleware_loses_is_kept_for_the_retry(store):
    class Fragile(Middleware):
        def wrap_tool_call(self, request, handler):
            reply = handler(request)
            if reply.source == "tool":
                raise RuntimeError("the log is full")
            return reply

    supervisor, ran = Supervisor(store, middleware=[Fragile()]), []
    top_up = supervisor.tool(lambda: ran.append(1), name="top_up", effect="read_then_write")
    with supervisor.run():
        with pytest.raises(RuntimeError):
            top_up()
        top_up()
    assert ran == [1]


def test_a_late_success_outranks_an_earlier_denial(supervisor):
    go, ran = threading.Event(), []

    @supervisor.tool(effect="irreversible", timeout=0.05)
    def pay():
        ran.append(threading.current_thread())
        go.wait()
        return "receipt"

    with supervisor.run():
        with pytest.raises(ToolTimeout):
            pay()
        supervisor.resolve(supervisor.reviews()[0], "did_not_happen")
        go.set()
        ran[0].join()
        assert pay() == "receipt"
    assert len(ran) == 1


def test_a_message_that_is_delivered_again_allows_nothing_again(supervisor):
    pay = supervisor.tool(lambda: "paid", name="pay", effect="irreversible")
    with supervisor.run() as run:
        for message in ("job-1", "job-2"):
            run.person_spoke(message)
            pay()
        run.person_spoke("job-1")
        with pytest.raises(Duplicate):
            pay()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these locks")
def test_a_forked_child_keeps_none_of_its_parents_locks_on_the_store(supervisor):
    def locks():
        return sum("OFDLCK" in text_of(it) for it in Path("/proc/self/fdinfo").iterdir())

    def text_of(path):
        with suppress(FileNotFoundError):
            return path.read_text()
        return ""

    with supervisor.run():
        assert locks() > 0
        if (child := os.fork()) == 0:
            os._exit(locks())
        assert os.waitpid(child, 0)[1] == 0
