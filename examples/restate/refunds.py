"""A Restate service whose step pays once, however often Restate runs it.

Restate runs a step again when it fails, or when its process dies before the result is stored. Leeway
knows whether the payment was made: the step then gets the first receipt, or waits for a person.
"""

import json
import os
from datetime import timedelta
from urllib.request import Request, urlopen

import leeway
import restate

supervisor = leeway.Supervisor()
refunds = restate.Service("Refunds")


@supervisor.tool(effect="irreversible", key="order", scope="store")
def pay_back(order: str) -> str:
    request = Request(os.environ["BANK_URL"], json.dumps({"order": order}).encode())
    with urlopen(request, timeout=30) as reply:
        return str(json.load(reply)["receipt"])


def send_receipt(receipt: str) -> None:
    urlopen(Request(os.environ["MAIL_URL"], receipt.encode()), timeout=30).close()


def refund_step(invocation: str, order: str) -> str:
    # Each try has the invocation's id, so each resumes the same run.
    with supervisor.run(invocation, wait_for_lease=60):
        try:
            receipt = pay_back(order)
        except (leeway.Denied, leeway.Rejected, leeway.Stopped) as refusal:
            # Restate tries again after any other error, such as NeedsReview.
            raise restate.TerminalError(str(refusal)) from refusal
    send_receipt(receipt)
    return receipt


@refunds.handler()
async def refund(ctx: restate.Context, order: str) -> str:
    retries: restate.RunOptions[str] = restate.RunOptions(
        initial_retry_interval=timedelta(milliseconds=100), max_retry_interval=timedelta(seconds=5)
    )
    return await ctx.run_typed("refund", refund_step, retries, ctx.request().id, order)


app = restate.app([refunds])
