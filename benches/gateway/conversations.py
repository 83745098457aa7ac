"""Chat requests of a healthy coding agent. Its tools return Python's own standard library."""

import json
import random
import sysconfig
import uuid
from functools import cache
from itertools import cycle, islice
from pathlib import Path

MODEL = "tensorzero::model_name::scripted"
TURN_BYTES = 2_000
LEAST_TURNS = 3
# What a turn's thought, call and JSON take up.
TURN_OVERHEAD = 400


@cache
def source() -> str:
    library = Path(sysconfig.get_path("stdlib"))
    return "".join(path.read_text(errors="replace") for path in sorted(library.glob("*.py")))


@cache
def turns(size: int) -> list[bytes]:
    """Turns of about `size` bytes. No two read the same place."""
    text, step, made = source(), size - TURN_OVERHEAD, []
    for start in range(0, len(text) - step, step):
        result = text[start : start + step]
        names = [word for word in result.split() if word.isidentifier()] or ["this"]
        thought = f"That explains {names[0]}. Next I will read how {' '.join(names[-8:])} is used."
        command = json.dumps({"command": f"grep -A40 {names[-1]} src/{names[0]}.py"})
        function = {"name": "shell", "arguments": command}
        call = {"id": f"call_{start}", "type": "function", "function": function}
        pair = [
            {"role": "assistant", "content": thought, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]
        made.append(json.dumps(pair, separators=(",", ":"))[1:-1].encode())
    return made


def conversation(size: int, stream: bool = False) -> tuple[bytes, bytes]:
    """A request of about `size` bytes that was never made before, and the one that follows it."""
    pool = turns(min(TURN_BYTES, size // LEAST_TURNS))
    later = islice(cycle(pool), random.randrange(len(pool)), None)
    messages = [json.dumps({"role": "user", "content": f"{uuid.uuid4()}: fix the bug."}).encode()]
    while size > len(pool[0]) // 2:
        messages.append(next(later))
        size -= len(messages[-1])
    fields = json.dumps({"model": MODEL, "stream": stream})[:-1].encode()
    first = b'%s,"messages":[%s' % (fields, b",".join(messages))
    return first + b"]}", b"%s,%s]}" % (first, next(later))
