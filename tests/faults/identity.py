"""Makes a call for each line of arguments, and prints its source and its idempotency key."""

import json
import sys
import uuid
from datetime import datetime
from decimal import Decimal

import leeway
from pydantic import BaseModel

supervisor = leeway.Supervisor(sys.argv[1])


class Line(BaseModel):
    price: Decimal


@supervisor.tool(effect="irreversible", key=["number", "id", "lines", "at", "tags", "currency"])
def pay(
    number: int, id: uuid.UUID, lines: list[Line], at: datetime, tags: set[str], currency="EUR"
):
    return leeway.current_call().idempotency_key


with supervisor.run("run") as run:
    for line in sys.stdin.buffer:
        reply = run.dispatch(leeway.Call("pay", json.loads(line)))
        print(reply.source, reply.result)
