"""An agent that pays, and is killed when it next calls a tool if it is told to be."""

import os
import signal
import sys
from contextlib import nullcontext

from drivers import converse
from leeway import Supervisor

framework, store, fate = sys.argv[1:]
supervisor = Supervisor(store)


@supervisor.tool(effect="irreversible")
def pay(invoice: str, amount: int) -> str:
    """Pay an invoice."""
    with open("payments", "a") as bank:
        print(invoice, amount, file=bank)
    return f"receipt-{os.getpid()}"


def notify() -> str:
    """Tell the person."""
    if fate == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return "told"


has_threads = framework.startswith(("lang", "pydantic"))
with nullcontext() if has_threads else supervisor.run("thread"):
    print(converse(framework, supervisor, [pay, notify]))
