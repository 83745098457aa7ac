"""A callable as the judge, which must neither hold up the program's exit nor crash it."""

import atexit
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, cast

from leeway import _generated as wire
from leeway import _native
from leeway._io import call_now, in_thread

Judging = Callable[[list[dict[str, str]]], str | Awaitable[str]]

_exit: Future[Any] = Future()


def judge_settings(judge: Any) -> wire.GivenSupervisorSettings:
    table: Any = {"model": judge} if callable(judge) else judge
    model = table.get("model") if isinstance(table, Mapping) else None
    if not callable(model):
        return {"judge": table}
    return {"judge": cast(Any, {**table, "model": None}), "judging": partial(_ask, model)}


def _ask(model: Judging, messages: Any) -> Any:
    """Python can end a thread of its own at any point, but not the one of Rust's that calls this."""
    answer = in_thread(partial(call_now, partial(model, messages)))
    wait([answer, _exit], return_when=FIRST_COMPLETED)
    if not answer.done():
        raise RuntimeError("the program has ended")
    return answer.result()


@atexit.register
def _dismiss_judges() -> None:
    _exit.set_result(None)
    _native.dismiss_judges()
