"""A worker that refunds orders. Each argument is RUN:ORDER:AMOUNT, and the order `fatal` kills it.

A refund over 50 needs approval, and all refunds together may come to 100.
"""

import os
import signal
import sys

import leeway

supervisor = leeway.Supervisor(
    rules=[{"name": "large", "tool": "refund", "when": "args.amount > 50", "then": "ask"}],
    limits=[{"name": "total", "tool": "refund", "sum": "args.amount", "max": 100}],
)


@supervisor.tool(effect="irreversible", key="order", scope="store")
def refund(order: str, amount: int) -> str:
    with open("bank", "a") as bank:
        print(order, file=bank)
    if order == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    return f"receipt for {order}"


for job in sys.argv[1:]:
    run, order, amount = job.split(":")
    with supervisor.run(run, goal=f"Refund {order}", labels={"customer": run}):
        try:
            print(refund(order, int(amount)), flush=True)
        except leeway.Refused as refusal:
            print(type(refusal).__name__, flush=True)
