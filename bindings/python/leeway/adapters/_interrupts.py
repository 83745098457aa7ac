"""LangGraph's nodes and interrupts, as the kit takes them."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Annotated, Any

from langchain_core.runnables import ensure_config
from langgraph.checkpoint.base.id import UUID
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo, get_runtime
from langgraph.types import interrupt
from pydantic import AfterValidator

from leeway.adapters import kit

_KEPT_NODES = 4096
"""LangGraph does not say when a node has ended, so the latest ones are kept."""

_UUID_TICKS_AT_1970 = 0x01B21DD213814000
_UUID_TICKS_PER_MS = 10_000

_nodes: OrderedDict[int, tuple[ExecutionInfo, kit.Node]] = OrderedDict()
"""By the `id` of the execution, which is held so that no other object gets it."""


def current_node() -> kit.Node | None:
    """This time that a node runs, if a graph is running."""
    task = ensure_config().get("configurable", {}).get("checkpoint_ns")
    if not task:
        return None
    runtime = get_runtime()
    info = runtime.execution_info if runtime else None
    if info is None:
        return kit.Node(task, _interrupt)
    # The id of the step's checkpoint holds its time, and outlasts a resume.
    began_at = (UUID(info.checkpoint_id).time - _UUID_TICKS_AT_1970) // _UUID_TICKS_PER_MS
    _, node = _nodes.setdefault(id(info), (info, kit.Node(task, _interrupt, began_at)))
    if len(_nodes) > _KEPT_NODES:
        _nodes.popitem(last=False)
    return node


def _interrupt(request: dict[str, Any] | None, take: Callable[[Any], Any]) -> None:
    # As a validator, since LangGraph then forgets an answer that does not fit.
    schema: Any = Annotated[Any, AfterValidator(take)]
    with suppress(GraphInterrupt) if request is None else nullcontext():
        interrupt(request, response_schema=schema)
