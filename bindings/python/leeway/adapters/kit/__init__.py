"""What an adapter for an agent framework is built from. It needs no extra.

What may wait is a coroutine. For a sync framework, run the same coroutine with `run_sync`.
"""

from leeway._io import is_async
from leeway._job import Ending, Job
from leeway._tool import Offer
from leeway._values import as_text
from leeway.adapters.kit._adapter import Adapter, Labels, open_run
from leeway.adapters.kit._held import Held, note_tool_error
from leeway.adapters.kit._history import Entry, Result, Resumption
from leeway.adapters.kit._interrupts import Node
from leeway.adapters.kit._notes import Notes, Stop
from leeway.adapters.kit._sync import invoke, run_sync
from leeway.adapters.kit._turn import Message, Turn, from_model, from_tool, from_user

__all__ = [
    "Adapter",
    "Ending",
    "Entry",
    "Held",
    "Job",
    "Labels",
    "Message",
    "Node",
    "Notes",
    "Offer",
    "Result",
    "Resumption",
    "Stop",
    "Turn",
    "as_text",
    "from_model",
    "from_tool",
    "from_user",
    "invoke",
    "is_async",
    "note_tool_error",
    "open_run",
    "run_sync",
]
