"""What an agent is to do in one attempt, and what goes wrong. All chance is drawn here.

Like a model, the agent never does its job the same way twice: it reorders, rewords and respells.
"""

import uuid

TOOLS = ["pay", "mail", "wire", "bump", "put", "book", "checkout"]

KEYED = {"pay", "checkout"}
"""Any call for their operations is promised to be safe, in any words and at any time."""

RUN_ONCE = KEYED | {"mail", "wire"}
"""Asking again for a result that one has is promised to do nothing."""

KILLS = ["killed before", "killed after", "killed when answered", "killed at random"]
IN_ANY_HOST = ["refusal", "error before", "error after", "timeout", "client timeout"]

TRIES = 3


def tool_of(number, host):
    return host.tools[number % len(host.tools)]


def steps(random, host, operations, *, is_struck, is_killed):
    numbers = random.sample(range(operations), operations)
    planned = [_step(random, host, number, is_struck) for number in numbers]
    if is_killed:
        # Each attempt has one operation that is new, so that its tool is sure to start.
        victim = next(step for step in planned if step["number"] == operations - 1)
        victim["tries"][0]["fault"] = random.choice(KILLS)
    return planned


def _step(random, host, number, is_struck):
    tool, wording = tool_of(number, host), _wording(random)
    faults = [it for it in host.faults if it != "nested refusal" or tool == "checkout"]
    tries = []
    for _ in range(TRIES):
        if tool in KEYED:
            wording = _wording(random)
        memo = wording if tool in RUN_ONCE | {"bump"} else "as agreed"
        fault = random.choice(faults) if is_struck and random.random() < 0.85 else None
        arguments = _spelled(random, number) | {"memo": memo}
        tries.append(
            {"arguments": arguments, "fault": fault, "delay": random.random() ** 2 * 0.004}
        )
    repeats = tool in RUN_ONCE and random.random() < 0.3
    return {"number": number, "tool": tool, "tries": tries, "repeats": repeats}


def _wording(random):
    return random.choice(["as agreed"] * 10 + ["as we agreed", "per our agreement"])


def _spelled(random, number):
    """The same values each time, as the tool receives them."""
    id = str(uuid.UUID(int=0xABCDEF << 96 | 4 << 76 | 2 << 62 | number))
    arguments = {
        "number": random.choice([number, number, number, float(number), str(number)]),
        "id": random.choice([id, id.upper()]),
        "amount": random.choice([10.5, "10.5", "10.50"]),
        "tags": random.sample(["red", "green", random.choice(["caf\u00e9", "cafe\u0301"])], 3),
    }
    return arguments | random.choice([{}, {"currency": "EUR"}])
