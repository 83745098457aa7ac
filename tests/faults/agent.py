"""The Python agent. It reads orders, one attempt a line, and says whether it got every result.

Its argument is how it calls: `sync`, `threads` or `async`.
"""

import asyncio
import functools
import json
import logging
import signal
import sys
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import leeway
from bank import TIMEOUT, Bank, GaveUpWaiting, Refusal
from world import World

SURVIVABLE = (leeway.Refused, leeway.ToolTimeout, Refusal, GaveUpWaiting, RuntimeError)


bank = Bank(None)


def supervisor_for(store, retries, has_timeouts):
    retry = [leeway.Retry(1, first_delay=0.001)] if retries else []
    supervisor = leeway.Supervisor(store, middleware=retry, lease=600)

    @supervisor.tool(effect="idempotent", not_applied=Refusal)
    def notify(number: int, fails: bool) -> None:
        if fails:
            bank.world.note("fault", number, "nested refusal")
            raise Refusal("the mail server is down")
        bank.world.note("notified", number, "by mail")

    def act(
        number: int,
        id: uuid.UUID,
        amount: Decimal,
        tags: set[str],
        memo: str,
        currency: str = "EUR",
    ) -> str:
        call = leeway.current_call()
        is_keyed = call.tool in ("put", "book")
        serial = f"{call.tool}-{call.idempotency_key if is_keyed else uuid.uuid4()}"
        receipt, fault = bank.perform(number, serial)
        if call.tool == "checkout":
            notify(number, fault == "nested refusal")
        return receipt

    def undo(number, **_):
        bank.world.note("undid", number, f"book-{leeway.current_call().idempotency_key}")

    keyed = {"effect": "irreversible", "key": ["number", "id"], "volatile": ["memo"]}
    for name, options in {
        "pay": keyed,
        "checkout": keyed,
        "mail": {"effect": "irreversible"},
        "wire": {
            "effect": "irreversible",
            "reconcile": lambda number, **_: bank.world.look_up(number),
        },
        "bump": {"effect": "read_then_write"},
        "put": {"effect": "idempotent"},
        "book": {"effect": "compensatable", "compensate": undo},
    }.items():
        # A tool with a timeout runs on a thread of its own, which Ctrl-C leaves running.
        timeout = {"timeout": TIMEOUT} if has_timeouts else {}
        supervisor.tool(act, name=name, not_applied=Refusal, **options, **timeout)
    return supervisor


kept_supervisor_for = functools.cache(supervisor_for)


def tries_of(step, results):
    """Each try that the agent makes, which ends once it has a result, or one more."""
    for attempt in step["tries"]:
        if len(results) > step["repeats"]:
            return
        bank.arm(step["number"], attempt)
        yield attempt


def achieve(run, step):
    results = []
    for attempt in tries_of(step, results):
        try:
            if attempt["fault"] == "interrupt":
                signal.setitimer(signal.ITIMER_REAL, attempt["delay"] + 1e-5)
            try:
                result = run.call(step["tool"], attempt["arguments"])
            except leeway.Duplicate as duplicate:
                result = duplicate.result
            results.append(result)
            bank.answered(step["number"], result, attempt)
        except KeyboardInterrupt:
            bank.world.note("fault", step["number"], "interrupt")
        except SURVIVABLE:
            pass
        finally:
            if attempt["fault"] == "interrupt":
                signal.setitimer(signal.ITIMER_REAL, 0)
    return bool(results)


def interrupt(_signal, frame):
    """Ctrl-C, at whichever line a call has reached. Outside one, it is no matter of Leeway's."""
    while frame and frame.f_code is not leeway.Run.dispatch.__code__:
        frame = frame.f_back
    if frame:
        raise KeyboardInterrupt


async def achieve_async(run, step):
    results = []
    for attempt in tries_of(step, results):
        call = asyncio.ensure_future(run.acall(step["tool"], attempt["arguments"]))
        if attempt["fault"] == "cancellation":
            asyncio.get_running_loop().call_later(attempt["delay"], call.cancel)
        try:
            result = await call
        except leeway.Duplicate as duplicate:
            result = duplicate.result
        except asyncio.CancelledError:
            bank.world.note("fault", step["number"], "cancellation")
            continue
        except SURVIVABLE:
            continue
        results.append(result)
        bank.answered(step["number"], result, attempt)
    return bool(results)


async def work_async(run, steps):
    async def lane(steps):
        return [await achieve_async(run, step) for step in steps]

    async with run:
        lanes = await asyncio.gather(lane(steps[::2]), lane(steps[1::2]))
    return [done for lane in lanes for done in lane]


def work(style, orders):
    bank.world, bank.faults, steps = World(orders["world"]), {}, orders["steps"]
    make = supervisor_for if orders["store"] == "memory:" else kept_supervisor_for
    run = make(orders["store"], orders["retries"], orders["has_timeouts"]).run(orders["run"])
    if style == "async":
        done = asyncio.run(work_async(run, steps))
    elif style == "threads":
        with run, ThreadPoolExecutor(3) as pool:
            done = list(pool.map(run.bind(lambda step: achieve(run, step)), steps))
    else:
        with run:
            done = [achieve(run, step) for step in steps]
    bank.wait_until_idle()
    return all(done)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # Ctrl-C may strike between the making of a coroutine and its start.
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")
    signal.signal(signal.SIGALRM, interrupt)
    for line in sys.stdin:
        print(json.dumps(work(sys.argv[1], json.loads(line))), flush=True)
