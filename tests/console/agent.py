"""An agent that waits for a person's word on a refund, and prints each one that it makes."""

import sys

import leeway

store, run = sys.argv[1:]
supervisor = leeway.Supervisor(store=store, interrupt_on={"refund": True})


@supervisor.tool(effect="irreversible")
def refund(account: int, amount: int) -> None:
    print("refunded", account, amount)


with supervisor.run(run, goal="Refund the broken lamp", wait=60):
    refund(account=9007199254740993, amount=900)
