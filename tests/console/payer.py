"""An agent that has the bank pay, says so, and then waits for a receipt that never comes."""

import sys
import time

import leeway

store, run = sys.argv[1:]
supervisor = leeway.Supervisor(store=store, lease=1)


@supervisor.tool(effect="irreversible", key="invoice")
def pay(invoice: str) -> str:
    print("paid", flush=True)
    time.sleep(60)
    return "too late"


with supervisor.run(run, goal="Pay the March invoice"):
    pay("inv-1")
